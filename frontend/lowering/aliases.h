// Which instances may be the same one, and which may no longer be changed since a list has a copy of them.
#pragma once

#include "frontend/lowering/context.h"

namespace cudapy::lowering {

/// An instance straight from its constructor differs from everything that existed before it.
bool may_alias(const Context& context, Slot first, Slot second);

Object read_only(const Object& aggregate);
/// Forbids stores to the instances within `object`, and to those that may be the same.
void freeze_instances(Context& context, const Object& object);
bool is_writable(Context& context, const Object& object);

}  // namespace cudapy::lowering
