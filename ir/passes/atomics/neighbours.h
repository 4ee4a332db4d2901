#pragma once

#include "ir/facts.h"
#include "ir/module.h"

namespace cudapy::ir {

/// Where each thread adds to its own element of a tally and to those beside it, as the adjoint of a stencil
/// does, it hands those terms to the lanes whose own they are. Only the lanes at a warp's ends add theirs.
void pass_to_neighbours(Module& module, const Sample& sample, int processors);

}  // namespace cudapy::ir
