#include <fmt/format.h>

#include <algorithm>

#include "frontend/builtins/table.h"
#include "frontend/file_module/evaluator.h"
#include "frontend/file_module/forget.h"
#include "frontend/file_module/library.h"
#include "frontend/file_module/sequences.h"

namespace cudapy::file_module {
namespace {

using Kind = Sequence::Kind;

/// Objects hold their text by value, so each use of a long one is paid for.
Object paid_for(Heap& heap, Object object) {
  constexpr std::int64_t kBytesPerStep = 64;
  const auto* type = as<Type>(object);
  const std::string* text = type != nullptr ? &type->text : as<std::string>(object);
  heap.spend(text != nullptr ? std::ssize(*text) / kBytesPerStep : 0);
  return object;
}

/// An unknown value ends the statement that reads it, so that nothing else has to allow for one.
const Object& known(const Object& object, std::string_view spelling) {
  constexpr std::size_t kLongestSpelling = 60;
  if (as<value::Opaque>(object) != nullptr) {
    throw GiveUp{fmt::format("it uses '{}', which is unknown", spelling.substr(0, kLongestSpelling))};
  }
  return object;
}

}  // namespace

template <typename Node>
Object Evaluator::evaluate(const Node& node, const ast::Expr& expr, Scope& scope) {
  if constexpr (std::is_same_v<Node, ast::BinOp>) {
    const Object left = evaluate(*node.left, scope);
    return apply(heap_, node.op, left, evaluate(*node.right, scope));
  } else if constexpr (std::is_same_v<Node, ast::IfExp>) {
    return evaluate(truth(evaluate(*node.test, scope)) ? *node.body : *node.orelse, scope);
  } else if constexpr (std::is_same_v<Node, ast::Attribute>) {
    return attribute(heap_, evaluate(*node.value, scope), node.attr);
  } else if constexpr (std::is_same_v<Node, ast::Call>) {
    return evaluate_call(node, scope);
  } else if constexpr (std::is_same_v<Node, ast::Tuple> || std::is_same_v<Node, ast::List>) {
    return heap_.add(
        Sequence{expr.is<ast::List>() ? Kind::List : Kind::Tuple, evaluate_all(node.elts, scope)});
  } else if constexpr (std::is_same_v<Node, ast::ListComp> || std::is_same_v<Node, ast::GeneratorExp>) {
    Sequence results{.kind = Kind::List};
    comprehend(*node.elt, node.generators, *heap_.add_scope(scope), results.items);
    return heap_.add(std::move(results));
  } else {
    throw GiveUp{"it has " + std::string(describe(expr))};
  }
}

Object Evaluator::evaluate(const ast::Expr& expr, Scope& scope) {
  const Nesting nesting(*this);
  const Object result = std::visit([&](const auto& node) { return evaluate(node, expr, scope); }, expr.node);
  return paid_for(heap_, known(result, scope.tree().text(expr.span)));
}

Object Evaluator::evaluate_or_forget(const ast::Expr& expr, Scope& scope) {
  try {
    return evaluate(expr, scope);
  } catch (const GiveUp& failure) {
    // Forgetting is slow, and this may be inside a loop.
    constexpr int kForgettingSteps = 100;
    heap_.spend(kForgettingSteps);
    forget(expr, scope, failure);
    return unknown_value(expr.span.line, failure);
  }
}

std::vector<Object> Evaluator::evaluate_all(const ast::Exprs& exprs, Scope& scope) {
  std::vector<Object> objects;
  for (const ast::Expr* expr : exprs) {
    if (const auto* starred = expr->as<ast::Starred>()) {
      const std::vector<Object> items = snapshot(heap_, items_of(evaluate(*starred->value, scope)));
      objects.insert(objects.end(), items.begin(), items.end());
    } else {
      objects.push_back(evaluate(*expr, scope));
    }
  }
  return objects;
}

Object Evaluator::evaluate(const ast::Constant& constant, const ast::Expr& /*expr*/, Scope& /*scope*/) {
  if (const auto* integer = constant.as<ast::Integer>(); integer != nullptr && !integer->big) {
    return Number::integer(integer->value);
  }
  if (const auto* real = constant.as<double>()) {
    return Number::real(*real);
  }
  if (const auto* imaginary = constant.as<std::complex<double>>()) {
    return Number{*imaginary, std::nullopt};
  }
  if (const auto* boolean = constant.as<bool>()) {
    return Number::boolean(*boolean);
  }
  if (const auto* text = constant.as<std::string>()) {
    return *text;
  }
  if (constant.as<ast::None>() == nullptr) {
    throw GiveUp{"it has bytes, an ellipsis or an integer of more than 64 bits"};
  }
  return value::None{};
}

Object Evaluator::evaluate(const ast::Name& name, const ast::Expr& /*expr*/, Scope& scope) {
  if (const Object* bound = scope.find(name.id)) {
    return *bound;
  }
  if (!lowering::is_python_builtin(name.id)) {
    throw GiveUp{fmt::format("'{}' is not defined", name.id)};
  }
  return Library{"builtins." + name.id};
}

Object Evaluator::evaluate(const ast::BoolOp& chain, const ast::Expr& /*expr*/, Scope& scope) {
  Object result;
  for (const ast::Expr* operand : chain.values) {
    result = evaluate(*operand, scope);
    if (operand != chain.values.back() && truth(result) == (chain.op == ast::BoolOperator::Or)) {
      break;
    }
  }
  return result;
}

Object Evaluator::evaluate(const ast::Compare& chain, const ast::Expr& /*expr*/, Scope& scope) {
  Object left = evaluate(*chain.left, scope);
  for (std::size_t index = 0; index < chain.ops.size(); ++index) {
    Object right = evaluate(*chain.comparators[index], scope);
    if (!compare(heap_, chain.ops[index], left, right)) {
      return Number::boolean(false);
    }
    left = std::move(right);
  }
  return Number::boolean(true);
}

Object Evaluator::evaluate(const ast::UnaryOp& unary, const ast::Expr& /*expr*/, Scope& scope) {
  const Object operand = evaluate(*unary.operand, scope);
  if (unary.op == ast::UnaryOperator::Not) {
    return Number::boolean(!truth(operand));
  }
  const Sequence* array = as_shared<Sequence>(operand);
  if (array != nullptr && array->dtype == Scalar::Bool) {
    throw GiveUp{"it computes with an array of bools"};
  }
  return map_elements(heap_, operand, [&](const Number& number) { return apply(unary.op, number); });
}

Object Evaluator::evaluate(const ast::Subscript& subscript, const ast::Expr& /*expr*/, Scope& scope) {
  const Object container = evaluate(*subscript.value, scope);
  if (const auto* type = as<Type>(container)) {
    const std::string inside = type->text == "Const" ? type_of(evaluate(*subscript.slice, scope)).text
                                                     : std::string(scope.tree().text(subscript.slice->span));
    return Type{fmt::format("{}[{}]", type->text, inside), std::nullopt};
  }
  return item_at(heap_, container, evaluate(*subscript.slice, scope));
}

Object Evaluator::evaluate(const ast::Dict& dict, const ast::Expr& /*expr*/, Scope& scope) {
  Sequence pairs{.kind = Kind::Dict};
  for (std::size_t index = 0; index < dict.keys.size(); ++index) {
    if (dict.keys[index] == nullptr) {
      throw GiveUp{"it unpacks a dict"};
    }
    pairs.items.emplace_back(
        heap_.add(Sequence{Kind::Tuple, evaluate_all({dict.keys[index], dict.values[index]}, scope)}));
  }
  return heap_.add(std::move(pairs));
}

Object Evaluator::evaluate(const ast::Lambda& lambda, const ast::Expr& expr, Scope& scope) {
  FunctionObject* function = make_function(*lambda.args, expr.span.line, scope);
  function->lambda = &lambda;
  function->source.name = "<lambda>";
  function->source.body_position = {lambda.body->span.line, lambda.body->span.offset};
  return function;
}

void Evaluator::comprehend(const ast::Expr& element, std::span<const ast::Comprehension> clauses,
                           Scope& scope, std::vector<Object>& results) {
  const Nesting nesting(*this);
  if (clauses.empty()) {
    results.push_back(evaluate(element, scope));
    return;
  }
  const ast::Comprehension& clause = clauses.front();
  for (const Object& item : snapshot(heap_, items_of(evaluate(*clause.iter, scope)))) {
    assign(*clause.target, item, scope);
    if (std::ranges::all_of(clause.ifs,
                            [&](const ast::Expr* test) { return truth(evaluate(*test, scope)); })) {
      comprehend(element, clauses.subspan(1), scope, results);
    }
  }
}

}  // namespace cudapy::file_module
