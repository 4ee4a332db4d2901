#pragma once

#include "frontend/lowering/context.h"

namespace cudapy::lowering {

/// Stops after the statement that ends the path.
void run_block(Context& context, const ast::Body& body);
void assign(Context& context, const ast::Expr& target, const Object& value);

}  // namespace cudapy::lowering
