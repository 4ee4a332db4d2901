// The entry points of `abi.h`, around a kernel that runs one strand.
#pragma once

#include "codegen/emit/unit.h"

namespace cudapy::codegen::host {

/// `RunBlocks`, for a kernel that never stops.
void emit_run_blocks(Unit& unit, llvm::Function& kernel, int lanes);

/// `Start` and `Resume`, for a kernel that does.
void emit_start(Unit& unit, llvm::Function& kernel);

}  // namespace cudapy::codegen::host
