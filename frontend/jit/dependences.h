// What the text of a `prange` loop says about the ways in which its iterations depend on each other.
#pragma once

#include <string_view>
#include <vector>

#include "frontend/jit/syntax_queries.h"

namespace cudapy::lowering::jit {

/// A name that the loop mentions only in updates of one sort, such as `s += x` or `m = max(m, x)`.
struct Reduction {
  std::string_view name;
  std::string merge;  ///< The built-in that combines two partial results.
};

std::vector<Reduction> find_reductions(Context& context, const ast::Body& body);

/// The path of the built-in that a name or a dotted name stands for; else empty.
std::string builtin_named(Context& context, const ast::Expr& expr);

/// Whether it is one of a reduction's operators, and takes its operands in either order.
bool commutes(ast::Operator op);
/// Whether the two differ only in the iteration whose element they name.
bool are_neighbours(const Context& context, const ast::Subscript& first, const ast::Subscript& second,
                    std::string_view counter);

/// Refuses `break` and `return`.
void refuse_exits(Context& context, const ast::Body& body);
/// Refuses a loop of unit steps that always writes `a[i]` and reads a neighbour such as `a[i - 1]`.
void refuse_recurrences(Context& context, const ast::For& loop, const Names& assigned);

}  // namespace cudapy::lowering::jit
