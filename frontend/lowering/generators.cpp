#include "frontend/lowering/generators.h"

#include "frontend/lowering/aggregates.h"
#include "frontend/lowering/limits.h"
#include "frontend/lowering/syntax_queries.h"

namespace cudapy::lowering {
namespace {

/// The generator's own loops take all of the consumer's variables to be live, and would carry these.
void forget_dead_variables(Context& context, const LoopSource& source) {
  if (source.flow == nullptr || !context.code().reachable()) {
    return;
  }
  for (const std::size_t index : source.flow->assigned) {
    if (const auto slot = static_cast<Slot>(source.environment->base + index);
        !source.live_at_head().contains(slot)) {
      context.variables.set(slot, {});
    }
  }
}

}  // namespace

Object suspend_call(Context& context, const Routine& routine, Objects parameters) {
  parameters.insert(parameters.begin(), routine.code.environment != nullptr
                                            ? Object::capturing(Kind::Closure, routine.code, {})
                                            : Object::of_host(routine.source->function));
  return call_prelude(context, "iterators", "iter", {Object(Kind::Suspended, std::move(parameters))});
}

Routine routine_of(Context& context, const Object& suspended) {
  const Object& function = suspended.items.front();
  if (function.is(Kind::Closure)) {
    return {function.capture(), function.capture().environment->source};
  }
  const HostFunction& source = context.host.function(*function.host<std::shared_ptr<const Function>>());
  return {{source.scope}, &source};
}

void resume_call(Context& context, const LoopSource& source, const Object& suspended, const LoopBody& body) {
  const Routine routine = routine_of(context, suspended);
  int depth = 0;
  for (const Frame* frame = context.frame; frame != nullptr; frame = frame->caller) {
    depth += frame->environment->scope == routine.code.scope ? 1 : 0;
  }
  if (depth > kMaxDataDepth) {
    context.fail(
        "a generator function can call itself only to a depth that is known at compile time, of at most {}; "
        "keep a list as a stack",
        kMaxDataDepth);
  }
  const Consumer consumer{source, body, context.frame};
  forget_dead_variables(context, source);
  run_generator(context, routine, {suspended.items.begin() + 1, suspended.items.end()}, consumer);
}

Objects yielded_items(Context& context, const Object& suspended) {
  const Slot slot = context.variables.allocate(1, mix(context.path, context.node));
  context.variables.set(slot, {Object::tuple({}), context.location});
  const auto items_so_far = [&] {
    const Object& items = context.variables[slot].object;
    if (!items.is_tuple()) {
      context.fail("the number of this generator's items is not known at compile time; use a loop or list()");
    }
    return items.items;
  };
  resume_call(context, {.node = context.node, .unrolls = true}, suspended,
              [&](const Object& item, Junction& /*next*/) {
                Objects items = items_so_far();
                items.push_back(item);
                context.variables.set(slot, {make_tuple(context, std::move(items)), context.location});
              });
  usable(context, {});
  return items_so_far();
}

void yield_item(Context& context, const Object& item) {
  const Consumer* consumer = context.frame->consumer;
  if (consumer == nullptr) {
    context.fail("a kernel cannot yield; store the values in an array");
  }
  const Override path(context.path, mix(context.path, context.node));
  const Override back(context.frame, consumer->frame);
  run_scope(context, consumer->source.live_at_head(), [&](Junction& next) {
    consumer->body(item, next);
    return Object();
  });
  forget_dead_variables(context, consumer->source);
}

bool unrolls_for_consumer(const Context& context, const ast::Body& body) {
  bool yields = false;
  if (context.frame->consumer != nullptr && context.frame->consumer->source.unrolls) {
    each_expression({.stmts = body}, [&](const ast::Expr& expr) {
      yields = yields || expr.is<ast::Yield>() || expr.is<ast::YieldFrom>();
    });
  }
  return yields;
}

}  // namespace cudapy::lowering
