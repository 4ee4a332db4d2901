#include "frontend/lowering/lists.h"

#include <algorithm>

#include "frontend/arrays/choices.h"
#include "frontend/lowering/aggregates.h"
#include "frontend/lowering/calls.h"
#include "frontend/lowering/choices.h"
#include "frontend/lowering/cursors.h"
#include "frontend/lowering/iteration.h"
#include "frontend/lowering/list_items.h"
#include "frontend/lowering/memory.h"
#include "frontend/lowering/subscripts.h"
#include "frontend/lowering/types.h"
#include "frontend/prelude/prelude.h"

namespace cudapy::lowering {
namespace {

/// Up to this length, an index that is not known at compile time selects among the items.
constexpr std::size_t kMostSelected = 16;
/// A longer list is stored from the start.
constexpr std::size_t kMostFixed = 64;
/// The origin that marks a tuple as a frozen list.
constexpr Key kFrozen = 0;

const std::shared_ptr<const Class>& list_class() {
  static const Value of_class = *prelude_value("lists", "List");
  return *of_class.as<std::shared_ptr<const Class>>();
}

/// The pattern that covers these items, and what the lists of these origins are known to hold.
std::optional<Object> cover(Context& context, const std::vector<Key>& origins, Objects items) {
  if (!std::ranges::all_of(items, is_plain_item)) {
    arrays::State& learnt = arrays::state_of(context);
    if (std::ranges::none_of(origins,
                             [&](Key origin) { return learnt.choices.in_memory.contains(origin); })) {
      learnt.remedies[std::string(kLastResort)].insert(origins.begin(), origins.end());
      return std::nullopt;
    }
    learnt.choices.in_memory.insert(origins.begin(), origins.end());
    for (Object& item : items) {
      item = snapshot(context, item);
      visit_parts(item, [&](const Object& part) {
        arrays::prefer_constants(context, part.is(Kind::Array) ? part.view().shape : Atoms());
      });
    }
  }
  for (const Key origin : origins) {
    if (const auto known = context.stored_lists.find(origin); known != context.stored_lists.end()) {
      items.insert(items.begin(),
                   known->second);  // First, so that the alternatives of a choice keep their order.
    }
  }
  std::optional<Object> pattern;
  for (const Object& item : items) {
    const std::optional<Object> own = item_pattern(context, item);
    const std::optional<Object> joined = own && pattern ? unify(*pattern, *own) : own;
    pattern = joined ? item_pattern(context, *joined) : std::nullopt;
    if (!pattern) {
      break;
    }
  }
  return pattern;
}

void store_as(Context& context, const std::vector<Key>& origins, const std::optional<Object>& pattern) {
  bool changed = false;
  for (std::size_t i = 0; pattern && i < origins.size(); ++i) {
    changed = std::exchange(context.stored_lists[origins[i]], *pattern) != *pattern || changed;
  }
  if (changed) {
    throw Reconsider();
  }
}

/// Of the items that the stored lists of these origins hold.
Object stored_pattern(Context& context, const std::vector<Key>& origins) {
  const std::optional<Object> pattern = cover(context, origins, {});
  if (!pattern) {
    context.fail(
        "the items of this list cannot be kept here; fill it with numbers, or with copies of arrays");
  }
  return *pattern;
}

/// `item` in the type of a stored list's items, which may have to widen first.
Object admit_item(Context& context, const Object& list, const Object& item) {
  const Object value = without_none(context, item);
  const std::optional<Object> pattern = cover(context, list.schema().origins, {value});
  if (!pattern || find_misfit(value, *pattern)) {
    context.fail(
        "this list holds {}, so it cannot take {}; a list that is long, or whose length varies, holds "
        "items of one type",
        type_name(stored_pattern(context, list.schema().origins)), type_name(value));
  }
  store_as(context, list.schema().origins, pattern);
  return pack_item(context, value, *pattern);
}

View elements_of(const Object& list) { return list.items.front().view(); }
View count_of(const Object& list) { return list.items.back().view(); }

/// Gives a buffer that the lists from earlier iterations have left free, and the number of buffers.
std::pair<Atom, std::int64_t> free_buffer(Context& context, Key origin) {
  Atoms taken;
  for (const Object& list : context.unit->carried_lists) {
    if (is_list(list) && std::ranges::binary_search(list.schema().origins, origin)) {
      taken.push_back(count_of(list).offset);
    }
  }
  return {unused_buffer(context, taken), std::ssize(taken) + 1};
}

Object new_stored_list(Context& context, Key origin, const Objects& items, std::int64_t capacity) {
  store_as(context, {origin}, cover(context, {origin}, items));
  const DType dtype = item_dtype(context, context.stored_lists.at(origin));
  capacity = std::max<std::int64_t>({capacity, std::ssize(items), context.options.max_list});
  const auto [buffer, buffers] = free_buffer(context, origin);
  const View elements = view_at(
      context, allocate(context, ir::Space::Local, dtype, {buffers, capacity}, Contents::Kept), buffer);
  const Contents of_counts = buffers == 1 ? Contents::Fresh : Contents::Kept;
  const View count =
      view_at(context, allocate(context, ir::Space::Local, Scalar::Int64, {buffers}, of_counts), buffer);
  Object list = Object::aggregate({.of_class = list_class(), .origins = {origin}}, {elements, count});
  store(context, count, Number::integer(std::ssize(items)));
  if (items.size() > kMostSelected && std::ranges::count(items, items.front()) == std::ssize(items)) {
    const Object item = admit_item(context, list, items.front());
    counted_loop(context, {context.node}, {Atom::integer(0), Atom::integer(std::ssize(items))},
                 [&](Atom i, Junction& /*next*/) { store(context, view_at(context, elements, i), item); });
    return list;
  }
  for (std::int64_t i = 0; i < std::ssize(items); ++i) {
    set_list_item(context, list, Atom::integer(i), items[i]);
  }
  return list;
}

void append_each(Context& context, const Object& list, const Object& iterable) {
  for_each(context, {context.node}, iterable,
           [&](const Object& item, Junction& /*next*/) { append_to_list(context, list, item); });
}

void store_if_long(Context& context, const Object& list, Atom position) {
  if (!position.is_constant() && fixed_items(context, list).items.size() > kMostSelected) {
    try_storing(context, list);
  }
}

}  // namespace

bool is_list(const Object& object) {
  const bool has_schema =
      object.is(Kind::Aggregate) || object.is(Kind::Instance) || object.is(Kind::Snapshot);
  return has_schema && object.schema().of_class && object.schema().of_class == list_class();
}

bool is_stored_list(const Object& object) { return is_list(object) && object.items.size() == 2; }

Object frozen_list(Objects items) { return Object::aggregate({.origins = {kFrozen}}, std::move(items)); }

bool is_frozen_list(const Object& object) {
  return object.is_tuple() && std::ranges::binary_search(object.schema().origins, kFrozen);
}

Object new_list(Context& context, const Objects& items, std::int64_t capacity) {
  const Key origin = mix(context.path, context.node);
  if (items.size() > kMostFixed && !context.stored_lists.contains(origin)) {
    if (std::optional<Object> pattern = cover(context, {}, items)) {
      context.stored_lists.emplace(origin, std::move(*pattern));
    }
  }
  return context.stored_lists.contains(origin)
             ? new_stored_list(context, origin, items, capacity)
             : new_aggregate(context, {list_class()}, {shareable(context, Object::tuple(items))});
}

std::optional<Objects> known_items(Context& context, const Object& iterable) {
  const Checkpoint before(context);
  try {
    return items_of(context, iterable);
  } catch (const Error&) {
    // If the fault is not the length, a loop will find it again.
    before.restore();
    return std::nullopt;
  }
}

Object list_from(Context& context, const Object& iterable) {
  if (const std::optional<Objects> items = known_items(context, iterable)) {
    return new_list(context, *items);
  }
  const Atom room = is_stored_list(iterable) ? elements_of(iterable).shape.front() : Atom();
  Object list = new_list(context, {}, room.is_constant() ? room.as_integer() : 0);
  append_each(context, list, iterable);
  return list;
}

Object fixed_items(Context& context, const Object& list) { return get_field(context, list, 0); }

Object lists_as_tuples(Context& context, Object object) {
  if (is_stored_list(object)) {
    View items = elements_of(object);
    if (!stored_pattern(context, object.schema().origins).is(Kind::Number)) {
      return call_prelude(context, "lists", "rows_of", {object, Number::of(items.shape.front())});
    }
    // The minimum shows a copy of it how much room it needs.
    items.shape.front() =
        context.code().binary(ir::Op::Min, list_length(context, object), items.shape.front());
    items.layout.writable = false;
    return items;
  }
  if (is_list(object)) {
    object = fixed_items(context, object);
  }
  for (std::size_t i = 0; object.is_tuple() && i < object.items.size(); ++i) {
    object.items[i] = lists_as_tuples(context, std::move(object.items[i]));
  }
  return object;
}

Atom list_length(Context& context, const Object& list) {
  return is_stored_list(list) ? load_value(context, count_of(list)).atoms.front()
                              : Atom::integer(std::ssize(fixed_items(context, list).items));
}

Object list_item(Context& context, const Object& list, Atom position) {
  if (is_stored_list(list)) {
    const Object item = load_value(context, view_at(context, elements_of(list), position));
    return unpack_item(context, item, stored_pattern(context, list.schema().origins));
  }
  const Object items = fixed_items(context, list);
  if (items.items.empty()) {
    context.raise(ErrorKind::Index, "the list is empty");
  }
  store_if_long(context, list, position);
  return pick_item(context, items.items, position, "list");
}

void set_list_item(Context& context, const Object& list, Atom position, const Object& item) {
  if (is_stored_list(list)) {
    const Object admitted = admit_item(context, list, item);
    store(context, view_at(context, elements_of(list), position), admitted);
    return;
  }
  store_if_long(context, list, position);
  Object items = fixed_items(context, list);
  for (std::int64_t i = 0; Object& old : items.items) {
    const Atom is_it = context.code().equal(position, Atom::integer(i++));
    std::optional<Object> chosen =
        is_it.is(0) ? old : (is_it.is(1) ? shareable(context, item) : select(context, is_it, item, old));
    if (!chosen) {
      context.fail("this list holds {}, so {} can go only to an index that is known at compile time",
                   type_name(old), type_name(item));
    }
    old = std::move(*chosen);
  }
  set_field(context, list, 0, items);
}

void append_to_list(Context& context, const Object& list, const Object& item) {
  if (!is_stored_list(list)) {
    Object items = fixed_items(context, list);
    items.items.push_back(shareable(context, item));
    set_field(context, list, 0, make_tuple(context, std::move(items.items)));
    return;
  }
  const Atom length = list_length(context, list);
  const Atom capacity = elements_of(list).shape.front();
  // This check stays when the others are off, since the limit is not the program's own.
  const Message complaint =
      message_of("a list in a kernel can grow to {} items; raise the option max_list", {capacity});
  Code& code = context.code();
  code.effect(ir::Op::Check, {code.less(length, capacity), capacity},
              context.add_site(ErrorKind::Overflow, complaint));
  set_list_item(context, list, length, item);
  store(context, count_of(list), Number::of(context.code().add(length, Atom::integer(1))));
}

void extend_list(Context& context, const Object& list, const Object& iterable) {
  if (const std::optional<Objects> items = known_items(context, iterable)) {
    for (const Object& item : *items) {
      append_to_list(context, list, item);
    }
  } else if (is_list(iterable)) {
    // It may be the same list.
    counted_loop(
        context, {context.node}, {Atom::integer(0), list_length(context, iterable)},
        [&](Atom i, Junction& /*next*/) { append_to_list(context, list, list_item(context, iterable, i)); });
  } else {
    append_each(context, list, iterable);
  }
}

void shorten_list(Context& context, const Object& list, Atom length) {
  if (is_stored_list(list)) {
    store(context, count_of(list), Number::of(length));
    return;
  }
  if (!length.is_constant()) {
    try_storing(context, list);
    context.fail("a list whose length varies must hold items of one type");
  }
  Object items = fixed_items(context, list);
  items.items.resize(length.as_integer());
  set_field(context, list, 0, items);
}

void try_storing(Context& context, const Object& list) {
  if (is_list(list) && !is_stored_list(list)) {
    const std::vector<Key>& origins = list.schema().origins;
    store_as(context, origins, cover(context, origins, fixed_items(context, list).items));
  }
}

void reconcile_lists(Context& context, const Object& left, const Object& right) {
  const auto is_wrapped = [](const Object& side) {
    return side.is(Kind::Choice) || side.is(Kind::MaybeBound);
  };
  if (is_wrapped(left) || is_wrapped(right)) {
    reconcile_lists(context, is_wrapped(left) ? left.items.back() : left,
                    is_wrapped(right) ? right.items.back() : right);
    return;
  }
  if (is_list(left) && is_list(right) && !unify(left, right)) {
    Schema both = left.schema();
    both.add_sources(right.schema());
    Objects items;
    for (const Object* side : {&left, &right}) {
      if (side->items.size() == 1) {
        std::ranges::copy(side->items.front().items, std::back_inserter(items));
      }
    }
    store_as(context, both.origins, cover(context, both.origins, std::move(items)));
  }
  for (std::size_t i = 0; i < std::min(left.items.size(), right.items.size()); ++i) {
    reconcile_lists(context, left.items[i], right.items[i]);
  }
}

}  // namespace cudapy::lowering
