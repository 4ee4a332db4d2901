// Where Numba's rules go beyond those of operators: the types that its ufuncs compute in, and the built-ins
// that mean one thing in its kernels and another on its CPU side.
#pragma once

#include <optional>

#include "frontend/lowering/calls.h"

namespace cudapy::lowering::arrays {

/// The type that a ufunc of numbers alone converts them to, and its result unless that is a bool. Nothing
/// where the kernel language's own types serve. It is defined with the types of the other ufuncs.
std::optional<NumberType> numbas_scalar_type(Context& context, std::string_view path,
                                             const CallArguments& arguments);

/// Whether Numba would compile this code for a GPU.
bool in_numbas_kernel(const Context& context);
/// Lowers a call as such code, whatever launches it.
Object call_in_numbas_kernel(Context& context, const Object& function, const Objects& arguments);

/// Whether `math.floor` and its kin give a float here, as in Numba's kernels. If lowering then fails, as
/// Numba's would where the result is an index, it starts again with integers.
bool rounds_to_floats(const Context& context);

}  // namespace cudapy::lowering::arrays
