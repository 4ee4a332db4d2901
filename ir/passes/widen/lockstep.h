#pragma once

#include <array>

#include "ir/module.h"
#include "ir/passes/widen/lanes.h"
#include "ir/rewrite/numbering_builder.h"

namespace cudapy::ir {

struct FirstLane {
  std::array<ValueId, 2> in_launch;
  std::array<ValueId, 2> in_block;  ///< Needed only if the kernel reads `threadidx`.
  Hints hints;                      ///< For adding to these.
};

/// Emits `kernel`, which returns only at its end, for all the lanes at once. What does not differ between
/// lanes is done once, and lanes that may part at a construct go through it one group after another. The
/// builder's function has the kernel's parameters.
void emit_lockstep(NumberingBuilder& out, const Function& kernel, const Lanes& lanes, const FirstLane& first);

}  // namespace cudapy::ir
