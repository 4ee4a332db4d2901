#pragma once

#include "ir/module.h"

namespace cudapy::ir {

/// Makes each loop that may wait for another thread end when some thread has failed, since the awaited thread
/// may be that one. A kernel that cannot fail is left alone.
void add_polls(Module& module);

}  // namespace cudapy::ir
