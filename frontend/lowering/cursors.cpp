#include "frontend/lowering/cursors.h"

#include <algorithm>

#include "frontend/arrays/state.h"
#include "frontend/lowering/aggregates.h"
#include "frontend/lowering/expressions.h"
#include "frontend/lowering/generators.h"
#include "frontend/lowering/statements.h"
#include "frontend/lowering/syntax_queries.h"
#include "frontend/prelude/prelude.h"

// A place is a tuple of the iterable and then:
// - for a sequence, a position;
// - for a comprehension, its variables, and the place of each clause that has begun;
// - for a generator function, an entry for its start and one for each `yield`, of which at most one is bound.
namespace cudapy::lowering {
namespace {

using Taker = std::function<void(const Object&)>;
/// The statements around a `yield`, from the outermost, and then its own.
using Trail = std::span<const ast::Stmt* const>;

/// Moves on the place in that slot. Gives the item, which is unbound if there is none.
Object pull(Context& context, Slot place);

void put(Context& context, Slot slot, Object object) {
  context.variables.set(slot, {std::move(object), context.location});
}

Slot allocate_slots(Context& context, std::size_t count, const void* owner) {
  return context.variables.allocate(count, mix(mix(context.path, owner), count));
}

/// What `count` slots from `first` on hold.
Objects contents(const Context& context, Slot first, std::size_t count) {
  Objects objects;
  for (Slot i = 0; i < count; ++i) {
    objects.push_back(context.variables[first + i].object);
  }
  return objects;
}

void restore(Context& context, Slot first, std::span<const Object> objects) {
  for (const Object& object : objects) {
    put(context, first++, object);
  }
}

/// Runs `take` where the object is bound, and `otherwise` where it is not.
void if_bound(Context& context, const Object& object, const Taker& take, const Action& otherwise) {
  const bool varies = object.is(Kind::MaybeBound);
  const Producer with_value = [&] {
    take(usable(context, varies ? object.items.front() : object));
    return Object();
  };
  const Producer without = [&] {
    otherwise();
    return Object();
  };
  if (context.code().reachable()) {
    branch(context, varies ? object.atoms.front() : Atom::boolean(!object.is(Kind::Unbound)), with_value,
           without);
  }
}

Object pull_from_sequence(Context& context, Slot place, const Objects& parts) {
  const Object& sequence = parts.front();
  const Atom position = parts.back().atoms.front();
  const Producer take = [&] {
    put(context, place,
        Object::tuple({sequence, Number::of(context.code().add(position, Atom::integer(1)))}));
    return item_at(context, sequence, position);
  };
  const Atom length = length_of(context, sequence);
  return branch(context, context.code().less(position, length), take, [] { return Object(); });
}

/// One step of a comprehension.
class ComprehensionStep {
 public:
  ComprehensionStep(Context& context, Slot place, const Objects& parts)
      : context_(context),
        place_(place),
        generator_(parts.front()),
        scope_(*generator_.capture().scope),
        activation_(context, {generator_.capture(), generator_.capture().environment->source}, nullptr),
        places_(allocate_slots(context, scope_.clauses().size(), &scope_.clauses())) {
    restore(context, context.environment().base, parts[1].items);
    restore(context, places_, std::span(parts).subspan(2));
  }

  Object run() {
    return run_scope(context_, {}, [&](Junction& done) {
      open_loop(context_, {&scope_}, {}, [&](Junction& next, Junction& /*exit*/) {
        advance(scope_.clauses().size() - 1, next, done);
      });
      return Object();
    });
  }

 private:
  /// Takes one item of the innermost clause that has begun, up to that one.
  void advance(std::size_t level, Junction& next, Junction& done) {
    const auto slot = static_cast<Slot>(places_ + level);
    const Action end_clause = [&] {
      if (level == 0) {
        stop(done, {});
      } else {
        put(context_, slot, {});
      }
    };
    const Taker step = [&](const Object& place) {
      put(context_, slot, place);
      if_bound(
          context_, pull(context_, slot), [&](const Object& item) { take(level, item, next, done); },
          end_clause);
    };
    if_bound(context_, Object(context_.variables[slot].object), step,
             [&] { advance(level - 1, next, done); });
  }

