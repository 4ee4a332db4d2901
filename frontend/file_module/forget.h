#pragma once

#include "frontend/file_module/objects.h"

namespace cudapy::file_module {

/// What stands for a value that the statement on `line` computes in a way that we gave up on.
value::Opaque unknown_value(int line, const GiveUp& failure);

/// Accounts for code that could not be followed: the names that it binds become unknown, and so do the lists,
/// arrays and globals that it, or a function that it names, might change.
void forget(const ast::Stmt& stmt, Scope& scope, const GiveUp& failure);
void forget(const ast::Expr& expr, Scope& scope, const GiveUp& failure);

}  // namespace cudapy::file_module
