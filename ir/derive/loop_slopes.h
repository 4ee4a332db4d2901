// A loop that only computes, and from only a few active floats, need not be retraced. It is run once, with
// the *slope* of each of its values by each of those *inputs*, as forward mode would run it. The adjoints of
// its results then pass to the inputs through their slopes. That takes no checkpoints.
#pragma once

#include <optional>

#include "ir/derive/slice.h"

namespace cudapy::ir {

class Sweeper;
class NumberingBuilder;

struct SlopePlan {
  Values inputs;  ///< From outside the loop, or loaded from an element that stays the same throughout.
  Slice slice;
};

/// Nothing if the loop cannot be done so, or would take longer. `has_work` is `ReversePlan`'s.
std::optional<SlopePlan> plan_slopes(const Primal& primal, InstId loop, const std::vector<bool>& has_work);

/// Emits the loop. `seeds` are the adjoints of its results, or none. Gives a term or none for each input.
Values pass_through_slopes(const Primal& primal, InstId loop, const SlopePlan& plan, const Values& seeds,
                           Sweeper& sweeper, NumberingBuilder& out);

}  // namespace cudapy::ir
