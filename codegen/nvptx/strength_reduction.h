#pragma once

#include "codegen/emit/unit.h"

namespace cudapy::codegen::nvptx {

/// LLVM 22's straight-line strength reduction computes one address from another by the difference of their
/// indices, which it takes before their signs are extended. That is wrong where the narrow difference wraps,
/// as between a bool and its negation. This keeps the back end from running that pass.
void forbid_strength_reduction(Unit& unit);

}  // namespace cudapy::codegen::nvptx