  void take(std::size_t level, const Object& item, Junction& next, Junction& done) {
    const ast::Comprehension& clause = scope_.clauses()[level];
    assign(context_, *clause.target, item);
    skip_unless(context_, clause.ifs, next);
    if (level + 1 == scope_.clauses().size()) {
      stop(done, evaluate_or_none(context_, scope_.expression()));
    } else {
      const Object inner = evaluate_sequence(context_, *scope_.clauses()[level + 1].iter);
      put(context_, places_ + level + 1, first_place(context_, inner));
    }
  }

  void stop(Junction& done, Object item) {
    Objects parts{generator_, Object::tuple(contents(context_, context_.environment().base, scope_.size()))};
    std::ranges::move(contents(context_, places_, scope_.clauses().size()), std::back_inserter(parts));
    put(context_, place_, Object::tuple(std::move(parts)));
    done.arrive(std::move(item));
  }

  Context& context_;
  Slot place_;
  const Object& generator_;
  const Scope& scope_;
  Activation activation_;
  Slot places_;
};

template <typename Node>
const Node* expression_of(const ast::Stmt& stmt) {
  const auto* alone = stmt.as<ast::ExprStmt>();
  return alone != nullptr ? alone->value->as<Node>() : nullptr;
}

void find_trails(const ast::Body& body, ast::Body& around, std::vector<ast::Body>& trails) {
  for (const ast::Stmt* stmt : body) {
    around.push_back(stmt);
    if (expression_of<ast::Yield>(*stmt) != nullptr || expression_of<ast::YieldFrom>(*stmt) != nullptr) {
      trails.push_back(around);
    } else if (!stmt->is<ast::FunctionDef>()) {
      find_trails(ast::children(*stmt).stmts, around, trails);
    }
    around.pop_back();
  }
}

std::vector<ast::Body> trails_of(const Routine& routine) {
  ast::Body around;
  std::vector<ast::Body> trails;
  find_trails(routine.code.scope->def()->body, around, trails);
  return trails;
}

/// The blocks of a compound statement. A loop's body is the first.
std::vector<const ast::Body*> blocks_of(const ast::Stmt& stmt) {
  if (const auto* loop = stmt.as<ast::For>()) {
    return {&loop->body, &loop->orelse};
  }
  if (const auto* loop = stmt.as<ast::While>()) {
    return {&loop->body, &loop->orelse};
  }
  if (const auto* choice = stmt.as<ast::If>()) {
    return {&choice->body, &choice->orelse};
  }
  std::vector<const ast::Body*> blocks;
  for (const ast::MatchCase& each : stmt.as<ast::Match>()->cases) {
    blocks.push_back(&each.body);
  }
  return blocks;
}

const ast::Body& block_with(const ast::Stmt& outer, const ast::Stmt* inner) {
  const std::vector<const ast::Body*> blocks = blocks_of(outer);
  return **std::ranges::find_if(
      blocks, [&](const ast::Body* block) { return std::ranges::count(*block, inner) > 0; });
}

ast::Body statements_after(const ast::Body& body, const ast::Stmt* stmt) {
  return {std::ranges::find(body, stmt) + 1, body.end()};
}

/// One step of a generator function, from one of its entries. An entry holds the variables, and the place of
/// each statement on its trail.
class FunctionStep {
 public:
  FunctionStep(Context& context, Slot place, const Object& suspended, Junction& done)
      : context_(context),
        place_(place),
        suspended_(suspended),
        done_(done),
        routine_(routine_of(context, suspended)),
        trails_(trails_of(routine_)),
        parameters_(suspended.items.begin() + 1, suspended.items.end()),
        activation_(context, routine_, &parameters_) {
    for (const ast::Body& trail : trails_) {
      for (const ast::Stmt* stmt : trail) {
        places_.try_emplace(stmt, allocate_slots(context, 1, stmt));
      }
    }
  }

  void run(std::size_t entry, const Objects& saved) {
    const Scope& scope = *routine_.code.scope;
    const LoopSource source;
    const LoopBody refuse = [&](const Object& /*item*/, Junction& /*next*/) {
      context_.fail("this generator is read in steps, so each 'yield' must be a statement of its own");
    };
    const Consumer consumer{source, refuse, context_.frame,
                            [&](const ast::Stmt& stmt) { return intercept(stmt); }};
    activation_.frame().consumer = &consumer;
    run_scope(context_, {}, [&](Junction& on_return) {
      activation_.frame().on_return = &on_return;
      if (entry == 0) {
        run_block(context_, scope.def()->body);
        return Object();
      }
      const Trail trail = trails_[entry - 1];
      restore(context_, context_.environment().base, std::span(saved).first(scope.size()));
      for (std::size_t i = 0; i < trail.size(); ++i) {
        put(context_, places_.at(trail[i]), saved[scope.size() + i]);
      }
      resume(scope.def()->body, trail);
      return Object();
    });
    if (context_.code().reachable()) {
      stop(Objects(trails_.size() + 1), {});
    }
  }

