#pragma once

#include "ir/analysis/nesting.h"
#include "ir/module.h"

namespace cudapy::ir {

/// Folds constants and constant branches, and numbers values. Hints are kept.
void simplify(Module& module);

/// Whether each arm of the `if` only computes a few cheap values, and gives them as results.
bool only_chooses(const Function& function, const Nesting& nesting, InstId branch);

/// Simplifies, turns such `if`s into `select`s, and spells a thread's global index and the launch's
/// size as the ops for them. Assumes that there are no hints yet, since it moves code out of branches.
void canonicalize(Module& module);

}  // namespace cudapy::ir
