#pragma once

#include "frontend/lowering/context.h"

namespace cudapy::lowering {

/// Turns the current unit, and those that it calls, into a module. The captured arrays become parameters, and
/// the functions, allocations and sites that only discarded attempts used are dropped.
ir::Module assemble(Context& context);

/// Describes the parameters of an array argument.
void describe_array(ir::Module& module, const std::string& name, const DType& dtype, int rank);

}  // namespace cudapy::lowering
