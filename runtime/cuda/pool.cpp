#include "runtime/cuda/pool.h"

#include <algorithm>
#include <bit>

#include "runtime/cuda/gpu.h"

namespace cudapy::runtime::cuda {
namespace {

constexpr std::size_t kBlocksAtHand = 2048;
constexpr std::int64_t kGranule = 512;
constexpr std::int64_t kSizesInAnOctave = 8;
// The GPU's memory over: the largest block at hand, all of them, and what the driver's pool may hold unused.
constexpr std::int64_t kBlockShare = 256;
constexpr std::int64_t kAtHandShare = 32;
constexpr std::int64_t kPooledShare = 4;

}  // namespace

bool Pool::fits_at_hand(std::int64_t bytes) const {
  return bytes <= gpu_.properties().total_bytes / kBlockShare;
}

/// Few sizes make a match at hand likely.
std::int64_t Pool::block_size(std::int64_t bytes) const {
  const auto octave = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(bytes)));
  const std::int64_t step = fits_at_hand(bytes) ? std::max(octave / kSizesInAnOctave, kGranule) : kGranule;
  return (bytes + step - 1) / step * step;
}

CUmemoryPool Pool::driver_pool() {
  std::call_once(created_, [this] {
    if (gpu_.context().attribute(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED) == 0) {
      return;
    }
    CUmemPoolProps properties = {};
    properties.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    properties.location.id = gpu_.ordinal();
    // Without a pool, plain allocations do the same job more slowly.
    if (driver().cuMemPoolCreate(&pool_, &properties) != CUDA_SUCCESS) {
      pool_ = nullptr;
      return;
    }
    cuuint64_t kept = gpu_.properties().total_bytes / kPooledShare;
    driver().cuMemPoolSetAttribute(pool_, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &kept);
  });
  return pool_;
}

void* Pool::take_from_driver(std::int64_t bytes, CUstream stream) {
  const HousekeepingScope scope(gpu_.context());
  CUdeviceptr address = 0;
  CUmemoryPool pool = driver_pool();
  const CUresult result = pool != nullptr ? driver().cuMemAllocFromPoolAsync(&address, bytes, pool, stream)
                                          : driver().cuMemAlloc(&address, bytes);
  if (result == CUDA_ERROR_OUT_OF_MEMORY) {
    return nullptr;
  }
  check(result, "allocate GPU memory");
  return pointer_to(address);
}

void Pool::give_to_driver(void* block, CUstream stream) noexcept {
  release_in(gpu_.context(), [&] {
    if (pool_ != nullptr) {
      driver().cuMemFreeAsync(address_of(block), stream);
    } else {
      driver().cuMemFree(address_of(block));
    }
  });
}

void* Pool::take_from(std::vector<Block>& blocks, std::int64_t bytes) {
  const auto found = std::ranges::find(blocks.rbegin(), blocks.rend(), bytes, &Block::bytes);
  if (found == blocks.rend()) {
    return nullptr;
  }
  void* data = found->data;
  blocks.erase(std::next(found).base());
  return data;
}

void* Pool::take_at_hand(std::int64_t bytes) {
  const std::lock_guard lock(mutex_);
  void* data = take_from(at_hand_, bytes);
  bytes_at_hand_ -= data != nullptr ? bytes : 0;
  return data;
}

void Pool::keep_at_hand(Block block) {
  const std::lock_guard lock(mutex_);
  at_hand_.push_back(block);
  bytes_at_hand_ += block.bytes;
  while (at_hand_.size() > kBlocksAtHand || bytes_at_hand_ > gpu_.properties().total_bytes / kAtHandShare) {
    give_to_driver(at_hand_.front().data, nullptr);
    bytes_at_hand_ -= at_hand_.front().bytes;
    at_hand_.erase(at_hand_.begin());
  }
}

void* Pool::take(std::int64_t bytes, Queue& queue) {
  if (is_forked()) {
    refuse_forked();
  }
  if (stray_bytes_ > gpu_.properties().total_bytes / kAtHandShare) [[unlikely]] {
    gpu_.wait_until_idle();
  }
  // Every queue that allocates follows the default one, in which these blocks were given back.
  GpuBatch* const batch = GpuBatch::current_for(queue);
  void* block = batch != nullptr ? batch->take(block_size(bytes)) : nullptr;
  if (block == nullptr) {
    block = take_at_hand(block_size(bytes));
  }
  if (block == nullptr) {
    block = take_from_driver(block_size(bytes), stream_of(queue));
  }
  if (block == nullptr) {
    release_unused();
    block = take_from_driver(block_size(bytes), stream_of(queue));
  }
  if (block == nullptr) {
    trim();
    block = take_from_driver(block_size(bytes), stream_of(queue));
  }
  return block;
}

void Pool::give_back(void* block, std::int64_t bytes, Queue& queue) noexcept {
  if (is_forked()) {
    return;
  }
  if (queue.kind() != Queue::Kind::Default || !fits_at_hand(bytes)) {
    give_to_driver(block, stream_of(queue));
    return;
  }
  const Block freed{block, block_size(bytes)};
  if (GpuBatch* const batch = GpuBatch::current_for(queue); batch == nullptr || !batch->keep(freed)) {
    keep_at_hand(freed);
  }
}

void Pool::give_back_once_idle(void* block, std::int64_t bytes, Queue& /*queue*/) noexcept {
  if (!is_forked()) {
    const std::lock_guard lock(mutex_);
    strays_.push_back({block, block_size(bytes)});
    stray_bytes_ += strays_.back().bytes;
  }
}

Pool::Ticket Pool::ticket() {
  const std::lock_guard lock(mutex_);
  return released_strays_ + strays_.size();
}

void Pool::release_strays(Ticket ticket) {
  const std::lock_guard lock(mutex_);
  for (; released_strays_ < ticket; ++released_strays_) {
    give_to_driver(strays_.front().data, nullptr);
    stray_bytes_ -= strays_.front().bytes;
    strays_.pop_front();
  }
}

void Pool::trim() {
  gpu_.wait_until_idle();
  release_unused();
}

void Pool::release_unused() {
  const HousekeepingScope scope(gpu_.context());
  std::vector<Block> blocks;
  {
    const std::lock_guard lock(mutex_);
    blocks.swap(at_hand_);
    bytes_at_hand_ = 0;
  }
  for (const Block& block : blocks) {
    give_to_driver(block.data, nullptr);
  }
  // The pool counts a block as free only once the host has seen its release end.
  gpu_.wait_for_own_streams();
  check(driver().cuStreamSynchronize(nullptr), "give GPU memory back");
  if (CUmemoryPool pool = driver_pool()) {
    check(driver().cuMemPoolTrimTo(pool, 0), "give GPU memory back");
  }
}

MemoryInfo Pool::system_info() {
  const HousekeepingScope scope(gpu_.context());
  std::size_t free = 0;
  std::size_t total = 0;
  check(driver().cuMemGetInfo(&free, &total), "read the GPU's free memory");
  return {static_cast<std::int64_t>(free), static_cast<std::int64_t>(total)};
}

}  // namespace cudapy::runtime::cuda
