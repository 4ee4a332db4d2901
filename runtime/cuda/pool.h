#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <mutex>
#include <vector>

#include "runtime/cuda/context.h"
#include "runtime/memory.h"

namespace cudapy::runtime::cuda {

class Gpu;

/// A GPU's memory, from a stream-ordered pool of the driver's. The smaller blocks that the default
/// stream last gave back are kept at hand, which saves two driver calls for each temporary array.
class Pool final : public Memory {
 public:
  explicit Pool(Gpu& gpu) : gpu_(gpu) {}

  void trim() override;

  /// Stands for the strays so far: blocks that were given back while an unknown stream might be using them.
  using Ticket = std::uint64_t;
  Ticket ticket();
  /// The caller has waited for all the GPU's work since it took the ticket.
  void release_strays(Ticket ticket);

  struct Block {
    void* data = nullptr;
    std::int64_t bytes = 0;
  };

  /// Removes the newest of that size. Null if there is none.
  static void* take_from(std::vector<Block>& blocks, std::int64_t bytes);
  /// Only work that is in the default stream already may use it.
  void keep_at_hand(Block block);

 private:
  void* take(std::int64_t bytes, Queue& queue) override;
  void give_back(void* block, std::int64_t bytes, Queue& queue) noexcept override;
  void give_back_once_idle(void* block, std::int64_t bytes, Queue& queue) noexcept override;
  MemoryInfo system_info() override;

  /// Gives the driver back what no array uses. It does not wait for other libraries' streams.
  void release_unused();
  bool fits_at_hand(std::int64_t bytes) const;
  std::int64_t block_size(std::int64_t bytes) const;
  void* take_at_hand(std::int64_t bytes);
  /// Null on a GPU that has no pools.
  CUmemoryPool driver_pool();
  void* take_from_driver(std::int64_t bytes, CUstream stream);
  void give_to_driver(void* block, CUstream stream) noexcept;

  Gpu& gpu_;
  std::once_flag created_;
  CUmemoryPool pool_ = nullptr;
  std::mutex mutex_;
  std::vector<Block> at_hand_;  ///< The oldest comes first.
  std::int64_t bytes_at_hand_ = 0;
  std::deque<Block> strays_;  ///< The oldest comes first.
  Ticket released_strays_ = 0;
  std::atomic<std::int64_t> stray_bytes_ = 0;
};

}  // namespace cudapy::runtime::cuda
