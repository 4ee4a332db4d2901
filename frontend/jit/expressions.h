// Deferred array expressions. `fusion.h` makes one function of a position of each.
#pragma once

#include "frontend/jit/state.h"

namespace cudapy::lowering::jit {

/// Stored or deferred.
inline bool is_array(const Object& object) { return object.is(Kind::Array) || object.is(Kind::Deferred); }

/// Of a `Deferred`.
Expression& expression_of(State& state, const Object& deferred);
/// A view with the array's shape and type. That of a deferred one has no memory.
View header_of(State& state, const Object& array);

/// The array of `compute` over operands that broadcast together, of the type that it returns. It is deferred
/// unless it has been decided otherwise. If it has no axes, the result is its element.
Object defer(State& state, Computation compute, Objects operands);

/// The result of a reduction of the rows of `input`, or with None of a product, as a step (see `fusion.h`).
Object defer_step(State& state, Object recipe, Atoms shape, DType dtype, const Object& input);
/// The `Deferred` that stands for it from here on.
Object keep_deferred(State& state, Expression expression);
/// Notes that the operand is used here, and decides to store it if it cannot be computed here.
void consume(State& state, const Object& operand);

/// Fails at run time for a negative extent, or a size that might wrap.
void require_countable(Context& context, const Atoms& shape);

/// A view with no memory, whose element is its own offset: its position in C order.
View ramp(Context& context, const Atoms& shape);
inline bool is_ramp(const View& view) { return view.pointer.is_constant() && !view.layout.storage; }

/// The element at a position that is known to be in range.
View view_at(Context& context, View view, const Objects& position);
/// The elements there of the operands that are arrays, and the others as they are.
Objects elements_at(Context& context, const Objects& operands, const Objects& position);

}  // namespace cudapy::lowering::jit
