#include "runtime/cpu/launch.h"

#include <algorithm>
#include <cudapy/error.hpp>
#include <cudapy/host.hpp>
#include <cudapy/sanitizer.hpp>
#include <new>
#include <utility>

#include "ir/core_copies.h"
#include "runtime/cpu/sanitizer/sanitizer.h"

namespace cudapy::runtime::cpu {
namespace {

constexpr std::chrono::milliseconds kPollInterval(20);

bool is_finding(const std::exception_ptr& error) {
  try {
    std::rethrow_exception(error);
  } catch (const SanitizerError&) {
    return true;
  } catch (...) {
    return false;
  }
}

}  // namespace

Launch::Launch(const Code& code, const abi::LaunchFrame& frame)
    : code_(code),
      frame_(frame),
      blocks_(frame.grid.volume()),
      sanitizer_(code.description.sanitized != 0 ? std::make_unique<Sanitizer>(code.module, frame) : nullptr),
      next_poll_(Clock::now() + kPollInterval),
      blocks_alive_(blocks_) {}

Launch::~Launch() = default;

void Launch::share_among(int workers) {
  workers_ = workers;
  next_worker_ = 0;
  alone_until_.reset();
}

void Launch::try_alone_for(std::chrono::nanoseconds patience) { alone_until_ = Clock::now() + patience; }

std::vector<ir::Word> Launch::params_of_next_worker() {
  if (code_.core_copies.empty()) {
    return {};
  }
  std::vector<ir::Word> params(frame_.params, frame_.params + code_.module.params.size());
  const int worker = next_worker_++;
  for (const ir::ArrayParams& array : code_.core_copies) {
    const ir::ByteRange range = array.bytes(params);
    params[array.pointer] +=
        worker * ir::distance_between_copies(static_cast<std::int64_t>(range.end - range.begin));
  }
  return params;
}

BlockRange Launch::claim(std::int64_t limit) {
  constexpr std::int64_t kSharesPerWorker = 4;
  constexpr std::int64_t kGrowth = 3;
  const std::int64_t left = unclaimed();
  if (left <= 0 || (alone_until_ && left < blocks_ && Clock::now() > *alone_until_)) {
    return {};
  }
  const std::int64_t share = alone_until_ ? kGrowth * (blocks_ - left) : left / (kSharesPerWorker * workers_);
  const std::int64_t count = std::max<std::int64_t>(1, std::min(share, limit));
  const std::int64_t first = next_block_.fetch_add(count, std::memory_order_relaxed);
  return {first, std::min(first + count, blocks_)};
}

bool Launch::checkpoint() {
  if (std::this_thread::get_id() == caller_ && !over_ && Clock::now() >= next_poll_) {
    guard([this] {
      flush_output();
      if (host().interrupted()) {
        throw Error(ErrorKind::Interrupt,
                    "the launch of kernel '" + code_.module.kernel().name + "' was interrupted");
      }
    });
    next_poll_ = Clock::now() + kPollInterval;
  }
  return over_;
}

void Launch::abort(std::exception_ptr error) {
  const std::lock_guard lock(mutex_);
  if (!error_ || (is_finding(error) && !is_finding(error_))) {
    error_ = std::move(error);
  }
  over_ = true;
}

void Launch::print(std::int64_t site, const ir::Word* values) {
  guard([&] {
    const std::string line = code_.reporter.message(site, {values, code_.reporter.value_count(site)});
    const std::lock_guard lock(mutex_);
    output_ += line;
  });
  checkpoint();
}

void Launch::flush_output() {
  std::unique_lock lock(mutex_);
  const std::string text = std::exchange(output_, {});
  lock.unlock();
  if (!text.empty()) {
    host().print(text);
  }
}

void Launch::arrive_at_grid_barrier() {
  const std::lock_guard lock(mutex_);
  ++blocks_arrived_;
  open_grid_barrier_if_full();
}

void Launch::leave_grid() {
  if (!code_.traits.uses_grid_barrier) {
    return;
  }
  const std::lock_guard lock(mutex_);
  --blocks_alive_;
  open_grid_barrier_if_full();
}

void Launch::open_grid_barrier_if_full() {
  if (blocks_arrived_ == blocks_alive_) {
    blocks_arrived_ = 0;
    ++grid_phase_;
  }
}

void Launch::finish() {
  guard([this] { flush_output(); });
  try {
    if (error_) {
      std::rethrow_exception(error_);
    }
  } catch (const std::bad_alloc&) {
    throw Error(ErrorKind::Memory, "out of memory for the threads of kernel '" + code_.module.kernel().name +
                                       "' on the CPU; use smaller local arrays or fewer threads that wait");
  }
}

}  // namespace cudapy::runtime::cpu
