#pragma once

#include "ir/module.h"

namespace cudapy::ir {

/// Makes a `for` of each `loop` that goes round while a counter is below an invariant, and adds to the
/// counter 1, or the size of the block or of the launch. Likewise if it is above one, and falls by 1. It may
/// also reach a constant. Assumes that there are no hints yet.
void count_loops(Module& module);

}  // namespace cudapy::ir
