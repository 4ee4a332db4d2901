#pragma once

#include "ir/module.h"

namespace cudapy::ir {

/// Has a `for` over a window, such as `range(i - r, i + r + 1)`, count from zero, if the window is as long in
/// every thread. Lanes can then go round it together, and one of constant length can be unrolled.
void rebase_loops(Module& module);

}  // namespace cudapy::ir
