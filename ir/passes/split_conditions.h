#pragma once

#include "ir/module.h"

namespace cudapy::ir {

/// `a and b`, with a load or a division in `b`, is an `if` that gives a bool for a second `if` to test. Where
/// the second leaves, or only chooses among cheap values, it moves into the first. So `while k < n and x[k] <
/// v` can become a `for`, and a thread for which `a` is false does nothing more. The same goes for `or`.
void split_conditions(Module& module);

}  // namespace cudapy::ir
