#include "frontend/lowering/names.h"

#include <algorithm>
#include <numeric>

#include "frontend/arrays/state.h"
#include "frontend/builtins/table.h"
#include "frontend/lower.h"
#include "frontend/lowering/aggregates.h"
#include "frontend/lowering/arithmetic.h"
#include "frontend/lowering/calls.h"
#include "frontend/lowering/constants.h"
#include "frontend/lowering/cursors.h"
#include "frontend/lowering/dialect.h"
#include "frontend/lowering/expressions.h"
#include "frontend/lowering/iteration.h"
#include "frontend/lowering/lists.h"
#include "frontend/lowering/memory.h"
#include "frontend/lowering/references.h"
#include "frontend/lowering/types.h"

namespace cudapy::lowering {
namespace {

constexpr std::string_view kPredefinedNames[] = {"idx",      "idy",     "idz",      "threadIdx", "blockIdx",
                                                 "blockDim", "gridDim", "warpSize", "double"};

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    std::size_t diagonal = row.front()++;
    for (std::size_t j = 1; j < row.size(); ++j) {
      const std::size_t replaced = diagonal + (letter == to[j - 1] ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({replaced, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

/// A name gives an iterator only once. If it is read again, lowering starts over with a cursor in it.
Object take_iterator(Context& context, Slot slot, std::string_view name) {
  Object iterator = context.variables[slot].object;
  const Problem reuse{
      {},
      fmt::format("the iterator '{}' may be used up by now; wrap it in tuple(), or pass what it runs over",
                  name)};
  arrays::state_of(context).remedies[reuse.message].insert(context.variables.key_of(slot));
  context.variables.set(slot, {Object::conflict(reuse), context.location});
  return iterator;
}

bool is_numbers(const Object& object) {
  return object.is(Kind::Number) || (object.is_tuple() && std::ranges::all_of(object.items, is_numbers));
}

/// What a name that may be unset reads as under Numba's rules. The sanitizer sees a read of unset memory.
Object value_or_zero(Context& context, const Object& maybe, std::string_view name) {
  const Atom is_set = maybe.atoms.front();
  Object value = maybe.items.front();
  branch(
      context, is_set, [] { return Object(); },
      [&] {
        const Override naming(context.assigned_name, name);
        load(context, allocate(context, ir::Space::Local, Scalar::Bool, {}));
        return Object();
      });
  const auto clear = [&](const auto& self, Object& part) -> void {
    for (Atom& atom : part.atoms) {
      atom = context.code().select(is_set, atom, Atom::constant(atom.type, 0));
    }
    for (Object& item : part.items) {
      self(self, item);
    }
  };
  clear(clear, value);
  return value;
}

Object read_slot(Context& context, Slot slot, std::string_view name) {
  const Object& object = context.variables[slot].object;
  if (!context.in_prelude() && holds_iterator(object)) {
    return take_iterator(context, slot, name);
  }
  if (!object.is(Kind::Unbound) && !object.is(Kind::MaybeBound)) {
    return usable(context, object);
  }
  const bool must_be_set =
      context.dialect != nullptr && std::ranges::count(context.dialect->must_be_set, slot) > 0;
  if (object.is(Kind::MaybeBound) && !context.rules().unset_raises && !must_be_set && !context.in_prelude() &&
      is_numbers(object.items.front())) {
    return value_or_zero(context, Object(object), name);
  }
  const std::string complaint = fmt::format(
      "cannot access local variable '{}' where it is not associated with a value; assign it first, on every "
      "path",
      name);
  if (object.is(Kind::Unbound)) {
    context.raise(ErrorKind::UnboundLocal, complaint);
  }
  context.check(object.atoms.front(), ErrorKind::UnboundLocal, complaint);
  return usable(context, object.items.front());
}

const std::optional<Value>& look_up_global(Context& context, std::string_view name) {
  return context.host.lookup(context.environment().source->function->free_names(), name);
}

Object read_predefined(Context& context, std::string_view name) {
  const std::optional<Value> global =
      context.under_c_signature() ? std::nullopt : look_up_global(context, name);
  // A number may be left over from a loop of the script. A jit function has no predefined names to mistake.
  const bool is_meant =
      global &&
      (global->as<value::Builtin>() != nullptr || global->as<DType>() != nullptr ||
       global->as<value::CapturedArray>() != nullptr ||
       (context.dialect != nullptr && (context.dialect->on_host || context.dialect->stands_for_host)));
  if (is_meant) {
    return import_value(context, *global);
  }
  if (global) {
    context.fail(
        "'{0}' is predefined in kernels, but there is also a global of that name; write cp.{0} for "
        "the predefined one, or rename the global",
        name);
  }
  return import_value(context, value::Builtin{fmt::format("cudapy.{}", name)});
}

[[noreturn]] void refuse_unbound(Context& context, std::string_view name) {
  std::vector<std::string> known = builtin_members("builtins");
  known.insert(known.end(), std::begin(kPredefinedNames), std::end(kPredefinedNames));
  known.insert(known.end(), {"True", "False", "None"});
  for (const Environment* outer = &context.environment(); outer != nullptr; outer = outer->parent) {
    for (std::size_t i = 0; i < outer->scope->size(); ++i) {
      known.emplace(known.begin(), outer->scope->local(i));
    }
  }
  std::string advice = suggestion(name, known);
  for (const std::string_view module : {"cudapy.cuda", "numpy", "cudapy", "math"}) {
    if (builtin_kind(fmt::format("{}.{}", module, name))) {
      advice = fmt::format("; import it: from {} import {}", module, name);
    }
  }
  if (name == "__syncthreads" || (name.starts_with("atomic") && name != "atomic")) {
    advice =
        "; CUDA C's functions go by Numba's names, as in cuda.syncthreads() and cuda.atomic.add(a, i, x)";
  }
  if (advice.empty()) {
    advice = "; define or import it, or pass it as an argument";
  }
  throw frontend::Premature(
      context.error(context.location, fmt::format("name '{}' is not defined{}", name, advice)));
}

bool is_parameter(const Scope& scope, std::size_t index) { return index < scope.parameters()->all().size(); }

bool mentions_local(const Environment& environment, const ast::Expr& expr) {
  if (const auto* name = expr.as<ast::Name>()) {
    return find_slot(environment, name->id).has_value();
  }
  return std::ranges::any_of(ast::children(expr).exprs,
                             [&](const ast::Expr* child) { return mentions_local(environment, *child); });
}

std::optional<frontend::DeclaredType> annotation_of(Context& context, const Environment& owner,
                                                    std::size_t index) {
  const Scope& scope = *owner.scope;
  const ast::Expr* annotation = scope.annotation(index);
  if (annotation == nullptr) {
    return std::nullopt;
  }
  const HostFunction& source = *owner.source;
  if (&scope == source.scope && index < source.signature.parameters.size()) {
    return source.signature.parameters[index].type;
  }
  if (!annotation->is<ast::Subscript>() && mentions_local(owner, *annotation)) {
    return frontend::declared_type(to_dtype(context, evaluate(context, *annotation)));
  }
  frontend::DeclaredType type = frontend::declared_type(*source.syntax.tree, *annotation,
                                                        source.function->free_names(), context.host.guards());
  // Python never evaluates the annotation of a local, so nothing else would notice a misspelt type.
  const auto* name = annotation->as<ast::Name>();
  if (type.kind == frontend::DeclaredType::Kind::Open && name != nullptr && !is_parameter(scope, index) &&
      !look_up_global(context, name->id) && !is_python_builtin(name->id) &&
      !builtin_kind("builtins." + name->id)) {
    context.fail("the type '{}' is not defined{}", name->id, suggestion(name->id, builtin_members("cudapy")));
  }
  return type;
}

const Environment* find_owner(const Environment& environment, std::string_view name) {
  for (const Environment* outer = &environment; outer != nullptr; outer = outer->parent) {
    if (outer->scope->is_global(name)) {
      break;
    }
    if (outer->scope->find(name)) {
      return outer;
    }
  }
  return nullptr;
}

/// What the user wrote for the value that is being imported.
std::string_view imported_text(const Context& context) {
  const ast::Expr* node = context.node;
  const bool is_named = node != nullptr && (node->is<ast::Name>() || node->is<ast::Attribute>());
  return is_named && !context.in_prelude() ? context.text(*node) : "a captured array";
}

Object import_table(Context& context, const value::CapturedArray& table, std::string_view subscripts) {
  const std::size_t index =
      context.host.table_index(table, fmt::format("{}{}", imported_text(context), subscripts));
  const Atoms& atoms = table_atoms(context, *context.unit, index);
  View view{.layout = argument_layout(context, table.dtype, ~Key{index}),
            .pointer = atoms.front(),
            .strides = {atoms.begin() + 1, atoms.end()}};
  for (const std::int64_t extent : table.shape) {
    view.shape.push_back(Atom::integer(extent));
  }
  return view;
}

std::optional<Number> import_number(Context& context, const Value& value) {
  if (const auto* truth = value.as<bool>()) {
    return Number::boolean(*truth);
  }
  if (const auto* integer = value.as<std::int64_t>()) {
    return Number::integer(*integer);
  }
  if (const auto* integer = value.as<value::LongInteger>()) {
    return integer_constant(context, integer->literal);
  }
  if (const auto* real = value.as<double>()) {
    return Number::python_float(*real);
  }
  if (const auto* complex = value.as<std::complex<double>>()) {
    return Number{kComplex, Atom::real(complex->real(), ir::Type::F64),
                  Atom::real(complex->imag(), ir::Type::F64)};
  }
  if (const auto* sized = value.as<value::Sized>()) {
    const NumberType type = NumberType::sized(sized->scalar);
    return Number{type, Atom::constant(type.part(), sized->bits[0]),
                  Atom::constant(type.part(), sized->bits[1])};
  }
  return std::nullopt;
}

/// A number that the host keeps in an array with no axes, as it does one that has a derivative.
Object import_kept_number(Context& context, const value::CapturedArray& table, bool is_weak) {
  Number number = load(context, import_table(context, table, "").view()).number();
  number.type = {table.dtype.scalar(), is_weak};
  return number;
}

/// The host spells what `Value` has no place for as a call that makes it.
bool is_call_of(const value::Partial& partial, std::string_view path) {
  const auto* builtin = partial.parts.front().as<value::Builtin>();
  return builtin != nullptr && builtin->path == path;
}

Object import_partial(Context& context, const value::Partial& partial) {
  if (is_call_of(partial, "cudapy._kept_number")) {
    return import_kept_number(context, *partial.parts[1].as<value::CapturedArray>(),
                              *partial.parts[2].as<bool>());
  }
  const std::size_t first_keyword = partial.parts.size() - partial.keywords.size();
  CallArguments bound;
  for (std::size_t i = 1; i < partial.parts.size(); ++i) {
    Object argument = import_value(context, partial.parts[i]);
    if (i < first_keyword) {
      bound.positional.push_back(std::move(argument));
    } else {
      bound.keywords.emplace_back(partial.keywords[i - first_keyword], std::move(argument));
    }
  }
  if (is_call_of(partial, "cudapy._result_of")) {
    return call(context, bound.positional.front(), {{bound.positional.begin() + 1, bound.positional.end()}});
  }
  return make_partial(import_value(context, partial.parts.front()), bound);
}

/// `subscripts` lead from what the user named to `value`.
Object import_part(Context& context, const Value& value, std::string_view subscripts) {
  if (const std::optional<Number> number = import_number(context, value)) {
    return *number;
  }
  if (const auto* aggregate = value.as<value::Aggregate>()) {
    Objects items;
    for (const Value& item : aggregate->items) {
      const bool may_hold_table = item.as<value::CapturedArray>() != nullptr ||
                                  item.as<value::Aggregate>() != nullptr ||
                                  item.as<value::Partial>() != nullptr;
      items.push_back(
          import_part(context, item, may_hold_table ? fmt::format("{}[{}]", subscripts, items.size()) : ""));
    }
    return host_aggregate(context, aggregate->of_class, make_tuple(context, std::move(items)).items);
  }
  if (const auto* partial = value.as<value::Partial>()) {
    if (is_call_of(*partial, "cudapy._frozen_list")) {
      Object items = import_part(context, partial->parts.back(), subscripts);
      return items.is_tuple() ? frozen_list(std::move(items.items)) : items;
    }
    return import_partial(context, *partial);
  }
  if (const auto* names = value.as<std::shared_ptr<const Namespace>>()) {
    if (std::optional<std::vector<Value>> keys = (*names)->keys(context.host.guards())) {
      const Object imported = import_value(context, value::Aggregate{.items = std::move(*keys)});
      return Object(Kind::Dict, {imported, Object::of_host(value)});
    }
  }
  if (value.as<value::Absent>() != nullptr) {
    return {};
  }
  if (const auto* table = value.as<value::CapturedArray>()) {
    return import_table(context, *table, subscripts);
  }
  if (const auto* builtin = value.as<value::Builtin>()) {
    return evaluate_builtin(context, builtin->path);
  }
  return Object::of_host(value);
}

}  // namespace

std::optional<Slot> find_slot(const Environment& environment, std::string_view name) {
  const Environment* owner = find_owner(environment, name);
  return owner != nullptr ? std::optional<Slot>(owner->base + *owner->scope->find(name)) : std::nullopt;
}

std::vector<Slot> captured_slots(const Capture& code) {
  std::vector<Slot> slots;
  if (code.environment == nullptr) {
    return slots;
  }
  for (const std::string_view name : code.scope->mentioned()) {
    if (const auto slot = code.scope->find(name) ? std::nullopt : find_slot(*code.environment, name)) {
      slots.push_back(*slot);
    }
  }
  return slots;
}

Object read_name(Context& context, std::string_view name) {
  if (const std::optional<Slot> slot = find_slot(context.environment(), name)) {
    return read_slot(context, *slot, name);
  }
  if (std::ranges::find(kPredefinedNames, name) != std::end(kPredefinedNames)) {
    return read_predefined(context, name);
  }
  if (const std::optional<Value>& global = look_up_global(context, name)) {
    if (const auto* opaque = global->as<value::Opaque>()) {
      context.fail(
          "'{}' is {}, which a kernel cannot use; use numbers, tuples, arrays, dataclasses or functions",
          name, opaque->description);
    }
    return import_value(context, *global);
  }
  const std::string path = fmt::format("builtins.{}", name);
  if (!is_python_builtin(name)) {
    refuse_unbound(context, name);
  }
  return import_value(context, value::Builtin{path});
}

void write_name(Context& context, std::string_view name, const Object& value) {
  const Environment* owner = find_owner(context.environment(), name);
  if (owner == nullptr) {
    context.fail("a kernel cannot assign '{}', which lives outside it; store the result in an array", name);
  }
  const std::size_t index = *owner->scope->find(name);
  const std::optional<frontend::DeclaredType> type = annotation_of(context, *owner, index);
  Object stored = value;
  if (type && type->kind != frontend::DeclaredType::Kind::Const) {
    stored = convert_declared(context, value, *type, fmt::format("'{}'", name));
  }
  bind_variable(context, owner->base + index, std::move(stored));
}

Object import_value(Context& context, const Value& value) { return import_part(context, value, ""); }

const Atoms& table_atoms(Context& context, Unit& unit, std::size_t table) {
  Atoms& atoms = unit.tables[table];
  ir::Function& function = unit.code.function();
  while (atoms.size() <= context.host.tables()[table].shape.size()) {
    const ir::Type type = atoms.empty() ? ir::Type::Ptr : ir::Type::I64;
    atoms.push_back(Atom::computed(type, {static_cast<std::uint32_t>(function.values.size())}));
    function.values.push_back({.type = type});
  }
  return atoms;
}

std::string suggestion(std::string_view name, const std::vector<std::string>& candidates) {
  const std::string* best = nullptr;
  std::size_t shortest = (name.size() + 1) / 3 + 1;
  for (const std::string& candidate : candidates) {
    if (const std::size_t distance = edit_distance(name, candidate); distance < shortest && name.size() > 2) {
      best = &candidate;
      shortest = distance;
    }
  }
  return best != nullptr ? fmt::format("; did you mean '{}'?", *best) : "";
}

std::string listing(const std::vector<std::string>& names) {
  std::string text;
  for (const std::string& name : names) {
    text += text.empty() ? name : ", " + name;
  }
  return text;
}

}  // namespace cudapy::lowering
