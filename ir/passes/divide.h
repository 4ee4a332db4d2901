#pragma once

#include "ir/module.h"

namespace cudapy::ir {

/// Turns the kernel's `//` and `%` by a positive launch invariant into multiplication by its reciprocal,
/// which `hoist_invariants` then has the host compute.
void divide_by_multiplying(Module& module);

}  // namespace cudapy::ir
