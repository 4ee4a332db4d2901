#include "frontend/lowering/memory.h"

#include <algorithm>
#include <cstddef>
#include <numeric>

#include "frontend/arrays/formulas.h"
#include "frontend/arrays/operations.h"
#include "frontend/arrays/registers.h"
#include "frontend/lowering/aggregates.h"
#include "frontend/lowering/arithmetic.h"
#include "frontend/lowering/limits.h"
#include "frontend/lowering/list_rules.h"
#include "frontend/lowering/overflow.h"
#include "frontend/lowering/references.h"
#include "frontend/lowering/subscripts.h"
#include "frontend/lowering/types.h"

namespace cudapy::lowering {
namespace {

using ir::Op;
using ir::Type;

/// Wide enough for any vector access.
constexpr std::int64_t kAllocationAlignment = 16;
constexpr std::int64_t kMaxAllocationBytes = std::int64_t{1} << 31;

/// Something `displacement` bytes into an element.
struct Place {
  const View& element;
  std::int64_t displacement = 0;

  Place operator+(std::int64_t bytes) const { return {element, displacement + bytes}; }
  ir::Access access(Type type) const {
    const std::int64_t alignment = std::gcd(element.layout.alignment, displacement);
    return {element.layout.scale, displacement, std::min<std::int64_t>(alignment, ir::byte_size(type))};
  }
};

using Shape = std::span<const std::int64_t>;

std::int64_t bytes_of(const DType& dtype, Shape shape) {
  return std::accumulate(shape.begin(), shape.end(), dtype.size(), std::multiplies());
}

Atom read_atom(Context& context, Place place, Type type) {
  return context.code().read(Op::Load, type, {place.element.pointer, place.element.offset},
                             place.access(type));
}

void write_atom(Context& context, Place place, Atom atom) {
  context.code().store(place.element.pointer, place.element.offset, atom, place.access(atom.type));
}

Object read_value(Context& context, Place place, const DType& dtype, Shape shape = {}) {
  Objects items;
  if (!shape.empty()) {
    const std::int64_t step = bytes_of(dtype, shape.subspan(1));
    for (std::int64_t i = 0; i < std::min(shape.front(), kMaxTupleItems + 1); ++i) {
      items.push_back(read_value(context, place + i * step, dtype, shape.subspan(1)));
    }
    return make_tuple(context, std::move(items));
  }
  if (const RecordLayout* record = dtype.record()) {
    for (const RecordField& field : record->fields) {
      items.push_back(read_value(context, place + field.offset, field.dtype, field.shape));
    }
    return Object::aggregate(schema_of(dtype), std::move(items));
  }
  if (const DType* element = dtype.row()) {
    Layout layout = Layout::of(*element);
    layout.list = place.element.layout.list;
    return View{.layout = layout,
                .pointer = read_atom(context, place + offsetof(DType::Row, data), Type::Ptr),
                .shape = {read_atom(context, place + offsetof(DType::Row, extent), Type::I64)},
                .strides = {read_atom(context, place + offsetof(DType::Row, stride), Type::I64)}};
  }
  Number number{NumberType::sized(dtype.scalar())};
  number.real = read_atom(context, place, number.type.part());
  if (number.type.is_complex()) {
    number.imag = read_atom(context, place + dtype.size() / 2, number.type.part());
  }
  return number;
}

/// `value` has the type already.
void write_value(Context& context, Place place, const Object& value, const DType& dtype, Shape shape = {}) {
  if (!shape.empty()) {
    const std::int64_t step = bytes_of(dtype, shape.subspan(1));
    for (std::int64_t i = 0; i < shape.front(); ++i) {
      write_value(context, place + i * step, value.items[i], dtype, shape.subspan(1));
    }
  } else if (const RecordLayout* record = dtype.record()) {
    for (std::size_t i = 0; i < record->fields.size(); ++i) {
      const RecordField& field = record->fields[i];
      write_value(context, place + field.offset, value.items[i], field.dtype, field.shape);
    }
  } else {
    for (std::int64_t i = 0; i < std::ssize(value.atoms); ++i) {
      write_atom(context, place + i * (dtype.size() / 2), value.atoms[i]);
    }
  }
}

/// `target` is the layout of what lies at that place.
void store_at(Context& context, Place place, const Layout& target, const Object& value) {
  require_writable(context, place.element);
  if (target.dtype.row() != nullptr) {
    context.fail("a row of a ragged array cannot be replaced; store into its elements, as in a[i][j] = x");
  }
  require_list_keeps(context, target, value);
  check_store(context, value, target.dtype);
  const Object converted = cast(context, value, target.dtype);
  if (arrays::in_registers(place.element)) {
    arrays::store_register(context, place.element, converted);
    return;
  }
  arrays::require_memory(context, place.element, "is stored to");
  arrays::note_write(context, place.element);
  note_store(context, target, value);
  write_value(context, place, converted, target.dtype);
}

Atom advance(Context& context, Atom pointer, Atom bytes) {
  return bytes.is(0) ? pointer : context.code().value(Op::PtrAdd, Type::Ptr, {pointer, bytes});
}

/// A field of one record, as a view whose steps are its own elements.
View inner_view(Context& context, const View& record, const RecordField& field) {
  View view{record.layout.of_field(field),
            advance(context, address_of(context, record), Atom::integer(field.offset))};
  for (const std::int64_t extent : field.shape) {
    view.shape.push_back(Atom::integer(extent));
  }
  view.strides = contiguous_strides(context, view.shape);
  return view;
}

std::int64_t add_allocation(Context& context, ir::Space space, std::int64_t bytes) {
  context.module.allocations.push_back({.space = space,
                                        .name = std::string(context.assigned_name),
                                        .bytes = bytes,
                                        .alignment = kAllocationAlignment});
  return std::ssize(context.module.allocations) - 1;
}

std::int64_t checked_bytes(Context& context, ir::Space space, const DType& dtype, Shape shape) {
  const std::int64_t limit = space == ir::Space::Local ? kMaxLocalBytes : kMaxAllocationBytes;
  std::int64_t bytes = dtype.size();
  for (const std::int64_t extent : shape) {
    if (extent < 0) {
      context.fail("an array cannot have the negative extent {}", extent);
    }
    if (__builtin_mul_overflow(bytes, extent, &bytes) || bytes > limit) {
      context.fail(
          "this array is larger than the limit of {} bytes on {} memory; pass a scratch array instead", limit,
          space == ir::Space::Local ? "local" : "shared");
    }
  }
  return bytes;
}

}  // namespace

Object load(Context& context, const View& element) {
  return is_mutable_record(element.layout.dtype) ? Object::record(element) : load_value(context, element);
}

Object load_value(Context& context, const View& element) {
  if (element.layout.storage) {
    return arrays::is_formula(element) ? arrays::load_formula(context, element)
                                       : arrays::load_register(context, element);
  }
  return read_value(context, {element}, element.layout.dtype);
}

void store(Context& context, const View& element, const Object& value) {
  if (element.rank() != 0) {
    if (!arrays::try_assign(context, element, value)) {
      call_prelude(context, "arrays", "assign", {element, value});
    }
  } else if (has_no_axes(value)) {
    store(context, element, load(context, value.view()));
  } else {
    store_at(context, {element}, element.layout, value);
  }
}

Object load_field(Context& context, const View& record, std::size_t index) {
  const RecordField& field = record.layout.dtype.record()->fields[index];
  if (!field.shape.empty()) {
    return inner_view(context, record, field);
  }
  return is_mutable_record(field.dtype) ? Object::record(inner_view(context, record, field))
                                        : read_value(context, {record, field.offset}, field.dtype);
}

void store_field(Context& context, const View& record, std::size_t index, const Object& value) {
  const RecordField& field = record.layout.dtype.record()->fields[index];
  if (field.shape.empty()) {
    store_at(context, {record, field.offset}, record.layout.of_field(field), value);
  } else {
    store(context, inner_view(context, record, field), value);
  }
}

View field_view(Context& context, const View& records, const RecordField& field) {
  arrays::require_memory(context, records, "is viewed by its parts");
  View view = records;
  view.pointer = advance(context, records.pointer, Atom::integer(field.offset));
  view.layout = records.layout.of_field(field);
  if (field.shape.empty()) {
    view.layout.scale = records.layout.scale;
    return view;
  }
  // The field's own axes step by its elements, so the steps become a unit that divides both sizes.
  view.layout.scale = std::gcd(records.layout.scale, field.dtype.size());
  const Atom steps_per_record = Atom::integer(records.layout.scale / view.layout.scale);
  view.offset = context.code().mul(view.offset, steps_per_record);
  for (Atom& stride : view.strides) {
    stride = context.code().mul(stride, steps_per_record);
  }
  for (std::size_t axis = 0; axis < field.shape.size(); ++axis) {
    view.shape.push_back(Atom::integer(field.shape[axis]));
    view.strides.push_back(
        Atom::integer(bytes_of(field.dtype, Shape(field.shape).subspan(axis + 1)) / view.layout.scale));
  }
  return view;
}

void require_writable(Context& context, const View& view) {
  if (!view.layout.writable) {
    context.fail(
        "a constant array cannot be written; pass the array as an argument instead, or store to a .copy()");
  }
  if (context.dialect == nullptr) {
    note_list_changed(context, view.layout.list);
  }
}

Atom address_of(Context& context, const View& view) {
  arrays::require_memory(context, view, "has its address taken");
  return advance(context, view.pointer, context.code().mul(view.offset, Atom::integer(view.layout.scale)));
}

Atoms contiguous_strides(Context& context, const Atoms& shape) {
  Atoms strides(shape.size(), Atom::integer(1));
  for (std::size_t axis = shape.size(); axis-- > 1;) {
    strides[axis - 1] = context.code().mul(strides[axis], shape[axis]);
  }
  return strides;
}

View allocate(Context& context, ir::Space space, const DType& dtype, const std::vector<std::int64_t>& shape,
              Contents contents) {
  if (dtype.row() != nullptr || dtype.size() == 0) {
    context.fail("an array of {} cannot be made in a kernel; use numbers or records", dtype.name());
  }
  const std::int64_t bytes = checked_bytes(context, space, dtype, shape);
  const Key place = mix(space == ir::Space::Local ? context.path : context.iteration, context.node);
  const Key key = mix(mix(place, std::hash<std::string>()(dtype.name())), bytes);
  std::int64_t index = 0;
  if (space == ir::Space::Local) {
    index = add_allocation(context, space, bytes);
    if (contents == Contents::Fresh) {
      context.code().effect(Op::Renew, {}, index);
    }
  } else {
    const auto [known, is_new] = context.shared_allocations.try_emplace(key);
    index = known->second = is_new ? add_allocation(context, space, bytes) : known->second;
  }
  if (space != ir::Space::DynamicShared) {
    context.module.allocations[index].shape = shape;
  }
  // The views of dynamic shared memory all alias.
  View view{own_layout(context, dtype, space == ir::Space::DynamicShared ? 0 : key),
            context.code().value(Op::Address, Type::Ptr, {}, index)};
  for (const std::int64_t extent : shape) {
    view.shape.push_back(Atom::integer(extent));
  }
  view.strides = contiguous_strides(context, view.shape);
  return view;
}

Atom unused_buffer(Context& context, const Atoms& taken) {
  Code& code = context.code();
  Atom chosen = Atom::integer(std::ssize(taken));
  for (std::int64_t buffer = 0; buffer < std::ssize(taken); ++buffer) {
    Atom is_free = Atom::boolean(true);
    for (const Atom other : taken) {
      is_free = code.both(is_free, code.differ(other, Atom::integer(buffer)));
    }
    chosen = code.select(is_free, Atom::integer(buffer), chosen);
  }
  return chosen;
}

View allocate_in_turn(Context& context, const DType& dtype, std::vector<std::int64_t> shape) {
  Objects carried = context.unit->carried_lists;
  std::erase_if(carried, [](const Object& each) { return !each.is(Kind::Array); });
  const Atom bytes = Atom::integer(std::max<std::int64_t>(bytes_of(dtype, shape), 1));
  shape.insert(shape.begin(), std::ssize(carried) + 1);
  const View buffers = allocate(context, ir::Space::Local, dtype, shape, Contents::Kept);
  Code& code = context.code();
  Atoms taken;
  for (const Object& array : carried) {
    const Atom address = code.bitcast(address_of(context, array.view()), Type::I64);
    taken.push_back(
        code.binary(Op::FloorDiv, code.sub(address, code.bitcast(buffers.pointer, Type::I64)), bytes));
  }
  return view_at(context, buffers, unused_buffer(context, taken));
}

View constant_array(Context& context, const Atoms& elements) {
  const DType dtype = Number::of(elements.front()).type.scalar;
  std::vector<std::uint8_t> contents;
  for (const Atom element : elements) {
    for (std::int64_t byte = 0; byte < dtype.size(); ++byte) {
      contents.push_back(static_cast<std::uint8_t>(element.bits >> (8 * byte)));
    }
  }
  std::vector<ir::Allocation>& allocations = context.module.allocations;
  const std::int64_t index =
      std::ranges::find(allocations, contents, &ir::Allocation::contents) - allocations.begin();
  if (index == std::ssize(allocations)) {
    add_allocation(context, ir::Space::Constant, std::ssize(contents));
    allocations.back().contents = std::move(contents);
  }
  View view{.layout = Layout::of(dtype),
            .pointer = context.code().value(Op::Address, Type::Ptr, {}, index),
            .shape = {Atom::integer(std::ssize(elements))},
            .strides = {Atom::integer(1)}};
  view.layout.writable = false;
  return view;
}

}  // namespace cudapy::lowering
