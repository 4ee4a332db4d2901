// From a call and its shadows to the derivative of a launch.
//
// The *operands* of a call are the numbers and arrays among its arguments, in order, and then its tables.
#pragma once

#include <cudapy/bound_call.hpp>

#include "ir/derive/derive.h"
#include "runtime/calls/launch.h"

namespace cudapy::runtime {

/// One for each operand, or null for a constant; those of tables may be left out. An array's has its dtype,
/// shape and strides. A number's has rank 0, and is a float64 or a complex128.
using Shadows = std::span<const NdArray* const>;

/// See `Derivatives::launch`.
void launch_derivative(DerivativeMode mode, const Call& call, const Geometry& geometry, const Stream* stream,
                       Shadows shadows, std::span<const ShadowState> states = {});

/// `Derivatives::needs`, for each operand.
std::vector<DerivativeNeed> needs_of(DerivativeMode mode, const Call& call, const std::vector<bool>& active,
                                     const std::vector<bool>& tangents);

/// The parameters that hold floats and belong to the arguments with these names, or with no names, to any.
std::vector<bool> find_float_params(const ir::Module& module, std::span<const std::string> names);

}  // namespace cudapy::runtime
