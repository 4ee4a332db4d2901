#include "runtime/cpu/executable.h"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cudapy/host.hpp>
#include <limits>

#include "runtime/cpu/launch.h"
#include "runtime/cpu/sanitizer/sanitizer.h"
#include "runtime/cpu/thread_pool.h"
#include "runtime/cpu/worker.h"

namespace cudapy::runtime::cpu {
namespace {

/// Waking the pool costs about this many seconds.
constexpr double kWorthSharing = 30e-6;

std::int64_t divide_up(std::int64_t count, std::int64_t size) { return (count + size - 1) / size; }

class HostExecutable : public Executable {
 public:
  HostExecutable(const ir::Module& module, std::string_view binary) : code_(module, binary, hooks()) {}

  void launch(const Stream& /*stream*/, const Dispatch& dispatch, std::span<const ir::Word> params) override {
    const bool free_layout = code_.module.schedule.free_layout;
    const double threads =
        free_layout ? volume(dispatch.threads) : volume(dispatch.grid) * volume(dispatch.block);
    if (threads == 0) {
      return;
    }
    check_fit(threads);
    const int cores = is_worth_sharing(threads) ? core_count() : 1;
    abi::LaunchFrame frame{params.data(), dispatch.grid, dispatch.block, dispatch.threads.x,
                           dispatch.shared_bytes};
    if (free_layout) {
      frame.block = piece_of_row(dispatch.threads, cores);
      frame.grid = {divide_up(dispatch.threads.x, frame.block.x), dispatch.threads.y, dispatch.threads.z};
    }
    const int workers = static_cast<int>(std::min<std::int64_t>(cores, frame.grid.volume()));
    seconds_per_thread_ = run(frame, workers) / threads;
  }

  std::optional<ResourceUsage> usage(const Dispatch& /*dispatch*/) const override { return std::nullopt; }

 private:
  static double volume(Dim3 extent) {
    return static_cast<double>(extent.x) * static_cast<double>(extent.y) * static_cast<double>(extent.z);
  }

  void check_fit(double threads) const {
    constexpr double kMaxThreads = 0x1p62;
    const auto check = [&](double limit, std::string_view condition) {
      if (threads > limit) {
        throw Error(
            ErrorKind::Value,
            fmt::format("kernel '{}' is launched with {:.0f} threads, but the limit {} is {:.0f}; launch "
                        "fewer blocks, and let each thread loop",
                        code_.module.kernel().name, threads, condition, limit));
      }
    };
    if (code_.traits.uses_grid_barrier) {
      check(kMaxResidentThreads, "for a cooperative launch (one with a grid sync) on the CPU");
    }
    if (code_.description.sanitized != 0) {
      check(Sanitizer::kMaxThreads, "under the sanitizer");
    }
    check(kMaxThreads, "on the CPU");
  }

  bool is_worth_sharing(double threads) const {
    return threads * seconds_per_thread_ >= kWorthSharing &&
           (code_.description.sanitized == 0 || Sanitizer::may_share_work(code_.traits, threads));
  }

  /// Long enough to cost little, and short enough to share out evenly.
  std::int64_t piece_of_row(Dim3 threads, int cores) const {
    constexpr std::int64_t kLongest = 4096;
    constexpr std::int64_t kPiecesPerCore = 32;
    const std::int64_t lanes = code_.description.lanes;
    const std::int64_t even = cores == 1 ? threads.x : threads.volume() / (kPiecesPerCore * cores);
    return divide_up(std::clamp<std::int64_t>(even, 1, std::min(kLongest, threads.x)), lanes) * lanes;
  }

  /// Gives about the seconds that one core would have needed.
  double run(const abi::LaunchFrame& frame, int workers) const {
    Launch launch(code_, frame, workers);
    const auto start = std::chrono::steady_clock::now();
    {
      const Blocking blocking;
      share_work(workers - 1, [&] { work_on(launch); }, [&] { launch.checkpoint(); });
    }
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    launch.finish();
    return elapsed.count() * (elapsed.count() < kWorthSharing ? 1 : workers);
  }

  Code code_;
  /// As the last launch found it.
  std::atomic<double> seconds_per_thread_ = std::numeric_limits<double>::infinity();
};

}  // namespace

std::shared_ptr<Executable> load_executable(const ir::Module& module, std::string_view binary) {
  return std::make_shared<HostExecutable>(module, binary);
}

}  // namespace cudapy::runtime::cpu
