#pragma once

#include "ir/module.h"

namespace cudapy::ir {

/// What all threads read, all add to in the adjoint. Where such an atomic addition does not follow the
/// thread's x, a warp, or each half of one that spans rows, that finds itself whole and at one address sums
/// its terms first, and adds once.
///
/// This is for a GPU, and a prepared kernel whose threads work together. `match_atomics` and
/// `combine_atomics` serve the others.
void sum_within_warps(Module& module);

}  // namespace cudapy::ir
