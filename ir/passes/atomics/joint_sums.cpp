#include "ir/passes/atomics/joint_sums.h"

#include <algorithm>
#include <bit>

#include "ir/rewrite/threads.h"

namespace cudapy::ir {
namespace {

constexpr std::int64_t kHalfWarp = kWarpSize / 2;

ValueId from_lane(NumberingBuilder& out, ValueId value, std::int64_t step) {
  return shuffle(out, ShuffleMode::Xor, out.integer(-1, Type::U32), value, out.integer(step));
}

/// At each step a lane keeps half of the sums, and gives the others to a lane that keeps those. The half warp
/// ends up divided evenly among them.
ValueId sum_in_half_warp(NumberingBuilder& out, Values sums, ValueId lane) {
  for (std::int64_t step = kHalfWarp / 2; step > 0; step /= 2) {
    const ValueId is_upper = out.convert(small(out, Op::And, lane, out.integer(step)), Type::Bool);
    const std::size_t half = sums.size() / 2;
    const std::size_t left = std::max<std::size_t>(half, 1);
    for (std::size_t i = 0; i < left; ++i) {
      const ValueId kept = out.select(is_upper, sums[i + half], sums[i]);
      sums[i] =
          out.binary(Op::Add, kept, from_lane(out, out.select(is_upper, sums[i], sums[i + half]), step));
    }
    sums.resize(left);
  }
  return sums[0];
}

}  // namespace

void add_jointly(NumberingBuilder& out, std::span<const Inst> additions, ValueId spans_warp) {
  const Type type = out.type_of(additions[0].operands[2]);
  const ValueId lane = narrow_query(out, Op::LaneId);
  Values terms;
  std::ranges::transform(additions, std::back_inserter(terms),
                         [](const Inst& each) { return each.operands[2]; });
  terms.resize(std::bit_ceil(terms.size()), out.constant(type, 0));
  const ValueId of_half = sum_in_half_warp(out, terms, lane);
  const ValueId sum = out.choose(
      spans_warp, [&] { return out.binary(Op::Add, of_half, from_lane(out, of_half, kHalfWarp)); }, of_half);
  const ValueId place = out.select(spans_warp, lane, small(out, Op::And, lane, out.integer(kHalfWarp - 1)));

  Inst joint{.op = Op::Atomic, .attribute = additions[0].attribute, .access = additions[0].access};
  const bool are_alike = std::ranges::all_of(additions, [&](const Inst& each) {
    return each.operands[0] == additions[0].operands[0] && each.access == joint.access;
  });
  // What differs among them: the offset, or else the whole address.
  const auto own_part = [&](const Inst& each) {
    if (are_alike) {
      return each.operands[1];
    }
    const ValueId bytes = out.binary(Op::Mul, each.operands[1], out.integer(each.access.scale));
    return out.value(Op::PtrAdd, Type::Ptr,
                     {each.operands[0], out.binary(Op::Add, bytes, out.integer(each.access.displacement))});
  };
  ValueId part = own_part(additions[0]);
  ValueId has_sum = out.binary(Op::Eq, place, out.integer(0));
  for (std::int64_t i = 1; i < std::ssize(additions); ++i) {
    const ValueId has_this = out.binary(Op::Eq, place, out.integer(i * kHalfWarp / std::ssize(terms)));
    part = out.select(has_this, own_part(additions[i]), part);
    has_sum = out.binary(Op::Or, has_sum, has_this);
  }
  joint.operands =
      are_alike ? Values{additions[0].operands[0], part, sum} : Values{part, out.integer(0), sum};
  joint.access = are_alike ? joint.access : Access::of_element(type);
  out.when(has_sum, [&] { out.value(std::move(joint), type); });
}

}  // namespace cudapy::ir
