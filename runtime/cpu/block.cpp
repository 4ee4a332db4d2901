#include "runtime/cpu/block.h"

#include <algorithm>

#include "ir/tiles/shapes.h"
#include "runtime/cpu/sanitizer/block_check.h"
#include "runtime/cpu/warp.h"

namespace cudapy::runtime::cpu {
namespace {

using abi::Strand;
using ir::Op;

// More values of `Strand::stop`, beside those that code writes.
constexpr std::int32_t kFresh = -3;
constexpr std::int32_t kReleased = -4;

}  // namespace

Block::Block(Launch& launch, const abi::LaunchFrame& frame) : launch_(launch), code_(launch.code()) {
  const std::int64_t lanes = code_.description.lanes;
  Strand model{.launch = &frame, .owner = &launch, .shared = allocate_shared()};
  for (model.thread.z = 0; model.thread.z < frame.block.z; ++model.thread.z) {
    for (model.thread.y = 0; model.thread.y < frame.block.y; ++model.thread.y) {
      for (model.thread.x = 0; model.thread.x < frame.block.x; model.thread.x += lanes) {
        model.lanes = std::min(lanes, frame.block.x - model.thread.x);
        strands_.push_back({model, this, nullptr, std::pmr::vector<std::span<std::byte>>(&memory_)});
      }
    }
  }
  for (Strand& strand : strands_) {
    lanes_.push_back(&strand);
  }
  if (launch.sanitizer() != nullptr) {
    check_ = std::make_unique<BlockCheck>(launch, lanes_);
  }
}

Block::~Block() = default;

template <auto Method, typename... Arguments>
void Block::tell_check(Strand* strand, Arguments... arguments) {
  Block& block = *static_cast<Resumable*>(strand)->parent;
  if (block.launch_.over()) {
    strand->aborted = 1;
  } else {
    block.launch_.guard([&] { (*block.check_.*Method)(*strand, arguments...); });
  }
}

std::vector<abi::Symbol> Block::hooks() {
  return {abi::kPushFrame.bind(push_frame),
          abi::kAccess.bind(tell_check<&BlockCheck::access>),
          abi::kQuietAccess.bind(tell_check<&BlockCheck::quiet_access>),
          abi::kGangMeeting.bind(tell_check<&BlockCheck::gang_meeting>),
          abi::kFence.bind(tell_check<&BlockCheck::fence>),
          abi::kRenew.bind(tell_check<&BlockCheck::renew>),
          abi::kLocal.bind(tell_check<&BlockCheck::local>)};
}

std::byte* Block::allocate(std::int64_t bytes) {
  return static_cast<std::byte*>(memory_.allocate(std::max<std::int64_t>(bytes, 1), abi::kMemoryAlignment));
}

// The sanitizer takes a page to hold shared memory or other memory, but not both.
std::byte* Block::allocate_shared() {
  const std::size_t bytes = code_.static_shared_bytes + launch_.frame().dynamic_shared_bytes;
  const std::size_t alignment =
      launch_.sanitizer() != nullptr ? ShadowPage::kBytes : ir::tiles::kPanelAlignment;
  return static_cast<std::byte*>(memory_.allocate((bytes / alignment + 1) * alignment, alignment));
}

void* Block::push_frame(Strand* strand, std::int64_t bytes) {
  auto& self = static_cast<Resumable&>(*strand);
  void* memory = nullptr;
  self.parent->launch_.guard([&] {
    self.frames.resize(std::max<std::size_t>(self.frames.size(), self.depth + 1));
    std::span<std::byte>& frame = self.frames[self.depth++];
    if (std::ssize(frame) < bytes) {
      frame = {self.parent->allocate(bytes), static_cast<std::size_t>(bytes)};
    }
    memory = frame.data();
  });
  self.aborted |= static_cast<std::int32_t>(memory == nullptr);
  return memory;
}

void Block::begin(std::int64_t index) {
  const abi::LaunchFrame& frame = launch_.frame();
  const Dim3 place(index % frame.grid.x, index / frame.grid.x % frame.grid.y,
                   index / frame.grid.x / frame.grid.y);
  for (Strand& strand : strands_) {
    strand.block = place;
    strand.global = {place.x * frame.block.x + strand.thread.x, place.y * frame.block.y + strand.thread.y,
                     place.z * frame.block.z + strand.thread.z};
    strand.budget = abi::kBudget;
    strand.depth = 0;
    if (code_.module.schedule.free_layout) {
      strand.lanes = std::min(code_.description.lanes, frame.row_threads - strand.global.x);
    }
    strand.stop = strand.lanes > 0 ? kFresh : Strand::kEnded;
  }
  if (check_) {
    check_->begin(index);
  }
  tensor_cores_.clear();
  state_ = State::Running;
}

Block::State Block::run() {
  constexpr int kStepsPerCheckpoint = 256;
  if (state_ == State::AtGridBarrier) {
    if (launch_.grid_phase() == grid_phase_) {
      return state_;
    }
    release_grid_barrier();
  }
  for (int steps = 1; (state_ = step()) == State::Running; ++steps) {
    if (steps % kStepsPerCheckpoint == 0 && launch_.checkpoint()) {
      return state_ = State::Ended;
    }
  }
  if (check_ && state_ == State::Ended) {
    check_->end();
  }
  return state_;
}

Block::Tally Block::run_strands() {
  Tally tally;
  for (Resumable& strand : strands_) {
    if (strand.stop == kFresh) {
      strand.handle = code_.start(&strand);
    } else if (strand.stop == kReleased || strand.stop == Strand::kYielded) {
      code_.resume(strand.handle);
    }
    if (strand.aborted != 0) {
      return {.aborted = true};
    }
    if (strand.stop < 0) {
      tally.spinning += static_cast<int>(strand.stop == Strand::kYielded);
      continue;
    }
    switch (code_.instructions[strand.stop]->op) {
      case Op::BarrierReduce:
        tally.sum += strand.value;
        [[fallthrough]];
      case Op::Barrier:
        ++tally.at_barrier;
        break;
      case Op::GridBarrier:
        ++tally.at_grid_barrier;
        break;
      default:
        ++tally.in_warp;
    }
  }
  return tally;
}

Block::State Block::step() {
  const Tally tally = run_strands();
  if (tally.aborted || launch_.over()) {
    return State::Ended;
  }
  const bool released = tally.in_warp > 0 && release_warps(Attendance::Full);
  if (tally.spinning > 0 || released) {
    return tally.spinning > 0 ? State::Spinning : State::Running;
  }
  // Threads that wait for each other at different operations would hang a GPU. Here, those present go on.
  if (tally.in_warp > 0) {
    release_warps(Attendance::Partial);
    return State::Running;
  }
  if (tally.at_barrier > 0) {
    release_barrier(tally.sum);
    return State::Running;
  }
  if (tally.at_grid_barrier == 0) {
    return State::Ended;
  }
  grid_phase_ = launch_.grid_phase();
  launch_.arrive_at_grid_barrier();
  return State::AtGridBarrier;
}

bool Block::release_warps(Attendance needed) {
  bool released = false;
  for (std::size_t first = 0; first < lanes_.size(); first += abi::kWarpSize) {
    const std::span lanes =
        std::span(lanes_).subspan(first, std::min<std::size_t>(abi::kWarpSize, lanes_.size() - first));
    const Warp warp(code_, lanes);
    std::uint32_t seen = 0;
    for (int lane = 0; lane < std::ssize(lanes); ++lane) {
      if ((seen >> lane & 1) != 0 || warp.operation_of(lane) == nullptr) {
        continue;
      }
      const std::uint32_t group = warp.arrived_with(lane);
      seen |= group;
      if (needed == Attendance::Partial || (warp.expected_by(lane) & ~group) == 0) {
        if (check_) {
          check_->pass_warp_operation(warp, first, group);
        }
        if (const ir::Inst& inst = *warp.operation_of(lane); ir::is_tile_instruction(inst.op)) {
          const std::size_t number = first / abi::kWarpSize;
          launch_.guard([&] { tensor_cores_[number].perform(inst, lanes, group, number); });
        } else {
          warp.perform(group);
        }
        for_each_lane(group, [&](int member) { lanes[member]->stop = kReleased; });
        released = true;
      }
    }
  }
  return released;
}

void Block::release_barrier(ir::Word sum) {
  if (check_) {
    check_->pass_barrier();
  }
  for (Strand& strand : strands_) {
    if (strand.stop >= 0 && code_.instructions[strand.stop]->op != Op::GridBarrier) {
      strand.value = sum;
      strand.stop = kReleased;
    }
  }
}

void Block::release_grid_barrier() {
  if (check_) {
    check_->pass_grid_barrier(launch_.grid_phase());
  }
  for (Strand& strand : strands_) {
    if (strand.stop >= 0) {
      strand.stop = kReleased;
    }
  }
}

}  // namespace cudapy::runtime::cpu
