#pragma once

#include "ir/analysis/traits.h"
#include "ir/module.h"
#include "ir/target.h"

namespace cudapy::codegen::host {

/// How many threads to run in a gang on a processor whose vectors hold `native` 32-bit values. It is 1 where
/// lock step might change what the kernel does, or would be slower.
int choose_lanes(const ir::Module& module, const ir::Traits& traits, const ir::Target& target, int native);

}  // namespace cudapy::codegen::host
