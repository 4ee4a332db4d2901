#pragma once

#include "frontend/lowering/context.h"

namespace cudapy::lowering {

/// Stops after the statement that ends the path.
void run_block(Context& context, const ast::Body& body);
/// Goes on only where the conditions of a comprehension hold, and else to `next`.
void skip_unless(Context& context, const ast::Exprs& conditions, Junction& next);
void assign(Context& context, const ast::Expr& target, const Object& value);

}  // namespace cudapy::lowering
