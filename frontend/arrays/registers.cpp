#include "frontend/arrays/registers.h"

#include <algorithm>

#include "frontend/arrays/elements.h"
#include "frontend/lowering/aggregates.h"
#include "frontend/lowering/aliases.h"
#include "frontend/lowering/arithmetic.h"
#include "frontend/lowering/junction.h"
#include "frontend/lowering/memory.h"

namespace cudapy::lowering::arrays {
namespace {

/// The fields of a storage.
struct Registers {
  Atoms cells;                        ///< Two for a complex number.
  Atom stale = Atom::boolean(false);  ///< Whether the home may have changed.
  Object home;                        ///< `Unbound` or `MaybeBound`. In a snapshot, also a view.

  static Registers of(const Objects& fields) {
    const Atoms& atoms = fields.front().atoms;
    return {{atoms.begin(), atoms.end() - 1}, atoms.back(), fields.back()};
  }

  static Registers holding(const Objects& elements) {
    Registers registers;
    for (const Object& element : elements) {
      registers.cells.insert(registers.cells.end(), element.atoms.begin(), element.atoms.end());
    }
    return registers;
  }

  bool has_home() const { return !home.is(Kind::Unbound); }

  Objects fields() const {
    Object state(Kind::Cells, {}, cells);
    state.atoms.push_back(stale);
    return {std::move(state), home};
  }
};

Registers registers_of(Context& context, const View& view) {
  return Registers::of(fields_of(context, *view.layout.storage));
}

std::int64_t parts_of(const DType& dtype) { return NumberType{dtype.scalar()}.is_complex() ? 2 : 1; }

View dense_view(Scalar type, const Atoms& shape, Object storage) {
  View view{Layout::of(type), Atom::constant(ir::Type::Ptr, 0), {}, shape, Atoms(shape.size())};
  std::int64_t stride = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    view.strides[axis] = Atom::integer(stride);
    stride *= shape[axis].as_integer();
  }
  view.layout.storage = std::make_shared<const Object>(std::move(storage));
  return view;
}

/// Whether a snapshot shows each of its cells, in C order.
bool shows_all(const Object& array) {
  const View view = array.view();
  const std::optional<std::int64_t> size = small_size(view.shape);
  return size && view.offset.is(0) && view.layout.storage->schema().record == view.layout.dtype &&
         view.strides == dense_view(view.layout.dtype.scalar(), view.shape, {}).strides &&
         *size * parts_of(view.layout.dtype) == std::ssize(Registers::of(array.items.front().items).cells);
}

using Offsets = std::optional<std::set<std::int64_t>>;

/// The values that a sum of multiples of checked indices may have. Nothing for anything else.
Offsets possible_values(const ir::Function& function, ir::ValueId value, int depth = 0) {
  constexpr int kDeepest = 6;
  if (const std::optional<ir::Word> constant = function.constant(value)) {
    return std::set{static_cast<std::int64_t>(*constant)};
  }
  if (!function[value].definition || depth > kDeepest) {
    return std::nullopt;
  }
  const ir::Inst& inst = function[function[value].definition];
  std::set<std::int64_t> values;
  if (inst.op == ir::Op::Index) {
    const ir::Word extent = function.constant(inst.operands[1]).value_or(kMaxRegisterElements);
    for (ir::Word index = 0; index < std::min<ir::Word>(extent, kMaxRegisterElements); ++index) {
      values.insert(static_cast<std::int64_t>(index));
    }
    return extent < kMaxRegisterElements ? Offsets(values) : std::nullopt;
  }
  if (inst.op != ir::Op::Add && inst.op != ir::Op::Mul) {
    return std::nullopt;
  }
  const Offsets left = possible_values(function, inst.operands[0], depth + 1);
  const Offsets right = possible_values(function, inst.operands[1], depth + 1);
  if (!left || !right || left->size() * right->size() > kMaxRegisterElements) {
    return std::nullopt;
  }
  for (const ir::Word first : *left) {
    for (const ir::Word second : *right) {
      values.insert(static_cast<std::int64_t>(inst.op == ir::Op::Add ? first + second : first * second));
    }
  }
  return values;
}

/// The offsets that an element may have. If they are many, it may have the array put in memory instead.
std::vector<std::int64_t> candidates(Context& context, const View& element, const Registers& registers) {
  const Offsets possible = element.offset.is_constant()
                               ? Offsets(std::set{element.offset.as_integer()})
                               : possible_values(context.code().function(), element.offset.id());
  std::vector<std::int64_t> offsets;
  for (std::int64_t at = 0; at < std::ssize(registers.cells) / parts_of(element.layout.dtype); ++at) {
    if (!possible || possible->contains(at)) {
      offsets.push_back(at);
    }
  }
  const Schema& schema = element.layout.storage->schema();
  Choices& choices = state_of(context).choices;
  if (std::ssize(offsets) > kMaxSelectedElements && !choices.selects_only && schema.slot &&
      schema.origins.size() == 1 && choices.indexed.insert(schema.origins.front()).second) {
    throw Reconsider();
  }
  return offsets;
}

Number pick_cell(Context& context, const View& element, const Registers& registers) {
  const std::vector<std::int64_t> offsets = candidates(context, element, registers);
  const NumberType type = NumberType::sized(element.layout.dtype.scalar());
  const std::int64_t parts = parts_of(type.scalar);
  Code& code = context.code();
  Atoms picked(2, Atom::constant(type.part(), 0));
  for (const std::int64_t at : offsets) {
    const Atom is_there =
        at == offsets.front() ? Atom::boolean(true) : code.equal(element.offset, Atom::integer(at));
    for (std::int64_t part = 0; part < parts; ++part) {
      picked[part] = code.select(is_there, registers.cells[at * parts + part], picked[part]);
    }
  }
  return {type, picked[0], picked[1]};
}

/// The element of the home that the cell at `offset` is a copy of.
View home_element(Context& context, const Registers& registers, Atom offset) {
  View home = registers.home.items.front().view();
  if (home.rank() == 0) {
    return home;
  }
  Atoms position(home.rank());
  for (std::size_t axis = home.rank(); axis-- > 1;) {
    position[axis] = context.code().binary(ir::Op::Mod, offset, home.shape[axis]);
    offset = context.code().binary(ir::Op::FloorDiv, offset, home.shape[axis]);
  }
  position.front() = offset;
  return place_at(context, home, position);
}

void write_registers(Context& context, Slot slot, const Registers& registers) {
  Object state = context.variables[slot].object;
  state.items = registers.fields();
  context.variables.set(slot, {std::move(state), context.location});
}

/// The arrays that may be this one on some path, but hold copies of its cells, become unreadable.
void invalidate_twins(Context& context, const Schema& schema) {
  for (const Key origin : schema.origins) {
    for (const Slot other : context.instances[origin]) {
      if (other == *schema.slot || !context.merged_instances.contains(std::max(other, *schema.slot)) ||
          !context.variables[other].object.is(Kind::Aggregate)) {
        continue;
      }
      const std::string message = fmt::format(
          "the store at line {} cannot be kept: another name that is read later may stand for the same "
          "array; give that name a .copy()",
          context.location.line);
      state_of(context).remedies[message].insert(schema.origins.begin(), schema.origins.end());
      context.variables.set(other, {Object::conflict({context.location, message}), context.location});
    }
  }
}

/// Of a snapshot. A view of memory is its own home.
Registers joined_part(const Object& array) {
  return array.items.empty() ? Registers{.home = array} : Registers::of(array.items.front().items);
}

}  // namespace

