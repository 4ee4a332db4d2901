#pragma once

#include "ir/module.h"
#include "ir/remarks.h"

namespace cudapy::ir {

/// Removes each `index` that follows from a thread's place in a block of known shape, and that lies within
/// its extent in every thread that can come to it. Intervals cannot show that of a butterfly's or a scan's
/// indices, which are known only once their loops are unrolled.
void try_threads(Module& module, Remarks& remarks);

}  // namespace cudapy::ir