 private:
  bool intercept(const ast::Stmt& stmt) {
    const auto* loop = stmt.as<ast::For>();
    const auto* delegation = expression_of<ast::YieldFrom>(stmt);
    if (const auto* yield = expression_of<ast::Yield>(stmt)) {
      wait_at(stmt, yield->value != nullptr ? evaluate_or_none(context_, *yield->value) : Object::none());
      return true;
    }
    if (!places_.contains(&stmt) || (loop == nullptr && delegation == nullptr)) {
      return false;
    }
    const Object iterable = evaluate(context_, loop != nullptr ? *loop->iter : *delegation->value);
    put(context_, places_.at(&stmt), first_place(context_, iterable));
    go_on_with(stmt);
    return true;
  }

  /// Runs what is left of a loop, or of a `yield from`.
  void go_on_with(const ast::Stmt& stmt) {
    if (stmt.is<ast::While>()) {
      run_block(context_, {&stmt});
      return;
    }
    const auto* loop = stmt.as<ast::For>();
    const Slot place = places_.at(&stmt);
    if (loop == nullptr) {
      if_bound(context_, pull(context_, place), [&](const Object& item) { wait_at(stmt, item); }, [] {});
      return;
    }
    run_scope(context_, {}, [&](Junction& after) {
      open_loop(context_, {&stmt}, {}, [&](Junction& next, Junction& exit) {
        const Taker iterate = [&](const Object& item) {
          assign(context_, *loop->target, item);
          in_loop(after, next, [&] { run_block(context_, loop->body); });
        };
        if_bound(context_, pull(context_, place), iterate, [&] { exit.arrive(); });
      });
      run_block(context_, loop->orelse);
      return Object();
    });
  }

  void in_loop(Junction& on_break, Junction& on_continue, const Action& action) {
    const Override breaks(context_.frame->on_break, &on_break);
    const Override continues(context_.frame->on_continue, &on_continue);
    action();
  }

  /// Runs a block from the end of the trail.
  void resume(const ast::Body& body, Trail trail) {
    const ast::Stmt& stmt = *trail.front();
    const Visit at(context_, stmt.span);
    if (trail.size() > 1) {
      resume_within(stmt, trail.subspan(1));
    } else if (expression_of<ast::YieldFrom>(stmt) != nullptr) {
      go_on_with(stmt);
    }
    run_block(context_, statements_after(body, &stmt));
  }

  void resume_within(const ast::Stmt& stmt, Trail trail) {
    const ast::Body& block = block_with(stmt, trail.front());
    if (stmt.is<ast::If>() || stmt.is<ast::Match>() || &block != blocks_of(stmt).front()) {
      resume(block, trail);
      return;
    }
    run_scope(context_, {}, [&](Junction& after) {
      run_scope(context_, {}, [&](Junction& next) {
        in_loop(after, next, [&] { resume(block, trail); });
        return Object();
      });
      if (context_.code().reachable()) {
        go_on_with(stmt);
      }
      return Object();
    });
  }

  /// The variables that may be read after the end of the trail.
  NameSet live_after(Trail trail) const {
    const Scope& scope = *routine_.code.scope;
    NameSet live = scope.captured();
    for (const ast::Stmt* around : trail.first(trail.size() - 1)) {
      live.merge(scope.flow(*around).live_after);
      live.merge(scope.flow(*around).live_at_head);
    }
    const ast::Body& block =
        trail.size() > 1 ? block_with(*trail[trail.size() - 2], trail.back()) : scope.def()->body;
    for (const std::string_view name : mentioned_names({.stmts = statements_after(block, trail.back())})) {
      if (const std::optional<std::size_t> index = scope.find(name)) {
        live.insert(*index);
      }
    }
    return live;
  }

