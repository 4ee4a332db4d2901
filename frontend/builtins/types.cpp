// The names of types, the questions that code may ask about them, and the members of numbers and aggregates.
#include "frontend/lowering/types.h"

#include <algorithm>
#include <cmath>

#include "frontend/builtins/table.h"
#include "frontend/lowering/aggregates.h"
#include "frontend/lowering/arithmetic.h"
#include "frontend/lowering/attributes.h"
#include "frontend/lowering/dicts.h"
#include "frontend/lowering/junction.h"
#include "frontend/lowering/list_items.h"
#include "frontend/lowering/lists.h"
#include "frontend/lowering/overflow.h"

namespace cudapy::lowering {
namespace {

/// NumPy's letter for the sort of a dtype.
char kind_letter(const DType& dtype) {
  const NumberType type{dtype.scalar()};
  if (!dtype.is_scalar() || type.is_bool()) {
    return dtype.is_scalar() ? 'b' : 'V';
  }
  if (type.is_integral()) {
    return ir::is_signed(type.part()) ? 'i' : 'u';
  }
  return type.is_float() ? 'f' : 'c';
}

/// NumPy's abstract types, and the letters of the dtypes under each.
constexpr std::pair<std::string_view, std::string_view> kFamilies[] = {
    {"numpy.generic", "biufcV"},    {"numpy.number", "iufc"}, {"numpy.integer", "iu"},
    {"numpy.signedinteger", "i"},   {"numpy.inexact", "fc"},  {"numpy.floating", "f"},
    {"numpy.unsignedinteger", "u"}, {"numpy.void", "V"},      {"numpy.complexfloating", "c"}};

std::optional<bool> in_family(const DType& dtype, const Object& family) {
  const auto* builtin = family.host<value::Builtin>();
  for (const auto& [path, letters] : kFamilies) {
    if (builtin != nullptr && builtin->path == path) {
      return letters.find(kind_letter(dtype)) != std::string_view::npos;
    }
  }
  return std::nullopt;
}

std::optional<bool> is_python_instance(Context& context, const Object& object, std::string_view path) {
  const bool is_number = object.is(Kind::Number);
  // A list that is an argument is a tuple or an array by now.
  if (path == "builtins.list" && (!object.is_tuple() || is_frozen_list(object)) && !object.is(Kind::Array) &&
      !object.is(Kind::Deferred)) {
    return is_list(object) || is_frozen_list(object);
  }
  const std::pair<std::string_view, bool> answers[] = {
      {"builtins.int", object.is_integral() || object.type.exact != nullptr},
      {"builtins.bool", is_number && object.type.is_bool()},
      {"builtins.float", is_number && object.type.scalar == Scalar::Float64 && object.type.exact == nullptr},
      {"builtins.complex", is_number && object.type.scalar == Scalar::Complex128},
      // The prelude takes any sequence for a tuple.
      {"builtins.tuple", object.is_tuple() && (context.in_prelude() || !is_frozen_list(object))},
      {"builtins.dict", object.is(Kind::Dict) || is_container(object, "Table")},
      {"builtins.set", is_container(object, "Set")},
      {"builtins.str", object.host<std::string>() != nullptr},
      {"builtins.range", object.is(Kind::Range)},
      {"builtins.slice", object.is(Kind::Slice)},
      {"numpy.dtype", object.host<DType>() != nullptr},
      {"numpy.ndarray", object.is(Kind::Array) || object.is(Kind::Tile)}};
  const auto* found = std::ranges::find(answers, path, &std::pair<std::string_view, bool>::first);
  return found != std::end(answers) ? std::optional(found->second) : std::nullopt;
}

bool derives_from(Context& context, const std::shared_ptr<const Class>& of_class, const Class& wanted) {
  if (of_class.get() == &wanted) {
    return true;
  }
  const std::optional<Class::Member>& bases = context.host.member(of_class, "__bases__");
  const auto* listed = bases ? bases->value.as<value::Aggregate>() : nullptr;
  return listed != nullptr && std::ranges::any_of(listed->items, [&](const Value& item) {
           const auto* base = item.as<std::shared_ptr<const Class>>();
           return base != nullptr && derives_from(context, *base, wanted);
         });
}

/// `type` is a class that is neither a dataclass nor a named tuple. Nothing if the object's class is not
/// known.
std::optional<bool> is_plain_instance(Context& context, const Object& object, const Object& type) {
  const auto* names = type.host<std::shared_ptr<const Namespace>>();
  const std::optional<Value> constructor = names != nullptr ? (*names)->constructor() : std::nullopt;
  if (!constructor || constructor->as<std::shared_ptr<const Class>>() == nullptr) {
    return std::nullopt;
  }
  const std::shared_ptr<const Class> of_class = class_of(object);
  if (!of_class) {
    return object.host<std::shared_ptr<const Namespace>>() == nullptr ? std::optional(false) : std::nullopt;
  }
  const std::optional<Class::Member>& order = context.host.member(of_class, "__mro__");
  return order && std::ranges::any_of(order->value.as<value::Aggregate>()->items,
                                      [&](const Value& base) { return identical(base, type.value()); });
}

bool is_instance(Context& context, const Object& object, const Object& type) {
  if (type.is_tuple()) {
    return std::ranges::any_of(type.items,
                               [&](const Object& item) { return is_instance(context, object, item); });
  }
  const std::optional<Schema> schema = find_schema(object);
  if (const auto* of_class = type.host<std::shared_ptr<const Class>>()) {
    return schema && schema->of_class && derives_from(context, schema->of_class, **of_class);
  }
  if (const std::optional<bool> answer = is_plain_instance(context, object, type)) {
    return *answer;
  }
  const bool is_sized = (object.is(Kind::Number) && !object.type.weak) || (schema && schema->record);
  const DType own = is_sized ? dtype_of(context, object) : DType();
  if (const auto* dtype = type.host<DType>()) {
    return is_sized && own == *dtype;
  }
  if (const std::optional<bool> belongs = in_family(own, type)) {
    return is_sized && *belongs;
  }
  const auto* builtin = type.host<value::Builtin>();
  const std::optional<bool> answer =
      builtin != nullptr ? is_python_instance(context, object, builtin->path) : std::nullopt;
  if (!answer) {
    context.fail("isinstance() cannot test for {}; use int, float, tuple, np.ndarray, a dtype or a dataclass",
                 type_name(type));
  }
  return *answer;
}

Object lower_issubdtype(const BuiltinCall& call) {
  const DType dtype = to_dtype(call.context, call[0]);
  const std::optional<bool> belongs = in_family(dtype, call[1]);
  return Number::boolean(belongs ? *belongs : dtype == to_dtype(call.context, call[1]));
}

Object lower_type(const BuiltinCall& call) {
  if (const std::shared_ptr<const Class> of_class = class_of(call[0])) {
    return is_list(call[0]) ? Object::builtin("builtins.list") : class_object(call.context, of_class);
  }
  if (call[0].is_tuple()) {
    return Object::builtin(is_frozen_list(call[0]) ? "builtins.list" : "builtins.tuple");
  }
  if (call[0].is(Kind::Number) && call[0].type.weak) {
    return Object::builtin("builtins." + call[0].type.name());
  }
  return Object::dtype(dtype_of(call.context, call[0]));
}

Object lower_result_type(const BuiltinCall& call) {
  NumberType sized = kBool;
  std::optional<NumberType> weak;
  for (const Object& item : call.rest) {
    if (item.is(Kind::Number) && item.type.weak) {
      weak = promote(weak.value_or(item.type), item.type);
      continue;
    }
    const DType dtype = item.is(Kind::Array)    ? item.layout().dtype
                        : item.is(Kind::Number) ? DType(item.type.scalar)
                                                : to_dtype(call.context, item);
    if (!dtype.is_scalar()) {
      call.context.fail("result_type() takes the types of numbers, not {}", dtype.name());
    }
    sized = promote_as_numpy(sized, {dtype.scalar()});
  }
  return Object::dtype((weak ? promote(sized, *weak) : sized).scalar);
}

/// Lowers the call only to look at its result. A dtype among the arguments stands for any value of that type.
Object lower_return_type(const BuiltinCall& call) {
  Context& context = call.context;
  const Checkpoint before(context);
  const auto unknown = [&](ir::Type type) {
    return call.code().atom_of(call.code().id_of(Atom::constant(type, 0)));
  };
  Objects arguments;
  for (const Object& argument : call.rest) {
    const auto* dtype = argument.host<DType>();
    arguments.push_back(dtype != nullptr ? instantiate(context, pattern_of(*dtype), unknown) : argument);
  }
  std::optional<DType> result;
  follow([&] { result = dtype_of(context, lowering::call(context, call[0], {arguments})); });
  before.restore();
  if (!result) {
    context.fail("return_type() has no answer, since the function never returns");
  }
  return Object::dtype(*result);
}

/// Converts a value that went through memory back to the type of `model`, Python floats included.
Object restore_type(Context& context, const Object& value, const Object& model) {
  if (model.is(Kind::Number)) {
    return convert(context, value.number(), model.type);
  }
  Objects fields = values_of(context, value);
  const Objects models = values_of(context, model);
  for (std::size_t i = 0; i < fields.size(); ++i) {
    fields[i] = restore_type(context, fields[i], models[i]);
  }
  return new_aggregate(context, *find_schema(model), std::move(fields));
}

Object lower_like(const BuiltinCall& call) {
  const Object fitted = call[1].is(Kind::Number)
                            ? call.number(0)
                            : cast(call.context, call[0], dtype_of(call.context, call[1]));
  return restore_type(call.context, fitted, call[1]);
}

/// For the prelude: a number as the code that called it would see it.
Object lower_as_callers(const BuiltinCall& call) {
  const bool is_adapting = call[0].is(Kind::Number) && !call[0].type.is_bool() && call[0].type.adapts();
  return is_adapting && !call.context.rules().numbers_adapt ? cast(call.context, call[0], call[0].type.scalar)
                                                            : call[0];
}

Object lower_copy(const BuiltinCall& call) {
  const std::optional<Schema> schema = find_schema(call[0]);
  return schema ? new_aggregate(call.context, *schema, values_of(call.context, call[0])) : call[0];
}

Object lower_shallow_copy(const BuiltinCall& call) {
  if (std::optional<Object> own =
          call_method(call.context, call[0], is_list(call[0]) ? "copy" : "__copy__", {})) {
    return std::move(*own);
  }
  if (call[0].is(Kind::Array) || call[0].is(Kind::Deferred)) {
    return call_builtin(call.context, "numpy.copy", {{call[0]}});
  }
  const std::optional<Schema> schema = find_schema(call[0]);
  if (!schema && !call[0].is(Kind::Number)) {
    call.context.fail("copy.copy() cannot take {}; build a new one", type_name(call[0]));
  }
  return schema && !schema->record ? new_aggregate(call.context, *schema, fields_of(call.context, call[0]))
                                   : lower_copy(call);
}

Object lower_replace(const BuiltinCall& call) {
  const Schema schema = find_schema(call[0]).value_or(Schema());
  if (!schema.of_class || schema.is_plain() || is_list(call[0]) ||
      (call.name == "_replace" && !schema.is_tuple())) {
    call.context.fail("{}() cannot take {}; build a new one", call.name, type_name(call[0]));
  }
  CallArguments arguments{.keywords = call.keywords};
  for (std::size_t i = 0; const Class::Field& field : call.context.host.fields(schema.of_class)) {
    if (field.passing != Class::Passing::Never &&
        std::ranges::count(call.keywords, field.name, &std::pair<std::string, Object>::first) == 0) {
      arguments.keywords.emplace_back(field.name, get_field(call.context, call[0], i));
    }
    ++i;
  }
  return construct(call.context, schema.of_class, arguments);
}

Object lower_reinterpret(const BuiltinCall& call) {
  const Number number = call.real(0);
  const DType dtype = to_dtype(call.context, call[1]);
  const NumberType type = NumberType::sized(dtype.scalar());
  if (!dtype.is_scalar() || type.is_complex() || dtype.size() != size_of(number.type.scalar)) {
    call.context.fail("view() needs a real type of the same size as {}, not {}; convert the number first",
                      number.type.name(), dtype.name());
  }
  if (type.is_bool() || number.type.is_bool()) {
    return convert(call.context, number, type);
  }
  return Number{type, call.code().bitcast(number.real, type.part())};
}

Object lower_imag(const BuiltinCall& call) {
  const Number z = call.number(0);
  return Number{z.type.real(), z.type.is_complex() ? z.imag : Atom::constant(z.real.type, 0)};
}

NumberType limits_type(const BuiltinCall& call, bool wants_integer) {
  const DType dtype = call[0].is(Kind::Number) ? call[0].type.scalar : to_dtype(call.context, call[0]);
  const NumberType type = NumberType{dtype.scalar()}.real();
  if (!dtype.is_scalar() || type.is_bool() || type.is_integral() != wants_integer) {
    call.context.fail("{}() cannot describe {}; use np.iinfo for integers and np.finfo for floats", call.name,
                      dtype.name());
  }
  return type;
}

/// A record of constants.
Object named_constants(const std::vector<std::pair<std::string, Atom>>& constants) {
  RecordLayout layout;
  Objects fields;
  for (const auto& [name, atom] : constants) {
    fields.emplace_back(Number{{Number::of(atom).type.scalar}, atom});
    layout.fields.push_back({name, fields.back().type.scalar, layout.size, {}});
    layout.size += sizeof(ir::Word);
  }
  return Object::aggregate({.record = DType::record_of(std::move(layout))}, std::move(fields));
}

Object lower_iinfo(const BuiltinCall& call) {
  const ir::Type type = limits_type(call, true).part();
  const ir::Word lowest = ir::is_signed(type) ? ir::Word{1} << (ir::bit_width(type) - 1U) : 0;
  const auto as_python = [&](ir::Word bits) {
    return call.code().convert(Atom::constant(type, bits),
                               type == ir::Type::U64 && bits != 0 ? type : ir::Type::I64);
  };
  return named_constants({{"min", as_python(lowest)},
                          {"max", as_python(~lowest)},
                          {"bits", Atom::integer(ir::bit_width(type))}});
}

Object lower_finfo(const BuiltinCall& call) {
  const ir::Type type = limits_type(call, false).part();
  const ir::Word infinity = ir::encode_float(type, HUGE_VAL);
  const int fraction_bits = std::countr_zero(infinity);
  const Atom largest = Atom::constant(type, infinity - 1);
  const Atom smallest_normal = Atom::constant(type, ir::Word{1} << fraction_bits);
  return named_constants({{"min", call.code().unary(ir::Op::Neg, largest)},
                          {"max", largest},
                          {"eps", Atom::real(std::ldexp(1.0, -fraction_bits), type)},
                          {"tiny", smallest_normal},
                          {"smallest_normal", smallest_normal},
                          {"smallest_subnormal", Atom::constant(type, 1)},
                          {"nmant", Atom::integer(fraction_bits)},
                          {"bits", Atom::integer(ir::bit_width(type))}});
}

Object lower_fields(const BuiltinCall& call) { return Object::tuple(fields_of(call.context, call[0])); }

void add_type_names(Table& table) {
  for (int i = static_cast<int>(Scalar::Int8); i <= static_cast<int>(Scalar::Complex128); ++i) {
    const auto scalar = static_cast<Scalar>(i);
    table.type(fmt::format("cudapy.{}", name_of(scalar)), scalar);
    if (scalar != Scalar::BFloat16) {
      table.type(fmt::format("numpy.{}", name_of(scalar)), scalar);
    }
  }
  table.type("numpy.bool numpy.bool_ cudapy.bool_ cudapy.boolean", Scalar::Bool);
  table.type("numpy.byte", Scalar::Int8);
  table.type("numpy.ubyte", Scalar::UInt8);
  table.type("numpy.short", Scalar::Int16);
  table.type("numpy.ushort", Scalar::UInt16);
  table.type("numpy.intc cudapy.intc", Scalar::Int32);
  table.type("numpy.uintc cudapy.uintc", Scalar::UInt32);
  table.type("numpy.intp numpy.int_ numpy.long numpy.longlong cudapy.intp", Scalar::Int64);
  table.type("numpy.uintp numpy.uint numpy.ulong numpy.ulonglong cudapy.uintp", Scalar::UInt64);
  table.type("numpy.half", Scalar::Float16);
  table.type("numpy.single", Scalar::Float32);
  table.type("numpy.double cudapy.double", Scalar::Float64);
  table.type("numpy.csingle", Scalar::Complex64);
  table.type("numpy.cdouble", Scalar::Complex128);
  table.marker("numpy.ndarray");
  for (const auto& family : kFamilies) {
    table.marker(family.first);
  }
}

void add_members(Table& table) {
  const auto own_dtype = [](const BuiltinCall& call) {
    return Object::dtype(dtype_of(call.context, call[0]));
  };
  table.function("cudapy.typeof", "x", own_dtype);
  table.property("_number.dtype _aggregate.dtype", own_dtype);
  table.property("_number.real",
                 [](const BuiltinCall& call) { return Number{call[0].type.real(), call[0].atoms.front()}; });
  table.property("_number.imag", lower_imag);
  // The members of an IntEnum are their numbers.
  table.property("_number.value", [](const BuiltinCall& call) { return call.integer(0); });
  table.function("_number.item", "self", [](const BuiltinCall& call) {
    const NumberType type = call.number(0).type;
    const char* python = type.is_complex() ? "complex" : (type.is_float() ? "float" : "int");
    return type.is_bool() ? call[0]
                          : call_builtin(call.context, fmt::format("builtins.{}", python), {{call[0]}});
  });
  table.function("_number.view", "self dtype", lower_reinterpret);
  table.function("_number.astype", "self dtype", [](const BuiltinCall& call) {
    return cast(call.context, call[0], to_dtype(call.context, call[1]));
  });
  table.function("_aggregate._replace dataclasses.replace copy.replace", "self **", lower_replace);
  table.function("_aggregate.copy cudapy.value_of", "x", [](const BuiltinCall& call) {
    return is_frozen_list(call[0]) ? derived_list(call.context, call[0].items) : lower_copy(call);
  });
  table.function("copy.copy", "x", lower_shallow_copy);
  table.function("cudapy.fields_of", "x", [](const BuiltinCall& call) {
    return find_schema(call[0]) ? lower_fields(call) : Object::tuple({call[0]});
  });
  table.property("_dtype.type", [](const BuiltinCall& call) { return call[0]; });
  table.property("_dtype.itemsize",
                 [](const BuiltinCall& call) { return Number::integer(call[0].host<DType>()->size()); });
  table.property("_dtype.name",
                 [](const BuiltinCall& call) { return Object::string(call[0].host<DType>()->name()); });
  table.property("_dtype.kind", [](const BuiltinCall& call) {
    return Object::string({kind_letter(*call[0].host<DType>())});
  });
}

}  // namespace

void add_types(Table& table) {
  add_type_names(table);
  add_members(table);
  table.function("builtins.isinstance", "obj types", [](const BuiltinCall& call) {
    return Number::boolean(is_instance(call.context, call[0], call[1]));
  });
  table.function("builtins.type", "x", lower_type);
  table.function("numpy.dtype", "dtype",
                 [](const BuiltinCall& call) { return Object::dtype(to_dtype(call.context, call[0])); });
  table.function("numpy.issubdtype", "dtype family", lower_issubdtype);
  table.function("numpy.result_type numpy.promote_types cudapy.result_type", "*", lower_result_type);
  table.function("numpy.iinfo", "dtype", lower_iinfo);
  table.function("numpy.finfo", "dtype", lower_finfo);
  table.function("cudapy.return_type", "function *", lower_return_type);
  table.function("cudapy._as_callers", "x", lower_as_callers);
  table.function("cudapy._check_store", "value dtype", [](const BuiltinCall& call) {
    check_store(call.context, call[0], to_dtype(call.context, call[1]));
    return Object::none();
  });
  table.function("cudapy._like", "value model", lower_like);
}

}  // namespace cudapy::lowering
