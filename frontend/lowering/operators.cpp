#include "frontend/lowering/operators.h"

#include "frontend/arrays/operations.h"
#include "frontend/lowering/aggregates.h"
#include "frontend/lowering/arithmetic.h"
#include "frontend/lowering/attributes.h"
#include "frontend/lowering/calls.h"
#include "frontend/lowering/choices.h"
#include "frontend/lowering/cursors.h"
#include "frontend/lowering/dialect.h"
#include "frontend/lowering/dicts.h"
#include "frontend/lowering/iteration.h"
#include "frontend/lowering/junction.h"
#include "frontend/lowering/limits.h"
#include "frontend/lowering/list_items.h"
#include "frontend/lowering/lists.h"
#include "frontend/lowering/overloads.h"
#include "frontend/lowering/subscripts.h"
#include "frontend/lowering/types.h"

namespace cudapy::lowering {
namespace {

using ast::CompareOperator;
using ast::Operator;

// In the order of the operators' enumerations.
constexpr std::string_view kBinaryMethods[] = {"add", "sub", "mul",     "matmul", "truediv",
                                               "mod", "pow", "lshift",  "rshift", "or",
                                               "xor", "and", "floordiv"};
constexpr std::string_view kUnaryMethods[] = {"__invert__", "", "__pos__", "__neg__"};
constexpr std::string_view kComparisonMethods[] = {"__eq__", "__ne__", "__lt__",
                                                   "__le__", "__gt__", "__ge__"};
constexpr std::string_view kMirroredMethods[] = {"__eq__", "__ne__", "__gt__", "__ge__", "__lt__", "__le__"};

std::string method_name(std::string_view prefix, Operator op) {
  return fmt::format("__{}{}__", prefix, kBinaryMethods[static_cast<int>(op)]);
}

/// Nothing if the class lacks the method, or if it returns `NotImplemented`.
std::optional<Object> try_operator(Context& context, const Object& self, std::string_view name,
                                   const Object& other) {
  std::optional<Object> result = call_method(context, self, name, {other});
  const auto* builtin = result ? result->host<value::Builtin>() : nullptr;
  return builtin != nullptr && builtin->path == "builtins.NotImplemented" ? std::nullopt : result;
}

/// An operand, and the method by which it takes the other.
struct Side {
  const Object& operand;
  std::string_view method;
};

/// Python asks the right operand first if its class derives from the left one's. For arithmetic, it must also
/// have a reflected method of its own.
bool goes_first(Context& context, Side right, const Object& left) {
  const std::shared_ptr<const Class> base = class_of(left);
  const std::shared_ptr<const Class> derived = class_of(right.operand);
  if (!base || !derived || base == derived || is_list(left) || is_list(right.operand)) {
    return false;
  }
  const auto& inherited = context.host.member(base, right.method);
  const auto& own = context.host.member(derived, right.method);
  const bool is_shared = own && inherited && identical(own->value, inherited->value);
  if (!own || (is_shared && right.method.starts_with("__r"))) {
    return false;
  }
  const Objects question{right.operand, class_object(context, base)};
  return truth(context, call(context, Object::builtin("builtins.isinstance"), {question})).is(1);
}

std::optional<Object> try_both_sides(Context& context, Side left, Side right) {
  const bool is_turned = goes_first(context, right, left.operand);
  const Side& first = is_turned ? right : left;
  const Side& second = is_turned ? left : right;
  std::optional<Object> result = try_operator(context, first.operand, first.method, second.operand);
  return result ? result : try_operator(context, second.operand, second.method, first.operand);
}

[[noreturn]] void refuse(Context& context, std::string_view op, const Object& left, const Object& right) {
  std::string_view advice = "use it on numbers, or define the operator on a dataclass";
  if (left.is(Kind::Array) || right.is(Kind::Array)) {
    advice = "index it, as in x[i], or pass an array of numbers rather than a list";
  } else if (left.is_none() || right.is_none()) {
    advice = "a function with no 'return' gives None, and 'is None' tests for it";
  } else if (left.host<value::Builtin>() != nullptr || right.host<value::Builtin>() != nullptr) {
    advice = "call it, or name one of its members, as in threadIdx.x";
  }
  context.fail("'{}' cannot take {} and {}; {}", op, type_name(left), type_name(right), advice);
}

Object sequence_like(Context& context, const Object& model, Objects items) {
  Object tuple = make_tuple(context, std::move(items));
  return is_frozen_list(model) ? derived_list(context, std::move(tuple.items)) : tuple;
}

Object repeat(Context& context, Object tuple, const Object& count) {
  const std::int64_t times =
      std::min(constant_index(context, count, "a tuple's repeat count"), kMaxTupleItems + 1);
  tuple = shareable(context, std::move(tuple));
  Objects items;
  for (std::int64_t i = 0; i < times && std::ssize(items) <= kMaxTupleItems; ++i) {
    items.insert(items.end(), tuple.items.begin(), tuple.items.end());
  }
  return sequence_like(context, tuple, std::move(items));
}

std::optional<Object> apply_to_sequences(Context& context, Operator op, const Object& left,
                                         const Object& right) {
  if (op == Operator::Add && left.is_tuple() && right.is_tuple()) {
    Objects items = left.items;
    items.insert(items.end(), right.items.begin(), right.items.end());
    return sequence_like(context, left, std::move(items));
  }
  if (op == Operator::Mult && left.is_tuple() && right.is_integral()) {
    return repeat(context, left, right);
  }
  if (op == Operator::Mult && left.is_integral() && right.is_tuple()) {
    return repeat(context, right, left);
  }
  const auto* prefix = left.host<std::string>();
  const auto* suffix = right.host<std::string>();
  if (op == Operator::Add && prefix != nullptr && suffix != nullptr) {
    return Object::string(*prefix + *suffix);
  }
  if (op == Operator::Mod && prefix != nullptr) {
    context.fail("'%' formatting is not supported in kernels; use an f-string");
  }
  return std::nullopt;
}

Atom relates(Context& context, CompareOperator op, const Object& left, const Object& right) {
  return truth(context, compare(context, op, left, right));
}

Atom all_equal(Context& context, const Objects& left, const Objects& right) {
  Atom equal = Atom::boolean(left.size() == right.size());
  for (std::size_t i = 0; i < left.size(); ++i) {
    equal =
        and_then(context, equal, [&] { return relates(context, CompareOperator::Eq, left[i], right[i]); });
  }
  return equal;
}

/// The first pair of items that differ decides.
Atom order_tuples(Context& context, CompareOperator op, const Objects& left, const Objects& right) {
  Atom result =
      compare_numbers(context, op, Number::integer(std::ssize(left)), Number::integer(std::ssize(right)));
  for (std::size_t i = std::min(left.size(), right.size()); i-- > 0;) {
    const Atom equal = relates(context, CompareOperator::Eq, left[i], right[i]);
    result = context.code().select(equal, result, relates(context, op, left[i], right[i]));
  }
  return result;
}

/// Of a dataclass, the fields that its generated comparisons use.
Objects compared_fields(Context& context, const Object& object, const Schema& schema) {
  Objects fields = fields_of(context, object);
  if (schema.is_tuple() || !schema.of_class) {
    return fields;
  }
  if (schema.of_class->comparison() == Class::Comparison::Identity) {
    context.fail("{} has no __eq__, and the identities of these instances are not known; compare fields",
                 type_name(object));
  }
  Objects compared;
  for (std::size_t i = 0; i < fields.size(); ++i) {
    if (context.host.fields(schema.of_class)[i].compared) {
      compared.push_back(usable(context, std::move(fields[i])));
    }
  }
  return compared;
}

std::optional<Atom> order(Context& context, CompareOperator op, const Object& left, const Object& right) {
  if (left.is_tuple() && right.is_tuple()) {
    return order_tuples(context, op, left.items, right.items);
  }
  const std::optional<Schema> schema = find_schema(left);
  if (!schema || !schema->of_class || schema != find_schema(right) ||
      schema->of_class->comparison() != Class::Comparison::Order) {
    return std::nullopt;
  }
  const Objects fields = compared_fields(context, left, *schema);
  return order_tuples(context, op, fields, compared_fields(context, right, *schema));
}

/// For a compile-time value. There is no answer for a built-in that is not called, which is a slip, nor for
/// an object of the host, which may be a number of its own kind, as a `Fraction` is.
std::optional<Atom> equals_number(Context& context, const Object& value, const Object& number) {
  if (value.host<value::Builtin>() != nullptr || value.host<std::shared_ptr<const Namespace>>() != nullptr) {
    return std::nullopt;
  }
  if (value.host<std::string>() != nullptr && !number.is_constant()) {
    context.warn("a number never equals a string; for the code of a character, write ord('a')");
  }
  return Atom::boolean(false);
}

/// Whether it is an object of the host whose own `__eq__` might call another equal. An enum's never does.
bool decides_own_equality(Context& context, const Object& object) {
  const auto* names = object.host<std::shared_ptr<const Namespace>>();
  return names != nullptr && !context.host.lookup(context.host.keep(*names), "_value_");
}

/// Whether it is an object of the host that only a call of its own methods could tell from false.
bool decides_own_truth(Context& context, const Object& object) {
  const auto* names = object.host<std::shared_ptr<const Namespace>>();
  const auto has = [&](std::string_view method) {
    const std::optional<Value>& found = context.host.lookup(context.host.keep(*names), method);
    return found && found->as<value::Opaque>() != nullptr;
  };
  return names != nullptr && (has("__bool__") || has("__len__"));
}

std::optional<Atom> equals(Context& context, const Object& left, const Object& right) {
  const auto is_unknown = [](const Object& side) { return side.host<value::Opaque>() != nullptr; };
  if (is_unknown(left) || is_unknown(right)) {
    return left.is_none() || right.is_none() ? std::optional(Atom::boolean(false)) : std::nullopt;
  }
  if (left.is(Kind::Array) || right.is(Kind::Array)) {
    return left.is_none() || right.is_none() ? std::optional(Atom::boolean(false)) : std::nullopt;
  }
  if (left.is(Kind::Host) || right.is(Kind::Host) || left.is(Kind::Closure) || right.is(Kind::Closure)) {
    if (left.host<DType>() != nullptr || right.host<DType>() != nullptr) {
      return Atom::boolean(find_dtype(context, left) == find_dtype(context, right));
    }
    if (left.is(Kind::Number) || right.is(Kind::Number)) {
      return left.is(Kind::Number) ? equals_number(context, right, left)
                                   : equals_number(context, left, right);
    }
    if (left != right && decides_own_equality(context, left) && decides_own_equality(context, right)) {
      context.fail(
          "a kernel cannot ask these objects whether they are equal; use 'is', or compare them before the "
          "launch");
    }
    return Atom::boolean(left == right);
  }
  const std::optional<Schema> first = find_schema(left);
  const std::optional<Schema> second = find_schema(right);
  if (!first || !second) {
    return std::nullopt;
  }
  if ((*first != *second && !(left.is_tuple() && right.is_tuple())) ||
      (is_frozen_list(left) != is_frozen_list(right) && context.dialect == nullptr &&
       !context.in_prelude())) {
    return Atom::boolean(false);
  }
  if (!first->is_tuple() && first->of_class && first->of_class->comparison() == Class::Comparison::Identity) {
    if (const std::optional<Atom> is_same = same_instance(context, left, right)) {
      return is_same;
    }
  }
  const Objects fields = compared_fields(context, left, *first);
  return all_equal(context, fields, compared_fields(context, right, *second));
}

/// `type(1)` is the dtype int64, which is also Python's `int`.
Object canonical_type(const Object& object) {
  const auto* builtin = object.host<value::Builtin>();
  if (builtin == nullptr || (builtin->path != "builtins.int" && builtin->path != "builtins.bool")) {
    return object;
  }
  return Object::dtype(builtin->path == "builtins.int" ? Scalar::Int64 : Scalar::Bool);
}

Atom is_same(Context& context, const Object& left, const Object& right) {
  if (left.is(Kind::Host) || right.is(Kind::Host) || left.is(Kind::Closure) || right.is(Kind::Closure)) {
    return Atom::boolean(canonical_type(left) == canonical_type(right));
  }
  if (left.is(Kind::Number) && right.is(Kind::Number) && left.type.is_bool() && right.type.is_bool()) {
    return context.code().equal(left.atoms.front(), right.atoms.front());
  }
  if (const std::optional<Atom> is_one = same_instance(context, left, right)) {
    return *is_one;
  }
  context.fail(
      "'is' compares only with None, bools, types, functions, and the instances that a thread makes; use "
      "'==', or compare a field");
}

Atom contains(Context& context, const Object& container, const Object& item) {
  if (container.is(Kind::Dict)) {
    return has_key(context, container, item);
  }
  if (const std::optional<Object> result = call_method(context, container, "__contains__", {item})) {
    return truth(context, *result);
  }
  if (container.is(Kind::Range) && item.is_integral()) {
    const Object bounds = Object::tuple(
        {Number::of(container.atoms[0]), Number::of(container.atoms[1]), Number::of(container.atoms[2])});
    return truth(context, call_prelude(context, "sequences", "in_range", {item, bounds}));
  }
  const auto* text = container.host<std::string>();
  if (const auto* part = item.host<std::string>(); text != nullptr && part != nullptr) {
    return Atom::boolean(text->find(*part) != std::string::npos);
  }
  if (!container.is_tuple() || std::ssize(container.items) > kLongestUnrolledTuple) {
    return truth(context, call_prelude(context, "sequences", "contains", {container, item}));
  }
  Atom found = Atom::boolean(false);
  for (const Object& candidate : container.items) {
    found = or_else(context, found, [&] { return relates(context, CompareOperator::Eq, item, candidate); });
  }
  return found;
}

Object relate(Context& context, CompareOperator op, const Object& left, const Object& right) {
  if (left.is(Kind::Number) && right.is(Kind::Number)) {
    return Number::of(compare_numbers(context, op, left.number(), right.number()));
  }
  if (auto result = try_both_sides(context, {left, kComparisonMethods[static_cast<int>(op)]},
                                   {right, kMirroredMethods[static_cast<int>(op)]})) {
    return *result;
  }
  if (op == CompareOperator::NotEq) {
    const Atom equal = relates(context, CompareOperator::Eq, left, right);
    return Number::of(context.code().invert(equal));
  }
  const std::optional<Atom> result =
      op == CompareOperator::Eq ? equals(context, left, right) : order(context, op, left, right);
  if (!result) {
    refuse(context, ast::spelling(op), left, right);
  }
  return Number::of(*result);
}

using Binary = std::function<Object(const Object&, const Object&)>;

/// `method` is as in `__add__`, which the module `operator` has too. Numbers alone keep their own operators.
std::optional<Object> try_overloaded(Context& context, std::string_view method, const Objects& operands) {
  if (std::ranges::all_of(operands, [](const Object& operand) { return operand.is(Kind::Number); })) {
    return std::nullopt;
  }
  return try_overloads_of(context, fmt::format("operator.{}", method), {operands});
}

/// Lowers `use` for each alternative of the first operand that is a choice.
Object dispatch_pair(Context& context, const Object& left, const Object& right, const Binary& use) {
  const bool is_left = left.is(Kind::Choice);
  const Use with_one = [&](const Object& each) { return is_left ? use(each, right) : use(left, each); };
  return usable(context, dispatch(context, is_left ? left : right, with_one));
}

}  // namespace

Atom truth(Context& context, const Object& object) {
  require_read(object);
  if (object.is(Kind::Choice)) {
    const Use test = [&](const Object& each) -> Object { return Number::of(truth(context, each)); };
    return usable(context, for_each_alternative(context, object, test)).atoms.front();
  }
  if (object.is(Kind::Dict)) {
    return Atom::boolean(!keys_of(object).empty());
  }
  if (has_no_axes(object)) {
    return truth(context, as_element(context, object));
  }
  if (object.is(Kind::Number)) {
    return is_nonzero(context, object.number());
  }
  for (const std::string_view method : {"__bool__", "__len__"}) {
    if (const std::optional<Object> result = call_method(context, object, method, {})) {
      return truth(context, *result);
    }
  }
  if (object.is_tuple()) {
    return Atom::boolean(!object.items.empty());
  }
  if (object.is(Kind::Array) && object.layout().list.lists != 0 && object.view().rank() > 0) {
    return context.code().differ(object.view().shape.front(), Atom::integer(0));
  }
  if (const auto* text = object.host<std::string>()) {
    return Atom::boolean(!text->empty());
  }
  if (object.is(Kind::Array) || object.is(Kind::Deferred) || object.is(Kind::Tile) ||
      object.is(Kind::Range) || object.is(Kind::Text) || object.host<value::Opaque>() != nullptr) {
    context.fail(
        "{} has no truth value in a kernel; test an element, .any(), .all(), len() of it, or 'is not None'",
        type_name(object));
  }
  if (decides_own_truth(context, object)) {
    context.fail("a kernel cannot ask this object whether it is true; take bool() of it before the launch");
  }
  return Atom::boolean(!object.is_none());
}

Object apply(Context& context, ast::UnaryOperator op, const Object& operand) {
  if (operand.is(Kind::Choice)) {
    return usable(context,
                  dispatch(context, operand, [&](const Object& each) { return apply(context, op, each); }));
  }
  if (auto result = try_overloaded(context, kUnaryMethods[static_cast<int>(op)], {operand})) {
    return std::move(*result);
  }
  if (auto result = arrays::try_unary(context, op, operand)) {
    return std::move(*result);
  }
  if (auto result = ask_dialect(context, &Dialect::unary, op, operand)) {
    return std::move(*result);
  }
  if (op == ast::UnaryOperator::Not) {
    const Atom holds = truth(context, operand);
    return Number::of(context.code().invert(holds));
  }
  if (operand.is(Kind::Number)) {
    return arithmetic(context, op, operand.number());
  }
  if (auto result = call_method(context, operand, kUnaryMethods[static_cast<int>(op)], {})) {
    return *result;
  }
  context.fail("unary '{}' cannot take {}; use it on a number, such as one element of an array",
               ast::spelling(op), type_name(operand));
}

Object apply(Context& context, Operator op, const Object& left, const Object& right) {
  if (left.is(Kind::Number) && right.is(Kind::Number)) {
    return arithmetic(context, op, left.number(), right.number());
  }
  if (left.is(Kind::Choice) || right.is(Kind::Choice)) {
    return dispatch_pair(context, left, right,
                         [&](const Object& a, const Object& b) { return apply(context, op, a, b); });
  }
  if (auto result = try_overloaded(context, method_name("", op), {left, right})) {
    return std::move(*result);
  }
  if (auto result = arrays::try_binary(context, op, left, right)) {
    return std::move(*result);
  }
  if (auto result = ask_dialect(context, &Dialect::binary, op, left, right)) {
    return *result;
  }
  if (auto result = try_both_sides(context, {left, method_name("", op)}, {right, method_name("r", op)})) {
    return *result;
  }
  if (auto result = apply_to_sequences(context, op, left, right)) {
    return *result;
  }
  refuse(context, ast::spelling(op), left, right);
}

Object apply_in_place(Context& context, Operator op, const Object& left, const Object& right) {
  if (left.is(Kind::Choice) || right.is(Kind::Choice)) {
    return dispatch_pair(context, left, right,
                         [&](const Object& a, const Object& b) { return apply_in_place(context, op, a, b); });
  }
  if (auto result = try_overloaded(context, method_name("i", op), {left, right})) {
    return std::move(*result);
  }
  if (auto result = arrays::try_update(context, op, left, right)) {
    return std::move(*result);
  }
  if (auto result = ask_dialect(context, &Dialect::update, op, left, right)) {
    return std::move(*result);
  }
  if (is_frozen_list(left)) {
    context.fail("this list cannot be changed in compiled code; change a list() of it");
  }
  if (find_schema(left)) {
    if (auto result = try_operator(context, left, method_name("i", op), right)) {
      return *result;
    }
  }
  return apply(context, op, left, right);
}

Object compare(Context& context, CompareOperator op, const Object& left, const Object& right) {
  require_read(left);
  require_read(right);
  if (left.is(Kind::Choice) && right.is_none() &&
      (op == CompareOperator::Is || op == CompareOperator::IsNot)) {
    const Atom is_none = holds_none(context, left);
    return Number::of(op == CompareOperator::Is ? is_none : context.code().invert(is_none));
  }
  if (left.is(Kind::Choice) || right.is(Kind::Choice)) {
    return dispatch_pair(context, left, right,
                         [&](const Object& a, const Object& b) { return compare(context, op, a, b); });
  }
  using enum CompareOperator;
  const bool is_relation = op != Is && op != IsNot && op != In && op != NotIn;
  if (auto result = is_relation
                        ? try_overloaded(context, kComparisonMethods[static_cast<int>(op)], {left, right})
                        : std::nullopt) {
    return std::move(*result);
  }
  if (auto result = arrays::try_compare(context, op, left, right)) {
    return std::move(*result);
  }
  if (auto result = ask_dialect(context, &Dialect::compare, op, left, right)) {
    return std::move(*result);
  }
  if (is_relation) {
    return relate(context, op, left, right);
  }
  const Atom result =
      op == Is || op == IsNot ? is_same(context, left, right) : contains(context, right, left);
  return Number::of(op == Is || op == In ? result : context.code().invert(result));
}

}  // namespace cudapy::lowering
