// Calls that stay calls: recursive ones, and those of large functions once the inlining budget is spent. Such
// a function is lowered once for each list of argument types, into a unit of its own.
#pragma once

#include <optional>

#include "frontend/lowering/calls.h"

namespace cudapy::lowering {

/// Nothing if the call should be inlined.
std::optional<Object> try_outlined_call(Context& context, const Routine& routine, const Objects& parameters);

/// On entering a function that takes part in recursion, enforces the option `max_depth`.
void check_recursion_depth(Context& context);

}  // namespace cudapy::lowering
