#include "frontend/jit/syntax_queries.h"

#include <algorithm>

namespace cudapy::lowering::jit {

void each_statement(const ast::Body& body, const std::function<void(const ast::Stmt&)>& visit) {
  for (const ast::Stmt* stmt : body) {
    visit(*stmt);
    if (!stmt->is<ast::FunctionDef>()) {
      each_statement(ast::children(*stmt).stmts, visit);
    }
  }
}

void each_expression(const ast::Children& code, const std::function<void(const ast::Expr&)>& visit) {
  for (const ast::Stmt* stmt : code.stmts) {
    each_expression(ast::children(*stmt), visit);
  }
  for (const ast::Expr* expr : code.exprs) {
    visit(*expr);
    each_expression(ast::children(*expr), visit);
  }
}

bool is_name(const ast::Expr* expr, std::string_view name) {
  return expr->is<ast::Name>() && expr->as<ast::Name>()->id == name;
}

ast::Exprs indices_of(const ast::Subscript& subscript) {
  const auto* tuple = subscript.slice->as<ast::Tuple>();
  return tuple != nullptr ? tuple->elts : ast::Exprs{subscript.slice};
}

const ast::Expr* target_of(const ast::Stmt& stmt) {
  if (const auto* assign = stmt.as<ast::Assign>()) {
    return assign->targets.front();
  }
  return stmt.is<ast::AugAssign>() ? stmt.as<ast::AugAssign>()->target : nullptr;
}

Names mentioned_names(const ast::Children& code) {
  Names names;
  each_expression(code, [&](const ast::Expr& expr) {
    if (const auto* name = expr.as<ast::Name>()) {
      names.insert(name->id);
    }
  });
  return names;
}

bool mentions_any(const ast::Expr* expr, const Names& names) {
  return std::ranges::any_of(mentioned_names({.exprs = {expr}}),
                             [&](std::string_view name) { return names.contains(name); });
}

Names assigned_names(const ast::Body& body) {
  std::vector<std::string_view> names;
  each_statement(body, [&](const ast::Stmt& stmt) { find_bound_names(stmt, names); });
  return {names.begin(), names.end()};
}

Names counter_names(const ast::Body& body) {
  std::vector<std::string_view> names;
  each_statement(body, [&](const ast::Stmt& stmt) {
    if (const auto* loop = stmt.as<ast::For>()) {
      find_bound_names(*loop->target, names);
    }
  });
  return {names.begin(), names.end()};
}

Names looping_names(const ast::Body& body) {
  Names names;
  each_statement(body, [&](const ast::Stmt& stmt) {
    if (stmt.is<ast::For>() || stmt.is<ast::While>()) {
      names.merge(assigned_names({&stmt}));
    }
  });
  return names;
}

}  // namespace cudapy::lowering::jit
