// Operators on numbers, with the integer and float rules of docs/language.md.
#pragma once

#include <optional>

#include "frontend/lowering/context.h"

namespace cudapy::lowering {

/// The type of a NumPy scalar. Only whole arrays can tell its int64 from Python's, so plain kernels do not.
NumberType sized_type(const Context& context, Scalar scalar);

/// Integers wrap, and floats saturate. Refuses to drop an imaginary part.
Number convert(Context& context, const Number& number, NumberType type);
Atom is_nonzero(Context& context, const Number& number);

Number arithmetic(Context& context, ast::Operator op, const Number& left, const Number& right);
Number arithmetic(Context& context, ast::UnaryOperator op, const Number& operand);
/// For the six relational operators.
Atom compare_numbers(Context& context, ast::CompareOperator op, const Number& left, const Number& right);

/// An operand of `+` or `-`. If it was written as a product of two numbers, `value` is the first of them.
struct Term {
  Number value;
  std::optional<Number> factor;
};

/// `left + right` or `left - right`, with one product fused where the options allow it.
Number sum_terms(Context& context, ast::Operator op, const Term& left, const Term& right);

/// An integer that is used as an index, a count or a bound. A uint64 beyond int64 saturates.
Atom as_index(Context& context, const Object& object, std::string_view role);
/// The same, where it must be known at compile time.
std::int64_t constant_index(Context& context, const Object& object, std::string_view role);

}  // namespace cudapy::lowering
