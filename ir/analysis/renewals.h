#pragma once

#include <optional>

#include "ir/module.h"

namespace cudapy::ir {

/// A local array that is made in a loop has the same memory in every iteration. Finds a `renew` after which a
/// pointer into the array's earlier contents may still be used. Dead values count, so prune them first.
std::optional<Inst> find_renewal_in_use(const Module& module);

/// Whether there can be one at all.
bool renews_in_a_loop(const Module& module);

}  // namespace cudapy::ir
