// The items of a list that lies in local memory.
//
// Numbers and tuples of them are *plain*, and lie there as they are. As a last resort a list also holds
// copies of instances and of small arrays, and views of the kernel's arguments. Of such an item, memory has
// the varying atoms of the list's pattern. Neither a copy nor its original can be changed from then on.
#pragma once

#include <optional>

#include "frontend/lowering/context.h"

namespace cudapy::lowering {

/// The lists that would need copies go under this message in `arrays::State::remedies`, for any error.
inline constexpr std::string_view kLastResort = "(last resort)";

/// A new list that is made from a frozen one, or is the rest of an unpacking. It too is frozen unless it is
/// short, and made by a kernel's own code.
Object derived_list(Context& context, Objects items);

bool is_plain_item(const Object& item);
/// For a snapshot or a pattern. Nothing if memory cannot hold it.
std::optional<Object> item_pattern(const Context& context, Object item);
DType item_dtype(Context& context, const Object& pattern);

/// What memory is to hold for an item that the pattern covers.
Object pack_item(Context& context, const Object& item, const Object& pattern);
Object unpack_item(Context& context, const Object& packed, const Object& pattern);

}  // namespace cudapy::lowering
