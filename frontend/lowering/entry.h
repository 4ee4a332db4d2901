// The function that a module is launched at, and its parameters.
#pragma once

#include <cudapy/argument_type.hpp>
#include <span>

#include "frontend/lowering/calls.h"

namespace cudapy::lowering {

/// Starts the first unit, at the function's first line.
Routine begin(Context& context, const std::shared_ptr<const Function>& function);
/// Adds the parameters for these arguments, and binds them to those of the routine.
Objects declare_all(Context& context, const Routine& routine, std::span<const ArgumentType> types);
View declare_array(Context& context, const ArgumentType& type, const std::string& name);

}  // namespace cudapy::lowering
