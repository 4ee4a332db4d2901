#pragma once

#include "ir/module.h"

namespace cudapy::ir {

/// Makes one atomic addition of those that a thread makes to one element, with nothing between them that
/// could tell. The lanes of a widened kernel make many such.
void merge_atomics(Module& module);

}  // namespace cudapy::ir
