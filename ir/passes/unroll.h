#pragma once

#include "ir/module.h"

namespace cudapy::ir {

/// Writes out each nest of loops whose course follows from constants, if the result is small.
void unroll_constant_loops(Module& module);

}  // namespace cudapy::ir
