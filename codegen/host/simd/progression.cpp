#include "codegen/host/simd/progression.h"

#include <algorithm>
#include <bit>

namespace cudapy::codegen::host {
namespace {

using ir::Op;
using llvm::Value;

/// Keeps all arithmetic on strides far from overflow.
constexpr std::int64_t kLargestStride = std::int64_t{1} << 24;

bool is_true(const Value* condition) {
  const auto* known = llvm::dyn_cast<llvm::ConstantInt>(condition);
  return known != nullptr && known->isOne();
}

std::optional<std::int64_t> constant_of(const Progression& value) {
  const auto* known = llvm::dyn_cast<llvm::ConstantInt>(value.base);
  return known != nullptr && value.stride == 0 && value.always_holds() ? std::optional(known->getSExtValue())
                                                                       : std::nullopt;
}

bool is_small(std::int64_t number) { return number >= -kLargestStride && number <= kLargestStride; }

}  // namespace

bool Progression::always_holds() const { return is_true(holds); }

Value* Progressions::both(Value* left, Value* right) {
  if (is_true(left) || left == right) {
    return right;
  }
  return is_true(right) ? left : builder_.CreateAnd(left, right);
}

Value* Progressions::last(const Progression& value) {
  return value.stride == 0 ? value.base
                           : builder_.CreateAdd(value.base, builder_.getInt64(value.stride * (lanes_ - 1)));
}

// Under `narrow` an active lane fits 32 bits, so no lane is near the ends of the range.
Value* Progressions::holds_unwrapped(const Progression& value, ir::Hints hints) {
  if (hints.narrow || value.stride == 0) {
    return value.holds;
  }
  return both(value.holds, value.stride > 0 ? builder_.CreateICmpSLT(value.base, last(value))
                                            : builder_.CreateICmpSGT(value.base, last(value)));
}

std::optional<Progression> Progressions::compute(const ir::Inst& inst, llvm::ArrayRef<Progression> operands) {
  if (!may_progress(function_.type_of(inst.result()))) {
    return std::nullopt;
  }
  if (std::ranges::all_of(operands, [](const Progression& operand) { return operand.stride == 0; })) {
    return in_every_lane(inst, operands);
  }
  if (inst.op == Op::Select) {
    return select(operands[0], operands[1], operands[2]);
  }
  if (inst.op != Op::PtrAdd && function_.type_of(inst.operands[0]) != ir::Type::I64) {
    return std::nullopt;
  }
  const std::optional<Progression> result = apply(inst, operands.front(), operands.back());
  return result && is_small(result->stride) ? result : std::nullopt;
}

Progression Progressions::in_every_lane(const ir::Inst& inst, llvm::ArrayRef<Progression> operands) {
  Results bases;
  Value* holds = builder_.getTrue();
  for (const Progression& operand : operands) {
    const bool narrowed = computes_narrow(inst) && operand.base->getType()->isIntegerTy(64);
    bases.push_back(narrowed ? builder_.CreateTrunc(operand.base, builder_.getInt32Ty()) : operand.base);
    holds = both(holds, operand.holds);
  }
  Value* result = arithmetic_.compute(function_, inst, bases);
  return {result->getType()->isIntegerTy(32) ? builder_.CreateSExt(result, builder_.getInt64Ty()) : result, 0,
          holds};
}

std::optional<Progression> Progressions::apply(const ir::Inst& inst, const Progression& left,
                                               const Progression& right) {
  const std::optional<std::int64_t> number = constant_of(right);
  const bool is_count = number && *number >= 0 && *number < 32;
  const auto power = [&] { return uniform(builder_.getInt64(std::int64_t{1} << *number)); };
  switch (inst.op) {
    case Op::Add:
      return {{builder_.CreateAdd(left.base, right.base), left.stride + right.stride,
               both(left.holds, right.holds)}};
    case Op::PtrAdd:
      return {{builder_.CreatePtrAdd(left.base, right.base), left.stride + right.stride,
               both(left.holds, right.holds)}};
    case Op::Sub:
      return {{builder_.CreateSub(left.base, right.base), left.stride - right.stride,
               both(left.holds, right.holds)}};
    case Op::Neg:
      return {{builder_.CreateNeg(left.base), -left.stride, left.holds}};
    case Op::Mul:
      return number ? scaled(left, right) : scaled(right, left);
    case Op::Shl:
      return is_count ? scaled(left, power()) : std::nullopt;
    case Op::Shr:
      return is_count ? divided(Op::FloorDiv, inst.hints, left, power()) : std::nullopt;
    case Op::And:
      return number && *number >= 0 && *number < INT64_MAX &&
                     std::has_single_bit(static_cast<ir::Word>(*number + 1))
                 ? divided(Op::Mod, inst.hints, left, uniform(builder_.getInt64(*number + 1)))
                 : std::nullopt;
    case Op::FloorDiv:
    case Op::Mod:
      return divided(inst.op, inst.hints, left, right);
    case Op::Min:
    case Op::Max:
      return extreme(inst, left, right);
    case Op::Lt:
    case Op::Le:
      return order(inst.op, inst.hints, left, right);
    case Op::Eq:
    case Op::Ne: {
      const Progression below = order(Op::Lt, inst.hints, left, right);
      const Progression at_most = order(Op::Le, inst.hints, left, right);
      Value* apart = both(both(below.holds, at_most.holds), builder_.CreateICmpEQ(below.base, at_most.base));
      return {{builder_.getInt1(inst.op == Op::Ne), 0, apart}};
    }
    default:
      return std::nullopt;
  }
}

std::optional<Progression> Progressions::scaled(const Progression& value, const Progression& factor) {
  const std::optional<std::int64_t> number = constant_of(factor);
  if (!number || !is_small(*number)) {
    return std::nullopt;
  }
  return {{builder_.CreateMul(value.base, factor.base), value.stride * *number, value.holds}};
}

// Holds while no multiple of the divisor falls inside the gang.
std::optional<Progression> Progressions::divided(Op op, ir::Hints hints, const Progression& left,
                                                 const Progression& right) {
  const std::int64_t span = left.stride * (lanes_ - 1);
  if (right.stride != 0 || span < 0 || constant_of(right).value_or(INT64_MAX) <= span) {
    return std::nullopt;
  }
  Value* quotient = arithmetic_.on_integers(Op::FloorDiv, ir::Type::I64, {}, {left.base, right.base});
  Value* remainder = builder_.CreateSub(left.base, builder_.CreateMul(quotient, right.base));
  Value* room = builder_.CreateAnd(
      builder_.CreateICmpSGT(right.base, builder_.getInt64(0)),
      builder_.CreateICmpSGT(builder_.CreateSub(right.base, remainder), builder_.getInt64(span)));
  Value* holds = both(both(holds_unwrapped(left, hints), right.holds), room);
  return op == Op::Mod ? Progression{remainder, left.stride, holds} : Progression{quotient, 0, holds};
}

// Holds while the operand that moves is the one chosen, as it is away from the edges of a clamped index.
Progression Progressions::extreme(const ir::Inst& inst, const Progression& left, const Progression& right) {
  const Progression& moving = left.stride != 0 ? left : right;
  const Progression& limit = left.stride != 0 ? right : left;
  const Progression chosen = inst.op == Op::Min ? order(Op::Le, inst.hints, moving, limit)
                                                : order(Op::Le, inst.hints, limit, moving);
  return {moving.base, moving.stride, both(chosen.holds, chosen.base)};
}

Progression Progressions::order(Op op, ir::Hints hints, const Progression& left, const Progression& right) {
  const auto predicate = op == Op::Lt ? llvm::CmpInst::ICMP_SLT : llvm::CmpInst::ICMP_SLE;
  Value* in_first = builder_.CreateICmp(predicate, left.base, right.base);
  Value* in_last = builder_.CreateICmp(predicate, last(left), last(right));
  // The lane in which the comparison is hardest to meet decides the usual case, that it holds for all.
  Value* hardest = left.stride > right.stride ? in_last : in_first;
  Value* easiest = left.stride > right.stride ? in_first : in_last;
  Value* agree = builder_.CreateOr(hardest, builder_.CreateNot(easiest));
  return {hardest, 0, both(both(holds_unwrapped(left, hints), holds_unwrapped(right, hints)), agree)};
}

Progression Progressions::select(const Progression& condition, const Progression& if_true,
                                 const Progression& if_false) {
  if (if_true.stride == if_false.stride) {
    Value* chosen_holds = if_true.holds == if_false.holds
                              ? if_true.holds
                              : builder_.CreateSelect(condition.base, if_true.holds, if_false.holds);
    return {builder_.CreateSelect(condition.base, if_true.base, if_false.base), if_true.stride,
            both(condition.holds, chosen_holds)};
  }
  const Progression& moving = if_true.stride != 0 ? if_true : if_false;
  Value* chosen = if_true.stride != 0 ? condition.base : builder_.CreateNot(condition.base);
  return {moving.base, moving.stride, both(both(condition.holds, moving.holds), chosen)};
}

Progression Progressions::within(const Progression& index, const Progression& extent) {
  Value* inside =
      both(builder_.CreateICmpULT(index.base, extent.base), builder_.CreateICmpULT(last(index), extent.base));
  return {index.base, index.stride, both(both(index.holds, extent.holds), inside)};
}

}  // namespace cudapy::codegen::host
