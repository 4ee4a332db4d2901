#pragma once

#include "codegen/emit/unit.h"

namespace cudapy::codegen::nvptx {

/// Forbids the driver to unroll a loop that ends at a negated value, as `range(1, -n, -1)` does. The
/// assembler of CUDA 13.0 loses the sign when it unrolls one. Run this after optimisation.
void protect_negated_bounds(Unit& unit);

}  // namespace cudapy::codegen::nvptx
