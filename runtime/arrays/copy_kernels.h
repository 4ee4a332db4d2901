// Strided copies and casts, as kernels that go through the compiler like any other.
#pragma once

#include <cudapy/dtype.hpp>
#include <cudapy/stream.hpp>

#include "runtime/arrays/copy_plan.h"

namespace cudapy::runtime {

/// Both sides of `plan` are aligned, and their strides are whole elements.
void launch_cast(const CopyPlan& plan, Scalar target, Scalar source, const Stream& stream);
/// Moves elements of any type and alignment.
void launch_move(const CopyPlan& plan, const Stream& stream);

}  // namespace cudapy::runtime
