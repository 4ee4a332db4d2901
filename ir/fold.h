// The meaning of the pure ops, on the host. Devices must give the same bits.
#pragma once

#include <optional>
#include <span>

#include "ir/op.h"
#include "ir/type.h"

namespace cudapy::ir {

/// Holds any value of any integer type, and the sum of two.
using Wide = __int128_t;

/// The number that a canonical word of an integer type stands for.
constexpr Wide number_of(Type type, Word bits) {
  return is_signed(type) ? Wide{static_cast<std::int64_t>(bits)} : Wide{bits};
}

constexpr Wide floor_div(Wide dividend, Wide divisor) {
  const Wide quotient = dividend / divisor;
  return quotient * divisor != dividend && (dividend < 0) != (divisor < 0) ? quotient - 1 : quotient;
}

/// Truncates `bits` to `type` and extends them again.
Word canonical(Type type, Word bits);
/// Rounds to a float type, to nearest even.
Word encode_float(Type type, double number);
double decode_float(Type type, Word bits);

/// The result of a pure op on constants, if the op depends on nothing else. `operand_type` is the type of
/// the last operand.
std::optional<Word> fold(Op op, Type result_type, Type operand_type, std::span<const Word> operands);

}  // namespace cudapy::ir
