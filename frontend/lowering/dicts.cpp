#include "frontend/lowering/dicts.h"

#include <algorithm>

#include "frontend/arrays/state.h"
#include "frontend/lowering/aggregates.h"
#include "frontend/lowering/calls.h"
#include "frontend/lowering/choices.h"
#include "frontend/lowering/cursors.h"
#include "frontend/lowering/expressions.h"
#include "frontend/lowering/iteration.h"
#include "frontend/lowering/lists.h"
#include "frontend/lowering/names.h"
#include "frontend/lowering/operators.h"
#include "frontend/prelude/prelude.h"

namespace cudapy::lowering {
namespace {

Object value_at(Context& context, const Object& dict, std::size_t position) {
  const Object& values = dict.items.back();
  const auto* captured = values.host<std::shared_ptr<const Namespace>>();
  return captured != nullptr ? import_value(context, (*captured)->item(position, context.host.guards()))
                             : usable(context, values.items[position]);
}

Atom is_key(Context& context, const Object& candidate, const Object& key) {
  const bool may_be =
      key.is(Kind::Choice) || candidate.is(Kind::Choice) ||
      (candidate.is(Kind::Number) == key.is(Kind::Number) && candidate.host<value::Opaque>() == nullptr);
  return may_be ? truth(context, compare(context, ast::CompareOperator::Eq, candidate, key))
                : Atom::boolean(false);
}

/// The position of the key, or -1.
Atom find_key(Context& context, const Object& dict, const Object& key) {
  if (key.is(Kind::Choice)) {
    const Use find = [&](const Object& each) -> Object { return Number::of(find_key(context, dict, each)); };
    return usable(context, for_each_alternative(context, key, find)).atoms.front();
  }
  Atom position = Atom::integer(-1);
  for (std::int64_t i = 0; const Object& candidate : keys_of(dict)) {
    const Atom is_it = is_key(context, candidate, key);
    position = context.code().select(is_it, Atom::integer(i++), position);
  }
  return position;
}

[[noreturn]] void refuse_key(Context& context, const Object& dict, const Object& key) {
  const auto* name = key.host<std::string>();
  if (name == nullptr) {
    context.raise(ErrorKind::Raised, "the dict has no such key", {"KeyError"});
  }
  std::vector<std::string> names;
  for (const Object& candidate : keys_of(dict)) {
    if (const auto* text = candidate.host<std::string>()) {
      names.push_back(*text);
    }
  }
  context.fail("the dict has no key '{}'{}", *name, suggestion(*name, names));
}

void add_entry(Context& context, Object& dict, const Object& key, Object value) {
  const Atom position = find_key(context, dict, key);
  if (!position.is_constant()) {
    context.fail("the keys of a dict must be known at compile time; use a list or an array");
  }
  if (position.is(-1)) {
    dict.items.front().items.push_back(key);
    dict.items.back().items.push_back(std::move(value));
  } else {
    dict.items.back().items[position.as_integer()] = std::move(value);
  }
}

}  // namespace

Object make_dict(Objects keys, Objects values) {
  return Object(Kind::Dict, {Object::tuple(std::move(keys)), Object::tuple(std::move(values))});
}

Object make_dict(const Keywords& keywords) {
  Objects keys;
  Objects values;
  for (const auto& [name, value] : keywords) {
    keys.push_back(Object::string(name));
    values.push_back(value);
  }
  return make_dict(std::move(keys), std::move(values));
}

Object dict_of_pairs(Context& context, const Object& pairs) {
  const Key origin = arrays::current_site(context);
  const std::optional<Objects> known = known_items(context, pairs);
  if (!known) {
    return call_prelude(context, "containers", "table", {pairs});
  }
  Objects entries;
  for (const Object& pair : *known) {
    entries.push_back(Object::tuple(items_of(context, pair, 2)));
    if (entries.back().items.size() != 2) {
      context.fail("dict() takes keywords, and one dict or one sequence of pairs");
    }
  }
  const auto has_known_key = [](const Object& entry) { return entry.items.front().is_constant(); };
  if (!std::ranges::all_of(entries, has_known_key) ||
      arrays::state_of(context).choices.in_memory.contains(origin)) {
    return call_prelude(context, "containers", "table", {Object::tuple(std::move(entries))});
  }
  Object dict(Kind::Dict, {Object::aggregate({.origins = {origin}}, {}), Object::tuple({})});
  for (const Object& entry : entries) {
    add_entry(context, dict, entry.items.front(), shareable(context, entry.items.back()));
  }
  return dict;
}

Object evaluate_dict(Context& context, const ast::Dict& display) {
  Objects pairs;
  for (std::size_t i = 0; i < display.keys.size(); ++i) {
    if (display.keys[i] != nullptr) {
      const Object key = evaluate(context, *display.keys[i]);
      pairs.push_back(Object::tuple({key, evaluate_or_none(context, *display.values[i])}));
    } else {
      std::ranges::move(entries_of(context, evaluate(context, *display.values[i])),
                        std::back_inserter(pairs));
    }
  }
  return dict_of_pairs(context, Object::tuple(std::move(pairs)));
}

void refuse_change(Context& context, const Object& object) {
  if (!object.is(Kind::Dict)) {
    return;
  }
  std::set<Key>& tables = arrays::state_of(context).choices.in_memory;
  bool has_chosen = false;
  for (const Key origin : object.items.front().schema().origins) {
    has_chosen |= tables.insert(origin).second;
  }
  if (has_chosen) {
    throw Reconsider();
  }
  context.fail(
      "a dict cannot be changed unless the thread has made it; change a dict() of it, or use an array");
}

bool is_container(const Object& object, std::string_view of_class) {
  const std::shared_ptr<const Class> own = class_of(object);
  return own && own->name() == of_class &&
         own == *prelude_value("containers", of_class)->as<std::shared_ptr<const Class>>();
}

Objects dict_values(Context& context, const Object& dict) {
  Objects values;
  for (std::size_t i = 0; i < keys_of(dict).size(); ++i) {
    values.push_back(value_at(context, dict, i));
  }
  return values;
}

Objects entries_of(Context& context, const Object& dict) {
  if (is_container(dict, "Table")) {
    return items_of(context, *call_method(context, dict, "items", {}));
  }
  if (!dict.is(Kind::Dict)) {
    context.fail("'**' needs a dict, not {}", type_name(dict));
  }
  Objects pairs = dict_values(context, dict);
  for (std::size_t i = 0; i < pairs.size(); ++i) {
    pairs[i] = Object::tuple({keys_of(dict)[i], pairs[i]});
  }
  return pairs;
}

Keywords keywords_of(Context& context, const Object& dict) {
  Keywords keywords;
  for (const Object& entry : entries_of(context, dict)) {
    const Object& key = entry.items.front();
    if (key.host<std::string>() == nullptr) {
      context.fail("'**' needs keys that are strings, not {}", type_name(key));
    }
    keywords.emplace_back(*key.host<std::string>(), entry.items.back());
  }
  return keywords;
}

Atom has_key(Context& context, const Object& dict, const Object& key) {
  const Atom position = find_key(context, dict, key);
  return context.code().at_most(Atom::integer(0), position);
}

Object look_up(Context& context, const Object& dict, const Object& key, const Producer& if_missing) {
  const Atom position = find_key(context, dict, key);
  const Producer if_found = [&] {
    return position.is_constant() ? value_at(context, dict, position.as_integer())
                                  : pick_item(context, dict_values(context, dict), position, "dict");
  };
  const Producer refuse = [&]() -> Object { refuse_key(context, dict, key); };
  return usable(context, branch(context, context.code().at_most(Atom::integer(0), position), if_found,
                                if_missing ? if_missing : refuse));
}

}  // namespace cudapy::lowering
