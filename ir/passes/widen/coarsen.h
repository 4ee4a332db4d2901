#pragma once

#include "ir/facts.h"
#include "ir/module.h"

namespace cudapy::ir {

/// Widens a kernel that depends on its blocks, where its threads share loads, as those of a tiled product do.
/// The grid stays, and each block runs on fewer GPU threads. Their lanes meet at barriers as before, since
/// they run in lock step. Follows `apply_facts`, with the block's shape known.
void coarsen_blocks(Module& module, const Layout& layout, const Sample& sample);

}  // namespace cudapy::ir
