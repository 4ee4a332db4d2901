#include "runtime/cpu/sanitizer/block_check.h"

#include <algorithm>

namespace cudapy::runtime::cpu {
namespace {

using abi::Strand;

/// A thread that leaves by a `return` statement is excused from all that follows. One that runs off the end
/// of the kernel while others wait for it has gone round them.
bool has_returned_early(const Strand& strand) {
  return strand.stop == Strand::kEnded && strand.ran_off_end == 0;
}

}  // namespace

BlockCheck::BlockCheck(const Launch& launch, std::span<Strand* const> strands)
    : code_(launch.code()),
      block_(launch.frame().block),
      findings_(code_, launch.frame()),
      strands_(strands),
      order_(launch.sanitizer()->order, code_.traits, static_cast<std::uint32_t>(block_.volume())),
      memory_(launch, order_, strands.front()->shared) {}

void BlockCheck::begin(std::int64_t block) {
  order_.begin(static_cast<std::uint32_t>(block));
  memory_.begin();
  for (Strand* strand : strands_) {
    strand->ran_off_end = 0;
  }
  share_whether_set();
}

void BlockCheck::share_whether_set() const {
  for (Strand* strand : strands_) {
    strand->shared_is_set = static_cast<std::int32_t>(memory_.shared_is_all_set());
  }
}

void BlockCheck::fence(const Strand& strand, std::int64_t instruction) {
  order_.fence(thread_of(strand), code_.instructions[instruction]->attribute_as<ir::FenceScope>());
}

Trace BlockCheck::position_of(const Strand& strand) const {
  const ir::Inst* last = &code_.module.kernel().exit_of(ir::Function::kBody);
  const auto instruction = strand.stop >= 0
                               ? strand.stop
                               : std::ranges::find(code_.instructions, last) - code_.instructions.begin();
  return order_.trace(thread_of(strand), static_cast<std::uint32_t>(instruction));
}

void BlockCheck::check_attendance() const {
  const Strand& waiting =
      **std::ranges::find_if(strands_, [](const Strand* strand) { return strand->stop >= 0; });
  for (const Strand* other : strands_) {
    if (other->stop != waiting.stop && !has_returned_early(*other)) {
      throw findings_.divergent_barrier(position_of(waiting), position_of(*other));
    }
  }
  memory_.report_unset_read();
  share_whether_set();
}

void BlockCheck::pass_barrier() {
  check_attendance();
  order_.pass_barrier();
}

void BlockCheck::pass_grid_barrier(std::int64_t phase) {
  check_attendance();
  order_.pass_grid_barrier(phase);
}

void BlockCheck::pass_warp_operation(const Warp& warp, std::size_t first_strand, std::uint32_t group) {
  const ir::Op op = warp.operation_of(std::countr_zero(group))->op;
  if (op == ir::Op::ActiveMask) {
    return;
  }
  const Strand& waiting = *strands_[first_strand + std::countr_zero(group)];
  for_each_lane(group & ~waiting.mask, [&](int lane) {
    throw findings_.unnamed_lane(position_of(*strands_[first_strand + lane]), waiting.mask);
  });
  for_each_lane(waiting.mask & ~group, [&](int lane) {
    if (first_strand + lane < strands_.size() && !has_returned_early(*strands_[first_strand + lane])) {
      throw findings_.absent_lane(position_of(waiting), waiting.mask,
                                  position_of(*strands_[first_strand + lane]));
    }
  });
  // Shuffles and votes do not order memory.
  if (op == ir::Op::WarpBarrier) {
    order_.pass_warp_barrier(thread_of(*strands_[first_strand]), group);
  }
}

}  // namespace cudapy::runtime::cpu
