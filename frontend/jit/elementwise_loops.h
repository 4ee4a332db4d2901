// A loop over a range whose body only combines arrays element by element is one kernel, in which each thread
// runs all the iterations on its own elements.
//
// A rehearsal on stand-ins shows whether the body is of that sort. The ordinary loop stays too, for calls in
// which the arrays overlap or change their shapes.
#pragma once

#include "frontend/jit/state.h"

namespace cudapy::lowering::jit {

/// Gives false, having done nothing, if the `for` statement is not such a loop.
bool run_elementwise_loop(State& state, const ast::Stmt& stmt);

}  // namespace cudapy::lowering::jit
