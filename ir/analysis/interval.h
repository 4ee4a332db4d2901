#pragma once

#include <algorithm>

#include "ir/fold.h"

namespace cudapy::ir {

/// The integers from `low` to `high`, both included. A bool is 0 or 1.
struct Interval {
  Wide low = 1;
  Wide high = 0;

  static constexpr Interval point(Wide number) { return {number, number}; }
  /// Every value of a type. Floats and pointers are not tracked, and get that of a u64.
  static constexpr Interval of(Type type) {
    const int width = is_float(type) ? 64 : bit_width(type);
    const Wide count = Wide{1} << width;
    return is_signed(type) ? Interval{-count / 2, count / 2 - 1} : Interval{0, count - 1};
  }

  constexpr bool empty() const { return low > high; }
  constexpr bool is_point() const { return low == high; }
  constexpr bool within(Interval outer) const { return empty() || (outer.low <= low && high <= outer.high); }
  constexpr bool fits(Type type) const { return within(of(type)); }
  /// Itself, unless it does not fit, and so may have wrapped to anything.
  constexpr Interval wrapped_to(Type type) const { return fits(type) ? *this : of(type); }

  friend constexpr bool operator==(Interval, Interval) = default;
  friend constexpr Interval operator&(Interval a, Interval b) {
    return {std::max(a.low, b.low), std::min(a.high, b.high)};
  }
  /// The least interval that holds both.
  friend constexpr Interval operator|(Interval a, Interval b) {
    if (a.empty() || b.empty()) {
      return a.empty() ? b : a;
    }
    return {std::min(a.low, b.low), std::max(a.high, b.high)};
  }
  friend constexpr Interval operator+(Interval a, Interval b) { return {a.low + b.low, a.high + b.high}; }
  friend constexpr Interval operator-(Interval a, Interval b) { return {a.low - b.high, a.high - b.low}; }
};

/// Exact, except that bounds far beyond 64 bits are held there.
Interval operator*(Interval a, Interval b);

/// The results of a unary, binary or comparing op on integers or bools of `type`. A unary op ignores `b`.
Interval apply(Op op, Type type, Interval a, Interval b);

/// The values that `range(start, stop, step)` may take.
Interval counter_values(Interval start, Interval stop, Interval step);
/// The most iterations that it may have.
Wide max_trips(Interval start, Interval stop, Interval step);

}  // namespace cudapy::ir
