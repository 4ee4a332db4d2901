// A store or a reduction also fills the new arrays that were defined just before it, which saves their
// launches and passes over memory. So `x = x + a * p; r = r - a * q; size = (r * r).sum()` is one kernel.
//
// One round of lowering finds such stores, and the next *postpones* them: their definitions only allocate. If
// a postponed store then meets nothing that can make it, the decision is taken back for good.
#pragma once

#include "frontend/jit/state.h"
#include "frontend/lowering/junction.h"

namespace cudapy::lowering::jit {

/// Gives the memory of a deferred array that is to be stored where it is defined.
Object store_or_postpone(State& state, const Object& deferred, bool may_turn);

/// The stores that the reduction of all of `value` must make, in their order.
std::vector<RecentStore> take_postponed(State& state, const Object& value);

/// Runs code that writes only to postponed stores and to new arrays. No expression that exists could tell.
Object fill_postponed(State& state, const Producer& fill);

/// Returns whether any postponed store was never made, so that the function must be lowered again.
bool revoke_postponed(State& state);

}  // namespace cudapy::lowering::jit
