// The lists that a kernel's thread makes. Their methods are those of `List` in `prelude/lists.py`.
//
// A list starts as an `Instance` whose one field is a tuple of its items, so it costs nothing. If its length
// turns out to depend on run time, or it is long and is indexed at run time, it is *stored*: lowering starts
// again, and makes it an `Aggregate` of two local arrays, with the items and with their count.
#pragma once

#include <optional>

#include "frontend/lowering/context.h"

namespace cudapy::lowering {

bool is_list(const Object& object);
bool is_stored_list(const Object& object);

/// A tuple that stands for a list which cannot change, as a captured one does.
Object frozen_list(Objects items);
bool is_frozen_list(const Object& object);

/// If it is stored, it has room for `capacity` items at the least.
Object new_list(Context& context, const Objects& items, std::int64_t capacity = 0);
/// As `items_of`, but nothing if their number is not known at compile time.
std::optional<Objects> known_items(Context& context, const Object& iterable);
/// `list(iterable)`
Object list_from(Context& context, const Object& iterable);

/// The items of a list that is not stored, as a tuple.
Object fixed_items(Context& context, const Object& list);
/// Replaces each list in `object` by a tuple, or by an array if it is stored.
Object lists_as_tuples(Context& context, Object object);

// Positions are in range.
Atom list_length(Context& context, const Object& list);
Object list_item(Context& context, const Object& list, Atom position);
void set_list_item(Context& context, const Object& list, Atom position, const Object& item);
void append_to_list(Context& context, const Object& list, const Object& item);
void extend_list(Context& context, const Object& list, const Object& iterable);
/// Keeps the first `length` items.
void shorten_list(Context& context, const Object& list, Atom length);

/// Throws `Reconsider` if the list can be stored and is not yet.
void try_storing(Context& context, const Object& list);
/// Throws `Reconsider` if two snapshots or patterns that do not join would do so with their lists stored.
void reconcile_lists(Context& context, const Object& left, const Object& right);

}  // namespace cudapy::lowering
