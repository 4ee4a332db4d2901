#include "frontend/lowering/list_items.h"

#include <algorithm>

#include "frontend/lowering/aggregates.h"
#include "frontend/lowering/aliases.h"
#include "frontend/lowering/lists.h"
#include "frontend/lowering/patterns.h"
#include "frontend/lowering/types.h"

namespace cudapy::lowering {
namespace {

/// Such a pointer is in reach wherever the list is, so it need not be stored.
bool points_to_argument(const Context& context, const Object& array) {
  const Atom pointer = array.view().pointer;
  const ir::Function& function = context.unit->code.function();
  return context.unit->index == 0 && pointer.state == Atom::State::Computed &&
         std::ranges::count(function.params(), pointer.id()) > 0;
}

bool may_be_copied(const Context& context, const Object& part) {
  switch (part.kind) {
    case Kind::Array:
      return part.layout().dtype.is_scalar() && (!part.items.empty() || points_to_argument(context, part));
    case Kind::Aggregate:
    case Kind::Snapshot:
      return part.schema().copied_from.is_nowhere();
    case Kind::Cells:
    case Kind::Choice:
    case Kind::Host:
    case Kind::MaybeBound:
    case Kind::Unbound:
      return true;
    default:
      return false;
  }
}

/// A record cannot be empty, so the tuple starts with a bool.
Object tuple_of(const Atoms& atoms) {
  Objects numbers{Number::boolean(false)};
  std::ranges::transform(atoms, std::back_inserter(numbers), &Number::of);
  return Object::tuple(std::move(numbers));
}

Object converted(Context& context, const Object& item, const Object& pattern) {
  Atoms values;
  conform(context, item, pattern, values);
  return instantiate(context, pattern, values);
}

}  // namespace

Object derived_list(Context& context, Objects items) {
  constexpr std::size_t kLongest = 16;
  const bool may_change = context.dialect == nullptr && !context.in_prelude() && items.size() <= kLongest;
  return may_change ? new_list(context, items) : frozen_list(std::move(items));
}

bool is_plain_item(const Object& item) {
  return item.is(Kind::Number) || (item.is(Kind::Aggregate) && !item.schema().is_mutable() &&
                                   std::ranges::all_of(item.items, is_plain_item));
}

std::optional<Object> item_pattern(const Context& context, Object item) {
  if (item.is(Kind::Number)) {
    return item.type.exact == nullptr ? std::optional<Object>(varied(item.number())) : std::nullopt;
  }
  if (!may_be_copied(context, item)) {
    return std::nullopt;
  }
  for (Object& part : item.items) {
    std::optional<Object> pattern = item_pattern(context, std::move(part));
    if (!pattern) {
      return std::nullopt;
    }
    part = std::move(*pattern);
  }
  if (item.is(Kind::Snapshot)) {
    return Object::aggregate(item.schema().sort(), std::move(item.items));
  }
  for (Atom& atom : item.atoms) {
    const bool stays = item.is(Kind::Array) && (atom.is_constant() || atom.type == ir::Type::Ptr);
    atom = stays ? atom : Atom::varying(atom.type);
  }
  return item;
}

DType item_dtype(Context& context, const Object& pattern) {
  Atoms atoms;
  for (const ir::Type type : varying_types(pattern)) {
    atoms.push_back(Atom::constant(type, 0));
  }
  return dtype_of(context, is_plain_item(pattern) ? pattern : tuple_of(atoms));
}

Object pack_item(Context& context, const Object& item, const Object& pattern) {
  if (is_plain_item(pattern)) {
    return converted(context, item, pattern);
  }
  Atoms values;
  conform(context, usable_snapshot(context, item), pattern, values);
  freeze_instances(context, item);
  return tuple_of(values);
}

Object unpack_item(Context& context, const Object& packed, const Object& pattern) {
  if (is_plain_item(pattern)) {
    return converted(context, packed, pattern);
  }
  Atoms values;
  for (const Object& number : std::span(packed.items).subspan(1)) {
    values.push_back(number.atoms.front());
  }
  return instantiate(context, pattern, values);
}

}  // namespace cudapy::lowering
