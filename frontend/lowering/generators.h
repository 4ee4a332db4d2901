// Generator functions.
//
// Calling one runs nothing: it gives a generator over a `Suspended` call. The loop that consumes it lowers
// the function's body in its own place, and its own body at each `yield`. So the two take turns as in Python,
// and no state is kept between items. One that is read in steps needs more; see `cursors.h`.
#pragma once

#include "frontend/lowering/calls.h"
#include "frontend/lowering/iteration.h"

namespace cudapy::lowering {

struct Consumer {
  const LoopSource& source;
  const LoopBody& body;
  Frame* frame = nullptr;
  /// If set, it is offered each statement of the generator, and returns whether it has run it.
  std::function<bool(const ast::Stmt&)> intercept;
};

Object suspend_call(Context& context, const Routine& routine, Objects parameters);
Routine routine_of(Context& context, const Object& suspended);
/// As `for_each`.
void resume_call(Context& context, const LoopSource& source, const Object& suspended, const LoopBody& body);
/// As `items_of`.
Objects yielded_items(Context& context, const Object& suspended);

/// `yield item`
void yield_item(Context& context, const Object& item);
/// Whether a loop with this body must be unrolled, for the sake of `yielded_items`.
bool unrolls_for_consumer(const Context& context, const ast::Body& body);

}  // namespace cudapy::lowering
