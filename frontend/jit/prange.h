#pragma once

#include "frontend/jit/state.h"

namespace cudapy::lowering::jit {

/// Makes a kernel of a loop over `prange`, with those that are all of its body. False, having lowered
/// nothing, for any other `for` statement, and for one that must run serially.
bool run_parallel_loop(State& state, const ast::Stmt& stmt);

/// Makes an atomic operation of an update of an element that other iterations may update too.
/// False, having lowered nothing, for any other.
bool run_contended_update(State& state, const ast::Stmt& stmt);

}  // namespace cudapy::lowering::jit
