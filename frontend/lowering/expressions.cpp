#include "frontend/lowering/expressions.h"

#include <algorithm>
#include <limits>
#include <list>

#include "frontend/arrays/operations.h"
#include "frontend/lowering/aggregates.h"
#include "frontend/lowering/arithmetic.h"
#include "frontend/lowering/attributes.h"
#include "frontend/lowering/choices.h"
#include "frontend/lowering/constants.h"
#include "frontend/lowering/dialect.h"
#include "frontend/lowering/dicts.h"
#include "frontend/lowering/eager_lists.h"
#include "frontend/lowering/generators.h"
#include "frontend/lowering/iteration.h"
#include "frontend/lowering/lists.h"
#include "frontend/lowering/names.h"
#include "frontend/lowering/operators.h"
#include "frontend/lowering/references.h"
#include "frontend/lowering/statements.h"
#include "frontend/lowering/subscripts.h"
#include "frontend/lowering/text.h"
#include "frontend/syntax/literals.h"
#include "frontend/tiles/operations.h"

namespace cudapy::lowering {
namespace {

using Exprs = std::span<const ast::Expr* const>;

/// The result may be a `Conflict`, and the path may have ended.
Object evaluate_unchecked(Context& context, const ast::Expr& expr);

/// Under Numba's rules it is the tuple of its bytes.
Object lower_bytes(Context& context, std::string_view bytes) {
  const bool is_numbas = context.decoration().rules == Rules::Numba;
  Objects items;
  for (const unsigned char byte : bytes) {
    items.emplace_back(Number::of(Atom::integer(byte, is_numbas ? ir::Type::U8 : ir::Type::I64)));
  }
  const Object codes = make_tuple(context, std::move(items));
  return is_numbas ? codes : call_prelude(context, "containers", "new_bytes", {codes});
}

Object lower(Context& context, const ast::Constant& constant) {
  if (const auto* integer = constant.as<ast::Integer>()) {
    const bool is_short = !integer->big && integer->value <= std::numeric_limits<std::int64_t>::max();
    return is_short ? Number::integer(static_cast<std::int64_t>(integer->value))
                    : integer_constant(context, integer->literal);
  }
  if (const auto* real = constant.as<double>()) {
    return Number::python_float(*real);
  }
  if (const auto* truth = constant.as<bool>()) {
    return Number::boolean(*truth);
  }
  if (const auto* complex = constant.as<std::complex<double>>()) {
    return import_value(context, *complex);
  }
  if (const auto* text = constant.as<std::string>()) {
    return Object::string(*text);
  }
  if (const auto* bytes = constant.as<ast::Bytes>()) {
    return lower_bytes(context, bytes->value);
  }
  return constant.as<ast::None>() != nullptr ? Object::none() : Object::of_host(value::Ellipsis{});
}

Object lower(Context& context, const ast::Name& name) { return read_name(context, name.id); }

Object lower(Context& context, const ast::NamedExpr& named) {
  assign(context, *named.target, evaluate_or_none(context, *named.value));
  return evaluate_or_none(context, *named.target);
}

Object boolean_chain(Context& context, ast::BoolOperator op, Exprs operands) {
  if (operands.size() == 1) {
    return evaluate_unchecked(context, *operands.front());
  }
  Object first = evaluate_or_none(context, *operands.front());
  const Atom holds = truth(context, first);
  const Producer keep = [&] { return op == ast::BoolOperator::Or ? without_none(context, first) : first; };
  const Producer go_on = [&] { return boolean_chain(context, op, operands.subspan(1)); };
  return op == ast::BoolOperator::And ? branch(context, holds, go_on, keep)
                                      : branch(context, holds, keep, go_on);
}

Atom test_chain(Context& context, const ast::BoolOp& chain) {
  const auto combine = chain.op == ast::BoolOperator::And ? and_then : or_else;
  Atom result = test(context, *chain.values.front());
  for (const ast::Expr* operand : Exprs(chain.values).subspan(1)) {
    result = combine(context, result, [&] { return test(context, *operand); });
  }
  return result;
}

/// Whether the text alone shows that the value is a bool, short of a class that overrides a comparison.
bool is_boolean(const ast::Expr* expr) {
  if (const auto* chain = expr->as<ast::BoolOp>()) {
    return std::ranges::all_of(chain->values, is_boolean);
  }
  const auto* unary = expr->as<ast::UnaryOp>();
  return expr->is<ast::Compare>() || (unary != nullptr && unary->op == ast::UnaryOperator::Not);
}

Object lower(Context& context, const ast::BoolOp& chain) {
  if (std::ranges::all_of(chain.values, is_boolean)) {
    return Number::of(test_chain(context, chain));
  }
  return boolean_chain(context, chain.op, chain.values);
}

/// An operand of `+` or `-`. A product of two numbers is left undone, so that it may be fused.
struct Operand {
  Object value;
  std::optional<Number> factor;
  bool is_product = false;
  bool is_negated = false;
  bool is_array_product = false;