std::optional<std::int64_t> small_size(const Atoms& shape) {
  std::int64_t size = 1;
  for (const Atom extent : shape) {
    if (!extent.is_constant() || extent.bits > kMaxRegisterElements) {
      return std::nullopt;
    }
    size = std::min(size * extent.as_integer(), kMaxRegisterElements + 1);
  }
  return size <= kMaxRegisterElements ? std::optional(size) : std::nullopt;
}

bool in_registers(const View& view) { return view.layout.storage && !view.layout.storage->is(Kind::Formula); }

View make_registers(Context& context, Scalar type, const Atoms& shape, const Objects& elements) {
  const Schema sort{.record = DType(type)};
  return dense_view(type, shape, new_aggregate(context, sort, Registers::holding(elements).fields()));
}

View make_frozen(Scalar type, const Atoms& shape, const Objects& elements) {
  const Schema sort{.record = DType(type)};
  return dense_view(type, shape, Object::aggregate(sort, Registers::holding(elements).fields()));
}

View frozen_copy(Context& context, View view) {
  const Schema sort = view.layout.storage->schema().sort();
  View cell{view.layout, view.pointer};
  cell.layout.dtype = *sort.record;
  const std::int64_t count = std::ssize(registers_of(context, view).cells) / parts_of(*sort.record);
  Objects elements;
  for (std::int64_t at = 0; at < count; ++at) {
    cell.offset = Atom::integer(at);
    elements.push_back(load_register(context, cell));
  }
  view.layout.storage =
      std::make_shared<const Object>(Object::aggregate(sort, Registers::holding(elements).fields()));
  return view;
}

Object load_register(Context& context, const View& element) {
  const Registers registers = registers_of(context, element);
  const Number held = pick_cell(context, element, registers);
  // Nothing tells a copy that is no instance when memory changes.
  const Atom stale = element.layout.storage->is(Kind::Instance) ? registers.stale : Atom::boolean(true);
  if (!registers.has_home() || stale.is(0)) {
    return held;
  }
  const auto from_home = [&]() -> Object {
    return convert(context, load(context, home_element(context, registers, element.offset)).number(),
                   held.type);
  };
  return branch(context, context.code().both(stale, registers.home.atoms.front()), from_home,
                [&]() -> Object { return held; });
}

