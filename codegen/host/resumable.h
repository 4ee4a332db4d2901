// Splits functions where they stop for other strands. Values that cross a stop are kept in the strand's
// frame.
#pragma once

#include "codegen/emit/unit.h"

namespace cudapy::codegen::host {

/// Marks the builder's place as a stop. `Strand::stop` must already say why.
void mark_suspension(Unit& unit);

/// Replaces `kernel`, and each function through which it reaches a stop, with a coroutine. The last parameter
/// of each must be its `Strand*`. The result takes the kernel's parameters, and gives a handle.
llvm::Function* make_resumable(Unit& unit, llvm::Function& kernel);

}  // namespace cudapy::codegen::host
