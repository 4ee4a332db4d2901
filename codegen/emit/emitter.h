#pragma once

#include "codegen/emit/target.h"
#include "codegen/emit/unit.h"

namespace cudapy::codegen {

/// Emits the kernel, as the code of one thread, and the functions that it calls. The kernel returns `void`
/// and takes its own parameters, typed by `value_type`, then the target's hidden ones. It has internal
/// linkage: the target names it and makes it an entry point, or calls it from one.
llvm::Function* emit_kernel(Unit& unit, Target& target);

}  // namespace cudapy::codegen
