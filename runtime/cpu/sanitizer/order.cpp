#include "runtime/cpu/sanitizer/order.h"

#include <algorithm>
#include <cudapy/error.hpp>

#include "runtime/cpu/warp.h"

namespace cudapy::runtime::cpu {

using Who = KnowledgeGraph::Who;

Time BlockOrder::tick() {
  if (++clock_ > INT32_MAX) {
    throw Error(ErrorKind::Value,
                "the sanitizer follows at most 2**31 blocks, barriers and fences in a launch; "
                "check the kernel on a smaller input");
  }
  return clock_;
}

BlockOrder::BlockOrder(LaunchOrder& launch, const ir::Traits& traits, std::uint32_t threads)
    : launch_(launch),
      clock_(traits.uses_fences || traits.uses_grid_barrier ? launch.clock : own_clock_),
      uses_shared_(traits.uses_shared),
      threads_(threads),
      lanes_met_(traits.uses_warps ? threads : 0),
      warps_met_(traits.uses_warps ? threads / abi::kWarpSize + 1 : 0),
      minds_(traits.uses_fences ? threads : 0) {}

void BlockOrder::begin(std::uint32_t block) {
  first_ = block * threads_;
  // A new time makes the last block's traces in shared memory old. The same time lets stripes grow.
  began_ = barrier_ = now_ = uses_shared_ ? tick() : clock_;
  std::ranges::fill(minds_, Mind{});
}

void BlockOrder::pool(Mind& sum, const Mind& part) {
  KnowledgeGraph& graph = launch_.graph;
  const bool fences_agree =
      sum.fenced_for_block == sum.fenced_for_launch && part.fenced_for_block == part.fenced_for_launch;
  sum.known = graph.join(sum.known, part.known);
  sum.fenced_for_block = graph.join(sum.fenced_for_block, part.fenced_for_block);
  sum.fenced_for_launch =
      fences_agree ? sum.fenced_for_block : graph.join(sum.fenced_for_launch, part.fenced_for_launch);
}

void BlockOrder::pass_barrier() {
  barrier_ = now_ = tick();
  Mind sum;
  for (const Mind& mind : minds_) {
    pool(sum, mind);
  }
  std::ranges::fill(minds_, sum);
}

void BlockOrder::pass_grid_barrier(std::int64_t phase) {
  pass_barrier();
  if (std::exchange(launch_.grid_phase, phase) != phase) {
    launch_.grid_barrier = now_;
  }
}

void BlockOrder::meet_in_part(std::uint32_t first_thread, std::uint32_t lanes) {
  std::array<Time, abi::kWarpSize> met{};
  for_each_lane(lanes, [&](int lane) {
    std::ranges::transform(met, lanes_met_[first_thread + lane], met.begin(),
                           [](Time left, Time right) { return std::max(left, right); });
    met[lane] = now_;
  });
  for_each_lane(lanes, [&](int lane) { lanes_met_[first_thread + lane] = met; });
}

void BlockOrder::pass_warp_barrier(std::uint32_t first_thread, std::uint32_t lanes) {
  now_ = tick();
  if (lanes == UINT32_MAX) {
    warps_met_[first_thread / abi::kWarpSize] = now_;
  } else {
    meet_in_part(first_thread, lanes);
  }
  if (!minds_.empty()) {
    Mind sum;
    for_each_lane(lanes, [&](int lane) { pool(sum, minds_[first_thread + lane]); });
    for_each_lane(lanes, [&](int lane) { minds_[first_thread + lane] = sum; });
  }
}

void BlockOrder::fence(std::uint32_t thread, ir::FenceScope scope) {
  now_ = tick();
  Mind& mind = minds_[thread];
  KnowledgeGraph& graph = launch_.graph;
  Knowledge done =
      barrier_ == began_ ? mind.known : graph.add(mind.known, Who::Block, first_ / threads_, barrier_);
  for (std::uint32_t lane = 0; !lanes_met_.empty() && lane < abi::kWarpSize; ++lane) {
    if (const Time met = last_meeting(thread, lane); met > barrier_) {
      done = graph.add(done, Who::Thread, first_ + thread - thread % abi::kWarpSize + lane, met);
    }
  }
  mind.fenced_for_block = graph.add(done, Who::Thread, first_ + thread, now_);
  if (scope != ir::FenceScope::Block) {
    mind.fenced_for_launch = mind.fenced_for_block;
  }
}

void BlockOrder::exchange(std::uint32_t thread, std::uintptr_t address, Reach reach) {
  Mind& mind = minds_[thread];
  const auto through = [&](std::int64_t audience, Knowledge fenced) {
    const auto found = launch_.published.find({address, audience});
    const Knowledge there = found == launch_.published.end() ? 0 : found->second;
    mind.known = launch_.graph.join(mind.known, there);
    if (fenced != 0) {
      launch_.published[{address, audience}] = launch_.graph.join(there, fenced);
    }
  };
  if (reach == Reach::Launch) {
    through(-1, mind.fenced_for_launch);
  }
  const bool is_told = reach == Reach::Launch && mind.fenced_for_block == mind.fenced_for_launch;
  through(first_ / threads_, is_told ? 0 : mind.fenced_for_block);
}

}  // namespace cudapy::runtime::cpu
