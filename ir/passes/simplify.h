#pragma once

#include "ir/module.h"

namespace cudapy::ir {

/// Folds constants and constant branches, and numbers values. Hints are kept.
void simplify(Module& module);

/// Simplifies, turns short pure `if`s into `select`s, and spells a thread's global index and the launch's
/// size as the ops for them. Assumes that there are no hints yet, since it moves code out of branches.
void canonicalize(Module& module);

}  // namespace cudapy::ir