void store_register(Context& context, const View& element, const Object& value) {
  const Schema& schema = element.layout.storage->schema();
  if (!is_writable(context, *element.layout.storage)) {
    context.fail(
        "this store cannot be kept: here the array is a copy, as the argument of a recursive call is, or a "
        "list whose length varies has a copy of it; store to a .copy() of it");
  }
  Registers registers = registers_of(context, element);
  const auto parts = std::ssize(value.atoms);
  for (const std::int64_t at : candidates(context, element, registers)) {
    const Atom is_there = context.code().equal(element.offset, Atom::integer(at));
    for (std::int64_t part = 0; part < parts; ++part) {
      Atom& cell = registers.cells[at * parts + part];
      cell = context.code().select(is_there, value.atoms[part], cell);
    }
  }
  write_registers(context, *schema.slot, registers);
  invalidate_twins(context, schema);
  if (registers.has_home()) {
    const auto to_home = [&] {
      store(context, home_element(context, registers, element.offset), value);
      return Object();
    };
    branch(context, registers.home.atoms.front(), to_home, [] { return Object(); });
  }
}

bool has_home(Context& context, const View& view) {
  return in_registers(view) && registers_of(context, view).has_home();
}

void distrust_copies(Context& context) {
  const std::set<Slot>& merged = context.merged_instances;
  for (auto slot = merged.lower_bound(context.unit->start.slots); slot != merged.end(); ++slot) {
    const Object& held = context.variables[*slot].object;
    if (!held.is(Kind::Aggregate) || held.items.empty() || !held.items.front().is(Kind::Cells)) {
      continue;
    }
    if (Registers registers = Registers::of(held.items); registers.has_home() && !registers.stale.is(1)) {
      registers.stale = Atom::boolean(true);
      write_registers(context, *slot, registers);
    }
  }
}

bool join_copies(const Object& left, const Object& right) {
  if (!left.is(Kind::Array) || !right.is(Kind::Array) || (left.items.empty() && right.items.empty())) {
    return false;
  }
  if (left.items.empty() || right.items.empty()) {
    return true;
  }
  const std::optional<Slot> slot = left.items.front().schema().slot;
  return !slot || slot != right.items.front().schema().slot;
}

std::optional<Object> unify_copies(const Object& left, const Object& right) {
  const Atoms shape = left.view().shape;
  const std::optional<std::int64_t> size = small_size(shape);
  if (!size || shape != right.view().shape) {
    return std::nullopt;
  }
  Schema schema{.writable = true};
  NumberType type = kBool;
  for (const Object* side : {&left, &right}) {
    const bool is_memory = side->items.empty();
    if (!side->layout().dtype.is_scalar() ||
        (!is_memory && joined_part(*side).has_home() && !shows_all(*side))) {
      return std::nullopt;
    }
    type = promote_as_numpy(type, {side->layout().dtype.scalar()});
    schema.writable &= side->layout().writable && (is_memory || side->items.front().schema().writable);
    schema.add_sources(is_memory ? Schema() : side->items.front().schema());
  }
  schema.record = DType(type.scalar);
  schema.newest = 0;
  const auto without_cells = [](const Object& side) {
    Registers part = joined_part(side);
    part.cells.clear();
    return Object::tuple(part.fields());
  };
  const std::optional<Object> rest = unify(without_cells(left), without_cells(right));
  if (!rest) {
    return std::nullopt;
  }
  Registers registers = Registers::of(rest->items);
  registers.cells.assign(*size * parts_of(type.scalar), Atom::varying(type.part()));
  return dense_view(type.scalar, shape, Object::aggregate(schema, registers.fields(), Kind::Snapshot));
}

Object conformed_copy(Context& context, const Object& array, const Object& pattern) {
  if (pattern.items.empty() || pattern.items.front().is(Kind::Instance) || !shows_all(pattern)) {
    return array;
  }
  const View view = array.view();
  const NumberType type = NumberType::sized(pattern.layout().dtype.scalar());
  Registers registers = joined_part(array);
  Objects elements;
  for_positions(context, view.shape, [&](const Atoms& position) {
    const View element = place_at(context, view, position);
    const Number value =
        in_registers(view) ? pick_cell(context, element, registers) : load(context, element).number();
    elements.emplace_back(convert(context, value, type));
  });
  registers.cells = Registers::holding(elements).cells;
  if (in_registers(view) && view.layout.storage->is(Kind::Aggregate) && registers.has_home()) {
    registers.stale = Atom::boolean(true);
  }
  Object copy = pattern;
  Object& storage = copy.items.front();
  storage.items = registers.fields();
  storage.atoms = storage.atoms.empty() ? storage.atoms : array.items.front().atoms;
  return copy;
}

}  // namespace cudapy::lowering::arrays
