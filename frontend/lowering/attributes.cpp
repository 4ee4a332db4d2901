#include "frontend/lowering/attributes.h"

#include <algorithm>

#include "frontend/builtins/table.h"
#include "frontend/lowering/aggregates.h"
#include "frontend/lowering/dialect.h"
#include "frontend/lowering/names.h"
#include "frontend/lowering/subscripts.h"

namespace cudapy::lowering {
namespace {

/// The namespace of the built-in table that holds the members of such an object.
std::string_view table_of(const Object& object) {
  if (object.is(Kind::Array)) {
    return "_array";
  }
  if (object.host<DType>() != nullptr) {
    return "_dtype";
  }
  if (find_schema(object)) {
    return "_aggregate";
  }
  return object.is(Kind::Number) ? "_number" : "_other";
}

std::optional<Object> builtin_member(Context& context, const Object& object, std::string_view name) {
  const std::string path = fmt::format("{}.{}", table_of(object), name);
  const Builtin* row = find_builtin(path);
  if (row == nullptr) {
    return std::nullopt;
  }
  return row->kind == BuiltinKind::Value ? call_builtin(context, path, {{object}})
                                         : Object(Kind::Method, {Object::builtin(path), object});
}

/// `self` is null where the member is reached through the class.
std::optional<Object> class_member(Context& context, const std::shared_ptr<const Class>& of_class,
                                   std::string_view name, const Object* self) {
  const std::optional<Class::Member>& member = context.host.member(of_class, name);
  if (!member) {
    return std::nullopt;
  }
  Object value = import_value(context, member->value);
  if (member->kind == Class::Member::Kind::ClassMethod) {
    return Object(Kind::Method, {value, Object::of_host(of_class)});
  }
  if (self != nullptr && member->kind == Class::Member::Kind::Method) {
    return Object(Kind::Method, {value, *self});
  }
  if (self != nullptr && member->kind == Class::Member::Kind::Property) {
    return call(context, value, {{*self}});
  }
  return value;
}

std::vector<std::string> fields_named(Context& context, const Object& object) {
  if (object.is(Kind::Array) && object.layout().dtype.record() != nullptr) {
    return field_names(context, {.record = object.layout().dtype});
  }
  const std::optional<Schema> schema = find_schema(object);
  return schema ? field_names(context, *schema) : std::vector<std::string>();
}

std::optional<std::size_t> find_field(Context& context, const Object& object, std::string_view name) {
  const std::vector<std::string> names = fields_named(context, object);
  const auto found = std::ranges::find(names, name);
  return found == names.end() ? std::nullopt : std::optional<std::size_t>(found - names.begin());
}

std::optional<Object> find_attribute(Context& context, const Object& object, std::string_view name) {
  if (const auto* builtin = object.host<value::Builtin>()) {
    return import_value(context, value::Builtin{fmt::format("{}.{}", builtin->path, name)});
  }
  if (const auto* names = object.host<std::shared_ptr<const Namespace>>()) {
    const std::optional<Value>& value = context.host.lookup(context.host.keep(*names), name);
    return value ? std::optional(import_value(context, *value)) : std::nullopt;
  }
  if (const auto* of_class = object.host<std::shared_ptr<const Class>>()) {
    return class_member(context, *of_class, name, nullptr);
  }
  if (const std::optional<Schema> schema = find_schema(object)) {
    if (const std::optional<std::size_t> field = find_field(context, object, name)) {
      return get_field(context, object, *field);
    }
    if (auto member =
            schema->of_class ? class_member(context, schema->of_class, name, &object) : std::nullopt) {
      return member;
    }
  }
  std::optional<Object> member = builtin_member(context, object, name);
  if (!member && find_field(context, object, name)) {
    return get_item(context, object, Object::string(std::string(name)));
  }
  return member;
}

[[noreturn]] void refuse_attribute(Context& context, const Object& object, std::string_view name) {
  std::vector<std::string> known = fields_named(context, object);
  if (known.empty()) {
    known = builtin_members(table_of(object));
  }
  std::string advice = suggestion(name, known);
  if (object.host<value::Opaque>() != nullptr) {
    advice = "; kernels can use numbers, tuples, arrays, dataclasses and functions";
  } else if (name == "format") {
    advice = "; use an f-string";
  } else if (advice.empty() && !known.empty()) {
    advice = (object.is(Kind::Array) ? "; loop over its elements, or use what it has: " : "; it has ") +
             listing(known);
  }
  context.fail("{} has no attribute '{}' in a kernel{}", type_name(object), name, advice);
}

}  // namespace

Object get_attribute(Context& context, const Object& object, std::string_view name) {
  if (auto result = ask_dialect(context, &Dialect::get_attribute, object, name)) {
    return std::move(*result);
  }
  std::optional<Object> attribute = find_attribute(context, object, name);
  if (!attribute) {
    refuse_attribute(context, object, name);
  }
  return std::move(*attribute);
}

void set_attribute(Context& context, const Object& object, std::string_view name, const Object& value) {
  if (!find_schema(object)) {
    context.fail("the attributes of {} cannot be assigned in a kernel; store into an array or a local name",
                 type_name(object));
  }
  const std::optional<std::size_t> field = find_field(context, object, name);
  if (!field) {
    context.fail("{} has no field '{}' to assign; its fields are {}", type_name(object), name,
                 listing(fields_named(context, object)));
  }
  set_field(context, object, *field, value);
}

}  // namespace cudapy::lowering
