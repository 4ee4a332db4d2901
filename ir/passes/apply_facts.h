#pragma once

#include "ir/facts.h"
#include "ir/module.h"

namespace cudapy::ir {

/// Writes the facts into the module that they were proved on: hints, constants, the schedule and what is
/// known of each pointer. Checks that pass and code that cannot run are removed. The kernel gains three last
/// parameters, its thread counts, which replace `globalsize`.
void apply_facts(Module& module, const Facts& facts);

/// The parameter that holds the thread count on one axis of the code.
inline ValueId thread_count(const Values& params, int axis) { return params[params.size() - 3 + axis]; }

}  // namespace cudapy::ir
