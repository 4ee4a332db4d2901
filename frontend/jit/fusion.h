// Fuses a graph of deferred expressions into one function of a position.
//
// Products and reductions of rows can be deferred too, though no thread computes an element of one alone.
// They are *steps*: leaves of the function, which the library either computes first, or takes into the kernel
// that stores the expression (`library/steps.py`). A step's *recipe* is the library's own note of how it is
// computed. A costly formula of reduced rows is a step as well, with the recipe None, so that it is computed
// once a row.
#pragma once

#include "frontend/jit/state.h"

namespace cudapy::lowering::jit {

/// An expression as one function of operands that are not deferred. The arrays among them have one shape.
struct Fused {
  Computation compute;
  Objects operands;
};

/// `value` may be anything, and must broadcast to `shape`. Its steps are computed here.
Fused fuse(State& state, const Object& value, const Atoms& shape);

/// The fields of the library's `Step`, for each step of the value and then for the value itself. Each comes
/// after those that it needs.
Object list_steps(State& state, const Object& value, const Atoms& shape);

/// For the store or the reduction of all of `value`, which makes those stores too. It gives the target, the
/// function and the operands of each store, and then a function and operands that make them all and give the
/// value's element. Those serve only if the shapes are equal.
Object fuse_with_stores(State& state, const Object& value, const std::vector<RecentStore>& stores);

/// A view of a deferred array, as the same formula of views of its operands. Whatever would give it memory
/// gives that to the whole array instead, which is then viewed as any other is. Nothing, if that is better.
std::optional<Object> defer_view(State& state, const Object& deferred,
                                 const std::function<Object(const Object&)>& view_of);

/// Whether its formula has only one operand that is an array, and that has memory.
bool reads_one_array(State& state, const Object& deferred);

/// For the library to call as `compute(position, operands)`.
Object by_position(State& state, Computation compute);

}  // namespace cudapy::lowering::jit
