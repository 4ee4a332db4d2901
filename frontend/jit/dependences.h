// What the text of a `prange` loop says about the ways in which its iterations depend on each other.
#pragma once

#include <string_view>
#include <vector>

#include "frontend/lowering/context.h"

namespace cudapy::lowering::jit {

using Names = std::set<std::string_view>;

/// A name that the loop mentions only in updates of one sort, such as `s += x` or `m = max(m, x)`.
struct Reduction {
  std::string_view name;
  std::string merge;  ///< The built-in that combines two partial results.
};

Names mentioned_names(const ast::Children& code);
Names assigned_names(const ast::Body& body);
/// The targets of the `for` statements.
Names counter_names(const ast::Body& body);
/// Those that are assigned within a loop.
Names looping_names(const ast::Body& body);
std::vector<Reduction> find_reductions(Context& context, const ast::Body& body);

/// The path of the built-in that a name or a dotted name stands for; else empty.
std::string builtin_named(Context& context, const ast::Expr& expr);

/// Refuses `break` and `return`.
void refuse_exits(Context& context, const ast::Body& body);
/// Refuses a loop of unit steps that always writes `a[i]` and reads a neighbour such as `a[i - 1]`.
void refuse_recurrences(Context& context, const ast::For& loop, const Names& assigned);
/// The text of a target such as `total[0]` that every iteration updates; else empty.
std::string_view find_shared_update(const Context& context, const ast::Body& body, const Names& assigned);

/// The augmented assignments to an element, such as `counts[bins[i]] += 1`, whose position does not follow
/// from each counter of `loops` by sums and products. `nest` is the outermost of those loops.
std::set<const ast::Stmt*> find_contended_updates(const ast::Stmt& nest,
                                                  const std::vector<const ast::For*>& loops);

}  // namespace cudapy::lowering::jit
