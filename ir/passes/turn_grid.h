#pragma once

#include "ir/module.h"

namespace cudapy::ir {

/// Numbers the blocks along y by the grid's x, which alone may be long, and those along x by its y. The
/// threads of a block stay as they are. The kernel calls no function, and nothing that follows may reason
/// about blocks.
void turn_grid(Module& module);

}  // namespace cudapy::ir
