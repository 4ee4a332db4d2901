#include "frontend/syntax/ast.h"

#include <algorithm>

#include "frontend/syntax/fields.h"

namespace cudapy::ast {
namespace {

template <typename Child>
void sort_by_position(std::vector<const Child*>& nodes) {
  std::sort(nodes.begin(), nodes.end(), [](const Child* left, const Child* right) {
    return std::pair(left->span.line, left->span.offset) < std::pair(right->span.line, right->span.offset);
  });
}

struct ChildCollector {
  Children found;

  void operator()(const Expr& expr) { found.exprs.push_back(&expr); }
  void operator()(const Stmt& stmt) { found.stmts.push_back(&stmt); }
  void operator()(const Pattern& pattern) { found.patterns.push_back(&pattern); }
};

template <typename Parent>
Children children_of(const Parent& parent) {
  ChildCollector collector;
  std::visit([&](const auto& node) { each_child(node, collector); }, parent.node);
  sort_by_position(collector.found.exprs);
  return std::move(collector.found);
}

template <typename... Kinds>
std::string_view description_of(const std::variant<Kinds...>& node) {
  constexpr std::string_view kDescriptions[] = {Fields<Kinds>::kDescription...};
  return kDescriptions[node.index()];
}

}  // namespace

std::string_view spelling(BoolOperator op) { return op == BoolOperator::And ? "and" : "or"; }

std::string_view spelling(UnaryOperator op) {
  constexpr std::string_view kSpellings[] = {"~", "not", "+", "-"};
  return kSpellings[static_cast<int>(op)];
}

std::string_view spelling(CompareOperator op) {
  constexpr std::string_view kSpellings[] = {"==", "!=", "<",      "<=", ">",
                                             ">=", "is", "is not", "in", "not in"};
  return kSpellings[static_cast<int>(op)];
}

std::string_view spelling(Operator op) {
  constexpr std::string_view kSpellings[] = {"+",  "-",  "*", "@", "/", "%", "**",
                                             "<<", ">>", "|", "^", "&", "//"};
  return kSpellings[static_cast<int>(op)];
}

std::vector<const Arg*> Arguments::positional() const {
  std::vector<const Arg*> found;
  for (const auto* group : {&posonlyargs, &args}) {
    for (const Arg& arg : *group) {
      found.push_back(&arg);
    }
  }
  return found;
}

std::vector<const Arg*> Arguments::all() const {
  std::vector<const Arg*> found = positional();
  if (vararg) {
    found.push_back(&*vararg);
  }
  for (const Arg& arg : kwonlyargs) {
    found.push_back(&arg);
  }
  if (kwarg) {
    found.push_back(&*kwarg);
  }
  return found;
}

Children children(const Expr& expr) { return children_of(expr); }
Children children(const Stmt& stmt) { return children_of(stmt); }
Children children(const Pattern& pattern) { return children_of(pattern); }

std::string_view describe(const Expr& expr) { return description_of(expr.node); }
std::string_view describe(const Stmt& stmt) { return description_of(stmt.node); }

std::string_view Tree::text(Span span) const {
  const std::size_t begin = line_starts.at(span.line - 1) + span.offset;
  const std::size_t end = line_starts.at(span.end_line - 1) + span.end_offset;
  return std::string_view(source->text).substr(begin, end - begin);
}

}  // namespace cudapy::ast
