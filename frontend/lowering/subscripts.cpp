#include "frontend/lowering/subscripts.h"

#include <algorithm>

#include "frontend/arrays/operations.h"
#include "frontend/lowering/aggregates.h"
#include "frontend/lowering/arithmetic.h"
#include "frontend/lowering/attributes.h"
#include "frontend/lowering/calls.h"
#include "frontend/lowering/choices.h"
#include "frontend/lowering/dialect.h"
#include "frontend/lowering/dicts.h"
#include "frontend/lowering/iteration.h"
#include "frontend/lowering/limits.h"
#include "frontend/lowering/list_items.h"
#include "frontend/lowering/list_rules.h"
#include "frontend/lowering/lists.h"
#include "frontend/lowering/memory.h"
#include "frontend/lowering/names.h"
#include "frontend/tiles/operations.h"

namespace cudapy::lowering {
namespace {

using ir::Op;

/// The source text of what the current subscript, or the current call of an atomic, indexes.
std::string indexed_text(const Context& context) {
  if (context.node == nullptr || context.in_prelude()) {
    return "array";
  }
  if (const auto* subscript = context.node->as<ast::Subscript>()) {
    return std::string(context.text(*subscript->value));
  }
  const auto* call = context.node->as<ast::Call>();
  return call != nullptr && !call->args.empty() ? std::string(context.text(*call->args.front())) : "array";
}

Atom checked_index(Context& context, Atom index, Atom extent, std::size_t axis) {
  if (index.is_constant() && extent.is_constant()) {
    const std::int64_t position = index.as_integer();
    if (position >= -extent.as_integer() && position < extent.as_integer()) {
      return Atom::integer(position < 0 ? position + extent.as_integer() : position);
    }
  }
  std::int64_t site = ir::kNoSite;
  if (context.options.checks && context.options.boundscheck) {
    const std::string array = indexed_text(context);
    Message message = message_of(fmt::format("index {{}} is out of bounds for axis {} with size {{}}", axis),
                                 {index, extent});
    message.push_back(
        {.text = fmt::format(" in '{}'; check the thread count, or test the index first", array)});
    site = context.add_site(ErrorKind::Index, std::move(message));
    context.module.sites.back().array = array;
  }
  return context.code().value(Op::Index, ir::Type::I64, {index, extent}, site);
}

struct Span {
  Atom start;
  Atom step;
  Atom length;
};

/// As Python's `slice.indices`.
Span resolve_slice(Context& context, const Object& slice, Atom extent) {
  Code& code = context.code();
  const Atom zero = Atom::integer(0);
  const Atom step =
      slice.items[2].is_none() ? Atom::integer(1) : as_index(context, slice.items[2], "a slice's step");
  if (step.is(0)) {
    context.fail("a slice's step cannot be zero");
  }
  context.check(code.differ(step, zero), ErrorKind::Value, "slice step cannot be zero");
  if (slice.items[0].is_none() && slice.items[1].is_none() && (step.is(1) || step.is(-1))) {
    return {step.is(1) ? zero : code.add(extent, step), step, extent};
  }
  const Atom backwards = code.less(step, zero);
  const Atom lowest = code.select(backwards, Atom::integer(-1), zero);
  const Atom highest = code.add(extent, lowest);
  const auto bound = [&](const Object& part, Atom if_backwards, Atom if_forwards) {
    const Use resolve = [&](const Object& given) -> Object {
      if (given.is_none()) {
        return Number::of(code.select(backwards, if_backwards, if_forwards));
      }
      const Atom position = as_index(context, given, "a slice's bound");
      const Atom from_end = code.binary(Op::Max, code.add(position, extent), lowest);
      // A launch can decide a comparison, and so show that a tile is full.
      const Atom from_start = tiles::are_in_use(context)
                                  ? code.select(code.at_most(position, highest), position, highest)
                                  : code.binary(Op::Min, position, highest);
      return Number::of(code.select(code.less(position, zero), from_end, from_start));
    };
    return for_each_alternative(context, part, resolve).atoms.front();
  };
  const Atom start = bound(slice.items[0], highest, lowest);
  const Atom stop = bound(slice.items[1], lowest, highest);
  if (step.is(1)) {
    return {start, step, code.binary(Op::Max, code.sub(stop, start), zero)};
  }
  return {start, step, range_length(context, start, stop, step)};
}

/// An empty view may start anywhere. If it is not moved back to its array's end, the alignment of a tile
/// follows from the kernel's text.
Atom unclamped_start(Context& context, const Object& slice, const Span& span) {
  if (!span.step.is(1) || !slice.items[0].is(Kind::Number)) {
    return span.start;
  }
  const Atom position = as_index(context, slice.items[0], "a slice's bound");
  return context.code().select(context.code().less(position, Atom::integer(0)), span.start, position);
}

bool is_ellipsis(const Object& index) { return index.host<value::Ellipsis>() != nullptr; }

std::size_t axes_taken(const Objects& indices) {
  return std::ranges::count_if(indices,
                               [](const Object& part) { return !part.is_none() && !is_ellipsis(part); });
}

Atom integer_index(Context& context, const Object& index) {
  if (has_no_axes(index)) {
    return integer_index(context, as_element(context, index));
  }
  if (index.is(Kind::Array) || index.is_tuple() || (index.is(Kind::Number) && index.type.is_bool())) {
    context.fail("an array cannot be indexed by {} in a kernel; use one integer for each axis",
                 type_name(index));
  }
  return as_index(context, index, "an array index");
}

std::size_t field_index(Context& context, const Schema& schema, const Object& index) {
  const std::vector<std::string> names = field_names(context, schema);
  const auto* name = index.host<std::string>();
  if (name == nullptr) {
    const std::int64_t position = constant_index(context, index, "the index of a record's field");
    if (position < -std::ssize(names) || position >= std::ssize(names)) {
      context.fail("index {} is out of range for a record of {} fields", position, names.size());
    }
    return position < 0 ? position + names.size() : position;
  }
  const auto found = std::ranges::find(names, *name);
  if (found == names.end()) {
    context.fail("the record has no field '{}'{}", *name, suggestion(*name, names));
  }
  return found - names.begin();
}

/// `a[i, j]` on a ragged array means `a[i][j]`: gives the row, and what is left of the index.
std::optional<std::pair<Object, Object>> enter_row(Context& context, const Object& array,
                                                   const Object& index) {
  const auto rank = std::ssize(array.view().shape);
  if (array.layout().dtype.row() == nullptr || !index.is_tuple() || std::ssize(index.items) <= rank ||
      !std::all_of(index.items.begin(), index.items.begin() + rank, std::mem_fn(&Object::is_integral))) {
    return std::nullopt;
  }
  const auto split = index.items.begin() + rank;
  return std::pair(get_item(context, array, Object::tuple({index.items.begin(), split})),
                   Object::tuple({split, index.items.end()}));
}

Object tuple_item(Context& context, const Objects& items, const Object& index) {
  const Atom length = Atom::integer(std::ssize(items));
  if (index.is(Kind::Slice)) {
    if (!index.is_constant()) {
      context.fail("a tuple's slice must be known at compile time; use a local array for run-time slices");
    }
    const Span span = resolve_slice(context, index, length);
    Objects part;
    for (std::int64_t i = 0; i < span.length.as_integer(); ++i) {
      part.push_back(items[span.start.as_integer() + i * span.step.as_integer()]);
    }
    return Object::tuple(std::move(part));
  }
  const Atom given = as_index(context, index, "a tuple index");
  const Atom position = checked_index(context, given, length, 0);
  if (items.empty() || (given.is_constant() && !position.is_constant())) {
    context.fail("the index is out of range for a tuple of {} items{}", items.size(),
                 indexed_text(context).ends_with(".shape") ? "; check the array's number of dimensions" : "");
  }
  return pick_item(context, items, position);
}

Object string_part(Context& context, const Object& string, const Object& index) {
  Object part = tuple_item(context, as_sequence(context, string).items, index);
  std::string joined;
  for (std::size_t i = 0; part.is_tuple() && i < part.items.size(); ++i) {
    joined += *part.items[i].host<std::string>();
  }
  return part.is_tuple() ? Object::string(joined) : part;
}

bool has_optional_item(const Object& index) {
  return index.is_tuple() && std::ranges::any_of(index.items, [](const Object& item) {
           return item.is(Kind::Choice) && item.items.front().is_none();
         });
}

bool is_sequence(const Object& part) { return part.is_tuple() || part.is(Kind::Range); }

/// To NumPy, `a[[0, 1]]` and `a[(0, 1), :]` are two rows, and `a[(0, 1)]` is one element.
bool selects_by_sequence(const Object& object, const Object& index) {
  return (object.is(Kind::Array) || object.is(Kind::Deferred)) &&
         (is_frozen_list(index) || std::ranges::any_of(as_items(index), is_sequence));
}

Object with_arrays_for_sequences(Context& context, const Object& index) {
  Objects parts = is_frozen_list(index) ? Objects{index} : as_items(index);
  for (Object& part : parts) {
    part = is_sequence(part) ? call(context, Object::builtin("numpy.array"), {{part}}) : part;
  }
  return parts.size() == 1 ? parts.front() : Object::tuple(std::move(parts));
}

[[noreturn]] void refuse_subscript(Context& context, const Object& object) {
  std::string_view advice = "only arrays, tuples and records can";
  if (object.is(Kind::Number)) {
    advice = "pass an array, or use fewer indices";
  } else if (object.host<std::shared_ptr<const Function>>() != nullptr) {
    advice = "a kernel cannot launch another, so call it as a helper, or launch both from Python";
  } else if (object.host<value::Builtin>() != nullptr) {
    advice = "call it with parentheses, or name one of its members, as in threadIdx.x";
  }
  context.fail("'{}' is {}, which cannot be indexed; {}", indexed_text(context), type_name(object), advice);
}

}  // namespace

Atom range_length(Context& context, Atom start, Atom stop, Atom step) {
  Code& code = context.code();
  const Atom zero = Atom::integer(0);
  const Atom backwards = code.less(step, zero);
  const Atom low = code.select(backwards, stop, start);
  const Atom high = code.select(backwards, start, stop);
  if (step.is(1) || step.is(-1)) {
    return code.sub(code.binary(Op::Max, high, low), low);
  }
  // The distance may pass 2**63, so it is divided as unsigned.
  const Atom distance = code.convert(code.sub(code.sub(high, low), Atom::integer(1)), ir::Type::U64);
  const Atom stride = code.convert(code.unary(Op::Abs, step), ir::Type::U64);
  const Atom steps = code.convert(code.binary(Op::FloorDiv, distance, stride), ir::Type::I64);
  return code.select(code.less(low, high), code.add(steps, Atom::integer(1)), zero);
}

bool names_element(const View& array, const Object& index) {
  const Objects indices = as_items(index);
  return indices.size() == array.rank() && std::ranges::all_of(indices, &Object::is_integral);
}

View select_view(Context& context, const View& array, const Object& index) {
  if (index.host<std::string>() != nullptr && array.layout.dtype.record() != nullptr) {
    const std::size_t field = field_index(context, {.record = array.layout.dtype}, index);
    return field_view(context, array, array.layout.dtype.record()->fields[field]);
  }
  const Objects indices = as_items(index);
  const std::size_t taken = axes_taken(indices);
  if (taken > array.rank()) {
    context.fail(
        "too many indices: '{}' has {} dimension{}, but {} are indexed; check the array that is passed",
        indexed_text(context), array.rank(), array.rank() == 1 ? "" : "s", taken);
  }
  if (std::ranges::count_if(indices, is_ellipsis) > 1) {
    context.fail("an index can have only one '...'; write ':' for the other axes");
  }
  Code& code = context.code();
  View view{array.layout, array.pointer, array.offset};
  std::size_t axis = 0;
  const auto keep_axes = [&](std::size_t count) {
    for (; count > 0; --count, ++axis) {
      view.shape.push_back(array.shape[axis]);
      view.strides.push_back(array.strides[axis]);
    }
  };
  const auto move_by = [&](Atom position) {
    view.offset =
        position.is(0) ? view.offset : code.add(view.offset, code.mul(position, array.strides[axis]));
    ++axis;
  };
  for (const Object& part : indices) {
    if (is_ellipsis(part)) {
      keep_axes(array.rank() - taken);
    } else if (part.is_none()) {
      view.shape.push_back(Atom::integer(1));
      view.strides.push_back(Atom::integer(0));
    } else if (part.is(Kind::Slice)) {
      const Span span = resolve_slice(context, part, array.shape[axis]);
      view.shape.push_back(span.length);
      view.strides.push_back(code.mul(array.strides[axis], span.step));
      move_by(tiles::are_in_use(context) ? unclamped_start(context, part, span) : span.start);
    } else {
      move_by(checked_index(context, integer_index(context, part), array.shape[axis], axis));
    }
  }
  keep_axes(array.rank() - axis);
  if (view.rank() > kMaxRank) {
    context.fail("an array may have at most {} dimensions", kMaxRank);
  }
  return view;
}

View view_at(Context& context, View array, Atom position) {
  Code& code = context.code();
  array.offset = code.add(array.offset, code.mul(position, array.strides.front()));
  array.shape.erase(array.shape.begin());
  array.strides.erase(array.strides.begin());
  return array;
}

Object element_or_view(Context& context, const View& view) {
  return view.rank() == 0 ? load(context, view) : view;
}

bool has_no_axes(const Object& object) { return object.is(Kind::Array) && object.view().rank() == 0; }

Object as_element(Context& context, const Object& object) {
  return has_no_axes(object) ? get_item(context, object, Object::tuple({})) : object;
}

Object get_item(Context& context, const Object& object, const Object& index) {
  if (object.is(Kind::Choice)) {
    return usable(context, dispatch(context, object,
                                    [&](const Object& each) { return get_item(context, each, index); }));
  }
  if (object.is(Kind::Dict)) {
    return look_up(context, object, index);
  }
  if (has_optional_item(index)) {
    return get_item(context, object, items_without_none(context, index));
  }
  if (index.is(Kind::Choice)) {
    return usable(context, dispatch(context, index,
                                    [&](const Object& each) { return get_item(context, object, each); }));
  }
  if (selects_by_sequence(object, index)) {
    return get_item(context, object, with_arrays_for_sequences(context, index));
  }
  if (auto result = arrays::try_get_item(context, object, index)) {
    return std::move(*result);
  }
  if (auto result = ask_dialect(context, &Dialect::get_item, object, index)) {
    return std::move(*result);
  }
  if (object.is(Kind::Array)) {
    if (const auto row = enter_row(context, object, index)) {
      return get_item(context, row->first, row->second);
    }
    if (index.is(Kind::Slice) && object.view().rank() == 1 && object.layout().dtype.row() == nullptr &&
        !context.in_prelude()) {
      note_list_shared(context, object.layout().list);
    }
    const View view = select_view(context, object.view(), index);
    return std::ranges::any_of(as_items(index), is_ellipsis) ? view : element_or_view(context, view);
  }
  if (std::optional<Object> item = call_method(context, object, "__getitem__", {index})) {
    return std::move(*item);
  }
  if (object.is_tuple()) {
    Object part = tuple_item(context, object.items, index);
    return index.is(Kind::Slice) && is_frozen_list(object) ? derived_list(context, std::move(part.items))
                                                           : part;
  }
  if (object.host<std::string>() != nullptr) {
    return string_part(context, object, index);
  }
  if (const std::optional<Schema> schema = find_schema(object); schema && schema->record) {
    return get_field(context, object, field_index(context, *schema, index));
  }
  if (object.is(Kind::Range) && index.is(Kind::Slice)) {
    const Atoms& bounds = object.atoms;
    const Span span = resolve_slice(context, index, range_length(context, bounds[0], bounds[1], bounds[2]));
    Code& code = context.code();
    const Atom start = code.add(bounds[0], code.mul(span.start, bounds[2]));
    const Atom step = code.mul(span.step, bounds[2]);
    return Object(Kind::Range, {}, {start, code.add(start, code.mul(span.length, step)), step});
  }
  if (object.is(Kind::Range) && index.is_integral()) {
    const Atoms& bounds = object.atoms;
    const Atom length = range_length(context, bounds[0], bounds[1], bounds[2]);
    const Atom position = checked_index(context, as_index(context, index, "an index"), length, 0);
    return Number::of(context.code().add(bounds[0], context.code().mul(position, bounds[2])));
  }
  // An enum's members go by their names.
  if (object.host<std::shared_ptr<const Namespace>>() != nullptr) {
    if (const std::optional<Object> members = find_attribute(context, object, "_member_map_")) {
      return get_item(context, *members, index);
    }
  }
  refuse_subscript(context, object);
}

void set_item(Context& context, const Object& object, const Object& index, const Object& value) {
  if (has_optional_item(index)) {
    set_item(context, object, items_without_none(context, index), value);
    return;
  }
  if (object.is(Kind::Choice) || (value.is(Kind::Choice) && !class_of(object))) {
    const bool is_target = object.is(Kind::Choice);
    usable(context, dispatch(context, is_target ? object : value, [&](const Object& each) {
             set_item(context, is_target ? each : object, index, is_target ? value : each);
             return Object();
           }));
    return;
  }
  refuse_change(context, object);
  if (index.is(Kind::Choice) && class_of(object)) {
    usable(context, dispatch(context, index, [&](const Object& each) {
             set_item(context, object, each, value);
             return Object();
           }));
    return;
  }
  if (selects_by_sequence(object, index)) {
    set_item(context, object, with_arrays_for_sequences(context, index), value);
    return;
  }
  if (!class_of(object) && holds(value, is_list) && (is_list(value) || value.is_tuple())) {
    if (is_stored_list(value) && object.is(Kind::Array) && object.layout().dtype.record() != nullptr) {
      call_prelude(context, "arrays", "assign_tuple", {select_view(context, object.view(), index), value});
      return;
    }
    if (const Object items = lists_as_tuples(context, value); items != value) {
      set_item(context, object, index, items);
      return;
    }
  }
  if (arrays::try_set_item(context, object, index, value) ||
      ask_dialect(context, &Dialect::set_item, object, index, value)) {
    return;
  }
  if (object.is(Kind::Array)) {
    if (const auto row = enter_row(context, object, index)) {
      set_item(context, row->first, row->second, value);
    } else {
      if (object.layout().list.lists != 0 && object.view().rank() > 1 && !index.is_tuple() &&
          value.is(Kind::Array) && !context.in_prelude()) {
        refuse_row_replacement(context);
      }
      store(context, select_view(context, object.view(), index), value);
    }
    return;
  }
  if (call_method(context, object, "__setitem__", {index, value})) {
    return;
  }
  if (object.is_tuple()) {
    context.fail(
        "'{}' is a tuple, a list of arrays or a list from outside, so its items cannot be assigned; use "
        "cuda.local.array(n, dtype), or pass an array",
        indexed_text(context));
  }
  const std::optional<Schema> schema = find_schema(object);
  if (!schema || !schema->record) {
    refuse_subscript(context, object);
  }
  set_field(context, object, field_index(context, *schema, index), value);
}

}  // namespace cudapy::lowering