  void wait_at(const ast::Stmt& stmt, const Object& item) {
    const auto trail = std::ranges::find(trails_, &stmt, [](const ast::Body& each) { return each.back(); });
    const NameSet live = live_after(*trail);
    Objects saved = contents(context_, context_.environment().base, routine_.code.scope->size());
    for (std::size_t i = 0; i < saved.size(); ++i) {
      saved[i] = live.contains(i) ? saved[i] : Object();
    }
    for (const ast::Stmt* around : *trail) {
      saved.push_back(context_.variables[places_.at(around)].object);
    }
    Objects entries(trails_.size() + 1);
    entries[trail - trails_.begin() + 1] = Object::tuple(std::move(saved));
    stop(std::move(entries), item);
  }

  void stop(Objects entries, const Object& item) {
    entries.insert(entries.begin(), suspended_);
    put(context_, place_, Object::tuple(std::move(entries)));
    done_.arrive(item);
  }

  Context& context_;
  Slot place_;
  const Object& suspended_;
  Junction& done_;
  Routine routine_;
  std::vector<ast::Body> trails_;
  Objects parameters_;
  Activation activation_;
  std::map<const ast::Stmt*, Slot> places_;
};

Object pull_from_function(Context& context, Slot place, const Objects& parts) {
  return run_scope(context, {}, [&](Junction& done) {
    for (std::size_t entry = 0; entry + 1 < parts.size(); ++entry) {
      const Override path(context.path, mix(context.path, entry));
      const Taker step = [&](const Object& saved) {
        FunctionStep(context, place, parts.front(), done).run(entry, saved.items);
      };
      if_bound(context, parts[entry + 1], step, [] {});
    }
    return Object();
  });
}

Object pull(Context& context, Slot place) {
  const Object& held = context.variables[place].object;
  if (held.is(Kind::Conflict)) {
    context.fail(
        "this iterator is read in steps, but its place cannot be kept ({}); make a list() of it first",
        held.problem().message);
  }
  const Objects parts = held.items;
  if (parts.front().is(Kind::Suspended)) {
    return pull_from_function(context, place, parts);
  }
  return has_positions(parts.front()) ? pull_from_sequence(context, place, parts)
                                      : ComprehensionStep(context, place, parts).run();
}

}  // namespace

Object first_place(Context& context, const Object& iterable) {
  const Object source = as_sequence(context, iterable);
  const bool is_generator = source.is(Kind::Generator);
  if (is_generator &&
      source.capture().environment->source->function == prelude_function("iterators", "iter")) {
    return first_place(context, source.items.front());
  }
  if (has_positions(source)) {
    return Object::tuple({source, Number::integer(0)});
  }
  Objects parts{source};
  if (is_generator) {
    parts.push_back(Object::tuple(Objects(source.capture().scope->size())));
    parts.push_back(first_place(context, source.items.front()));
    parts.resize(source.capture().scope->clauses().size() + 2);
  } else {
    parts.push_back(Object::tuple({}));
    parts.resize(trails_of(routine_of(context, source)).size() + 2);
  }
  return Object::tuple(std::move(parts));
}

Object advance_cursor(Context& context, const Object& cursor) {
  const Slot place = allocate_slots(context, 1, context.node);
  put(context, place, get_field(context, cursor, 0));
  const Object item = pull(context, place);
  usable(context, {});
  set_field(context, cursor, 0, usable(context, context.variables[place].object));
  put(context, place, {});
  return run_scope(context, {}, [&](Junction& done) {
    if_bound(context, item, [&](const Object& value) { done.arrive(Object::tuple({value})); }, [] {});
    return Object::none();
  });
}

bool holds_iterator(const Object& object) {
  return is_iterator(object) || (object.is_tuple() && std::ranges::any_of(object.items, holds_iterator));
}

Object shareable(Context& context, Object object) {
  if (is_iterator(object)) {
    return call_prelude(context, "iterators", "cursor", {object});
  }
  for (std::size_t i = 0; object.is_tuple() && i < object.items.size(); ++i) {
    const Override path(context.path, mix(context.path, i));
    object.items[i] = shareable(context, std::move(object.items[i]));
  }
  return object;
}

CallArguments shareable(Context& context, CallArguments arguments) {
  arguments.positional = shareable(context, Object::tuple(std::move(arguments.positional))).items;
  for (auto& [name, value] : arguments.keywords) {
    value = shareable(context, std::move(value));
  }
  return arguments;
}

void bind_variable(Context& context, Slot slot, Object value) {
  if (holds_iterator(value) &&
      arrays::state_of(context).choices.in_memory.contains(context.variables.key_of(slot))) {
    value = shareable(context, std::move(value));
  }
  context.variables.set(slot, {std::move(value), context.location});
}

}  // namespace cudapy::lowering
