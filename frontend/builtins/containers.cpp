// Dicts, and what the prelude's lists are made of.
#include "frontend/builtins/table.h"
#include "frontend/lowering/aggregates.h"
#include "frontend/lowering/arithmetic.h"
#include "frontend/lowering/attributes.h"
#include "frontend/lowering/dicts.h"
#include "frontend/lowering/iteration.h"
#include "frontend/lowering/lists.h"
#include "frontend/lowering/operators.h"

namespace cudapy::lowering {
namespace {

/// A longer list is sorted by loops.
constexpr std::size_t kLongestNetwork = 32;

Atom position_of(const BuiltinCall& call) { return as_index(call.context, call[1], "a list index"); }

Lowering change(void (*action)(const BuiltinCall&)) {
  return [action](const BuiltinCall& call) {
    action(call);
    return Object::none();
  };
}

Object lower_is_short(const BuiltinCall& call) {
  if (!is_stored_list(call[0]) && fixed_items(call.context, call[0]).items.size() > kLongestNetwork) {
    try_storing(call.context, call[0]);
  }
  return Number::boolean(!is_stored_list(call[0]));
}

/// Sorts pairs by their first items, with no branch. Only neighbours are exchanged, so it is stable.
Object lower_network(const BuiltinCall& call) {
  Context& context = call.context;
  Objects pairs = call[0].items;
  for (std::size_t round = 0; round < pairs.size(); ++round) {
    for (std::size_t i = round % 2; i + 1 < pairs.size(); i += 2) {
      const Atom descends = truth(context, compare(context, ast::CompareOperator::Lt,
                                                   pairs[i + 1].items.front(), pairs[i].items.front()));
      if (descends.is_constant()) {
        std::swap(pairs[i], pairs[i + descends.as_integer()]);
        continue;
      }
      std::optional<Object> low = select(context, descends, pairs[i + 1], pairs[i]);
      std::optional<Object> high = select(context, descends, pairs[i], pairs[i + 1]);
      if (!low || !high) {
        context.fail("a list of {} and {} cannot be sorted in a kernel; give the items one type",
                     type_name(pairs[i].items.back()), type_name(pairs[i + 1].items.back()));
      }
      pairs[i] = std::move(*low);
      pairs[i + 1] = std::move(*high);
    }
  }
  return Object::tuple(std::move(pairs));
}

void add_lists(Table& table) {
  table.function("builtins.list", "*", [](const BuiltinCall& call) {
    if (call.rest.size() > 1 || call.context.dialect != nullptr) {
      call.context.fail("list() takes one argument at the most");
    }
    return call.rest.empty() ? new_list(call.context, {}) : list_from(call.context, call.rest.front());
  });
  table.property("_slice.start", [](const BuiltinCall& call) { return call[0].items[0]; });
  table.property("_slice.stop", [](const BuiltinCall& call) { return call[0].items[1]; });
  table.property("_slice.step", [](const BuiltinCall& call) { return call[0].items[2]; });
  table.prelude("builtins.sorted", "lists", "sorted");
  table.function("cudapy._is_list", "x",
                 [](const BuiltinCall& call) { return Number::boolean(is_list(call[0])); });
  table.function("cudapy._is_frozen_list", "x",
                 [](const BuiltinCall& call) { return Number::boolean(is_frozen_list(call[0])); });
  table.function("cudapy._is_constant", "x",
                 [](const BuiltinCall& call) { return Number::boolean(call[0].is_constant()); });
  table.function("cudapy._list_is_short", "list", lower_is_short);
  table.function("cudapy._sort_pairs", "pairs", lower_network);
  table.function("cudapy._list_length", "list",
                 [](const BuiltinCall& call) { return Number::of(list_length(call.context, call[0])); });
  table.function("cudapy._list_item", "list position",
                 [](const BuiltinCall& call) { return list_item(call.context, call[0], position_of(call)); });
  table.function("cudapy._list_set", "list position item", change([](const BuiltinCall& call) {
                   set_list_item(call.context, call[0], position_of(call), call[2]);
                 }));
  table.function("cudapy._list_append", "list item",
                 change([](const BuiltinCall& call) { append_to_list(call.context, call[0], call[1]); }));
  table.function("cudapy._list_extend", "list items",
                 change([](const BuiltinCall& call) { extend_list(call.context, call[0], call[1]); }));
  table.function("cudapy._list_shorten", "list length", change([](const BuiltinCall& call) {
                   shorten_list(call.context, call[0], position_of(call));
                 }));
}

Object lower_items(const BuiltinCall& call) { return Object::tuple(entries_of(call.context, call[0])); }

Object lower_dict(const BuiltinCall& call) {
  Context& context = call.context;
  if (call.rest.size() > 1) {
    context.fail("dict() takes keywords, and one dict or one sequence of pairs");
  }
  Object pairs = call.rest.empty() ? Object::tuple({}) : call.rest.front();
  if (pairs.is(Kind::Dict) || is_container(pairs, "Table")) {
    pairs = lowering::call(context, get_attribute(context, pairs, "items"), {});
  }
  if (!call.keywords.empty()) {
    pairs = Object::tuple(items_of(context, pairs));
    std::ranges::move(entries_of(context, make_dict(call.keywords)), std::back_inserter(pairs.items));
  }
  return dict_of_pairs(context, pairs);
}

void add_dicts(Table& table) {
  table.function("builtins.dict", "* **", lower_dict);
  table.function("_dict.get", "self key default=", [](const BuiltinCall& call) {
    return look_up(call.context, call[0], call[1], [&] { return call[2]; });
  });
  table.function("_dict.keys", "self",
                 [](const BuiltinCall& call) { return Object::tuple(keys_of(call[0])); });
  table.function("_dict.values", "self",
                 [](const BuiltinCall& call) { return Object::tuple(dict_values(call.context, call[0])); });
  table.function("_dict.items", "self", lower_items);
  table.function("_dict.copy", "self",
                 [](const BuiltinCall& call) { return dict_of_pairs(call.context, lower_items(call)); });
  table.function("_dict.clear _dict.pop _dict.setdefault _dict.update", "self * **",
                 change([](const BuiltinCall& call) { refuse_change(call.context, call[0]); }));
  // What calling an enum does.
  table.function("cudapy._member_of", "members name value", [](const BuiltinCall& call) {
    return look_up(call.context, call[0], call[2], [&]() -> Object {
      call.context.raise(ErrorKind::Value, fmt::format("the value is not a valid {}", call.string(1)));
    });
  });
}

}  // namespace

void add_containers(Table& table) {
  add_lists(table);
  add_dicts(table);
}

}  // namespace cudapy::lowering
