// The processor that this process runs on.
#pragma once

#include "codegen/emit/machines.h"

namespace cudapy::codegen::host {

const Machine& this_machine();

/// How many 32-bit values a vector register holds.
int native_lanes();

}  // namespace cudapy::codegen::host
