#pragma once

#include "codegen/emit/unit.h"

namespace cudapy::codegen::host {

/// A function of `math.def` on scalars or vectors of `float` or `double`. A lane of a vector gets the same
/// bits as a scalar would.
llvm::Value* emit_math(Unit& unit, ir::MathFunction function, Operands operands);

}  // namespace cudapy::codegen::host
