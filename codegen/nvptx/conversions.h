#pragma once

#include "codegen/emit/unit.h"

namespace cudapy::codegen::nvptx {

/// The GPU's conversions from floats to integers saturate by themselves, which LLVM does not know. This uses
/// them, and spares a whole `float` the way to 64 bits and back. Run it before optimising, which then drops
/// the test for NaN where a check has ruled that out.
void convert_natively(Unit& unit);

}  // namespace cudapy::codegen::nvptx
