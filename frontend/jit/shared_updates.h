// Finds the updates of elements, in the text of a `prange` loop, that several of its iterations may make.
#pragma once

#include <optional>
#include <vector>

#include "frontend/jit/syntax_queries.h"

namespace cudapy::lowering::jit {

/// A statement that stores to an element or a field what it computes from the old value.
struct ElementUpdate {
  const ast::Expr* target = nullptr;
  ast::Operator op = ast::Operator::Add;
  const ast::Expr* operand = nullptr;  ///< Null unless the statement amounts to `target op= operand`.
};

std::optional<ElementUpdate> element_update_in(const Context& context, const ast::Stmt& stmt);

/// The text of a target such as `total[0]` that every iteration updates; else empty.
std::string_view find_shared_update(const Context& context, const ast::Body& body, const Names& assigned);

/// The updates of an element, such as `counts[bins[i]] += 1`, whose position does not follow from each
/// counter of `loops` by sums and products, or as a quotient with its remainder. `nest` is the outermost of
/// those loops.
std::set<const ast::Stmt*> find_contended_updates(const Context& context, const ast::Stmt& nest,
                                                  const std::vector<const ast::For*>& loops);

}  // namespace cudapy::lowering::jit
