// Operators on any objects: numbers, tuples, compile-time values, and instances with special methods.
#pragma once

#include "frontend/lowering/context.h"

namespace cudapy::lowering {

Atom truth(Context& context, const Object& object);
Object apply(Context& context, ast::UnaryOperator op, const Object& operand);
Object apply(Context& context, ast::Operator op, const Object& left, const Object& right);
/// As `left op= right` computes it.
Object apply_in_place(Context& context, ast::Operator op, const Object& left, const Object& right);
Object compare(Context& context, ast::CompareOperator op, const Object& left, const Object& right);

}  // namespace cudapy::lowering
