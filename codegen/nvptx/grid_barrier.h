// A barrier for the whole grid, in which threads that have ended take no part. Its state is one word, of
// three counts: the threads that wait, the threads that have ended, and the barriers passed. Whoever brings
// the first two to the size of the launch lets the waiting threads go.
#pragma once

#include "codegen/emit/unit.h"

namespace cudapy::codegen::nvptx {

void wait_for_grid(Unit& unit, llvm::Value* state);
/// Every thread does this as it ends.
void leave_grid(Unit& unit, llvm::Value* state);

}  // namespace cudapy::codegen::nvptx
