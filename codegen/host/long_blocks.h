#pragma once

#include "codegen/emit/unit.h"

namespace cudapy::codegen::host {

/// Cuts long basic blocks short, since LLVM's x86 back end takes time quadratic in their length. Runs last.
void split_long_blocks(Unit& unit);

}  // namespace cudapy::codegen::host
