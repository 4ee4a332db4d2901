#include "frontend/lowering/attributes.h"

#include <algorithm>

#include <cudapy/argument_type.hpp>
#include "frontend/arrays/operations.h"
#include "frontend/builtins/table.h"
#include "frontend/lowering/aggregates.h"
#include "frontend/lowering/choices.h"
#include "frontend/lowering/dialect.h"
#include "frontend/lowering/junction.h"
#include "frontend/lowering/lists.h"
#include "frontend/lowering/names.h"
#include "frontend/lowering/overloads.h"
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
  if (object.is(Kind::Dict) || object.is(Kind::Slice)) {
    return object.is(Kind::Dict) ? "_dict" : "_slice";
  }
  if (find_schema(object)) {
    return "_aggregate";
  }
  return object.is(Kind::Number) ? "_number" : "_other";
}

std::optional<Object> builtin_member(Context& context, const Object& object, std::string_view name) {
  const bool is_of_tuples = object.is_tuple() && find_builtin(fmt::format("_tuple.{}", name)) != nullptr;
  const std::string path = fmt::format("{}.{}", is_of_tuples ? "_tuple" : table_of(object), name);
  const Builtin* row = find_builtin(path);
  if (row == nullptr) {
    return std::nullopt;
  }
  return row->kind == BuiltinKind::Value ? call_builtin(context, path, {{object}})
                                         : Object(Kind::Method, {Object::builtin(path), object});
}

/// `self` is null where the member is reached through the class.
std::optional<Object> bind_member(Context& context, const std::shared_ptr<const Class>& of_class,
                                  const std::optional<Class::Member>& member, const Object* self) {
  if (!member) {
    return std::nullopt;
  }
  Object value = import_value(context, member->value);
  if (member->kind == Class::Member::Kind::ClassMethod) {
    return Object(Kind::Method, {value, class_object(context, of_class)});
  }
  if (self != nullptr && member->kind == Class::Member::Kind::Method) {
    return Object(Kind::Method, {value, *self});
  }
  if (self != nullptr && member->kind == Class::Member::Kind::Property) {
    return call(context, value, {{*self}});
  }
  return value;
}

std::optional<Object> class_member(Context& context, const std::shared_ptr<const Class>& of_class,
                                   std::string_view name, const Object* self) {
  return of_class ? bind_member(context, of_class, context.host.member(of_class, name), self) : std::nullopt;
}

std::optional<Object> inherited_member(Context& context, const Object& super, std::string_view name) {
  const Object& self = super.items.front();
  const std::shared_ptr<const Class> of_class = class_of(self);
  const auto skipped = static_cast<std::size_t>(super.atoms.front().as_integer());
  auto member =
      bind_member(context, of_class, of_class->inherited(name, skipped, context.host.guards()), &self);
  return member || name != "__init__" ? member : Object::builtin("cudapy._do_nothing");
}

/// Where the instance has not set the field, it is the class's attribute of that name.
std::optional<Object> read_field(Context& context, const Object& object, std::size_t index,
                                 std::string_view name) {
  Object field = get_field(context, object, index);
  if (!field.is(Kind::Unbound) && !field.is(Kind::MaybeBound)) {
    return field;
  }
  if (field.is(Kind::Unbound) && !object.is(Kind::Instance)) {
    return class_member(context, class_of(object), name, &object);
  }
  const Producer if_unset = [&] {
    std::optional<Object> member = class_member(context, class_of(object), name, &object);
    if (!member) {
      context.raise(
          ErrorKind::Raised,
          fmt::format("this {} has no attribute '{}' yet; set it in __init__", type_name(object), name),
          {"AttributeError"});
    }
    return std::move(*member);
  };
  const Atom is_set = field.is(Kind::Unbound) ? Atom::boolean(false) : field.atoms.front();
  return usable(context, branch(context, is_set, [&] { return field.items.front(); }, if_unset));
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

bool is_without(Context& context, const Object& object, std::string_view name) {
  const Checkpoint before(context);
  bool lacks_it = false;
  follow([&] { lacks_it = class_of(object) && !find_attribute(context, object, name); });
  before.restore();
  return lacks_it;
}

/// The innermost class whose text holds that line; else empty.
std::string_view class_around(const ast::Body& body, int line) {
  for (const ast::Stmt* stmt : body) {
    if (stmt->span.line <= line && line <= stmt->span.end_line) {
      const std::string_view inner = class_around(ast::children(*stmt).stmts, line);
      const auto* own = stmt->as<ast::ClassDef>();
      return inner.empty() && own != nullptr ? own->name : inner;
    }
  }
  return {};
}

/// In the text of a class `C`, Python spells `.__x` as `._C__x`.
std::optional<std::string> private_name(const Context& context, std::string_view name) {
  if (!name.starts_with("__") || name.ends_with("__") || context.node == nullptr ||
      !context.node->is<ast::Attribute>()) {
    return std::nullopt;
  }
  const std::string_view owner =
      class_around(context.environment().source->syntax.tree->body, context.node->span.line);
  const std::size_t start = owner.find_first_not_of('_');
  return start != std::string_view::npos ? std::optional(fmt::format("_{}{}", owner.substr(start), name))
                                         : std::nullopt;
}

[[noreturn]] void refuse_attribute(Context& context, const Object& object, std::string_view name) {
  std::vector<std::string> known = fields_named(context, object);
  if (known.empty()) {
    known = builtin_members(table_of(object));
  }
  std::erase(known, name);
  std::string advice = suggestion(name, known);
  if (is_list(object)) {
    advice = "; it has append, clear, copy, count, extend, index, insert, pop, remove, reverse and sort";
  } else if (object.host<value::Opaque>() != nullptr) {
    advice = "; kernels can use numbers, tuples, arrays, dataclasses and functions";
  } else if (name == "format") {
    advice = "; use an f-string";
  } else if (advice.empty() && !known.empty()) {
    advice = (object.is(Kind::Array) ? "; loop over its elements, or use what it has: " : "; it has ") +
             listing(known);
  }
  throw NoAttribute(context.error(context.location, fmt::format("{} has no attribute '{}' in a kernel{}",
                                                                type_name(object), name, advice)));
}

}  // namespace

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
  if (object.is(Kind::Super)) {
    return inherited_member(context, object, name);
  }
  if (const std::optional<Schema> schema = find_schema(object)) {
    if (const std::optional<std::size_t> field = find_field(context, object, name)) {
      return read_field(context, object, *field, name);
    }
    if (auto member = class_member(context, schema->of_class, name, &object)) {
      return member;
    }
    if (schema->is_plain()) {
      return std::nullopt;
    }
  }
  std::optional<Object> member = builtin_member(context, object, name);
  if (!member && find_field(context, object, name)) {
    return get_item(context, object, Object::string(std::string(name)));
  }
  return member;
}

