// Writing whole arrays in one thread, with the result that NumPy gives where the two sides overlap.
#pragma once

#include "frontend/arrays/ufuncs.h"

namespace cudapy::lowering::arrays {

using Writer = std::function<void(const View& element, const Objects& values)>;

/// Calls `write` for each element of the target, with the operand's elements as they were before the first.
/// Gives the target's shape, with the constants that the operand shows.
Atoms write_each(Context& context, View target, const Object& operand, const Writer& write);

inline constexpr std::string_view kCannotCast = "cannot cast the result";
/// Refuses a result that NumPy would not store in place.
void require_same_kind(Context& context, Scalar result, const DType& target);

void assign_elements(Context& context, const View& target, const Object& value);
/// Stores the result of a ufunc, which converts only within a kind, or to a higher one.
void assign_result(Context& context, const View& target, const Object& result);
/// `target op= value`, given the function of those two.
void update_elements(Context& context, const Elementwise& function);

}  // namespace cudapy::lowering::arrays
