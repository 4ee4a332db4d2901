#include "runtime/cpu/sanitizer/order.h"

#include <algorithm>
#include <cudapy/error.hpp>
#include <span>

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
      minds_(traits.uses_fences ? threads : 0),
      warp_fences_(traits.uses_fences ? threads / abi::kWarpSize + 1 : 0) {}

void BlockOrder::begin(std::uint32_t block) {
  first_ = block * threads_;
  // A new time makes the last block's traces in shared memory old. The same time lets stripes grow.
  began_ = barrier_ = now_ = uses_shared_ ? tick() : clock_;
  std::ranges::fill(minds_, Mind{});
  std::ranges::fill(warp_fences_, Fence{});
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
  for (std::size_t thread = 0; thread < minds_.size(); ++thread) {
    if (thread == 0 || minds_[thread] != minds_[thread - 1]) {
      pool(sum, minds_[thread]);
    }
  }
  for (std::uint32_t warp = 0; warp < warp_fences_.size(); ++warp) {
    if (const Fence fence = std::exchange(warp_fences_[warp], {}); fence.time != 0) {
      Mind mind;
      enter(mind, fence, Who::Warp, warp * abi::kWarpSize);
      pool(sum, mind);
    }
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
  partial_meeting_ = now_;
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
    settle_warp_fence(first_thread);
    Mind sum;
    for_each_lane(lanes, [&](int lane) { pool(sum, minds_[first_thread + lane]); });
    for_each_lane(lanes, [&](int lane) { minds_[first_thread + lane] = sum; });
  }
}

Knowledge BlockOrder::known_of_others(std::uint32_t thread) {
  KnowledgeGraph& graph = launch_.graph;
  Knowledge known = minds_[thread].known;
  if (barrier_ != began_) {
    known = graph.add(known, Who::Block, first_, barrier_);
  }
  const std::uint32_t warp = first_ + thread - thread % abi::kWarpSize;
  if (const Time met = warps_met_.empty() ? 0 : warps_met_[thread / abi::kWarpSize]; met > barrier_) {
    known = graph.add(known, Who::Warp, warp, met);
  }
  for (std::uint32_t lane = 0; partial_meeting_ > barrier_ && lane < abi::kWarpSize; ++lane) {
    if (const Time met = lanes_met_[thread][lane]; met > barrier_) {
      known = graph.add(known, Who::Thread, warp + lane, met);
    }
  }
  return known;
}

void BlockOrder::enter(Mind& mind, const Fence& fence, Who who, std::uint32_t thread) {
  mind.fenced_for_block = launch_.graph.add(fence.known, who, first_ + thread, fence.time);
  if (fence.scope != ir::FenceScope::Block) {
    mind.fenced_for_launch = mind.fenced_for_block;
  }
}

void BlockOrder::settle_warp_fence(std::uint32_t thread) {
  const std::uint32_t first = thread - thread % abi::kWarpSize;
  if (const Fence fence = std::exchange(warp_fences_[first / abi::kWarpSize], {}); fence.time != 0) {
    for (std::uint32_t member = first; member < first + abi::kWarpSize; ++member) {
      enter(minds_[member], fence, Who::Thread, member);
    }
  }
}

void BlockOrder::fence(std::uint32_t first_thread, std::uint32_t lanes, ir::FenceScope scope) {
  now_ = tick();
  const auto knows_the_same = [&](const Mind& mind) { return mind.known == minds_[first_thread].known; };
  if (lanes == UINT32_MAX && first_thread % abi::kWarpSize == 0 && partial_meeting_ <= barrier_ &&
      std::ranges::all_of(std::span(minds_).subspan(first_thread, abi::kWarpSize), knows_the_same)) {
    settle_warp_fence(first_thread);
    warp_fences_[first_thread / abi::kWarpSize] = {known_of_others(first_thread), now_, scope};
    return;
  }
  for_each_lane(lanes, [&](int lane) {
    const std::uint32_t thread = first_thread + lane;
    settle_warp_fence(thread);
    enter(minds_[thread], {known_of_others(thread), now_, scope}, Who::Thread, thread);
  });
}

void BlockOrder::exchange(std::uint32_t thread, std::uintptr_t address, Reach reach) {
  settle_warp_fence(thread);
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
