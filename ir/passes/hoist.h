#pragma once

#include "ir/module.h"
#include "ir/prologue.h"

namespace cudapy::ir {

/// Moves to the host the costly arithmetic that is the same in every thread (f64, divisions, 64-bit bounds),
/// as new parameters, and drops the parameters that are no longer used. The prologue takes the old ones.
Prologue hoist_invariants(Module& module);

/// The prologue that computes these launch invariants.
Prologue prologue_of(const Function& function, const Values& outputs);

/// The prologue that passes every parameter on.
Prologue identity_prologue(const Module& module);

}  // namespace cudapy::ir
