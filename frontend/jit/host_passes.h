// Passes that add the requests by which the runtime follows what host code does with memory.
#pragma once

#include "ir/module.h"

namespace cudapy::lowering::jit {

/// Puts an `Acquire` before every access to an array, or before the outermost loop around it that launches
/// nothing, so that such a loop runs at full speed. Returns whether there is any access.
bool acquire_arrays(ir::Module& module);

/// Puts a `Collect` of the pointers that are still needed before each allocation of the first function. A
/// function that is called cannot see the pointers of its callers, so it frees nothing.
void collect_garbage(ir::Module& module);

}  // namespace cudapy::lowering::jit
