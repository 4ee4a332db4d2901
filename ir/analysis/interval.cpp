#include "ir/analysis/interval.h"

#include <bit>

namespace cudapy::ir {
namespace {

constexpr Wide kFar = Wide{1} << 100;
constexpr Interval kPositive{1, kFar};
constexpr Interval kNegative{-kFar, -1};

Wide bounded_product(Wide a, Wide b) {
  Wide product = 0;
  if (__builtin_mul_overflow(a, b, &product)) {
    return (a < 0) == (b < 0) ? kFar : -kFar;
  }
  return std::clamp(product, -kFar, kFar);
}

/// For a function that is monotonic in each argument.
template <typename Operation>
Interval over_corners(Interval a, Interval b, const Operation& operation) {
  if (a.empty() || b.empty()) {
    return {};
  }
  const auto [low, high] = std::minmax({operation(a.low, b.low), operation(a.low, b.high),
                                        operation(a.high, b.low), operation(a.high, b.high)});
  return {low, high};
}

Interval zero_if_divisor_may_be(Interval divisor) { return divisor & Interval::point(0); }

Interval quotient(Interval a, Interval b) {
  return over_corners(a, b & kPositive, floor_div) | over_corners(a, b & kNegative, floor_div) |
         zero_if_divisor_may_be(b);
}

Interval remainder(Interval a, Interval b) {
  if (b.low > 0 && a.low >= 0) {
    return a.high < b.low ? a : Interval{0, std::min(a.high, b.high - 1)};
  }
  return {std::min<Wide>(b.low + 1, 0), std::max<Wide>(b.high - 1, 0)};
}

/// The least `2**k - 1` that is not below `number`.
Wide all_ones_over(Wide number) { return (Wide{1} << std::bit_width(static_cast<Word>(number))) - 1; }

Interval bitwise(Op op, Type type, Interval a, Interval b) {
  if (a.is_point() && b.is_point()) {
    return Interval::point(op == Op::And ? a.low & b.low : (op == Op::Or ? a.low | b.low : a.low ^ b.low));
  }
  if (op == Op::And && (a.low >= 0 || b.low >= 0)) {
    return {0, std::min(a.low >= 0 ? a.high : kFar, b.low >= 0 ? b.high : kFar)};
  }
  if (a.low >= 0 && b.low >= 0) {
    return {op == Op::Or ? std::max(a.low, b.low) : 0,
            std::min(all_ones_over(std::max(a.high, b.high)), a.high + b.high)};
  }
  const Wide reach = all_ones_over(std::max({a.high, b.high, ~a.low, ~b.low}));
  return Interval{~reach, reach} & Interval::of(type);
}

Interval shift(Op op, Type type, Interval a, Interval count) {
  const Wide width = bit_width(type);
  // A negative count reads as a huge one.
  count =
      count.low < 0 ? Interval{0, width} : Interval{std::min(count.low, width), std::min(count.high, width)};
  const Interval factor{Wide{1} << count.low, Wide{1} << count.high};
  return op == Op::Shl ? a * factor : over_corners(a, factor, floor_div);
}

Interval truth(bool always, bool never) { return {always ? 1 : 0, never ? 0 : 1}; }

Interval negated(Interval a) { return {-a.high, -a.low}; }

Interval exact_result(Op op, Type type, Interval a, Interval b) {
  switch (op) {
    case Op::Add:
      return a + b;
    case Op::Sub:
      return a - b;
    case Op::Mul:
      return a * b;
    case Op::Neg:
      return negated(a);
    case Op::Abs:
      return {std::max({a.low, -a.high, Wide{0}}), std::max(a.high, -a.low)};
    case Op::FloorDiv:
      return quotient(a, b);
    case Op::Mod:
      return remainder(a, b);
    case Op::Min:
      return {std::min(a.low, b.low), std::min(a.high, b.high)};
    case Op::Max:
      return {std::max(a.low, b.low), std::max(a.high, b.high)};
    case Op::And:
    case Op::Or:
    case Op::Xor:
      return bitwise(op, type, a, b);
    case Op::Not:
      return Interval::point(is_signed(type) ? -1 : Interval::of(type).high) - a;
    case Op::Shl:
    case Op::Shr:
      return shift(op, type, a, b);
    case Op::PopCount:
    case Op::LeadingZeros:
    case Op::TrailingZeros:
      return {0, bit_width(type)};
    case Op::Eq:
      return truth(a.is_point() && a == b, (a & b).empty());
    case Op::Ne:
      return truth((a & b).empty(), a.is_point() && a == b);
    case Op::Lt:
      return truth(a.high < b.low, a.low >= b.high);
    case Op::Le:
      return truth(a.high <= b.low, a.low > b.high);
    default:
      return Interval::of(type);
  }
}

Interval rising_values(Interval start, Interval stop, Interval step) {
  if (step.empty() || start.low >= stop.high) {
    return {};
  }
  const Wide span = stop.high - 1 - start.low;
  const bool exact = start.is_point() && step.is_point();
  return {start.low, start.low + (exact ? span - span % step.low : span)};
}

Wide rising_trips(Interval start, Interval stop, Interval step) {
  return step.empty() || start.low >= stop.high ? 0 : (stop.high - 1 - start.low) / step.low + 1;
}

}  // namespace

Interval operator*(Interval a, Interval b) { return over_corners(a, b, bounded_product); }

Interval apply(Op op, Type type, Interval a, Interval b) {
  return exact_result(op, type, a, b).wrapped_to(type);
}

Interval counter_values(Interval start, Interval stop, Interval step) {
  return rising_values(start, stop, step & kPositive) |
         negated(rising_values(negated(start), negated(stop), negated(step & kNegative)));
}

Wide max_trips(Interval start, Interval stop, Interval step) {
  return std::max(rising_trips(start, stop, step & kPositive),
                  rising_trips(negated(start), negated(stop), negated(step & kNegative)));
}

}  // namespace cudapy::ir
