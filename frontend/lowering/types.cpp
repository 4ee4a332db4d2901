#include "frontend/lowering/types.h"

#include <algorithm>

#include "frontend/lowering/aggregates.h"
#include "frontend/lowering/arithmetic.h"
#include "frontend/lowering/calls.h"
#include "frontend/lowering/choices.h"
#include "frontend/lowering/constants.h"
#include "frontend/lowering/iteration.h"
#include "frontend/lowering/junction.h"
#include "frontend/lowering/limits.h"
#include "frontend/lowering/lists.h"
#include "frontend/lowering/names.h"
#include "frontend/lowering/patterns.h"
#include "frontend/lowering/subscripts.h"
#include "frontend/signature/type_names.h"

namespace cudapy::lowering {
namespace {

using frontend::DeclaredType;
using Declared = DeclaredType::Kind;

std::int64_t round_up(std::int64_t bytes, std::int64_t alignment) {
  return (bytes + alignment - 1) / alignment * alignment;
}

/// Lays the fields out as a C struct.
DType natural_record(Context& context, const Schema& schema, const std::vector<DType>& dtypes) {
  RecordLayout layout{.kind = schema.of_class ? RecordLayout::Kind::Instance : RecordLayout::Kind::Tuple,
                      .of_class = schema.of_class};
  std::int64_t alignment = 1;
  for (std::size_t i = 0; i < dtypes.size(); ++i) {
    const std::int64_t offset = round_up(layout.size, dtypes[i].alignment());
    std::string name = schema.of_class ? context.host.fields(schema.of_class)[i].name : fmt::format("f{}", i);
    layout.fields.push_back({std::move(name), dtypes[i], offset, {}});
    layout.size = offset + dtypes[i].size();
    alignment = std::max(alignment, dtypes[i].alignment());
  }
  layout.size = round_up(layout.size, alignment);
  return DType::record_of(std::move(layout));
}

std::optional<DType> class_dtype(Context& context, const std::shared_ptr<const Class>& of_class, int depth);

std::optional<DType> declared_dtype(Context& context, const DeclaredType& type, int depth) {
  if (type.kind == Declared::Scalar || (type.kind == Declared::Instance && !type.of_class)) {
    return type.dtype;
  }
  if (type.kind == Declared::Instance) {
    return class_dtype(context, type.of_class, depth + 1);
  }
  std::vector<DType> dtypes;
  for (const DeclaredType& item : type.items) {
    if (std::optional<DType> dtype = declared_dtype(context, item, depth)) {
      dtypes.push_back(std::move(*dtype));
    }
  }
  const bool is_complete = type.kind == Declared::Tuple && dtypes.size() == type.items.size();
  return is_complete ? std::optional(natural_record(context, {}, dtypes)) : std::nullopt;
}

std::optional<DType> class_dtype(Context& context, const std::shared_ptr<const Class>& of_class, int depth) {
  std::vector<DType> dtypes;
  for (const Class::Field& field : context.host.fields(of_class)) {
    std::optional<DType> dtype;
    if (field.annotation && depth < kMaxDataDepth) {
      dtype = declared_dtype(context, frontend::declared_type(*field.annotation), depth);
    }
    if (!dtype) {
      context.fail(
          "the field '{}' of {} has no type that an array can hold; annotate it, as in '{}: float32'",
          field.name, of_class->name(), field.name);
    }
    dtypes.push_back(std::move(*dtype));
  }
  return natural_record(context, {of_class}, dtypes);
}

Object cast_field(Context& context, const Object& object, const DType& dtype,
                  std::span<const std::int64_t> shape) {
  if (shape.empty()) {
    return cast(context, object, dtype);
  }
  if (object.is(Kind::Array)) {
    return cast_field(context, Object::tuple(items_of(context, object, shape.front())), dtype, shape);
  }
  if (!object.is_tuple() || std::ssize(object.items) != shape.front()) {
    context.fail("a field of {} elements needs a tuple of as many, not {}", shape.front(), type_name(object));
  }
  Objects items;
  for (const Object& item : object.items) {
    items.push_back(cast_field(context, item, dtype, shape.subspan(1)));
  }
  return Object::tuple(std::move(items));
}

bool is_declared_array(const Object& object, const DeclaredType& type) {
  return object.is(Kind::Array) &&
         type.takes_array(object.layout().dtype, static_cast<int>(object.view().rank()));
}

/// Everything but the conversion of numbers.
Object check_declared(Context& context, const Object& object, const DeclaredType& type,
                      std::string_view subject) {
  bool matches = type.kind == Declared::Open || object.is_none();
  if (type.kind == Declared::Const) {
    if (!object.is_constant()) {
      context.fail(
          "{} is declared Const, so its value must be known at compile time; pass a literal or a global",
          subject);
    }
    return convert_declared(context, object, type.items.front(), subject);
  }
  if (type.kind == Declared::Tuple && object.is_tuple() && object.items.size() == type.items.size()) {
    Object converted = object;
    for (std::size_t i = 0; i < type.items.size(); ++i) {
      converted.items[i] = convert_declared(context, object.items[i], type.items[i], subject);
    }
    return converted;
  }
  if (type.kind == Declared::Array) {
    matches = matches || is_declared_array(object, type);
  } else if (type.kind == Declared::Instance) {
    matches = matches || find_schema(object).has_value();
  }
  if (!matches) {
    context.fail("{} is declared as {}, but is given {}; change the value or the declaration", subject,
                 type.name(), type_name(object));
  }
  return object;
}

bool is_declared_number(const Object& object, const DeclaredType& type) {
  return type.kind == Declared::Scalar && type.dtype && type.dtype->is_scalar() && object.is(Kind::Number);
}

}  // namespace

std::optional<DType> find_dtype(Context& context, const Object& object) {
  if (const auto* dtype = object.host<DType>()) {
    return *dtype;
  }
  if (const auto* name = object.host<std::string>()) {
    // Numba's names agree with NumPy's only for the codes, such as "f4".
    return name->find_first_of("12348") == 1 ? frontend::sized_scalar(*name) : scalar_named(*name);
  }
  if (const auto* of_class = object.host<std::shared_ptr<const Class>>()) {
    return class_dtype(context, *of_class, 0);
  }
  if (object.host<value::Builtin>() != nullptr) {
    return declared_dtype(context, frontend::declared_type(object.value()), 0);
  }
  return std::nullopt;
}

DType to_dtype(Context& context, const Object& object) {
  std::optional<DType> dtype = find_dtype(context, object);
  if (!dtype) {
    context.fail("expected a type such as float32 or x.dtype, not {}", type_name(object));
  }
  return std::move(*dtype);
}

DType dtype_of(Context& context, const Object& object) {
  if (object.is(Kind::Number)) {
    return object.type.scalar;
  }
  if (object.is(Kind::Record)) {
    return object.layout().dtype;
  }
  const std::optional<Schema> schema = find_schema(object);
  if (!schema || is_list(object)) {
    context.fail("{} is not something that an array can hold; for an array's own elements, use .dtype",
                 type_name(object));
  }
  if (schema->record) {
    return *schema->record;
  }
  std::vector<DType> dtypes;
  for (const Object& field : usable_snapshot(context, object).items) {
    dtypes.push_back(dtype_of(context, field));
  }
  return natural_record(context, *schema, dtypes);
}

Object cast(Context& context, const Object& object, const DType& dtype) {
  if (object.is(Kind::Choice)) {
    return usable(context,
                  dispatch(context, object, [&](const Object& each) { return cast(context, each, dtype); }));
  }
  if (has_no_axes(object)) {
    return cast(context, as_element(context, object), dtype);
  }
  if (dtype.is_scalar() && object.is(Kind::Number)) {
    return convert(context, object.number(), NumberType::sized(dtype.scalar()));
  }
  const RecordLayout* layout = dtype.record();
  // Between units of time the count changes, and a text becomes its codes.
  if (layout != nullptr && layout->of_class && class_of(object) != layout->of_class) {
    if (const auto& converter = context.host.member(layout->of_class, "_cudapy_convert")) {
      const Objects arguments{Object::of_host(layout->of_class), object};
      return cast(context, call(context, import_value(context, converter->value), {arguments}), dtype);
    }
  }
  if (layout == nullptr || !find_schema(object) || is_list(object)) {
    context.fail(
        "cannot convert {} to {}{}", type_name(object), dtype.name(),
        object.is(Kind::Array) ? "; index the array to get one element" : "; give it a value of that type");
  }
  Objects fields = values_of(context, object);
  if (fields.size() != layout->fields.size()) {
    context.fail("cannot convert {} to {}: one has {} fields and the other {}", type_name(object),
                 dtype.name(), fields.size(), layout->fields.size());
  }
  for (std::size_t i = 0; i < fields.size(); ++i) {
    fields[i] = cast_field(context, fields[i], layout->fields[i].dtype, layout->fields[i].shape);
  }
  return Object::aggregate(schema_of(dtype), std::move(fields));
}

Object convert_declared(Context& context, const Object& object, const DeclaredType& type,
                        std::string_view subject) {
  if (object.is(Kind::Choice) && type.kind != Declared::Const) {
    const Use convert_one = [&](const Object& each) {
      return convert_declared(context, each, type, subject);
    };
    return type.kind == Declared::Open || type.weak ? object
                                                    : usable(context, dispatch(context, object, convert_one));
  }
  if (object.is(Kind::Tile) && is_declared_number(Number::integer(0), type)) {
    return type.weak ? object : call(context, Object::dtype(*type.dtype), {{object}});
  }
  if (!is_declared_number(object, type)) {
    return check_declared(context, object, type, subject);
  }
  if (type.weak) {
    return object;
  }
  // What was Python's integer is still checked where it is stored, and still takes an array's type.
  NumberType declared = NumberType::sized(type.dtype->scalar());
  declared.wraps = declared.wraps && (!object.is_integral() || object.type.is_sized());
  return convert(context, object.number(), declared);
}

ArgumentType argument_type_of(Context& context, const Object& object) {
  using Sort = ArgumentType::Kind;
  if (object.is(Kind::Number)) {
    require_convertible(context, object.number(), kInt);
    return {.kind = Sort::Scalar, .dtype = object.type.scalar, .weak = object.type.weak};
  }
  if (object.is(Kind::Array)) {
    return {
        .kind = Sort::Array, .dtype = object.layout().dtype, .rank = static_cast<int>(object.view().rank())};
  }
  if (object.is(Kind::Host)) {
    return {.kind = Sort::Constant, .constant = object.value()};
  }
  if (object.is(Kind::Choice) && context.dialect != nullptr) {
    ArgumentType choice{.kind = Sort::Aggregate, .is_choice = true};
    for (const Object& item : object.items) {
      choice.items.push_back(argument_type_of(context, item));
    }
    return choice;
  }
  if (object.is(Kind::Choice) && object.items.front().is_none()) {
    return argument_type_of(context, object.items.back());
  }
  const std::optional<Schema> schema = find_schema(object);
  if (!schema || is_list(object)) {
    context.fail("{} cannot leave a kernel; return numbers, or tuples of them", type_name(object));
  }
  if (schema->record) {
    return {.kind = Sort::Record, .dtype = *schema->record};
  }
  ArgumentType type{.kind = Sort::Aggregate, .of_class = schema->of_class};
  for (const Object& field : values_of(context, object)) {
    type.items.push_back(argument_type_of(context, field));
  }
  return type;
}

}  // namespace cudapy::lowering
