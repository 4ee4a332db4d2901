#pragma once

#include "codegen/emit/unit.h"

namespace cudapy::codegen::nvptx {

/// LLVM 22's straight-line strength reduction takes `a[int8(n + 100)]` to lie 100 elements after
/// `a[int8(n)]`: it subtracts indices before their signs are extended. This hides from it every such number
/// that may have wrapped, or whose distance from another may. The pass itself is needed, since the assembler
/// groups loads by the addresses that it leaves. Run this after optimising.
void protect_narrow_indices(Unit& unit);

}  // namespace cudapy::codegen::nvptx
