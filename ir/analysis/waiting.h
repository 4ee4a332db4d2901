#pragma once

#include <vector>

#include "ir/module.h"

namespace cudapy::ir {

/// The loops of a function that may go round until another thread does something: each `loop` that holds an
/// atomic, a fence, a sleep or a collective op. A `for` always ends by itself, and to wait with plain loads
/// alone is a data race.
std::vector<InstId> find_waiting_loops(const Module& module, const Function& function);

}  // namespace cudapy::ir
