#include "frontend/lowering/statements.h"

#include <algorithm>
#include <list>

#include "frontend/arrays/operations.h"
#include "frontend/lowering/aggregates.h"
#include "frontend/lowering/attributes.h"
#include "frontend/lowering/choices.h"
#include "frontend/lowering/cursors.h"
#include "frontend/lowering/dialect.h"
#include "frontend/lowering/dicts.h"
#include "frontend/lowering/eager_lists.h"
#include "frontend/lowering/expressions.h"
#include "frontend/lowering/generators.h"
#include "frontend/lowering/iteration.h"
#include "frontend/lowering/list_items.h"
#include "frontend/lowering/lists.h"
#include "frontend/lowering/matching.h"
#include "frontend/lowering/names.h"
#include "frontend/lowering/references.h"
#include "frontend/lowering/subscripts.h"
#include "frontend/lowering/text.h"

namespace cudapy::lowering {
namespace {

bool is_unpacking(const ast::Expr* target) { return target->is<ast::Tuple>() || target->is<ast::List>(); }

/// Whether `name` appears other than as the whole target of an assignment.
bool is_read(std::string_view name, const ast::Children& code) {
  const auto in_expression = [&](const ast::Expr* expr) {
    const auto* found = expr->as<ast::Name>();
    return found != nullptr ? found->id == name : is_read(name, ast::children(*expr));
  };
  const auto in_statement = [&](const ast::Stmt* stmt) {
    ast::Children parts = ast::children(*stmt);
    const auto* plain = stmt->as<ast::Assign>();
    const auto* augmented = stmt->as<ast::AugAssign>();
    if (plain != nullptr || augmented != nullptr) {
      const ast::Expr* target = plain != nullptr ? plain->targets.front() : augmented->target;
      std::erase(parts.exprs, target->is<ast::Name>() ? target : nullptr);
    }
    return is_read(name, parts);
  };
  return std::ranges::any_of(code.exprs, in_expression) || std::ranges::any_of(code.stmts, in_statement);
}

void warn_of_lost_result(Context& context, std::string_view name) {
  const Scope& scope = *context.environment().scope;
  const std::optional<std::size_t> index = scope.find(name);
  const bool in_kernel = context.frame->caller == nullptr && context.frame->on_return == nullptr;
  if (in_kernel && scope.def() != nullptr && index && *index < scope.parameters()->all().size() &&
      !is_read(name, {.stmts = scope.def()->body})) {
    context.warn(
        fmt::format("assigning to the parameter '{0}' changes only this thread's copy, which is never read; "
                    "store into an array, as in {0}[i] = value or cuda.atomic.add({0}, 0, value)",
                    name));
  }
}

void unpack(Context& context, const ast::Exprs& targets, const Object& value) {
  const auto star = std::ranges::find_if(targets, &ast::Expr::is<ast::Starred>);
  const bool has_star = star != targets.end();
  if (value.is(Kind::Number)) {
    context.fail("one {} cannot be unpacked into {} names; use one name, or give it a tuple",
                 type_name(value), targets.size());
  }
  // An iterator whose length is not known goes by way of a list.
  const bool may_vary = context.dialect == nullptr && value.is(Kind::Generator);
  std::optional<Objects> known = may_vary ? known_items(context, value) : std::nullopt;
  Objects items = known ? std::move(*known)
                        : items_of(context, may_vary ? list_from(context, value) : value,
                                   has_star ? std::nullopt : std::optional(targets.size()));
  if (has_star ? items.size() + 1 < targets.size() : items.size() != targets.size()) {
    context.fail("{} values cannot be unpacked into {} names; make the counts agree", items.size(),
                 targets.size());
  }
  if (has_star) {
    const auto first = items.begin() + (star - targets.begin());
    const auto last = items.end() - (targets.end() - star - 1);
    Object rest = derived_list(context, {first, last});
    items.insert(items.erase(first, last), std::move(rest));
  }
  // In `a[i], a[j] = a[j], a[i]`, the first store must not change the second value.
  std::list<Held> waiting;
  for (Object& item : items) {
    waiting.emplace_back(context, std::move(item));
  }
  for (const ast::Expr* target : targets) {
    const Object item = waiting.front().take();
    waiting.pop_front();
    const auto* starred = target->as<ast::Starred>();
    assign(context, starred != nullptr ? *starred->value : *target, item);
  }
}

void run_assignment(Context& context, const ast::Exprs& targets, const ast::Expr& expr) {
  const auto* name = targets.front()->as<ast::Name>();
  const bool names_result = name != nullptr && !context.in_prelude();
  const Override naming(context.assigned_name, names_result ? std::string_view(name->id) : "");
  const bool is_unpacked = std::ranges::all_of(targets, is_unpacking);
  const Object value = is_unpacked ? evaluate_iterable(context, expr) : evaluate_or_none(context, expr);
  ask_dialect(context, &Dialect::before_assigning, *targets.back(), value);
  Held waiting(context, targets.size() > 1 ? shareable(context, value) : value);
  for (const ast::Expr* target : targets) {
    assign(context, *target, waiting.get());
  }
}

void run(Context& context, const ast::Stmt& stmt, const ast::Assign& node) {
  if (!ask_dialect(context, &Dialect::run, stmt)) {
    run_assignment(context, node.targets, *node.value);
  }
}

void run(Context& context, const ast::Stmt& /*stmt*/, const ast::AnnAssign& node) {
  if (node.value != nullptr) {
    run_assignment(context, {node.target}, *node.value);
  }
}

void run(Context& context, const ast::Stmt& stmt, const ast::AugAssign& node) {
  if (ask_dialect(context, &Dialect::run, stmt)) {
    return;
  }
  const Visit at(context, *node.target);
  const auto updated = [&](const Object& old) { return evaluate_update(context, node.op, old, *node.value); };
  if (const auto* subscript = node.target->as<ast::Subscript>()) {
    const Object object = evaluate(context, *subscript->value);
    const Object index = evaluate(context, *subscript->slice);
    const Object old = get_item(context, object, index);
    if (const Object result = updated(old); !arrays::has_updated(context, object, index, old, result)) {
      set_item(context, object, index, result);
    }
  } else if (const auto* attribute = node.target->as<ast::Attribute>()) {
    Held object(context, evaluate(context, *attribute->value));
    const Object old = get_attribute(context, object.get(), attribute->attr);
    if (const Object result = updated(old); !old.is(Kind::Array) || result != old) {
      set_attribute(context, object.get(), attribute->attr, result);
    }
  } else {
    assign(context, *node.target, updated(evaluate(context, *node.target)));
  }
}

Producer block(Context& context, const ast::Body& body) {
  return [&context, &body] {
    run_block(context, body);
    return Object();
  };
}

LoopSource source_of(const Context& context, const ast::Stmt& stmt) {
  return {&stmt, &context.environment(), &context.environment().scope->flow(stmt)};
}

void run(Context& context, const ast::Stmt& stmt, const ast::If& node) {
  const auto arm = [&](bool is_true) -> Producer {
    return [&context, &node, is_true] {
      assume(context, *node.test, is_true);
      return block(context, is_true ? node.body : node.orelse)();
    };
  };
  branch(context, test(context, *node.test), arm(true), arm(false), source_of(context, stmt).live_after());
}

void run(Context& context, const ast::Stmt& stmt, const ast::Match& node) {
  run_match(context, node, source_of(context, stmt).live_after());
}

void run_loop_body(Context& context, const ast::Body& body, Junction& on_break, Junction& on_continue) {
  const Override breaks(context.frame->on_break, &on_break);
  const Override continues(context.frame->on_continue, &on_continue);
  run_block(context, body);
}

void run(Context& context, const ast::Stmt& stmt, const ast::For& node) {
  if (ask_dialect(context, &Dialect::run, stmt)) {
    return;
  }
  const LoopItems items(context, node);
  LoopSource source = source_of(context, stmt);
  source.unrolls = unrolls_for_consumer(context, node.body);
  run_scope(context, source.live_after(), [&](Junction& after) {
    for_each(context, source, items.iterable(), [&](const Object& item, Junction& next) {
      items.check_sources();
      assign(context, *node.target, item);
      run_loop_body(context, node.body, after, next);
    });
    items.check_sources();
    return block(context, node.orelse)();
  });
}

void run(Context& context, const ast::Stmt& stmt, const ast::While& node) {
  if (ask_dialect(context, &Dialect::run, stmt)) {
    return;
  }
  const LoopSource source = source_of(context, stmt);
  const bool has_else = !node.orelse.empty();
  run_scope(context, source.live_after(), [&](Junction& after) {
    open_loop(context, source, has_else ? LiveSlots() : source.live_after(),
              [&](Junction& next, Junction& exit) {
                const auto leave = [&] {
                  exit.arrive();
                  return Object();
                };
                branch(context, test(context, *node.test), [] { return Object(); }, leave);
                if (context.code().reachable()) {
                  assume(context, *node.test, true);
                }
                run_loop_body(context, node.body, has_else ? after : exit, next);
              });
    return block(context, node.orelse)();
  });
}

void jump(Context& context, Junction* target) {
  if (target == nullptr) {
    context.fail("'break' and 'continue' belong inside a loop; use 'return' to end the thread");
  }
  target->arrive();
}

void run(Context& context, const ast::Stmt& /*stmt*/, const ast::Break& /*node*/) {
  jump(context, context.frame->on_break);
}

void run(Context& context, const ast::Stmt& /*stmt*/, const ast::Continue& /*node*/) {
  jump(context, context.frame->on_continue);
}

void run(Context& context, const ast::Stmt& /*stmt*/, const ast::Return& node) {
  return_from(context, node.value != nullptr ? evaluate_or_none(context, *node.value) : Object::none());
}

void run(Context& context, const ast::Stmt& /*stmt*/, const ast::ExprStmt& node) {
  discard(context, *node.value);
}

void run(Context& context, const ast::Stmt& /*stmt*/, const ast::FunctionDef& node) {
  Objects decorators;
  for (const ast::Expr* decorator : node.decorator_list) {
    decorators.push_back(evaluate(context, *decorator));
  }
  Object function = make_closure(context, context.host.scope(node));
  for (auto decorator = decorators.rbegin(); decorator != decorators.rend(); ++decorator) {
    function = call(context, *decorator, {{function}});
  }
  write_name(context, node.name, function);
}

void end_thread(Context& context, ErrorKind kind, const Text& text, RaisedClass raised = {}) {
  if (text.values.size() > ir::kMaxFailureValues) {
    context.fail("an error's message can carry at most {} numbers; print() the others",
                 ir::kMaxFailureValues);
  }
  context.code().leave(ir::Op::Fail, text.values, context.add_site(kind, text.message, std::move(raised)));
}

void run(Context& context, const ast::Stmt& /*stmt*/, const ast::Assert& node) {
  if (!context.options.checks) {
    return;
  }
  const Atom holds = test(context, *node.test);
  const auto message = [&] {
    Text text;
    text.append(context, node.msg != nullptr
                             ? evaluate(context, *node.msg)
                             : Object::string(fmt::format("assertion failed: {}", context.text(*node.test))));
    return text;
  };
  const auto fail = [&] {
    end_thread(context, ErrorKind::Assertion, message());
    return Object();
  };
  if (holds.is_constant() || (node.msg != nullptr && !node.msg->is<ast::Constant>())) {
    branch(context, holds, [] { return Object(); }, fail);
  } else if (const Text text = message(); text.values.empty()) {
    context.code().effect(ir::Op::Check, {holds}, context.add_site(ErrorKind::Assertion, text.message));
  } else {
    branch(context, holds, [] { return Object(); }, fail);
  }
}

void run(Context& context, const ast::Stmt& /*stmt*/, const ast::Raise& node) {
  if (node.exc == nullptr || node.cause != nullptr) {
    context.fail(
        "a kernel has no exception in hand to raise again or chain; write raise ValueError(\"...\")");
  }
  const auto* with_arguments = node.exc->as<ast::Call>();
  const Object named = evaluate(context, with_arguments != nullptr ? *with_arguments->func : *node.exc);
  const auto* raised = named.host<RaisedClass>();
  if (raised == nullptr || (with_arguments != nullptr && !with_arguments->keywords.empty())) {
    context.fail(
        "'raise' needs an exception class and positional arguments, as in raise ValueError(\"...\")");
  }
  Objects arguments;
  for (const ast::Expr* argument : with_arguments != nullptr ? with_arguments->args : ast::Exprs()) {
    arguments.push_back(evaluate(context, *argument));
  }
  Text text;
  if (!arguments.empty()) {
    text.append(context, arguments.size() == 1 ? arguments.front() : Object::tuple(arguments));
  }
  end_thread(context, ErrorKind::Raised, text, *raised);
}

void remove(Context& context, const ast::Expr& target) {
  const Visit at(context, target);
  if (const auto* name = target.as<ast::Name>()) {
    const std::optional<Slot> slot = find_slot(context.environment(), name->id);
    if (!slot) {
      context.fail("a kernel cannot delete '{}', which lives outside it", name->id);
    }
    context.variables.set(*slot, {{}, context.location});
  } else if (const auto* subscript = target.as<ast::Subscript>()) {
    const Object object = evaluate(context, *subscript->value);
    refuse_change(context, object);
    if (!call_method(context, object, "__delitem__", {evaluate(context, *subscript->slice)})) {
      context.fail("the items of {} cannot be deleted in a kernel; use a list", type_name(object));
    }
  } else {
    context.fail("'del' takes only names and the items of lists in a kernel; assign None instead");
  }
}

void run(Context& context, const ast::Stmt& /*stmt*/, const ast::Delete& node) {
  for (const ast::Expr* target : node.targets) {
    remove(context, *target);
  }
}

void run_other(Context& context, const ast::Stmt& stmt) {
  if (stmt.is<ast::Pass>() || stmt.is<ast::Global>() || stmt.is<ast::Nonlocal>()) {
    return;
  }
  std::string_view advice = "move it out of the function";
  if (stmt.is<ast::Try>()) {
    advice = "test for the condition with 'if', or catch the error around the launch";
  }
  context.fail("{} is not supported in kernels; {}", ast::describe(stmt), advice);
}

template <typename Other>
void run(Context& context, const ast::Stmt& stmt, const Other& /*node*/) {
  run_other(context, stmt);
}

}  // namespace

void run_block(Context& context, const ast::Body& body) {
  for (const ast::Stmt* stmt : body) {
    if (!context.code().reachable()) {
      return;
    }
    const Visit at(context, stmt->span);
    const Consumer* consumer = context.frame->consumer;
    if (consumer == nullptr || !consumer->intercept || !consumer->intercept(*stmt)) {
      std::visit([&](const auto& node) { run(context, *stmt, node); }, stmt->node);
    }
  }
}

void skip_unless(Context& context, const ast::Exprs& conditions, Junction& next) {
  const Producer skip = [&] {
    next.arrive();
    return Object();
  };
  for (const ast::Expr* condition : conditions) {
    usable(context, branch(context, test(context, *condition), [] { return Object(); }, skip));
    assume(context, *condition, true);
  }
}

void assign(Context& context, const ast::Expr& target, const Object& value) {
  const Visit at(context, target);
  if (const auto* name = target.as<ast::Name>()) {
    write_name(context, name->id, value);
    if (value.is(Kind::Number)) {
      warn_of_lost_result(context, name->id);
    }
  } else if (const auto* subscript = target.as<ast::Subscript>()) {
    Held waiting(context, value);
    const Object object = evaluate(context, *subscript->value);
    const Object index = evaluate(context, *subscript->slice);
    set_item(context, object, index, waiting.get());
  } else if (const auto* attribute = target.as<ast::Attribute>()) {
    Held waiting(context, value);
    const Object object = evaluate(context, *attribute->value);
    set_attribute(context, object, attribute->attr, shareable(context, waiting.get()));
  } else {
    unpack(context, ast::children(target).exprs, value);
  }
}

}  // namespace cudapy::lowering
