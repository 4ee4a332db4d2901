// Runs neighbouring threads in lock step, one in each lane of the processor's vectors. What is the same for
// all of them stays scalar, and where their paths part, each path runs in turn under a mask.
#pragma once

#include "codegen/host/host_target.h"

namespace cudapy::codegen::host {

/// As `emit_kernel`, for a gang. `choose_width` must have given its size.
llvm::Function* emit_gang_kernel(Unit& unit, HostTarget& target);

}  // namespace cudapy::codegen::host