  arrays::Spelling spelling() const { return {is_array_product, is_product, is_negated}; }
  Term term() const { return {value.number(), factor, is_product, is_negated}; }
  Object whole(Context& context) const {
    return factor ? apply(context, ast::Operator::Mult, value, *factor) : value;
  }
};

bool may_fuse(const Context& context, ast::Operator op) {
  return (op == ast::Operator::Add || op == ast::Operator::Sub) && !context.in_prelude();
}

/// Whether it is a product, a power or a sign with an odd number of minus signs among its factors.
bool is_negated(const ast::Expr& expr) {
  if (const auto* sign = expr.as<ast::UnaryOp>()) {
    return (sign->op == ast::UnaryOperator::USub) != is_negated(*sign->operand);
  }
  const auto* product = expr.as<ast::BinOp>();
  return product != nullptr && product->op == ast::Operator::Mult &&
         is_negated(*product->left) != is_negated(*product->right);
}

/// Whether it is a product or a power, under any signs.
bool is_product(const ast::Expr& expr) {
  if (const auto* sign = expr.as<ast::UnaryOp>()) {
    return is_product(*sign->operand);
  }
  const auto* binary = expr.as<ast::BinOp>();
  return binary != nullptr && (binary->op == ast::Operator::Mult || binary->op == ast::Operator::Pow);
}

Operand evaluate_operand(Context& context, ast::Operator op, const ast::Expr& expr) {
  const auto* product = expr.as<ast::BinOp>();
  const bool accumulates = product != nullptr && product->op == ast::Operator::MatMult &&
                           op == ast::Operator::Add && tiles::are_in_use(context);
  if (!accumulates && (!may_fuse(context, op) || product == nullptr || product->op != ast::Operator::Mult)) {
    return {evaluate(context, expr), {}, is_product(expr), is_negated(expr)};
  }
  const Visit at(context, expr);
  Held left(context, evaluate(context, *product->left));
  const Object right = evaluate(context, *product->right);
  if (accumulates) {
    return {tiles::product_to_add(context, left.get(), right)};
  }
  if (left.get().is(Kind::Number) && right.is(Kind::Number)) {
    return {left.take(), right.number(), true, is_negated(expr)};
  }
  Object result = apply(context, ast::Operator::Mult, left.get(), right);
  const bool is_array = result.is(Kind::Array) || result.is(Kind::Tile);
  return {std::move(result), {}, is_array, is_array && is_negated(expr), is_array};
}

std::optional<Object> fused(Context& context, ast::Operator op, const Operand& left, const Operand& right) {
  if ((left.factor || right.factor) && left.value.is(Kind::Number) && right.value.is(Kind::Number)) {
    return sum_terms(context, op, left.term(), right.term());
  }
  return std::nullopt;
}

Object lower(Context& context, const ast::BinOp& binary) {
  Operand left = evaluate_operand(context, binary.op, *binary.left);
  Held waiting(context, std::move(left.value));
  const Operand right = evaluate_operand(context, binary.op, *binary.right);
  left.value = waiting.take();
  if (std::optional<Object> sum = fused(context, binary.op, left, right)) {
    return std::move(*sum);
  }
  const Object first = left.whole(context);
  const Object second = right.whole(context);
  if (auto result =
          arrays::try_binary(context, binary.op, first, second, {left.spelling(), right.spelling()})) {
    return std::move(*result);
  }
  return apply(context, binary.op, first, second);
}

Object lower(Context& context, const ast::UnaryOp& unary) {
  if (unary.op == ast::UnaryOperator::Not) {
    const Atom holds = test(context, *unary.operand);
    return Number::of(context.code().invert(holds));
  }
  return apply(context, unary.op, evaluate(context, *unary.operand));
}

Object lower(Context& context, const ast::Lambda& lambda) {
  return make_closure(context, context.host.scope(lambda));
}

Object lower(Context& context, const ast::IfExp& choice) {
  const auto arm = [&](bool is_true) -> Producer {
    return [&context, &choice, is_true] {
      assume(context, *choice.test, is_true);
      return evaluate_unchecked(context, is_true ? *choice.body : *choice.orelse);
    };
  };
  return branch(context, test(context, *choice.test), arm(true), arm(false));
}

using Evaluator = Object (*)(Context&, const ast::Expr&);

Objects evaluate_all(Context& context, const ast::Exprs& exprs, Evaluator evaluate_one = evaluate_or_none) {
  std::list<Held> waiting;
  for (const ast::Expr* expr : exprs) {
    if (const auto* starred = expr->as<ast::Starred>()) {
      const Visit at(context, *expr);
      for (Object& item : items_of(context, evaluate_iterable(context, *starred->value))) {
        waiting.emplace_back(context, std::move(item));
      }
    } else {
      waiting.emplace_back(context, evaluate_one(context, *expr));
    }
  }
  Objects objects;
  std::ranges::transform(waiting, std::back_inserter(objects), &Held::take);
  return objects;
}

Object compare_from(Context& context, const ast::Compare& chain, std::size_t index, const Object& left) {
  const ast::CompareOperator op = chain.ops[index];
  const ast::Expr& operand = *chain.comparators[index];
  const bool is_membership = op == ast::CompareOperator::In || op == ast::CompareOperator::NotIn;
  Held waiting(context, left);
  const auto* set = is_membership && index + 1 == chain.ops.size() ? operand.as<ast::Set>() : nullptr;
  const Object right = set != nullptr ? Object::tuple(evaluate_all(context, set->elts))
                       : is_membership && !must_be_complete(context, operand)
                           ? evaluate_iterable(context, operand)
                           : evaluate_or_none(context, operand);
  Object result = compare(context, op, waiting.get(), right);
  if (index + 1 == chain.ops.size()) {
    return result;
  }
  return Number::of(and_then(context, truth(context, result),
                             [&] { return truth(context, compare_from(context, chain, index + 1, right)); }));
}

Object lower(Context& context, const ast::Compare& chain) {
  return compare_from(context, chain, 0, evaluate_or_none(context, *chain.left));
}

/// As `evaluate_iterable`, but it may give None.
Object evaluate_argument(Context& context, const ast::Expr& expr);

/// The method of a choice waits as its name, so that each alternative gets its own.
Object evaluate_callee(Context& context, const ast::Expr& expr) {
  const auto* member = expr.as<ast::Attribute>();
  if (member == nullptr || member->attr.starts_with("__")) {
    return evaluate(context, expr);
  }
  const Visit at(context, expr);
  const Object owner = evaluate(context, *member->value);
  return owner.is(Kind::Choice) ? Object(Kind::Method, {Object::string(member->attr), owner})
                                : usable(context, get_attribute(context, owner, member->attr));
}

/// Whether the built-in only goes over the items of its arguments, so that a list among them need not be
/// made.
bool only_iterates(Context& context, std::string_view path, const ast::Call& node) {
  constexpr std::string_view kTakingObjects[] = {
      "builtins.bool",       "builtins.filter", "builtins.getattr", "builtins.hasattr",
      "builtins.isinstance", "builtins.iter",   "builtins.type",    "copy.",
      "functools.",          "heapq.",          "itertools.",       "operator."};
  if (path == "builtins.any" || path == "builtins.all") {
    return node.args.size() != 1 || !must_be_complete(context, *node.args.front());
  }
  if (path == "builtins.min" || path == "builtins.max" || path == "builtins.sum") {
    return node.args.size() == 1 || !node.args.back()->is<ast::List>();
  }
  if (path == "builtins.print") {
    return context.dialect != nullptr;
  }
  return path == "itertools.product" || std::ranges::none_of(kTakingObjects, [&](std::string_view start) {
           return path.starts_with(start);
         });
}

Object lower(Context& context, const ast::Call& node) {
  const Dialect::Answer launch =
      node.func->is<ast::Call>() ? ask_dialect(context, &Dialect::evaluate, *node.func) : std::nullopt;
  Held callee(context, launch ? *launch : evaluate_callee(context, *node.func));
  const auto* builtin = callee.get().host<value::Builtin>();
  const bool reads_in_order =
      builtin != nullptr && !node.args.empty() && only_iterates(context, builtin->path, node);
  Held positional(context, Object::tuple(evaluate_all(
                               context, node.args, reads_in_order ? evaluate_argument : evaluate_or_none)));
  ast::Exprs keyword_values;
  for (const ast::Keyword& keyword : node.keywords) {
    keyword_values.push_back(keyword.value);
  }
  CallArguments arguments;
  auto keyword = node.keywords.begin();
  for (Object& value : evaluate_all(context, keyword_values)) {
    if (const std::string& name = keyword++->name; name.empty()) {
      std::ranges::move(keywords_of(context, value), std::back_inserter(arguments.keywords));
    } else {
      arguments.keywords.emplace_back(name, std::move(value));
    }
  }
  arguments.positional = positional.take().items;
  return call_unchecked(context, callee.get(), arguments);
}

Object lower(Context& context, const ast::JoinedStr& text) {
  // A format specification is one too, and starts at its colon.
  if (const auto written = context.text(*context.node);
      written.front() != ':' && syntax::unquote(written).prefix.is_template) {
    context.fail("a template string is not supported in kernels; use an f-string");
  }
  return evaluate_f_string(context, text);
}

Object lower(Context& context, const ast::Attribute& attribute) {
  return get_attribute(context, evaluate(context, *attribute.value), attribute.attr);
}

Object lower(Context& context, const ast::Subscript& subscript) {
  Held object(context, evaluate(context, *subscript.value));
  const Object index = evaluate(context, *subscript.slice);
  return get_item(context, object.get(), index);
}

Object lower(Context& context, const ast::Tuple& tuple) {
  return make_tuple(context, evaluate_all(context, tuple.elts));
}

Object lower(Context& context, const ast::Slice& slice) {
  Objects parts;
  for (const ast::Expr* part : {slice.lower, slice.upper, slice.step}) {
    parts.push_back(part != nullptr ? evaluate_or_none(context, *part) : Object::none());
  }
  return Object(Kind::Slice, std::move(parts));
}

Object generator_over(Context& context, const ast::Expr& element,
                      const std::vector<ast::Comprehension>& clauses, Object first) {
  return Object::capturing(Kind::Generator, {&context.host.scope(element, clauses), &context.environment()},
                           {std::move(first)});
}

Object make_generator(Context& context, const ast::Expr& element,
                      const std::vector<ast::Comprehension>& clauses) {
  const ast::Expr& first = *clauses.front().iter;
  Object generator = generator_over(context, element, clauses, evaluate_sequence(context, first));
  if (Object& source = generator.items.front(); is_lazy_list(source) && has_effects(context, generator)) {
    source = list_from(context, source);
  }
  return generator;
}

Object lower(Context& context, const ast::GeneratorExp& generator) {
  Object made = make_generator(context, *generator.elt, generator.generators);
  // Unless a built-in takes it at once, it may run after what a list beneath it reads has changed.
  if (Object& source = made.items.front(); is_lazy_list(source) && context.dialect == nullptr) {
    source = list_from(context, source);
  }
  return made;
}

Object lower(Context& context, const ast::Yield& node) {
  yield_item(context, node.value != nullptr ? evaluate_or_none(context, *node.value) : Object::none());
  return Object::none();
}

Object lower(Context& context, const ast::YieldFrom& node) {
  const Consumer* consumer = context.frame->consumer;
  for_each(context, {.node = &node, .unrolls = consumer != nullptr && consumer->source.unrolls},
           evaluate(context, *node.value),
           [&](const Object& item, Junction& /*next*/) { yield_item(context, item); });
  return Object::conflict(
      {context.location, "a kernel cannot use the value of 'yield from'; yield that too"});
}

Object lower(Context& context, const ast::DictComp& node) {
  if (node.value == nullptr) {
    context.fail("'**' is not supported in a kernel's dict comprehension; loop over .items()");
  }
  // The node is the element of its own comprehension, where it gives a pair.
  if (const Scope& scope = *context.environment().scope;
      scope.parameters() == nullptr && &scope.clauses() == &node.generators) {
    return Object::tuple(evaluate_all(context, {node.key, node.value}));
  }
  return dict_of_pairs(context, make_generator(context, *context.node, node.generators));
}

Object lower(Context& context, const ast::Set& display) {
  return call_prelude(context, "containers", "new_set", {Object::tuple(evaluate_all(context, display.elts))});
}

Object lower(Context& context, const ast::SetComp& node) {
  return call_prelude(context, "containers", "new_set",
                      {make_generator(context, *node.elt, node.generators)});
}

Object lower(Context& context, const ast::Dict& display) { return evaluate_dict(context, display); }

[[noreturn]] void refuse(Context& context) {
  context.fail("{} is not supported in kernels; use a tuple, a list, or an array passed as an argument",
               ast::describe(*context.node));
}

template <typename Unsupported>
Object lower(Context& context, const Unsupported& /*node*/) {
  if (auto result = ask_dialect(context, &Dialect::evaluate, *context.node)) {
    return std::move(*result);
  }
  if (const auto* list = context.node->as<ast::List>()) {
    return new_list(context, evaluate_all(context, list->elts));
  }
  if (const auto* comprehension = context.node->as<ast::ListComp>()) {
    return list_from(context, make_generator(context, *comprehension->elt, comprehension->generators));
  }
  refuse(context);
}

Object evaluate_unchecked(Context& context, const ast::Expr& expr) {
  const Visit at(context, expr);
  Object result = std::visit([&](const auto& node) { return lower(context, node); }, expr.node);
  take_own_types(context, result);
  return result;
}

/// `a and f()` and `f() if a else g()` are not among these, since they may stand for `if` statements.
bool is_written_for_its_value(const ast::Expr& expr) {
  return expr.is<ast::BinOp>() || expr.is<ast::UnaryOp>() || expr.is<ast::Subscript>() ||
         expr.is<ast::Attribute>() || expr.is<ast::Name>();
}

/// `object` is what `expr` has given.
Object as_value(Context& context, const ast::Expr& expr, Object object) {
  if (!object.is(Kind::Choice)) {
    return object;
  }
  const Visit at(context, expr);
  const bool is_named = !context.in_prelude() && expr.span.line == expr.span.end_line;
  object = without_none(context, object, is_named ? context.text(expr) : "");
  take_own_types(context, object);
  return object;
}

Object evaluate_argument(Context& context, const ast::Expr& expr) {
  const Visit at(context, expr);
  if (const auto* list = expr.as<ast::List>()) {
    return make_tuple(context, evaluate_all(context, list->elts));
  }
  if (const auto* comprehension = expr.as<ast::ListComp>()) {
    Object lazy_list = make_generator(context, *comprehension->elt, comprehension->generators);
    lazy_list.atoms = {Atom::boolean(true)};
    return lazy_list;
  }
  if (const auto* generator = expr.as<ast::GeneratorExp>()) {
    return make_generator(context, *generator->elt, generator->generators);
  }
  const Object object = evaluate_or_none(context, expr);
  return context.dialect != nullptr ? context.dialect->as_iterable(object) : object;
}

}  // namespace

Object evaluate(Context& context, const ast::Expr& expr) {
  return as_value(context, expr, evaluate_or_none(context, expr));
}

Object evaluate_or_none(Context& context, const ast::Expr& expr) {
  return usable(context, evaluate_unchecked(context, expr));
}

Atom test(Context& context, const ast::Expr& expr) {
  const Visit at(context, expr);
  const auto* chain = expr.as<ast::BoolOp>();
  return chain != nullptr ? test_chain(context, *chain) : truth(context, evaluate_or_none(context, expr));
}

void discard(Context& context, const ast::Expr& expr) {
  const Object result = evaluate_unchecked(context, expr);
  const bool is_function = result.host<value::Builtin>() != nullptr ||
                           result.host<std::shared_ptr<const Function>>() != nullptr ||
                           result.is(Kind::Closure) || result.is(Kind::Method);
  if (is_function && !expr.is<ast::Call>()) {
    context.warn(fmt::format("this statement does nothing; to call it, write {}()", context.text(expr)));
  } else if (expr.is<ast::Compare>()) {
    context.warn("the result of this comparison is not used; to assign, write '='");
  } else if (result.is(Kind::Generator)) {
    context.warn("this generator never runs; write a 'for' loop");
  } else if (is_written_for_its_value(expr) && !result.is_none() && context.code().reachable()) {
    context.warn(
        "the value of this expression is not used; assign it with '=', or update in place as in 'x += 1'");
  }
}

Object evaluate_iterable(Context& context, const ast::Expr& expr) {
  return as_value(context, expr, evaluate_argument(context, expr));
}

Object evaluate_update(Context& context, ast::Operator op, const Object& left, const ast::Expr& right) {
  Held waiting(context, left);
  const Operand operand = evaluate_operand(context, op, right);
  std::optional<Object> result = fused(context, op, {left}, operand);
  if (!result) {
    const Object value = operand.whole(context);
    result = arrays::try_update(context, op, waiting.get(), value, {arrays::Spelling(), operand.spelling()});
    result = result ? result : apply_in_place(context, op, waiting.get(), value);
  }
  // A sum that starts at 0 stays exact when uint32s are added to it.
  const bool starts_sum = op == ast::Operator::Add && left == Number::integer(0) && result->is_integral();
  return starts_sum ? convert(context, result->number(), promote(kInt, result->type)) : std::move(*result);
}

Object make_closure(Context& context, const Scope& scope) {
  Objects defaults;
  for (const ast::Arg* parameter : scope.parameters()->all()) {
    const ast::Expr* value = parameter->default_value;
    defaults.push_back(value != nullptr ? evaluate_or_none(context, *value) : Object());
  }
  return Object::capturing(Kind::Closure, {&scope, &context.environment()}, std::move(defaults));
}

}  // namespace cudapy::lowering
