// Iterators that keep their place between items.
//
// A loop normally takes all of a generator's items in one go (`generators.h`). One that is read in steps, as
// by `next()` twice or beside another in `zip`, becomes a *cursor*: an instance of `Cursor` in
// `prelude/iterators.py`, whose field holds its *place* as a value, which is joined like any other. Each step
// lowers the code from every `yield` at which the generator may wait to those that can follow it.
#pragma once

#include "frontend/lowering/calls.h"

namespace cudapy::lowering {

/// The place before the first item.
Object first_place(Context& context, const Object& iterable);
/// Moves a cursor on. Gives a tuple of its next item, or None.
Object advance_cursor(Context& context, const Object& cursor);

/// Whether it is an iterator, or a tuple with one in it.
bool holds_iterator(const Object& object);
/// With a cursor in the place of each of those, so that they may have several readers.
Object shareable(Context& context, Object object);
CallArguments shareable(Context& context, CallArguments arguments);
/// Assigns a variable. An iterator becomes a cursor if an earlier lowering has read that variable twice.
void bind_variable(Context& context, Slot slot, Object value);

}  // namespace cudapy::lowering
