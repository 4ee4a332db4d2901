#pragma once

#include <cstdint>
#include <mutex>
#include <vector>

#include "runtime/cuda/context.h"
#include "runtime/memory.h"

namespace cudapy::runtime::cuda {

class Gpu;

/// A GPU's memory, from a stream-ordered pool of the driver's. The last few blocks that the default stream
/// gave back are kept at hand, since programs tend to ask for the same sizes again.
class Pool final : public Memory {
 public:
  explicit Pool(Gpu& gpu) : gpu_(gpu) {}

  void trim() override;

 private:
  struct Block {
    void* data = nullptr;
    std::int64_t bytes = 0;
  };

  void* take(std::int64_t bytes, Queue& queue) override;
  void give_back(void* block, std::int64_t bytes, Queue& queue) noexcept override;
  MemoryInfo system_info() override;

  void* take_at_hand(std::int64_t bytes);
  /// Returns the block that made room for it, if any.
  Block keep_at_hand(Block block);
  /// Null on a GPU that has no pools.
  CUmemoryPool driver_pool();
  void* take_from_driver(std::int64_t bytes, CUstream stream);
  void give_to_driver(void* block, CUstream stream) noexcept;

  Gpu& gpu_;
  std::once_flag created_;
  CUmemoryPool pool_ = nullptr;
  std::mutex mutex_;
  std::vector<Block> at_hand_;  ///< The oldest comes first.
};

}  // namespace cudapy::runtime::cuda
