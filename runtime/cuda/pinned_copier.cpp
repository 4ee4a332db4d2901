#include "runtime/cuda/pinned_copier.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <cudapy/host.hpp>
#include <exception>
#include <optional>

#include "runtime/cpu/thread_pool.h"

namespace cudapy::runtime::cuda {
namespace {

/// Long enough for the bus to reach its full rate, and short enough to stay in a core's share of the cache.
constexpr std::int64_t kChunkBytes = std::int64_t{1} << 20;
constexpr std::int64_t kLanes = 12;
constexpr std::int64_t kChunksForEachLane = 2;

struct Chunk {
  std::byte* target;
  const std::byte* source;
  std::int64_t bytes;
};

}  // namespace

/// Deals out the chunks of one copy.
class PinnedCopier::Transfer {
 public:
  Transfer(void* target, const void* source, std::int64_t bytes)
      : whole_{static_cast<std::byte*>(target), static_cast<const std::byte*>(source), bytes} {}

  std::int64_t chunks() const { return (whole_.bytes + kChunkBytes - 1) / kChunkBytes; }

  std::optional<Chunk> next() {
    const std::int64_t offset = offset_.fetch_add(kChunkBytes);
    if (offset >= whole_.bytes) {
      return std::nullopt;
    }
    return Chunk{whole_.target + offset, whole_.source + offset,
                 std::min(kChunkBytes, whole_.bytes - offset)};
  }

 private:
  Chunk whole_;
  std::atomic<std::int64_t> offset_ = 0;
};

/// What one thread copies through.
class PinnedCopier::Lane {
 public:
  explicit Lane(Context& context)
      : stream_(create_stream(context, CU_STREAM_NON_BLOCKING)),
        buffers_(allocate_pinned_block(context, 2 * kChunkBytes)),
        copied_{create_event(context), create_event(context)} {}

  void upload(Transfer& transfer) {
    for (int side = 0; const std::optional<Chunk> chunk = transfer.next(); side ^= 1) {
      await(side);
      std::memcpy(buffer(side), chunk->source, chunk->bytes);
      mark(side,
           driver().cuMemcpyHtoDAsync(address_of(chunk->target), buffer(side), chunk->bytes, stream_.get()));
    }
    await(0);
    await(1);
  }

  void download(Transfer& transfer) {
    std::optional<Chunk> chunk = fetch(transfer, 0);
    for (int side = 0; chunk; side ^= 1) {
      const std::optional<Chunk> following = fetch(transfer, side ^ 1);
      await(side);
      std::memcpy(chunk->target, buffer(side), chunk->bytes);
      chunk = following;
    }
  }

 private:
  static constexpr std::string_view kAction = "copy between the host and the GPU";

  std::byte* buffer(int side) const { return static_cast<std::byte*>(buffers_.get()) + side * kChunkBytes; }
  void await(int side) const { check(driver().cuEventSynchronize(copied_.at(side).get()), kAction); }

  void mark(int side, CUresult enqueued) const {
    check(enqueued, kAction);
    check(driver().cuEventRecord(copied_.at(side).get(), stream_.get()), kAction);
  }

  std::optional<Chunk> fetch(Transfer& transfer, int side) const {
    const std::optional<Chunk> chunk = transfer.next();
    if (chunk) {
      mark(side,
           driver().cuMemcpyDtoHAsync(buffer(side), address_of(chunk->source), chunk->bytes, stream_.get()));
    }
    return chunk;
  }

  OwnedStream stream_;
  PinnedBlock buffers_;
  std::array<OwnedEvent, 2> copied_;
};

PinnedCopier::PinnedCopier(Context& context) : context_(context) {}
PinnedCopier::~PinnedCopier() = default;

bool PinnedCopier::pays_for(std::int64_t bytes) {
  return bytes >= 2 * kChunksForEachLane * kChunkBytes && cpu::core_count() > 1;
}

void PinnedCopier::upload(void* device, const void* host, std::int64_t bytes) {
  Transfer transfer(device, host, bytes);
  run(transfer, &Lane::upload);
}

void PinnedCopier::download(void* host, const void* device, std::int64_t bytes) {
  Transfer transfer(host, device, bytes);
  run(transfer, &Lane::download);
}

PinnedBlock PinnedCopier::take_landing() {
  std::unique_lock lock(mutex_);
  if (landings_.empty()) {
    lock.unlock();
    return allocate_pinned_block(context_, kLandingBytes);
  }
  PinnedBlock landing = std::move(landings_.back());
  landings_.pop_back();
  return landing;
}

void PinnedCopier::give_back(PinnedBlock landing) {
  const std::lock_guard lock(mutex_);
  landings_.push_back(std::move(landing));
}

std::unique_ptr<PinnedCopier::Lane> PinnedCopier::take_lane() {
  std::unique_lock lock(mutex_);
  if (idle_.empty()) {
    lock.unlock();
    return std::make_unique<Lane>(context_);
  }
  std::unique_ptr<Lane> lane = std::move(idle_.back());
  idle_.pop_back();
  return lane;
}

void PinnedCopier::run(Transfer& transfer, void (Lane::*move)(Transfer&)) {
  std::exception_ptr failure;
  const auto work = [&] {
    try {
      const HousekeepingScope scope(context_);
      std::unique_ptr<Lane> lane = take_lane();
      (*lane.*move)(transfer);
      const std::lock_guard lock(mutex_);
      idle_.push_back(std::move(lane));
    } catch (...) {
      const std::lock_guard lock(mutex_);
      failure = std::current_exception();
    }
  };
  const auto lanes =
      std::min<std::int64_t>({kLanes, cpu::core_count(), transfer.chunks() / kChunksForEachLane});
  const Blocking blocking;
  cpu::share_work(static_cast<int>(lanes) - 1, work, [] {});
  if (failure) {
    std::rethrow_exception(failure);
  }
}

}  // namespace cudapy::runtime::cuda
