#include "frontend/lowering/aggregates.h"

#include <algorithm>

#include "frontend/lowering/aliases.h"
#include "frontend/lowering/dialect.h"
#include "frontend/lowering/dicts.h"
#include "frontend/lowering/junction.h"
#include "frontend/lowering/limits.h"
#include "frontend/lowering/lists.h"
#include "frontend/lowering/memory.h"
#include "frontend/lowering/names.h"
#include "frontend/lowering/references.h"
#include "frontend/lowering/types.h"

namespace cudapy::lowering {
namespace {

/// Fewer constants than this are cheaper to select from than to load.
constexpr std::size_t kShortestTable = 5;

void measure(Context& context, const Objects& items, int depth, std::int64_t& count) {
  count += std::ssize(items);
  if (count > kMaxTupleItems || depth > kMaxDataDepth) {
    context.fail("a tuple may hold {} items in all, nested {} deep; use an array for more", kMaxTupleItems,
                 kMaxDataDepth);
  }
  for (const Object& item : items) {
    if (item.is(Kind::Aggregate) || !item.items.empty()) {
      measure(context, item.items, depth + 1, count);
    }
  }
}

Object add_instance(Context& context, Schema schema, Objects fields, Atoms identity, Key key) {
  const Slot slot = context.variables.allocate(1, key);
  Object state = Object::aggregate({.of_class = schema.of_class,
                                    .record = schema.record,
                                    .origins = schema.origins,
                                    .writable = schema.writable},
                                   std::move(fields));
  state.atoms = std::move(identity);
  context.variables.set(slot, {std::move(state), context.location});
  for (const Key origin : schema.origins) {
    context.instances[origin].push_back(slot);
  }
  if (!schema.copied_from.is_nowhere()) {
    context.record_copies.emplace_back(slot, schema.copied_from);
  }
  schema.slot = slot;
  return Object::aggregate(std::move(schema), {}, Kind::Instance);
}

std::optional<Atom> same_identity(Context& context, Slot first, Slot second) {
  if (!may_alias(context, first, second)) {
    return Atom::boolean(first == second);
  }
  const Atoms& left = context.variables[first].object.atoms;
  const Atoms& right = context.variables[second].object.atoms;
  if (left.empty() || right.empty() || std::min(first, second) < context.unit->start.slots) {
    return std::nullopt;
  }
  return context.code().equal(left.front(), right.front());
}

void write_field(Context& context, Slot slot, std::size_t index, Object value) {
  Object state = context.variables[slot].object;
  state.items[index] = std::move(value);
  context.variables.set(slot, {std::move(state), context.location});
}

void store_to_aliases(Context& context, const Schema& schema, std::size_t index, const Object& value) {
  std::set<Slot> others;
  for (const Key origin : schema.origins) {
    others.insert(context.instances[origin].begin(), context.instances[origin].end());
  }
  for (const Slot other : others) {
    const Object& state = context.variables[other].object;
    if (!may_alias(context, *schema.slot, other) || !state.is(Kind::Aggregate)) {
      continue;
    }
    const std::optional<Atom> is_same = same_identity(context, *schema.slot, other);
    const bool is_alike = state.schema().sort() == schema.sort();
    if (auto chosen =
            is_same && is_alike ? select(context, *is_same, value, state.items[index]) : std::nullopt) {
      write_field(context, other, index, std::move(*chosen));
    } else {
      reconcile_lists(context, context.variables[*schema.slot].object, state);
      invalidate_copy(context, other);
    }
  }
}

Object admit_field(Context& context, const Schema& schema, std::size_t index, const Object& value) {
  if (schema.record) {
    return cast(context, value, schema.record->record()->fields[index].dtype);
  }
  const Class::Field& field = context.host.fields(schema.of_class)[index];
  // Only cudapy's and NumPy's types convert. Python's own are hints, as they are to Python.
  if (!field.annotation || field.annotation->as<value::Builtin>() != nullptr) {
    return value;
  }
  return convert_declared(context, value, frontend::declared_type(*field.annotation),
                          fmt::format("the field '{}'", field.name));
}

ParameterList constructor_parameters(const std::vector<Class::Field>& fields) {
  ParameterList parameters;
  for (const Class::Passing passing : {Class::Passing::Positional, Class::Passing::KeywordOnly}) {
    parameters.positional = parameters.named.size();
    for (const Class::Field& field : fields) {
      if (field.passing == passing) {
        parameters.named.push_back({field.name, field.default_value.has_value()});
      }
    }
  }
  return parameters;
}

Object unset_field(const Class::Field& field) {
  return Object::conflict(
      {{}, fmt::format("the field '{}' may have no value here; give it a default", field.name)});
}

void refuse_own_setter(Context& context, const Schema& schema) {
  if (schema.of_class && context.host.member(schema.of_class, "__setattr__")) {
    context.fail("{} has a __setattr__ of its own, which kernels cannot run; use a method",
                 schema.of_class->name());
  }
}

/// A default that the host gives as a call of `_made_by` is made anew for each instance.
Object default_of(Context& context, const Class::Field& field) {
  Object value = import_value(context, *field.default_value);
  if (!value.is(Kind::Partial) || value.items.front() != Object::builtin("cudapy._made_by")) {
    return value;
  }
  const Override path(context.path, mix(context.path, &field));
  return call(context, value, {});
}

/// The fields start with no value, but for a dataclass's defaults.
Object run_initialiser(Context& context, const Schema& schema, const CallArguments& arguments) {
  Objects fields;
  for (const Class::Field& field : context.host.fields(schema.of_class)) {
    fields.push_back(field.default_value ? default_of(context, field) : Object());
  }
  Object instance = new_aggregate(context, schema, std::move(fields));
  if (const std::optional<Class::Member>& initialiser = context.host.member(schema.of_class, "__init__")) {
    call(context, Object(Kind::Method, {import_value(context, initialiser->value), instance}), arguments);
  } else {
    match_arguments(context, schema.of_class->name(), {}, arguments);
  }
  return instance;
}

Objects stored_fields(Context& context, const Object& object) {
  return object.is(Kind::Instance) ? usable(context, context.variables[*object.schema().slot].object).items
                                   : object.items;
}

Object by_value(Context& context, Object object) {
  require_read(object);
  if (object.is(Kind::Record)) {
    return load_value(context, object.view());
  }
  for (Object& item : object.items) {
    item = by_value(context, std::move(item));
  }
  return object.is(Kind::Snapshot) ? Object::aggregate(object.schema().sort(), std::move(object.items))
                                   : object;
}

/// A copy of a record holds a field that is an array as tuples.
Object as_array(Context& context, const Object& items, const RecordField& field) {
  if (!field.dtype.is_scalar()) {
    return items;
  }
  const Object array = call(context, Object::builtin("numpy.array"), {{items, Object::dtype(field.dtype)}});
  View view = (array.is(Kind::Deferred) ? context.dialect->stored(array) : array).view();
  view.layout.writable = false;
  return view;
}

Atom pick_atom(Context& context, const Atoms& column, Atom index) {
  if (column.size() >= kShortestTable && std::ranges::all_of(column, &Atom::is_constant)) {
    const View table = constant_array(context, column);
    const ir::Type type = column.front().type;
    return context.code().read(ir::Op::Load, type, {table.pointer, index}, ir::Access::of_element(type));
  }
  Code& code = context.code();
  Atom picked = column.front();
  for (std::int64_t i = 1; i < std::ssize(column); ++i) {
    picked = code.select(code.equal(index, Atom::integer(i)), column[i], picked);
  }
  return picked;
}

}  // namespace

Schema schema_of(const DType& record) {
  const RecordLayout& layout = *record.record();
  return layout.kind == RecordLayout::Kind::Record ? Schema{.record = record} : Schema{layout.of_class};
}

bool is_mutable_record(const DType& dtype) {
  return dtype.record() != nullptr && schema_of(dtype).is_mutable();
}

bool is_dataclass(const DType& dtype) { return is_mutable_record(dtype) && dtype.record()->of_class; }

std::optional<Schema> find_schema(const Object& object) {
  if (object.is(Kind::Aggregate) || object.is(Kind::Instance) || object.is(Kind::Snapshot)) {
    return object.schema().sort();
  }
  return object.is(Kind::Record) ? std::optional(schema_of(object.layout().dtype)) : std::nullopt;
}

Object make_tuple(Context& context, Objects items) {
  std::int64_t count = 0;
  measure(context, items, 1, count);
  return Object::tuple(std::move(items));
}

Object construct(Context& context, const std::shared_ptr<const Class>& of_class,
                 const CallArguments& arguments) {
  if (context.host.member(of_class, "__new__")) {
    context.fail("{} has a __new__ of its own, which kernels cannot run; use __init__ or a function",
                 of_class->name());
  }
  const Schema schema{of_class};
  refuse_own_setter(context, schema);
  if (schema.is_plain() || context.host.member(of_class, "__init__")) {
    return run_initialiser(context, schema, arguments);
  }
  const std::vector<Class::Field>& declared = context.host.fields(of_class);
  const ParameterList parameters = constructor_parameters(declared);
  const MatchedArguments matched = match_arguments(context, of_class->name(), parameters, arguments);
  Objects fields;
  for (const Class::Field& field : declared) {
    const auto parameter = std::ranges::find(parameters.named, field.name, &ParameterList::Parameter::name);
    std::optional<Object> given;
    if (parameter != parameters.named.end()) {
      given = matched.named[parameter - parameters.named.begin()];
    }
    if (!given && field.default_value) {
      given = default_of(context, field);
    }
    fields.push_back(given ? admit_field(context, schema, fields.size(), *given) : unset_field(field));
  }
  Object instance = new_aggregate(context, schema, std::move(fields));
  call_method(context, instance, "__post_init__", {});
  return instance;
}

Object new_aggregate(Context& context, const Schema& schema, Objects fields) {
  std::int64_t count = 0;
  measure(context, fields, 1, count);
  if (!schema.is_mutable()) {
    return Object::aggregate(schema, std::move(fields));
  }
  const Key origin = mix(context.path, context.node);
  const Slot slot = context.variables.mark().slots;
  const Schema own{.of_class = schema.of_class,
                   .record = schema.record,
                   .origins = {origin},
                   .writable = true,
                   .newest = slot};
  return add_instance(context, own, std::move(fields), {Atom::integer(slot)}, origin);
}

Object merged_instance(Context& context, const Object& snapshot) {
  Object instance = add_instance(context, snapshot.schema(), snapshot.items, snapshot.atoms,
                                 context.variables.mark().slots);
  context.merged_instances.insert(*instance.schema().slot);
  return instance;
}

Object host_aggregate(Context& context, const std::shared_ptr<const Class>& of_class, Objects items) {
  if (!of_class || of_class->kind() < Class::Kind::Dict) {
    return Object::aggregate({of_class}, std::move(items));
  }
  Objects keys;
  for (const Class::Field& field : context.host.fields(of_class)) {
    keys.push_back(import_value(context, field.key));
  }
  return make_dict(std::move(keys), std::move(items));
}

std::optional<Atom> same_instance(Context& context, const Object& left, const Object& right) {
  if (!left.is(Kind::Instance) || !right.is(Kind::Instance) || !left.schema().writable ||
      !right.schema().writable) {
    return std::nullopt;
  }
  return same_identity(context, *left.schema().slot, *right.schema().slot);
}

std::shared_ptr<const Class> class_of(const Object& object) {
  if (const auto* names = object.host<std::shared_ptr<const Namespace>>()) {
    return (*names)->of_class();
  }
  return find_schema(object).value_or(Schema()).of_class;
}

std::vector<std::string> field_names(Context& context, const Schema& schema) {
  std::vector<std::string> names;
  if (schema.record) {
    for (const RecordField& field : schema.record->record()->fields) {
      names.push_back(field.name);
    }
  } else if (schema.of_class) {
    for (const Class::Field& field : context.host.fields(schema.of_class)) {
      names.push_back(field.name);
    }
  }
  return names;
}

Objects fields_of(Context& context, const Object& object) {
  if (!object.is(Kind::Record)) {
    Objects fields = stored_fields(context, object);
    std::ranges::for_each(fields, require_read);
    return fields;
  }
  Objects fields;
  for (std::size_t i = 0; i < object.layout().dtype.record()->fields.size(); ++i) {
    fields.push_back(load_field(context, object.view(), i));
  }
  return fields;
}

Object usable_snapshot(Context& context, const Object& object) {
  return usable(context, snapshot(context, object));
}

Objects values_of(Context& context, const Object& object) {
  return by_value(context, usable_snapshot(context, object)).items;
}

Object get_field(Context& context, const Object& object, std::size_t index) {
  if (object.is(Kind::Record)) {
    return load_field(context, object.view(), index);
  }
  Object field = usable(context, stored_fields(context, object)[index]);
  const std::optional<DType>& record = object.schema().record;
  return record && field.is_tuple() ? as_array(context, field, record->record()->fields[index]) : field;
}

void set_field(Context& context, const Object& object, std::size_t index, const Object& value) {
  refuse_own_setter(context, *find_schema(object));
  if (object.is(Kind::Record)) {
    store_field(context, object.view(), index, value);
    return;
  }
  const Schema& schema = object.schema();
  if (schema.is_mutable() && value.is(Kind::Array) && stored_fields(context, object)[index] == value) {
    return;  // As after `self.u += 1`.
  }
  if (!schema.is_mutable()) {
    context.fail("{} is immutable, so its fields cannot be assigned; build a new one", type_name(object));
  }
  if (!is_writable(context, object)) {
    context.fail(
        "this store cannot be kept: here the {} is a copy (of a kernel's argument, a global, an argument of "
        "a recursive call, one of several values, or an element that may have been replaced), or a list "
        "whose length varies has a copy of it; store through the array, as in a[i].x = v, or build a new one",
        type_name(object));
  }
  const Object admitted = admit_field(context, schema, index, value);
  write_field(context, *schema.slot, index, admitted);
  store_to_aliases(context, schema, index, admitted);
}

Object pick_item(Context& context, const Objects& items, Atom index, std::string_view container) {
  if (index.is_constant()) {
    return items[index.as_integer()];
  }
  Objects frozen;
  std::optional<Object> pattern;
  for (const Object& item : items) {
    frozen.push_back(usable_snapshot(context, item));
    pattern = pattern ? unify(*pattern, frozen.back()) : frozen.back();
    if (!pattern) {
      reconcile_lists(context, frozen.front(), frozen.back());
      context.fail(
          "this {} holds both {} and {}, so its index must be known at compile time; loop with "
          "cp.unroll(range(...))",
          container, type_name(items.front()), type_name(item));
    }
  }
  std::vector<Atoms> columns(varying_types(*pattern).size());
  for (const Object& item : frozen) {
    if (const auto misfit = find_misfit(item, *pattern)) {
      context.fail("the items of this tuple join to {}, which cannot hold {}; give them one type",
                   misfit->second.name(), misfit->first.text());
    }
    Atoms row;
    conform(context, item, *pattern, row);
    for (std::size_t i = 0; i < row.size(); ++i) {
      columns[i].push_back(row[i]);
    }
  }
  auto column = columns.begin();
  return instantiate(context, *pattern,
                     [&](ir::Type /*type*/) { return pick_atom(context, *column++, index); });
}

std::optional<Object> call_method(Context& context, const Object& self, std::string_view name,
                                  Objects arguments) {
  const std::shared_ptr<const Class> of_class = class_of(self);
  if (!of_class) {
    return std::nullopt;
  }
  const std::optional<Class::Member>& member = context.host.member(of_class, name);
  if (!member) {
    return std::nullopt;
  }
  arguments.insert(arguments.begin(), self);
  return call(context, import_value(context, member->value), {std::move(arguments)});
}

}  // namespace cudapy::lowering
