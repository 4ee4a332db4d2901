// Which accesses must be over before which, on any device and under any schedule. Two accesses race if
// neither must precede the other, so what is found does not depend on the order in which threads happen to
// run.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <utility>
#include <vector>

#include "runtime/cpu/code.h"
#include "runtime/cpu/sanitizer/knowledge.h"

namespace cudapy::runtime::cpu {

/// What orders threads of different blocks. Only kernels that have fences or grid barriers change it, and
/// those run on one worker.
struct LaunchOrder {
  Time clock = 1;
  std::int64_t grid_phase = 0;
  Time grid_barrier = 1;  ///< When the last one opened.
  KnowledgeGraph graph;
  /// What has been published through an address, to the launch or to the block of that number alone.
  std::map<std::pair<std::uintptr_t, std::int64_t>, Knowledge> published;
};

/// Threads are named by their number within the block.
class BlockOrder {
 public:
  BlockOrder(LaunchOrder& launch, const ir::Traits& traits, std::uint32_t threads);
  BlockOrder(const BlockOrder&) = delete;
  BlockOrder& operator=(const BlockOrder&) = delete;

  void begin(std::uint32_t block);
  std::uint32_t threads() const { return threads_; }
  /// When the block last passed a barrier, or else began.
  Time last_barrier() const { return barrier_; }
  Time last_grid_barrier() const { return launch_.grid_barrier; }
  Trace trace(std::uint32_t thread, std::uint32_t instruction) const {
    return {first_ + thread, now_, instruction};
  }

  /// The commonest reasons for order, as a few numbers that a loop can keep in registers.
  struct Barriers {
    std::uint32_t first;
    std::uint32_t threads;
    Time block;
    Time grid;
    Time warp;

    bool put_first(const Trace& earlier, std::uint32_t thread) const {
      const std::uint32_t other = earlier.thread - first;
      if (other >= threads) {
        return earlier.time < grid;
      }
      return earlier.time < block || other == thread ||
             (earlier.time < warp && (other ^ thread) < abi::kWarpSize);
    }
  };
  /// For the threads of a strand, one of which is given.
  Barriers barriers(std::uint32_t thread) const {
    return {first_, threads_, barrier_, launch_.grid_barrier,
            warps_met_.empty() ? 0 : warps_met_[thread / abi::kWarpSize]};
  }

  /// Whether a `syncwarp` of only some lanes puts `earlier` before what `thread` does now.
  bool met_since(const Trace& earlier, std::uint32_t thread) const {
    const std::uint32_t other = earlier.thread - first_;
    return earlier.time < partial_meeting_ && other < threads_ && (other ^ thread) < abi::kWarpSize &&
           earlier.time < lanes_met_[thread][other % abi::kWarpSize];
  }
  bool precedes(const Trace& earlier, std::uint32_t thread) {
    return barriers(thread).put_first(earlier, thread) || met_since(earlier, thread) ||
           (!minds_.empty() && launch_.graph.includes(minds_[thread].known, earlier, threads_));
  }
  /// 0 within the thread's warp, 1 within its block, and 2 beyond.
  int distance(const Trace& access, std::uint32_t thread) const {
    const std::uint32_t other = access.thread - first_;
    return other >= threads_ ? 2 : static_cast<int>((other ^ thread) >= abi::kWarpSize);
  }

  void pass_barrier();
  void pass_grid_barrier(std::int64_t phase);
  void pass_warp_barrier(std::uint32_t first_thread, std::uint32_t lanes);
  void fence(std::uint32_t first_thread, std::uint32_t lanes, ir::FenceScope scope);
  /// Who can touch an address. Other blocks have their own shared memory at the same addresses.
  enum class Reach : std::uint8_t { Block, Launch };
  /// An atomic operation publishes what its thread has fenced, and learns what others have published there.
  /// Only for a kernel that has fences.
  void exchange(std::uint32_t thread, std::uintptr_t address, Reach reach);

 private:
  struct Mind {
    Knowledge known = 0;
    Knowledge fenced_for_block = 0;
    Knowledge fenced_for_launch = 0;
    friend bool operator==(const Mind&, const Mind&) = default;
  };

  struct Fence {
    Knowledge known = 0;  ///< What its thread then knew of others.
    Time time = 0;        ///< Zero stands for none.
    ir::FenceScope scope{};
  };

  Time tick();
  void pool(Mind& sum, const Mind& part);
  void meet_in_part(std::uint32_t first_thread, std::uint32_t lanes);
  Knowledge known_of_others(std::uint32_t thread);
  /// `thread` is the first of `who`.
  void enter(Mind& mind, const Fence& fence, KnowledgeGraph::Who who, std::uint32_t thread);
  void settle_warp_fence(std::uint32_t thread);

  LaunchOrder& launch_;
  Time own_clock_ = 1;
  Time& clock_;  ///< The launch's, if the times of different blocks are ever compared.
  bool uses_shared_;
  std::uint32_t threads_;
  std::uint32_t first_ = 0;
  Time began_ = 0;
  Time barrier_ = 0;
  Time now_ = 0;
  /// For each thread, the time before which it knows each lane of its warp to be done. Empty without warp
  /// ops.
  std::vector<std::array<Time, abi::kWarpSize>> lanes_met_;
  std::vector<Time> warps_met_;  ///< When all 32 lanes of each last met. That is not entered above.
  std::vector<Mind> minds_;      ///< Empty without fences.
  /// For each warp, a fence that all its lanes did with one mind, and that is not yet entered in theirs. A
  /// barrier often comes next, and then one node serves for all.
  std::vector<Fence> warp_fences_;
  Time partial_meeting_ = 0;  ///< The last in any warp.
};

}  // namespace cudapy::runtime::cpu
