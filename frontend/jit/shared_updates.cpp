#include "frontend/jit/shared_updates.h"

#include <algorithm>
#include <ranges>

#include "frontend/jit/dependences.h"

namespace cudapy::lowering::jit {
namespace {

using ast::Operator;

bool keeps_apart(Operator op) {
  return op == Operator::Add || op == Operator::Sub || op == Operator::Mult || op == Operator::LShift;
}

/// Whether `expr` is made of one of the names by sums and products, and so differs when that does.
bool follows_from(const ast::Expr* expr, const Names& names) {
  const auto follows = [&](const ast::Expr* part) { return follows_from(part, names); };
  if (const auto* name = expr->as<ast::Name>()) {
    return names.contains(name->id);
  }
  if (const auto* binary = expr->as<ast::BinOp>()) {
    return keeps_apart(binary->op) && (follows(binary->left) || follows(binary->right));
  }
  return (expr->is<ast::Tuple>() || expr->is<ast::Slice>() || expr->is<ast::UnaryOp>()) &&
         std::ranges::any_of(ast::children(*expr).exprs, follows);
}

/// The counter, and the names that the body computes from it: by assignment, or as the counters of ranges.
/// A later assignment of another sort takes a name out again.
Names names_following(const ast::For& loop) {
  Names names = mentioned_names({.exprs = {loop.target}});
  each_statement(loop.body, [&](const ast::Stmt& stmt) {
    const auto follows = [&](const ast::Expr* part) { return follows_from(part, names); };
    const auto* assign = stmt.as<ast::Assign>();
    const auto* inner = stmt.as<ast::For>();
    const auto* range = inner != nullptr ? inner->iter->as<ast::Call>() : nullptr;
    const bool is_own_range =
        range != nullptr && range->args.size() > 1 && follows(range->args[0]) && follows(range->args[1]);
    const auto* update = stmt.as<ast::AugAssign>();
    std::vector<std::string_view> bound;
    find_bound_names(stmt, bound);
    if ((assign != nullptr && follows(assign->value)) || is_own_range) {
      names.insert(bound.begin(), bound.end());
    } else if (update == nullptr || !keeps_apart(update->op)) {
      std::erase_if(names, [&](std::string_view name) { return std::ranges::count(bound, name) > 0; });
    }
  });
  return names;
}

/// Whether the element is of one of the iteration's `own` arrays, or has a position that follows from
/// `names`.
bool is_own_element(const ast::Expr* target, const Names& names, const Names& own) {
  if (const auto* subscript = target->as<ast::Subscript>()) {
    return follows_from(subscript->slice, names) || is_own_element(subscript->value, names, own);
  }
  const auto* attribute = target->as<ast::Attribute>();
  return attribute != nullptr ? is_own_element(attribute->value, names, own) : mentions_any(target, own);
}

/// The `assigned` names, without those that may be views of what other iterations use: `row = table[key]`.
Names own_names(const ast::Body& body, const Names& following, Names assigned) {
  each_statement(body, [&](const ast::Stmt& stmt) {
    const ast::Expr* source = nullptr;
    if (const auto* loop = stmt.as<ast::For>()) {
      source = loop->iter;
    } else if (const auto* assign = stmt.as<ast::Assign>()) {
      source = assign->value;
    }
    const bool is_view = source != nullptr && (source->is<ast::Name>() || source->is<ast::Subscript>() ||
                                               source->is<ast::Attribute>());
    if (is_view && !is_own_element(source, following, assigned)) {
      std::vector<std::string_view> bound;
      find_bound_names(stmt, bound);
      std::erase_if(assigned, [&](std::string_view name) { return std::ranges::count(bound, name) > 0; });
    }
  });
  return assigned;
}

/// Whether `name` itself is added or subtracted in `expr`.
bool is_signed_term(const ast::Expr* expr, std::string_view name) {
  const auto* binary = expr->as<ast::BinOp>();
  if (binary == nullptr || (binary->op != Operator::Add && binary->op != Operator::Sub)) {
    return is_name(expr, name);
  }
  return is_signed_term(binary->left, name) || is_signed_term(binary->right, name);
}

/// Whether the target is like `out[i + j]`, where `j` is one of the `counters` too, so that the windows of
/// neighbouring iterations overlap.
bool slides(const ast::Expr* target, const ast::For& loop, const Names& following, const Names& counters) {
  const auto* subscript = target->as<ast::Subscript>();
  const auto* counter = loop.target->as<ast::Name>();
  const bool has_step = loop.iter->as<ast::Call>()->args.size() > 2;
  if (subscript == nullptr || counter == nullptr || has_step ||
      is_own_element(subscript->value, following, {})) {
    return false;
  }
  ast::Exprs indices = indices_of(*subscript);
  std::erase_if(indices, [&](const ast::Expr* index) { return !follows_from(index, following); });
  const auto is_window = [&](const ast::Expr* index) {
    const auto has_term = [&](std::string_view name) { return is_signed_term(index, name); };
    return has_term(counter->id) && std::ranges::count_if(counters, has_term) > 1;
  };
  return !indices.empty() && std::ranges::all_of(indices, is_window);
}

/// Whether the two are written alike, apart from spaces.
bool is_same_text(const Context& context, const ast::Expr& first, const ast::Expr& second) {
  const auto is_visible = [](char letter) { return letter != ' '; };
  return std::ranges::equal(context.text(first) | std::views::filter(is_visible),
                            context.text(second) | std::views::filter(is_visible));
}

bool contains_text(const Context& context, const ast::Expr* whole, const ast::Expr& part) {
  bool found = false;
  each_expression({.exprs = {whole}},
                  [&](const ast::Expr& expr) { found = found || is_same_text(context, expr, part); });
  return found;
}

struct Definition {
  const ast::Expr* value = nullptr;
  std::size_t place = 0;  ///< Among the targets, if `value` is unpacked.
};

Definition definition_in(const ast::Assign& assign, std::string_view name) {
  const auto* targets = assign.targets.front()->as<ast::Tuple>();
  if (targets == nullptr) {
    return {assign.value};
  }
  const auto is_own = [&](const ast::Expr* target) { return is_name(target, name); };
  const std::size_t place = std::ranges::find_if(targets->elts, is_own) - targets->elts.begin();
  const auto* values = assign.value->as<ast::Tuple>();
  const bool is_paired = values != nullptr && place < std::min(values->elts.size(), targets->elts.size());
  return is_paired ? Definition{values->elts[place]} : Definition{assign.value, place};
}

/// What a name stands for, if the body assigns it once; else `expr` itself.
Definition definition_of(const ast::Expr* expr, const ast::Body& body) {
  std::vector<const ast::Stmt*> binders;
  each_statement(body, [&](const ast::Stmt& stmt) {
    std::vector<std::string_view> bound;
    find_bound_names(stmt, bound);
    if (std::ranges::any_of(bound, [&](std::string_view name) { return is_name(expr, name); })) {
      binders.push_back(&stmt);
    }
  });
  const auto* assign = binders.size() == 1 ? binders.front()->as<ast::Assign>() : nullptr;
  return assign != nullptr ? definition_in(*assign, expr->as<ast::Name>()->id) : Definition{expr};
}

/// The counters of inner loops over `range(offsets[i], offsets[i + 1])`, as over a row of a sparse matrix.
Names segment_counters(const Context& context, const ast::For& loop) {
  Names names;
  each_statement(loop.body, [&](const ast::Stmt& stmt) {
    const auto* inner = stmt.as<ast::For>();
    const auto* range = inner != nullptr ? inner->iter->as<ast::Call>() : nullptr;
    if (range == nullptr || range->args.size() != 2) {
      return;
    }
    const auto* start = definition_of(range->args[0], loop.body).value->as<ast::Subscript>();
    const auto* stop = definition_of(range->args[1], loop.body).value->as<ast::Subscript>();
    if (start != nullptr && stop != nullptr &&
        are_neighbours(context, *start, *stop, context.text(*loop.target))) {
      names.merge(mentioned_names({.exprs = {inner->target}}));
    }
  });
  return names;
}

/// The quotient or the remainder of a division.
struct Division {
  Operator op = Operator::FloorDiv;
  const ast::Expr* dividend = nullptr;
  const ast::Expr* divisor = nullptr;
};

std::optional<Division> as_division(Definition definition) {
  if (const auto* call = definition.value->as<ast::Call>();
      call != nullptr && is_name(call->func, "divmod") && call->args.size() == 2) {
    return Division{definition.place == 0 ? Operator::FloorDiv : Operator::Mod, call->args[0], call->args[1]};
  }
  const auto* binary = definition.value->as<ast::BinOp>();
  if (binary == nullptr || (binary->op != Operator::FloorDiv && binary->op != Operator::Mod)) {
    return std::nullopt;
  }
  return Division{binary->op, binary->left, binary->right};
}

/// Whether the target is like `a[i // width, i % width]`, which differs whenever the counter does.
bool unravels_counter(const Context& context, const ast::Expr* target, const ast::For& loop,
                      const Names& assigned) {
  std::vector<Division> divisions;
  for (const auto* part = target->as<ast::Subscript>(); part != nullptr;
       part = part->value->as<ast::Subscript>()) {
    for (const ast::Expr* index : indices_of(*part)) {
      const std::optional<Division> division = as_division(definition_of(index, loop.body));
      if (division && is_same_text(context, *division->dividend, *loop.target) &&
          !mentions_any(division->divisor, assigned)) {
        divisions.push_back(*division);
      }
    }
  }
  return divisions.size() == 2 && divisions[0].op != divisions[1].op &&
         is_same_text(context, *divisions[0].divisor, *divisions[1].divisor);
}

}  // namespace

std::optional<ElementUpdate> element_update_in(const Context& context, const ast::Stmt& stmt) {
  const ast::Expr* target = target_of(stmt);
  if (target == nullptr || (!target->is<ast::Subscript>() && !target->is<ast::Attribute>())) {
    return std::nullopt;
  }
  if (const auto* augmented = stmt.as<ast::AugAssign>()) {
    return ElementUpdate{target, augmented->op, augmented->value};
  }
  const ast::Assign& assign = *stmt.as<ast::Assign>();
  if (!contains_text(context, assign.value, *target)) {
    return std::nullopt;
  }
  const auto* binary = assign.value->as<ast::BinOp>();
  if (binary == nullptr || assign.targets.size() != 1) {
    return ElementUpdate{target};
  }
  const bool is_left = is_same_text(context, *binary->left, *target);
  const bool is_right = commutes(binary->op) && is_same_text(context, *binary->right, *target);
  const ast::Expr* operand = is_left ? binary->right : binary->left;
  const bool is_augmented = (is_left || is_right) && !contains_text(context, operand, *target);
  return ElementUpdate{target, binary->op, is_augmented ? operand : nullptr};
}

std::string_view find_shared_update(const Context& context, const ast::Body& body, const Names& assigned) {
  std::string_view found;
  each_statement(body, [&](const ast::Stmt& stmt) {
    const std::optional<ElementUpdate> update = element_update_in(context, stmt);
    if (update && update->target->is<ast::Subscript>() && !mentions_any(update->target, assigned)) {
      found = context.text(*update->target);
    }
  });
  return found;
}

std::set<const ast::Stmt*> find_contended_updates(const Context& context, const ast::Stmt& nest,
                                                  const std::vector<const ast::For*>& loops) {
  const Names assigned = assigned_names({&nest});
  const Names counters = counter_names({&nest});
  std::set<const ast::Stmt*> updates;
  for (const ast::For* loop : loops) {
    const Names following = names_following(*loop);
    const Names own = own_names(loop->body, following, assigned);
    const Names segments = segment_counters(context, *loop);
    const auto is_contended = [&](const ast::Expr* target) {
      if (is_own_element(target, following, own)) {
        return !is_own_element(target, {}, own) && slides(target, *loop, following, counters);
      }
      return !unravels_counter(context, target, *loop, assigned);
    };
    each_statement(loops.back()->body, [&](const ast::Stmt& stmt) {
      const std::optional<ElementUpdate> update = element_update_in(context, stmt);
      // Offsets need not ascend, so `+=` stays atomic; a plain assignment is taken at its word.
      const bool is_in_segment =
          update && stmt.is<ast::Assign>() && is_own_element(update->target, segments, {});
      if (update && !is_in_segment && is_contended(update->target)) {
        updates.insert(&stmt);
      }
    });
  }
  return updates;
}

}  // namespace cudapy::lowering::jit
