// Dicts whose keys are known at compile time, and which are not changed: arguments, captured ones, displays
// and `**kwargs`. Of a captured dict, only the values that are read are compiled in. Any other dict that a
// thread makes is a `Table` of `prelude/containers.py`.
#pragma once

#include "frontend/lowering/calls.h"
#include "frontend/lowering/junction.h"

namespace cudapy::lowering {

using Keywords = std::vector<std::pair<std::string, Object>>;

Object make_dict(Objects keys, Objects values);
Object make_dict(const Keywords& keywords);
/// `dict(pairs)`, for any iterable.
Object dict_of_pairs(Context& context, const Object& pairs);
Object evaluate_dict(Context& context, const ast::Dict& display);

inline const Objects& keys_of(const Object& dict) { return dict.items.front().items; }
Objects dict_values(Context& context, const Object& dict);
/// A tuple for each key and its value. It takes a `Table` too, if its length is known.
Objects entries_of(Context& context, const Object& dict);
/// For `**dict`.
Keywords keywords_of(Context& context, const Object& dict);

/// Call it before changing what may be a `Dict`. If a thread made it, lowering starts again with a `Table`.
void refuse_change(Context& context, const Object& object);
/// Whether it is an instance of that class of `prelude/containers.py`.
bool is_container(const Object& object, std::string_view of_class);

Atom has_key(Context& context, const Object& dict, const Object& key);
/// `dict[key]`. Given `if_missing`, a key that is not there gives that, and is no error.
Object look_up(Context& context, const Object& dict, const Object& key, const Producer& if_missing = {});

}  // namespace cudapy::lowering
