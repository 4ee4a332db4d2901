// The partial derivatives of the pure ops. Both modes use the one table.
#pragma once

#include <cstddef>
#include <functional>

#include "ir/builder.h"

namespace cudapy::ir {

/// The derivative of a 16-bit float is held as an f32, until it is stored.
constexpr Type derivative_type(Type type) { return type == Type::F64 ? Type::F64 : Type::F32; }

/// Whether the result of a pure op on floats changes smoothly with that operand.
bool has_partial(const Inst& inst, std::size_t operand);

/// What a value of the code that is differentiated has become.
using Primals = std::function<ValueId(ValueId)>;

/// `sum`, if there is one, plus `seed` times the partial derivative by that operand. A seed of 0 adds
/// nothing, even if the partial is infinite, so a value that went unused spoils nothing. The seed and the sum
/// have one type. It asks `primals` only for what it needs.
ValueId add_partial(Builder& out, const Inst& inst, std::size_t operand, const Primals& primals, ValueId seed,
                    ValueId sum);

/// What `add_partial` asks `primals` for.
Values needs_of_partial(const Function& code, const Inst& inst, std::size_t operand);

/// Either may be absent.
ValueId add_terms(Builder& out, ValueId first, ValueId second);

}  // namespace cudapy::ir
