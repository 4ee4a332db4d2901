// Indexing and slicing.
#pragma once

#include "frontend/lowering/context.h"

namespace cudapy::lowering {

Object get_item(Context& context, const Object& object, const Object& index);
void set_item(Context& context, const Object& object, const Object& index, const Object& value);

/// Whether `index` has one integer for each axis.
bool names_element(const View& array, const Object& index);
/// The part of an array that `index` selects. One element is a view of rank 0.
View select_view(Context& context, const View& array, const Object& index);
/// Drops the first axis at a position that is known to be in range.
View view_at(Context& context, View array, Atom position);
/// What reading a selection gives: the element if the rank is 0, else the view.
Object element_or_view(Context& context, const View& view);

bool has_no_axes(const Object& object);
/// The element of an array with no axes. Anything else stays as it is.
Object as_element(Context& context, const Object& object);

/// The length of `range(start, stop, step)`, for a step that is not zero.
Atom range_length(Context& context, Atom start, Atom stop, Atom step);

}  // namespace cudapy::lowering
