#pragma once

#include <cstdint>

#include "ir/module.h"

namespace cudapy::ir {

/// The sanitizer must see a load even when its value is not used.
enum class UnusedLoads : std::uint8_t { Keep, Remove };

/// Removes the instructions, results and carried values that nothing needs, and passes on the value that a
/// loop carries unchanged. Checks and `loop`s always stay.
void prune(Module& module, UnusedLoads loads = UnusedLoads::Remove);

}  // namespace cudapy::ir