bool has_field(Context& context, const Object& object, std::string_view name) {
  return find_field(context, object, name).has_value();
}

Object class_object(Context& context, const std::shared_ptr<const Class>& of_class) {
  const std::optional<Class::Member>& own = context.host.member(of_class, "__class__");
  return Object::of_host(own ? own->value : Value(of_class));
}

Object with_attribute(Context& context, const Object& choice, std::string_view name, const Use& use) {
  const bool some_have_it = std::ranges::any_of(
      choice.items, [&](const Object& each) { return class_of(each) && !is_without(context, each, name); });
  return dispatch(context, choice, [&](const Object& each) {
    if (some_have_it && is_without(context, each, name)) {
      context.raise(
          ErrorKind::Raised,
          fmt::format("this {} has no attribute '{}'; test its class first", class_of(each)->name(), name),
          {"AttributeError"});
    }
    return use(get_attribute(context, each, name));
  });
}

Object get_attribute(Context& context, const Object& object, std::string_view name) {
  if (object.is(Kind::Choice)) {
    return usable(context, with_attribute(context, object, name, std::identity()));
  }
  if (const std::optional<std::string> hidden = private_name(context, name)) {
    return get_attribute(context, object, *hidden);
  }
  if (auto result = object.is(Kind::Host) ? std::nullopt
                                          : try_overloads_of(context, fmt::format(".{}", name), {{object}})) {
    return std::move(*result);
  }
  if (auto result = arrays::try_attribute(context, object, name)) {
    return std::move(*result);
  }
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
  if (object.is(Kind::Choice)) {
    const auto has_it = [&](const Object& each) { return has_field(context, each, name); };
    const Use set = [&](const Object& each) {
      if (class_of(each) && is_without(context, each, name) && std::ranges::any_of(object.items, has_it)) {
        context.raise(
            ErrorKind::Raised,
            fmt::format("a kernel cannot add the attribute '{}' to this {}", name, class_of(each)->name()),
            {"AttributeError"});
      }
      set_attribute(context, each, name, value);
      return Object();
    };
    usable(context, dispatch(context, object, set));
    return;
  }
  if (const std::optional<std::string> hidden = private_name(context, name)) {
    set_attribute(context, object, *hidden, value);
    return;
  }
  if (!find_schema(object)) {
    context.fail("the attributes of {} cannot be assigned in a kernel; store into an array or a local name",
                 type_name(object));
  }
  const std::optional<std::size_t> field = find_field(context, object, name);
  if (!field && class_member(context, class_of(object), name, nullptr) &&
      call_method(context, object, fmt::format("{}.setter", name), {value})) {
    return;
  }
  if (!field) {
    context.fail("{} has no field '{}' to assign; its fields are {}", type_name(object), name,
                 listing(fields_named(context, object)));
  }
  set_field(context, object, *field, value);
}

}  // namespace cudapy::lowering
