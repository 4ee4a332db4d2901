// Tuples, records, and the instances of classes.
//
// A mutable dataclass that a kernel builds is an `Instance`: a handle to a slot of `Variables`, so its fields
// stay in registers and every name for it sees a store. Where paths meet with different instances, the fields
// are copied to a new one, with an atom, its *identity*, that says which it is. A later store also goes to
// each instance of the same identity. One that a recursive call returns has no identity, and a store makes
// those that it may alias unreadable, so that the program is refused only if it could tell the difference.
#pragma once

#include <optional>

#include "frontend/lowering/calls.h"

namespace cudapy::lowering {

Schema schema_of(const DType& record);
bool is_mutable_record(const DType& dtype);
/// A mutable one.
bool is_dataclass(const DType& dtype);
/// The sort of an aggregate, an instance or a record in memory.
std::optional<Schema> find_schema(const Object& object);

/// Enforces the limits on size and depth.
Object make_tuple(Context& context, Objects items);
Object construct(Context& context, const std::shared_ptr<const Class>& of_class,
                 const CallArguments& arguments);
/// A new instance if the schema is mutable, else a plain aggregate.
Object new_aggregate(Context& context, const Schema& schema, Objects fields);
/// An instance that stands for one of several, as the schema of the snapshot lists them.
Object merged_instance(Context& context, const Object& snapshot);
/// An argument or a global, which cannot be changed.
Object host_aggregate(Context& context, const std::shared_ptr<const Class>& of_class, Objects items);
/// `left is right`, for instances whose identities are known.
std::optional<Atom> same_instance(Context& context, const Object& left, const Object& right);
/// The class of an aggregate, or of a captured instance; else null.
std::shared_ptr<const Class> class_of(const Object& object);

std::vector<std::string> field_names(Context& context, const Schema& schema);
/// As reading each field would give them.
Objects fields_of(Context& context, const Object& object);
/// The fields as they are now, sharing nothing with `object`.
Objects values_of(Context& context, const Object& object);
Object usable_snapshot(Context& context, const Object& object);

Object get_field(Context& context, const Object& object, std::size_t index);
void set_field(Context& context, const Object& object, std::size_t index, const Object& value);

/// One of `items`, for an index in range that may not be known until run time.
Object pick_item(Context& context, const Objects& items, Atom index, std::string_view container = "tuple");

/// Calls a method that the object's class defines; nothing if there is none.
std::optional<Object> call_method(Context& context, const Object& self, std::string_view name,
                                  Objects arguments);

}  // namespace cudapy::lowering
