#pragma once

#include "ir/facts.h"
#include "ir/module.h"

namespace cudapy::ir {

/// Ends at once the hardware threads that lie past the launch's thread counts. Follows `apply_facts`.
void guard_threads(Module& module, const Layout& layout);

}  // namespace cudapy::ir
