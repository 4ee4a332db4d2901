// Large copies between a GPU and ordinary host memory.
//
// A GPU moves only pinned memory at full speed, and the driver stages the rest on one thread. Here several
// threads each pass chunks through two small pinned buffers, filling one while the GPU empties the other.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include "runtime/cuda/context.h"

namespace cudapy::runtime::cuda {

class PinnedCopier {
 public:
  explicit PinnedCopier(Context& context);
  PinnedCopier(const PinnedCopier&) = delete;
  PinnedCopier& operator=(const PinnedCopier&) = delete;
  ~PinnedCopier();

  static bool pays_for(std::int64_t bytes);

  /// Both are ordered with no stream, and have ended when they return.
  void upload(void* device, const void* host, std::int64_t bytes);
  void download(void* host, const void* device, std::int64_t bytes);

  /// A small copy to pinned memory can be queued behind the work that it waits for, which saves a second
  /// wait.
  static constexpr std::int64_t kLandingBytes = 16 << 10;
  PinnedBlock take_landing();
  void give_back(PinnedBlock landing);

 private:
  class Lane;
  class Transfer;

  void run(Transfer& transfer, void (Lane::*move)(Transfer&));
  std::unique_ptr<Lane> take_lane();

  Context& context_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Lane>> idle_;
  std::vector<PinnedBlock> landings_;
};

}  // namespace cudapy::runtime::cuda
