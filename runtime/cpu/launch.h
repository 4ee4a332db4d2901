#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <exception>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "runtime/cpu/code.h"
#include "runtime/server.h"

namespace cudapy::runtime::cpu {

struct Sanitizer;

/// Blocks from `first` up to `end`, in x-major order.
struct BlockRange {
  std::int64_t first = 0;
  std::int64_t end = 0;

  bool empty() const { return first >= end; }
};

/// What the workers of one launch share. Thread-safe, and only `finish` throws.
class Launch {
 public:
  /// The calling thread is the one that talks to the host program.
  Launch(const Code& code, const abi::LaunchFrame& frame);
  Launch(const Launch&) = delete;
  Launch& operator=(const Launch&) = delete;
  ~Launch();

  const Code& code() const { return code_; }
  const abi::LaunchFrame& frame() const { return frame_; }
  /// Of the thread that made the launch. Only host code has one.
  Server& server() const { return *server_; }
  /// Null unless the code is instrumented.
  Sanitizer* sanitizer() const { return sanitizer_.get(); }

  // How `claim` deals blocks out. They are called while no worker runs.
  void share_among(int workers);
  /// For the calling thread alone, which gets no more blocks once the time has passed.
  void try_alone_for(std::chrono::nanoseconds patience);
  std::int64_t unclaimed() const { return blocks_ - next_block_.load(std::memory_order_relaxed); }

  /// Empty unless they differ from the frame's, as with `ir::kCoreCopies`.
  std::vector<ir::Word> params_of_next_worker();
  /// Takes blocks that nobody has run: fewer as the end nears, and at most `limit`.
  BlockRange claim(std::int64_t limit);

  bool over() const { return over_; }
  /// Gives `over()`. On the calling thread it also passes on output, and notices interrupts.
  bool checkpoint();
  /// Ends the launch. The first error is kept, unless the sanitizer later finds what may have caused it.
  void abort(std::exception_ptr error);
  /// Runs `action`, and ends the launch if it throws.
  template <typename Action>
  void guard(const Action& action) noexcept {
    try {
      action();
    } catch (...) {
      abort(std::current_exception());
    }
  }
  void print(std::int64_t site, const ir::Word* values);

  /// How many grid barriers have opened.
  std::int64_t grid_phase() const { return grid_phase_.load(); }
  void arrive_at_grid_barrier();
  /// A block that has ended no longer takes part in grid barriers.
  void leave_grid();

  /// Passes on the last output, and throws the error, if there is one.
  void finish();

 private:
  using Clock = std::chrono::steady_clock;

  void open_grid_barrier_if_full();
  void flush_output();

  const Code& code_;
  const abi::LaunchFrame frame_;
  const std::int64_t blocks_;
  int workers_ = 1;
  std::optional<Clock::time_point> alone_until_;
  const std::unique_ptr<Sanitizer> sanitizer_;
  Server* const server_ = Server::current();
  const std::thread::id caller_ = std::this_thread::get_id();
  Clock::time_point next_poll_;

  std::atomic<std::int64_t> next_block_ = 0;
  std::atomic<int> next_worker_ = 0;
  std::atomic<bool> over_ = false;
  std::atomic<std::int64_t> grid_phase_ = 0;

  std::mutex mutex_;  ///< For all below.
  std::exception_ptr error_;
  std::string output_;
  std::int64_t blocks_alive_;
  std::int64_t blocks_arrived_ = 0;
};

}  // namespace cudapy::runtime::cpu
