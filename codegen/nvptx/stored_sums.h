#pragma once

#include "codegen/emit/unit.h"

namespace cudapy::codegen::nvptx {

/// Sums that a wide store takes straight from a loop of multiply-adds get neighbouring registers, as do the
/// factors that a wide load gives. Each sum then lies in the same bank as its factor, and the loop loses an
/// eighth of its speed. In kernels on tiles, whose registers are capped, this puts a copy before such stores,
/// which leaves the assembler free. Run it after optimising.
void free_stored_sums(Unit& unit);

}  // namespace cudapy::codegen::nvptx
