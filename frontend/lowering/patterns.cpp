#include "frontend/lowering/patterns.h"

#include <algorithm>

#include "frontend/arrays/formulas.h"
#include "frontend/arrays/registers.h"
#include "frontend/lowering/aggregates.h"
#include "frontend/lowering/aliases.h"
#include "frontend/lowering/arithmetic.h"
#include "frontend/lowering/choices.h"
#include "frontend/lowering/dialect.h"
#include "frontend/lowering/limits.h"
#include "frontend/lowering/lists.h"
#include "frontend/lowering/memory.h"
#include "frontend/lowering/references.h"
#include "frontend/tiles/joins.h"

namespace cudapy::lowering {
namespace {

using Reader = std::function<const Object&(Slot)>;

Object snapshot_within(Context& context, Object object, const Reader& read, int depth) {
  if (depth > kMaxDataDepth) {
    context.fail("a value contains itself, or nests more than {} deep; refer to it by an array index instead",
                 kMaxDataDepth);
  }
  if (object.is(Kind::Deferred)) {
    object = context.dialect->stored(object);
  }
  if (object.is(Kind::Array) && !object.items.empty() && object.items.front().is(Kind::Formula)) {
    arrays::seek_memory(context, object.view());
    return Object::conflict({{}, arrays::lack_of_memory("is kept past the end of a branch or an iteration")});
  }
  if (object.is(Kind::Instance)) {
    const Object& fields = read(*object.schema().slot);
    if (fields.is(Kind::Conflict)) {
      return fields;
    }
    object = fields.is(Kind::Aggregate) && !fields.schema().writable ? read_only(object) : object;
    object.kind = Kind::Snapshot;
    object.items = fields.items;
    object.atoms = fields.atoms;
  }
  for (Object& item : object.items) {
    item = snapshot_within(context, std::move(item), read, depth + 1);
    if (item.is(Kind::Conflict)) {
      return item;
    }
  }
  return object;
}

Atom unify_atoms(Atom left, Atom right) {
  if (left.state == Atom::State::Open || right.state == Atom::State::Open) {
    return left.state == Atom::State::Open ? right : left;
  }
  return left == right ? left : Atom::varying(left.type);
}

Object varying_number(NumberType type) {
  return Number{type, Atom::varying(type.part()), Atom::varying(type.part())};
}

/// A long integer joins only itself, or a float.
std::optional<Object> unify_numbers(const Object& left, const Object& right) {
  const auto is_integer = [](const Object& side) { return side.is_integral() || side.type.exact != nullptr; };
  if (left.type.exact != right.type.exact && is_integer(left) && is_integer(right)) {
    return std::nullopt;
  }
  Object joined = join(left.number(), right.number());
  for (std::size_t i = 0; left.type == right.type && i < joined.atoms.size(); ++i) {
    const Atom agreed = unify_atoms(left.atoms[i], right.atoms[i]);
    joined.atoms[i] = agreed.state == Atom::State::Varying ? joined.atoms[i] : agreed;
  }
  return joined;
}

/// Gives `model` the unified atoms and items of the two.
std::optional<Object> unify_parts(Object model, const Object& left, const Object& right) {
  if (left.atoms.size() != right.atoms.size() || left.items.size() != right.items.size()) {
    return std::nullopt;
  }
  model.atoms.clear();
  model.items.clear();
  for (std::size_t i = 0; i < left.atoms.size(); ++i) {
    model.atoms.push_back(unify_atoms(left.atoms[i], right.atoms[i]));
  }
  for (std::size_t i = 0; i < left.items.size(); ++i) {
    std::optional<Object> item = unify(left.items[i], right.items[i]);
    if (!item) {
      return std::nullopt;
    }
    model.items.push_back(std::move(*item));
  }
  return model;
}

std::optional<Object> unify_unbound(const Object& left, const Object& right) {
  const auto flag_of = [](const Object& side) {
    return side.is(Kind::MaybeBound) ? side.atoms.front() : Atom::boolean(!side.is(Kind::Unbound));
  };
  const auto value_of = [](const Object& side) -> const Object& {
    return side.is(Kind::MaybeBound) ? side.items.front() : side;
  };
  std::optional<Object> value;
  if (left.is(Kind::Unbound) || right.is(Kind::Unbound)) {
    value = value_of(left.is(Kind::Unbound) ? right : left);
  } else {
    value = unify(value_of(left), value_of(right));
  }
  if (!value) {
    return std::nullopt;
  }
  return Object(Kind::MaybeBound, {std::move(*value)}, {unify_atoms(flag_of(left), flag_of(right))});
}

std::optional<Object> unify_views(const Object& left, const Object& right) {
  View view = left.view();
  const Layout& other = right.layout();
  if (view.layout.dtype != other.dtype || view.layout.scale != other.scale) {
    return std::nullopt;
  }
  view.layout.alignment = std::min(view.layout.alignment, other.alignment);
  view.layout.writable = view.layout.writable && other.writable;
  view.layout.provenance = view.layout.provenance.joined(other.provenance);
  ListOrigin& list = view.layout.list;
  const bool are_lists = list.lists != 0 && other.list.lists != 0;
  list = are_lists ? ListOrigin{list.lists | other.list.lists, list.array_axes} : ListOrigin();
  Object model = left.is(Kind::Record) ? Object::record(view) : Object(view);
  return unify_parts(std::move(model), left, right);
}

bool has_fields(const Object& object) {
  return object.is(Kind::Aggregate) || object.is(Kind::Snapshot) || object.is(Kind::Record);
}

Object without_identity(const Object& instance) {
  Schema schema = instance.schema();
  schema.newest = 0;
  return Object::aggregate(std::move(schema), instance.items, instance.kind);
}

std::optional<Object> unify_aggregates(const Object& left, const Object& right) {
  if (left.is(Kind::Record) || right.is(Kind::Record)) {
    const auto by_value = [](const Object& side) {
      return side.is(Kind::Record) ? pattern_of_copy(side.layout()) : side;
    };
    return unify_aggregates(by_value(left), by_value(right));
  }
  if (left.atoms.size() != right.atoms.size()) {
    return unify_aggregates(without_identity(left), without_identity(right));
  }
  const Schema& first = left.schema();
  const Schema& second = right.schema();
  if (first.sort() != second.sort()) {
    return std::nullopt;
  }
  Schema schema = first;
  schema.slot = first.slot == second.slot ? first.slot : std::nullopt;
  schema.writable = first.writable && second.writable;
  schema.add_sources(second);
  const Kind kind = left.is(Kind::Snapshot) ? Kind::Snapshot : right.kind;
  return unify_parts(Object::aggregate(std::move(schema), {}, kind), left, right);
}

/// The constants that place a view in registers are a part of its type.
bool is_fixed(const Object& pattern, Atom atom) {
  return pattern.is(Kind::Array) && !pattern.items.empty() && atom.is_constant();
}

Object without_slot(Object snapshot) {
  Schema schema = snapshot.schema();
  schema.slot.reset();
  Object pattern = Object::aggregate(std::move(schema), std::move(snapshot.items), Kind::Snapshot);
  pattern.atoms = std::move(snapshot.atoms);
  return pattern;
}

void append_varying_types(const Object& pattern, std::vector<ir::Type>& types) {
  for (const Atom atom : pattern.atoms) {
    if (atom.state == Atom::State::Varying) {
      types.push_back(atom.type);
    }
  }
  for (const Object& item : pattern.items) {
    append_varying_types(item, types);
  }
}

void conform_parts(Context& context, const Object& object, const Object& pattern, Atoms& values) {
  for (std::size_t i = 0; i < pattern.atoms.size(); ++i) {
    if (pattern.atoms[i].state == Atom::State::Varying) {
      values.push_back(object.atoms[i]);
    }
  }
  for (std::size_t i = 0; i < pattern.items.size(); ++i) {
    conform(context, object.items[i], pattern.items[i], values);
  }
}

}  // namespace

Object snapshot(Context& context, const Object& object, const Reader& read) {
  return snapshot_within(context, object, read, 0);
}

Object snapshot(Context& context, const Object& object) {
  return snapshot(context, object,
                  [&](Slot slot) -> const Object& { return context.variables[slot].object; });
}

std::optional<Object> unify(const Object& left, const Object& right) {
  const auto either_is = [&](Kind kind) { return left.is(kind) || right.is(kind); };
  if (either_is(Kind::Conflict)) {
    return left.is(Kind::Conflict) ? left : right;
  }
  if (either_is(Kind::MaybeBound) || left.is(Kind::Unbound) != right.is(Kind::Unbound)) {
    return unify_unbound(left, right);
  }
  if (left.is(Kind::Number) && right.is(Kind::Number)) {
    return unify_numbers(left, right);
  }
  if (tiles::joins_as_tile(left, right)) {
    const auto alike = tiles::patterns_alike(left, right);
    return alike ? unify_parts(alike->first, alike->first, alike->second) : std::nullopt;
  }
  if (arrays::join_copies(left, right)) {
    return stay_apart(left, right) ? unify_choices(left, right) : arrays::unify_copies(left, right);
  }
  if (either_is(Kind::Choice) ||
      ((either_is(Kind::Host) || either_is(Kind::Closure)) && !left.resembles(right)) ||
      either_is(Kind::Number)) {
    require_read(left);
    require_read(right);
    return unify_choices(left, right);
  }
  if (left.resembles(right) && left.atoms.size() == right.atoms.size()) {
    return unify_parts(left, left, right);
  }
  if (left.kind == right.kind && (left.is(Kind::Array) || left.is(Kind::Record))) {
    if (std::optional<Object> view = unify_views(left, right)) {
      return view;
    }
  }
  if (!has_fields(left) || !has_fields(right)) {
    return std::nullopt;
  }
  const bool are_of_two_classes = class_of(left) != class_of(right) && !is_list(left) && !is_list(right);
  return are_of_two_classes ? unify_choices(left, right) : unify_aggregates(left, right);
}

Object settle(const Context& context, Object pattern, Horizon horizon) {
  if (pattern.is(Kind::Snapshot) && pattern.schema().slot) {
    if (*pattern.schema().slot < horizon.slots) {
      return Object::aggregate(pattern.schema(), {}, Kind::Instance);
    }
    pattern = without_slot(std::move(pattern));
  }
  if (pattern.is(Kind::Snapshot) && horizon.repeats && pattern.schema().newest >= horizon.slots) {
    pattern = without_identity(pattern);
  }
  if (pattern.is(Kind::Closure) || pattern.is(Kind::Generator)) {
    const Environment& environment = *pattern.capture().environment;
    if (environment.base + environment.scope->size() > horizon.slots) {
      return Object::conflict({context.location,
                               "a nested function cannot outlive the branch or loop in which its enclosing "
                               "function was called; make that call before the branch or loop"});
    }
  }
  const auto is_beyond = [&](Atom atom) {
    return atom.state == Atom::State::Open ||
           (atom.state == Atom::State::Computed && atom.bits >= horizon.values);
  };
  if (pattern.is(Kind::Tile) && std::ranges::any_of(pattern.atoms, is_beyond)) {
    pattern = tiles::varying_tile(pattern);
  }
  for (Atom& atom : pattern.atoms) {
    if (is_beyond(atom)) {
      atom = Atom::varying(atom.type, atom.held_by);
    }
  }
  for (Object& item : pattern.items) {
    item = settle(context, std::move(item), horizon);
    if (item.is(Kind::Conflict)) {
      return item;
    }
  }
  return pattern;
}

Object generalise(Object pattern) {
  if (pattern.is(Kind::Tile)) {
    pattern = tiles::varying_tile(pattern);
  }
  for (Atom& atom : pattern.atoms) {
    atom = is_fixed(pattern, atom) ? atom : Atom::varying(atom.type);
  }
  for (Object& item : pattern.items) {
    item = generalise(std::move(item));
  }
  if ((pattern.is(Kind::Array) || pattern.is(Kind::Record)) && !pattern.layout().provenance.is_nowhere()) {
    View view = pattern.view();
    view.layout.provenance.arrays = Provenance::kAnyArray;
    pattern.detail = Object(view).detail;
  }
  return pattern.is(Kind::Snapshot) ? without_slot(without_identity(pattern)) : pattern;
}

Object outline_of(Object pattern) {
  for (Atom& atom : pattern.atoms) {
    if (atom.state != Atom::State::Varying && !is_fixed(pattern, atom)) {
      atom = {atom.type, Atom::State::Open};
    }
  }
  for (Object& item : pattern.items) {
    item = outline_of(std::move(item));
  }
  return pattern;
}

Object pattern_of(const DType& dtype) {
  if (dtype.is_scalar()) {
    return varying_number(NumberType::sized(dtype.scalar()));
  }
  if (const DType* element = dtype.row()) {
    return generalise(View{Layout::of(*element), Atom::varying(ir::Type::Ptr), {}, {Atom{}}, {Atom{}}});
  }
  Objects items;
  for (const RecordField& field : dtype.record()->fields) {
    Object item = pattern_of(field.dtype);
    for (auto extent = field.shape.rbegin(); extent != field.shape.rend(); ++extent) {
      item = Object::tuple(Objects(*extent, item));
    }
    items.push_back(std::move(item));
  }
  return Object::aggregate(schema_of(dtype), std::move(items));
}

std::optional<std::pair<Number, NumberType>> find_misfit(const Object& object, const Object& pattern) {
  if (pattern.is(Kind::MaybeBound) && !object.is(Kind::MaybeBound)) {
    return find_misfit(object, pattern.items.front());
  }
  if (pattern.is(Kind::Choice)) {
    const auto position = find_alternative(pattern, object);
    return position && !object.is(Kind::Choice) ? find_misfit(object, pattern.items[*position])
                                                : std::nullopt;
  }
  if (object.is(Kind::Number) && pattern.is(Kind::Number) && !can_hold(pattern.type, object.number())) {
    return std::pair(object.number(), pattern.type);
  }
  for (std::size_t i = 0; i < std::min(object.items.size(), pattern.items.size()); ++i) {
    if (auto misfit = find_misfit(object.items[i], pattern.items[i])) {
      return misfit;
    }
  }
  return std::nullopt;
}

void conform(Context& context, const Object& object, const Object& pattern, Atoms& values) {
  if (object.is(Kind::Unbound)) {
    for (const ir::Type type : varying_types(pattern)) {
      values.push_back(Atom::constant(type, 0));
    }
  } else if (pattern.is(Kind::MaybeBound) && !object.is(Kind::MaybeBound)) {
    conform_parts(context, Object(Kind::MaybeBound, {object}, {Atom::boolean(true)}), pattern, values);
  } else if (pattern.is(Kind::Choice)) {
    conform_to_choice(context, object, pattern, values);
  } else if (pattern.is(Kind::Number)) {
    conform_parts(context, convert(context, object.number(), pattern.type), pattern, values);
  } else if (pattern.is(Kind::Tile)) {
    conform_parts(context, tiles::conformed_tile(context, object, pattern), pattern, values);
  } else if (pattern.is(Kind::Array)) {
    conform_parts(context, arrays::conformed_copy(context, object, pattern), pattern, values);
  } else if (object.is(Kind::Record) && has_fields(pattern) && !pattern.is(Kind::Record)) {
    conform_parts(context, load_value(context, object.view()), pattern, values);
  } else {
    conform_parts(context, object, pattern, values);
  }
}

std::vector<ir::Type> varying_types(const Object& pattern) {
  std::vector<ir::Type> types;
  append_varying_types(pattern, types);
  return types;
}

Object instantiate(Context& context, Object pattern, const std::function<Atom(ir::Type)>& next) {
  for (Atom& atom : pattern.atoms) {
    if (atom.state == Atom::State::Varying) {
      const std::uint16_t held_by = atom.held_by;
      atom = next(atom.type);
      atom.held_by = atom.is_constant() ? 0 : held_by;
    }
  }
  for (Object& item : pattern.items) {
    item = instantiate(context, std::move(item), next);
  }
  if (!pattern.is(Kind::Snapshot)) {
    return pattern;
  }
  if (pattern.schema().slot) {
    return Object::aggregate(pattern.schema(), {}, Kind::Instance);
  }
  return merged_instance(context, pattern);
}

Object instantiate(Context& context, Object pattern, const Atoms& values) {
  auto next = values.begin();
  return instantiate(context, std::move(pattern), [&](ir::Type /*type*/) { return *next++; });
}

std::optional<Object> select(Context& context, Atom condition, const Object& if_true,
                             const Object& if_false) {
  const Object first = snapshot(context, if_true);
  const Object second = snapshot(context, if_false);
  const std::optional<Object> pattern = unify(first, second);
  if (!pattern) {
    reconcile_lists(context, first, second);
    return std::nullopt;
  }
  Atoms chosen;
  Atoms others;
  conform(context, first, *pattern, chosen);
  conform(context, second, *pattern, others);
  for (std::size_t i = 0; i < chosen.size(); ++i) {
    chosen[i] = context.code().select(condition, chosen[i], others[i]);
  }
  return instantiate(context, *pattern, chosen);
}

}  // namespace cudapy::lowering
