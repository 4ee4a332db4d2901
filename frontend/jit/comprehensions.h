// Comprehensions, generator expressions, `map` and `zip` as array expressions.
#pragma once

#include "frontend/jit/state.h"

namespace cudapy::lowering::jit {

/// Whether it is, or goes over, an array or a range, and not only tuples.
bool goes_over_arrays(const Object& iterable);
/// Whether a kernel may take one item of the first clause in each thread.
bool may_split(const State& state, const Object& generator);
/// Whether each of those items gives exactly one element.
bool is_one_to_one(const Object& generator);

/// For each item of the first clause, `function` of the generator that goes over that item alone.
Object split_generator(State& state, const Object& generator, const Object& function);
/// The items of a range, a `zip` or the like, as an array.
Object array_of_items(State& state, const Object& sequence);
/// The dtype of the items and their rank, as a tuple.
Object item_type(State& state, const Object& iterable);

}  // namespace cudapy::lowering::jit
