#pragma once

#include <array>

#include "ir/module.h"
#include "ir/passes/widen/lanes.h"
#include "ir/rewrite/numbering_builder.h"

namespace cudapy::ir {

/// Emits `kernel`, which returns only at its end, for all the lanes at once. What does not differ between
/// lanes is done once, and lanes that may part at a construct go through it one group after another.
///
/// `first` is the x and y of the first lane, and `hints` hold for adding to them. The builder's function has
/// the kernel's parameters.
void emit_lockstep(NumberingBuilder& out, const Function& kernel, const Lanes& lanes,
                   std::array<ValueId, 2> first, Hints hints);

}  // namespace cudapy::ir
