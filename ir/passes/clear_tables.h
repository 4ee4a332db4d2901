#pragma once

#include "ir/module.h"

namespace cudapy::ir {

/// Zeroes, as the kernel starts, the local arrays whose contents range analysis bounds. The bound then holds
/// even for an element that is read before it is set.
void clear_tables(Module& module, const Module& prepared);

}  // namespace cudapy::ir
