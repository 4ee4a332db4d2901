#pragma once

#include "codegen/emit/unit.h"

namespace cudapy::codegen::nvptx {

/// When a store is narrower than its register, and a float instruction wrote that register, NVIDIA's
/// assembler (13.0) converts the number where it should truncate the bits. LLVM emits such stores for a
/// misaligned float and for the low part of a float's bits, so this passes both through a `mov`. Run it after
/// optimising.
void protect_float_bits(Unit& unit);

}  // namespace cudapy::codegen::nvptx
