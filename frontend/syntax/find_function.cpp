#include <algorithm>

#include "frontend/syntax/parser.h"
#include "ir/diagnostic.h"

namespace cudapy::frontend {
namespace {

int first_line_of(const ast::Stmt& stmt, const ast::FunctionDef& def) {
  return def.decorator_list.empty() ? stmt.span.line : def.decorator_list.front()->span.line;
}

std::vector<ast::Comment> comments_above(const ast::Tree& tree, int first_line, int def_line) {
  while (tree.comments.contains(first_line - 1)) {
    --first_line;
  }
  std::vector<ast::Comment> found;
  for (auto next = tree.comments.lower_bound(first_line);
       next != tree.comments.end() && next->first < def_line; ++next) {
    found.push_back(next->second);
  }
  return found;
}

[[noreturn]] void fail_not_found(const ast::Tree& tree, const Function::Definition& definition) {
  throw ir::compile_error(
      *tree.source, definition.line, 0,
      "cannot find the function '" + definition.name +
          "' on this line; if the file has changed since it was imported, import it again");
}

FunctionSyntax find_def(const std::shared_ptr<const ast::Tree>& tree,
                        const Function::Definition& definition) {
  for (const ast::Stmt& stmt : tree->stmts) {
    const auto* def = stmt.as<ast::FunctionDef>();
    if (def == nullptr || def->name != definition.name) {
      continue;
    }
    const int first_line = first_line_of(stmt, *def);
    if (definition.line >= first_line && definition.line <= stmt.span.line) {
      return {tree, stmt.span, def, nullptr, comments_above(*tree, first_line, stmt.span.line)};
    }
  }
  fail_not_found(*tree, definition);
}

/// `names` has the positional parameters, and then either all the others, in any order, or none.
bool has_parameters(const ast::Arguments& arguments, const std::vector<std::string>& names) {
  const std::vector<const ast::Arg*> positional = arguments.positional();
  const auto same = [](const ast::Arg* arg, const std::string& name) { return arg->name == name; };
  return names.size() >= positional.size() && names.size() <= arguments.all().size() &&
         std::equal(positional.begin(), positional.end(), names.begin(), same);
}

bool encloses(ast::Span span, std::pair<int, int> position) {
  return std::pair(span.line, span.offset) <= position &&
         position < std::pair(span.end_line, span.end_offset);
}

/// Inner lambdas come before the ones that hold them.
ast::Exprs candidate_lambdas(const ast::Tree& tree, const Function::Definition& definition) {
  ast::Exprs found;
  for (const ast::Expr& expr : tree.exprs) {
    const auto* lambda = expr.span.line == definition.line ? expr.as<ast::Lambda>() : nullptr;
    if (lambda == nullptr ||
        (definition.parameters && !has_parameters(*lambda->args, *definition.parameters))) {
      continue;
    }
    if (definition.body_position && encloses(lambda->body->span, *definition.body_position)) {
      return {&expr};
    }
    found.push_back(&expr);
  }
  return found;
}

FunctionSyntax find_lambda(const std::shared_ptr<const ast::Tree>& tree,
                           const Function::Definition& definition) {
  const ast::Exprs found = candidate_lambdas(*tree, definition);
  if (found.empty()) {
    fail_not_found(*tree, definition);
  }
  const ast::Expr& first = *found.front();
  for (const ast::Expr* other : found) {
    if (tree->text(other->span) != tree->text(first.span)) {
      throw ir::compile_error(*tree->source, other->span.line, other->span.offset,
                              "cannot tell which lambda on this line is meant; give each a line of its own");
    }
  }
  return {tree, first.span, nullptr, first.as<ast::Lambda>(), {}};
}

}  // namespace

FunctionSyntax find_function(const Function::Definition& definition) {
  const std::shared_ptr<const ast::Tree> tree = parse(definition.source);
  return definition.name == "<lambda>" ? find_lambda(tree, definition) : find_def(tree, definition);
}

}  // namespace cudapy::frontend
