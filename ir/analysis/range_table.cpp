#include "ir/analysis/range_table.h"

#include <cmath>

namespace cudapy::ir {

void RangeTable::forget(std::size_t mark) {
  for (; undo_.size() > mark; undo_.pop_back()) {
    define(undo_.back().first, undo_.back().second);
  }
}

Interval RangeTable::refreshed(ValueId value, int depth) {
  const Interval known = (*this)[value];
  const InstId maker = function_[value].definition;
  if (depth == 0 || !maker || known.is_point() || undo_.empty()) {
    return known;
  }
  const Inst& inst = function_[maker];
  if (!is_pure(inst.op) || inst.operands.empty() || inst.op == Op::Select) {
    return known;
  }
  const Interval sharper = known & evaluate(inst, depth - 1);
  return sharper.empty() ? known : sharper;
}

Interval RangeTable::evaluate(const Inst& inst, int depth) {
  const Type result = function_.type_of(inst.result());
  const Type type = function_.type_of(inst.operands.back());
  if (!is_tracked(result) || !is_tracked(type)) {
    return Interval::of(result);
  }
  if (inst.op == Op::Select) {
    return evaluate_select(inst);
  }
  const Interval first = refreshed(inst.operands.front(), depth);
  if (inst.op == Op::Convert || inst.op == Op::Bitcast) {
    return result == Type::Bool ? apply(Op::Ne, type, first, Interval::point(0)) : first.wrapped_to(result);
  }
  return apply(inst.op, type, first, inst.operands.size() == 1 ? first : refreshed(inst.operands[1], depth));
}

Interval RangeTable::evaluate_select(const Inst& inst) {
  Interval result;
  for (const bool truth : {true, false}) {
    const std::size_t before = mark();
    if (assume(inst.operands[0], truth)) {
      result = result | refreshed(inst.operands[truth ? 1 : 2]);
    }
    forget(before);
  }
  return result.empty() ? Interval::of(function_.type_of(inst.result())) : result;
}

bool RangeTable::restrict(ValueId value, Interval limit, int depth) {
  const Interval before = (*this)[value];
  const Interval after = before & limit;
  if (after.empty() || after == before) {
    return !after.empty();
  }
  undo_.emplace_back(value, before);
  define(value, after);
  const InstId maker = function_[value].definition;
  if (!maker || depth == kMaxRestrictDepth) {
    return true;
  }
  const Inst& inst = function_[maker];
  if (inst.op == Op::If) {
    return restrict_branch(maker, value, depth + 1);
  }
  const bool computed = is_pure(inst.op) && !inst.operands.empty();
  return !computed || !is_tracked(function_.type_of(inst.operands.back())) ||
         restrict_operands(inst, after, depth + 1);
}

bool RangeTable::restrict_operands(const Inst& inst, Interval result, int depth) {
  const Type type = function_.type_of(inst.result());
  const ValueId left = inst.operands.front();
  const ValueId right = inst.operands.back();
  const Interval a = (*this)[left];
  const Interval b = (*this)[right];
  if (info(inst.op).shape == Shape::Compare) {
    return restrict_comparison(inst, result.low == 1, depth);
  }
  switch (inst.op) {
    case Op::Not:
      return restrict(left, apply(Op::Not, type, result, result), depth);
    case Op::And:
    case Op::Or: {
      const bool both = type == Type::Bool && result.low == (inst.op == Op::And ? 1 : 0);
      return !both || (restrict(left, result, depth) && restrict(right, result, depth));
    }
    case Op::Convert:
      return !a.fits(type) || restrict(left, result, depth);
    case Op::Add:
      return !(a + b).fits(type) || (restrict(left, result - b, depth) && restrict(right, result - a, depth));
    case Op::Sub:
      return !(a - b).fits(type) || (restrict(left, result + b, depth) && restrict(right, a - result, depth));
    case Op::Mul:
      if (left == right && (a * b).fits(type) && result.high >= 0) {
        const Wide root = static_cast<Wide>(std::sqrt(static_cast<double>(result.high))) + 1;
        return restrict(left, {-root, root}, depth);
      }
      return !b.is_point() || b.low <= 0 || !(a * b).fits(type) ||
             restrict(left, {-floor_div(-result.low, b.low), floor_div(result.high, b.low)}, depth);
    default:
      return true;
  }
}

bool RangeTable::restrict_comparison(const Inst& inst, bool truth, int depth) {
  const ValueId left = inst.operands[truth ? 0 : 1];
  const ValueId right = inst.operands[truth ? 1 : 0];
  const Interval a = refreshed(left);
  const Interval b = refreshed(right);
  if (inst.op == Op::Lt || inst.op == Op::Le) {
    const Wide gap = (inst.op == Op::Lt) == truth ? 1 : 0;
    return restrict(left, {a.low, std::min(a.high, b.high - gap)}, depth) && restrict(
        right, {std::max(b.low, a.low + gap), b.high}, depth);
  }
  if ((inst.op == Op::Eq) == truth) {
    return restrict(left, b, depth) && restrict(right, a, depth);
  }
  const auto without = [](Interval range, Interval other) {
    return other.is_point() ? Interval{range.low + (range.low == other.low ? 1 : 0),
                                       range.high - (range.high == other.low ? 1 : 0)}
                            : range;
  };
  return restrict(left, without(a, b), depth) && restrict(right, without(b, a), depth);
}

// `a and b`, with a load in `b`, is an `if` that gives a constant from one arm. Any other result tells which
// arm ran.
bool RangeTable::restrict_branch(InstId branch, ValueId result, int depth) {
  const Inst& inst = function_[branch];
  const auto position = std::ranges::find(inst.results, result) - inst.results.begin();
  const auto exit_of = [&](int arm) -> const Inst& { return function_.exit_of(inst.regions[arm]); };
  if (nesting_[branch].breaks.size() != 2 || exit_of(0).target != branch || exit_of(1).target != branch) {
    return true;
  }
  for (int arm = 0; arm < 2; ++arm) {
    const ValueId given = exit_of(arm).operands[position];
    const std::optional<Word> constant = function_.constant(given);
    const bool is_condition = given == inst.operands[0];
    if (!constant && !is_condition) {
      continue;
    }
    const Wide number = constant ? number_of(function_.type_of(given), *constant) : 1 - arm;
    if (!Interval::point(number).within((*this)[result])) {
      return restrict(inst.operands[0], Interval::point(arm), depth) && restrict(
          exit_of(1 - arm).operands[position], (*this)[result], depth);
    }
  }
  return true;
}

}  // namespace cudapy::ir
