#include "frontend/lowering/iteration.h"

#include <algorithm>

#include "frontend/arrays/choices.h"
#include "frontend/arrays/registers.h"
#include "frontend/lowering/aggregates.h"
#include "frontend/lowering/arithmetic.h"
#include "frontend/lowering/attributes.h"
#include "frontend/lowering/choices.h"
#include "frontend/lowering/dialect.h"
#include "frontend/lowering/dicts.h"
#include "frontend/lowering/expressions.h"
#include "frontend/lowering/generators.h"
#include "frontend/lowering/limits.h"
#include "frontend/lowering/lists.h"
#include "frontend/lowering/references.h"
#include "frontend/lowering/statements.h"
#include "frontend/lowering/subscripts.h"

namespace cudapy::lowering {
namespace {

using Clauses = std::span<const ast::Comprehension>;

bool is_long_table(const Object& tuple) {
  if (std::ssize(tuple.items) <= kLongestUnrolledTuple || !tuple.is_constant()) {
    return false;
  }
  const Object first = generalise(tuple.items.front());
  return std::ranges::all_of(tuple.items, [&](const Object& item) { return generalise(item) == first; });
}

/// A tuple in the place of a dict, or of a list that is not stored.
std::optional<Object> as_tuple(Context& context, const Object& sequence) {
  if (sequence.is(Kind::Dict)) {
    return sequence.items.front();
  }
  return is_list(sequence) && !is_stored_list(sequence) ? std::optional(fixed_items(context, sequence))
                                                        : std::nullopt;
}

/// Calls `visit` for each list that a loop over `sequence` goes over.
void visit_lists(const Object& sequence, const std::function<void(const Object&)>& visit) {
  if (is_list(sequence)) {
    visit(sequence);
  } else if (is_iterator(sequence) || sequence.is(Kind::Unrolled)) {
    for (const Object& part : sequence.items) {
      visit_lists(part, visit);
    }
  }
}

/// If the loop is to be unrolled, the most iterations that it can have.
std::optional<std::int64_t> unrolled_length(Context& context, const Object& sequence) {
  if (const std::optional<Object> items = as_tuple(context, sequence)) {
    return unrolled_length(context, *items);
  }
  if (sequence.is(Kind::Unrolled)) {
    return length_of(context, sequence).as_integer();
  }
  if (sequence.is_tuple()) {
    return is_long_table(sequence) ? std::nullopt : std::optional(std::ssize(sequence.items));
  }
  if (sequence.is(Kind::Array)) {
    const View view = sequence.view();
    const bool is_short = arrays::in_registers(view) && view.rank() > 0 && arrays::small_size(view.shape) &&
                          view.shape.front().as_integer() <= arrays::kMaxSelectedElements;
    return is_short ? std::optional(view.shape.front().as_integer()) : std::nullopt;
  }
  if (sequence.is(Kind::Generator) && sequence.items.front().is_constant()) {
    const std::int64_t length = length_of(context, sequence).as_integer();
    return length <= kLongestUnrolledTuple ? std::optional(length) : std::nullopt;
  }
  std::optional<std::int64_t> shortest;
  for (const Object& part : sequence.items) {
    if (const std::optional<std::int64_t> length = unrolled_length(context, part)) {
      shortest = std::min(*length, shortest.value_or(*length));
    }
  }
  return shortest;
}

/// The length of a loop that compiles only if it is unrolled, if it can be.
std::optional<std::int64_t> forced_length(Context& context, const LoopSource& source,
                                          const Object& sequence) {
  // A nest of loops is better refused for its types than for its size.
  const bool is_remedy = context.size < kInliningBudget &&
                         arrays::state_of(context).choices.unrolled.contains(mix(context.path, source.node));
  if (!source.unrolls && !is_remedy) {
    return std::nullopt;
  }
  const Atom length = length_of(context, sequence);
  arrays::prefer_constants(context, {length});
  const bool is_short = length.is_constant() && (source.unrolls || length.bits <= kLongestUnrolledTuple);
  return is_short ? std::optional(length.as_integer()) : std::nullopt;
}

Objects characters_of(std::string_view text) {
  Objects characters;
  while (!text.empty()) {
    const auto continues = [](char byte) { return (static_cast<unsigned char>(byte) & 0xC0U) == 0x80U; };
    const auto size = std::find_if_not(text.begin() + 1, text.end(), continues) - text.begin();
    characters.push_back(Object::string(std::string(text.substr(0, size))));
    text.remove_prefix(size);
  }
  return characters;
}

std::optional<Objects> enum_members(Context& context, const Object& object) {
  const bool may_be_enum = object.host<std::shared_ptr<const Namespace>>() != nullptr;
  std::optional<Object> names =
      may_be_enum ? find_attribute(context, object, "_member_names_") : std::nullopt;
  if (!names || find_attribute(context, object, "_value_")) {
    return std::nullopt;
  }
  for (Object& name : names->items) {
    name = get_item(context, object, name);
  }
  return std::move(names->items);
}

void require_unrollable(Context& context, std::int64_t iterations) {
  if (iterations > kMaxUnrolledIterations || iterations < 0) {
    context.fail("{} iterations are past the limit of {} on unrolling; use a plain loop over range()",
                 static_cast<std::uint64_t>(iterations), kMaxUnrolledIterations);
  }
}

/// Tells the iterations of an unrolled loop apart, for the length of a block.
class Iteration {
 public:
  Iteration(Context& context, std::int64_t count)
      : path_(context.path, mix(context.path, count)),
        iteration_(context.iteration, mix(context.iteration, count)) {}

 private:
  Override<Key> path_;
  Override<Key> iteration_;
};

/// For a loop that counts on its lists keeping their lengths.
class LengthWatch {
 public:
  LengthWatch(Context& context, const Object& sequence) : context_(context) {
    visit_lists(sequence,
                [&](const Object& list) { lengths_.emplace_back(list, list_length(context, list)); });
  }

  void require_same() const {
    constexpr std::string_view kComplaint =
        "this loop changes the length of a list that it goes over; loop over a copy, or use 'while'";
    for (std::size_t i = 0; i < lengths_.size() && context_.code().reachable(); ++i) {
      const auto& [list, before] = lengths_[i];
      const Atom now = list_length(context_, list);
      const Atom is_same = context_.code().equal(now, before);
      if (is_same.is(0)) {
        try_storing(context_, list);
        context_.fail("{}", kComplaint);
      }
      context_.check(is_same, ErrorKind::Value, kComplaint);
    }
  }

 private:
  Context& context_;
  std::vector<std::pair<Object, Atom>> lengths_;
};

void unroll(Context& context, const LoopSource& source, const Object& sequence, std::int64_t most,
            const LoopBody& body) {
  require_unrollable(context, most);
  const Atom length = length_of(context, sequence);
  Held waiting(context, sequence);
  const LengthWatch watch(context, sequence);
  for (std::int64_t i = 0; i < most && context.code().reachable(); ++i) {
    const Iteration iteration(context, i);
    const auto run = [&](Junction& next) {
      body(item_at(context, waiting.get(), Atom::integer(i)), next);
      return Object();
    };
    const Atom is_inside = context.code().less(Atom::integer(i), length);
    branch(
        context, is_inside, [&] { return run_scope(context, source.live_at_head(), run); },
        [] { return Object(); });
    watch.require_same();
  }
}

/// As in Python, the loop ends when its counter reaches the length that the lists have by then.
void loop_over_lists(Context& context, const LoopSource& source, const Object& sequence,
                     const LoopBody& body) {
  const Slot counter = context.variables.allocate(1, mix(context.path, source.node));
  context.variables.set(counter, {Number::integer(0), context.location});
  open_loop(context, source, {}, [&](Junction& next, Junction& exit) {
    const Atom position = context.variables[counter].object.atoms.front();
    const Atom length = length_of(context, sequence);
    const Producer leave = [&] {
      exit.arrive();
      return Object();
    };
    branch(context, context.code().less(position, length), [] { return Object(); }, leave);
    context.variables.set(counter,
                          {Number::of(context.code().add(position, Atom::integer(1))), context.location});
    body(item_at(context, sequence, position), next);
  });
}

std::optional<Bounds> simple_bounds(Context& context, const Object& sequence) {
  if (sequence.is(Kind::Range)) {
    return Bounds{sequence.atoms[0], sequence.atoms[1], sequence.atoms[2]};
  }
  if (!sequence.is(Kind::Reversed) || !sequence.items.front().is(Kind::Range)) {
    return std::nullopt;
  }
  const Atoms& forwards = sequence.items.front().atoms;
  if (!forwards[2].is(1) || !forwards[0].is(0)) {
    return std::nullopt;
  }
  const Atom stop = context.code().binary(ir::Op::Max, forwards[1], Atom::integer(0));
  return Bounds{context.code().sub(stop, Atom::integer(1)), Atom::integer(-1), Atom::integer(-1)};
}

/// One run of a comprehension, whose frame is current except while its consumer takes an item.
class Comprehension {
 public:
  Comprehension(Context& context, const Object& generator)
      : context_(context),
        consumer_(context.frame),
        scope_(*generator.capture().scope),
        first_(generator.items.front()),
        activation_(context, {generator.capture(), generator.capture().environment->source}, nullptr) {}

  void feed(const LoopSource& source, const LoopBody& body) { feed(source, scope_.clauses(), body); }

  Object item(Atom position) {
    assign(context_, *scope_.clauses().front().target, item_at(context_, first_, position));
    return evaluate_or_none(context_, scope_.expression());
  }

  Objects collect() {
    Objects items;
    collect(scope_.clauses(), items);
    return items;
  }

 private:
  Object iterable(Clauses clauses) {
    return clauses.size() == scope_.clauses().size() ? first_
                                                     : evaluate_sequence(context_, *clauses.front().iter);
  }

  void feed(LoopSource source, Clauses clauses, const LoopBody& body) {
    const ast::Comprehension& clause = clauses.front();
    source.node = &clause;
    for_each(context_, source, iterable(clauses), [&](const Object& item, Junction& next) {
      assign(context_, *clause.target, item);
      skip_unless(context_, clause.ifs, next);
      if (clauses.size() > 1) {
        feed(source, clauses.subspan(1), body);
        return;
      }
      const Object element = evaluate_or_none(context_, scope_.expression());
      forget_variables_of(clause);
      const Override back(context_.frame, consumer_);
      body(element, next);
    });
  }

  /// The innermost target is dead once the element is known, so it need not be carried.
  void forget_variables_of(const ast::Comprehension& clause) {
    std::vector<std::string_view> names;
    find_bound_names(*clause.target, names);
    for (const std::string_view name : names) {
      if (const std::size_t index = *scope_.find(name); !scope_.captured().contains(index)) {
        context_.variables.set(context_.environment().base + index, {});
      }
    }
  }

  void collect(Clauses clauses, Objects& items) {
    const ast::Comprehension& clause = clauses.front();
    const auto holds = [&](const ast::Expr* condition) {
      const Visit at(context_, *condition);
      const Atom truth = test(context_, *condition);
      if (!truth.is_constant()) {
        context_.fail(
            "this condition decides a tuple's length, so it must be known at compile time; use a loop");
      }
      return truth.is(1);
    };
    std::int64_t count = 0;
    for (const Object& item : items_of(context_, iterable(clauses))) {
      const Iteration iteration(context_, count++);
      assign(context_, *clause.target, item);
      if (!std::ranges::all_of(clause.ifs, holds)) {
        continue;
      }
      if (clauses.size() > 1) {
        collect(clauses.subspan(1), items);
      } else {
        items.push_back(evaluate_or_none(context_, scope_.expression()));
      }
    }
  }

  Context& context_;
  Frame* consumer_;
  const Scope& scope_;
  const Object& first_;
  Activation activation_;
};

}  // namespace

Object evaluate_sequence(Context& context, const ast::Expr& expr) {
  const bool is_list = expr.is<ast::ListComp>() && ask_dialect(context, &Dialect::makes_list, expr);
  return as_sequence(context, is_list ? evaluate(context, expr) : evaluate_iterable(context, expr));
}

Object as_sequence(Context& context, const Object& given) {
  const Object object = without_start(context, given);
  if (const auto* text = object.host<std::string>()) {
    return make_tuple(context, characters_of(*text));
  }
  if (std::optional<Objects> members = enum_members(context, object)) {
    return Object::tuple(std::move(*members));
  }
  return call_method(context, object, "__iter__", {}).value_or(object);
}

bool has_positions(const Object& sequence) {
  if (!sequence.is(Kind::Generator)) {
    return !sequence.is(Kind::Suspended);
  }
  const Clauses clauses = sequence.capture().scope->clauses();
  return clauses.size() == 1 && clauses.front().ifs.empty() && has_positions(sequence.items.front());
}

bool is_iterator(const Object& object) {
  return object.is(Kind::Generator) || object.is(Kind::Enumerate) || object.is(Kind::Zip) ||
         object.is(Kind::Reversed);
}

Object item_at(Context& context, const Object& sequence, Atom position) {
  if (sequence.is(Kind::Choice)) {
    const Use take = [&](const Object& each) { return item_at(context, each, position); };
    return usable(context, for_each_alternative(context, sequence, take));
  }
  if (is_list(sequence)) {
    return list_item(context, sequence, position);
  }
  Code& code = context.code();
  switch (sequence.kind) {
    case Kind::Dict:
      return pick_item(context, keys_of(sequence), position, "dict");
    case Kind::Range:
      return Number::of(code.add(sequence.atoms[0], code.mul(position, sequence.atoms[2])));
    case Kind::Array:
      return element_or_view(context, view_at(context, sequence.view(), position));
    case Kind::Enumerate:
      return Object::tuple({Number::of(code.add(sequence.atoms.front(), position)),
                            item_at(context, sequence.items.front(), position)});
    case Kind::Reversed: {
      const Atom last = code.sub(length_of(context, sequence), Atom::integer(1));
      return item_at(context, sequence.items.front(), code.sub(last, position));
    }
    case Kind::Unrolled:
      return item_at(context, sequence.items.front(), position);
    case Kind::Generator:
      return Comprehension(context, sequence).item(position);
    case Kind::Zip: {
      Objects items;
      for (const Object& part : sequence.items) {
        items.push_back(item_at(context, part, position));
      }
      return Object::tuple(std::move(items));
    }
    default:
      return pick_item(context, sequence.items, position);
  }
}

Atom length_of(Context& context, const Object& sequence) {
  if (sequence.is(Kind::Choice)) {
    const Use measure = [&](const Object& each) -> Object { return Number::of(length_of(context, each)); };
    return usable(context, for_each_alternative(context, sequence, measure)).atoms.front();
  }
  if (is_list(sequence) || sequence.is(Kind::Dict)) {
    return is_list(sequence) ? list_length(context, sequence) : Atom::integer(std::ssize(keys_of(sequence)));
  }
  if (sequence.is_tuple()) {
    return Atom::integer(std::ssize(sequence.items));
  }
  if (sequence.is(Kind::Array) && sequence.view().rank() > 0) {
    return sequence.view().shape.front();
  }
  if (sequence.is(Kind::Range)) {
    return range_length(context, sequence.atoms[0], sequence.atoms[1], sequence.atoms[2]);
  }
  if (sequence.is(Kind::Enumerate) || sequence.is(Kind::Reversed) || sequence.is(Kind::Unrolled) ||
      sequence.is(Kind::Zip) || (sequence.is(Kind::Generator) && has_positions(sequence))) {
    std::optional<Atom> shortest;
    for (const Object& part : sequence.items) {
      const Atom length = length_of(context, part);
      shortest = shortest ? context.code().binary(ir::Op::Min, *shortest, length) : length;
    }
    return shortest.value_or(Atom::integer(0));
  }
  context.fail(
      "{} has no length and no items; {}", type_name(sequence),
      sequence.is_integral() ? "to count up to it, write range(n)" : "use a range, an array or a tuple");
}

void for_each(Context& context, const LoopSource& source, const Object& given, const LoopBody& body) {
  const Object iterable = as_sequence(context, given);
  bool has_stored_list = false;
  visit_lists(iterable,
              [&](const Object& list) { has_stored_list = has_stored_list || is_stored_list(list); });
  if (iterable.is(Kind::Generator)) {
    Comprehension(context, iterable).feed(source, body);
  } else if (iterable.is(Kind::Suspended)) {
    resume_call(context, source, iterable, body);
  } else if (const std::optional<std::int64_t> most = unrolled_length(context, iterable)) {
    unroll(context, source, iterable, *most, body);
  } else if (const std::optional<std::int64_t> length = forced_length(context, source, iterable)) {
    unroll(context, source, iterable, *length, body);
  } else if (const std::optional<Bounds> bounds = simple_bounds(context, iterable)) {
    counted_loop(context, source, *bounds,
                 [&](Atom counter, Junction& next) { body(Number::of(counter), next); });
  } else if (has_stored_list &&
             !holds(iterable, [](const Object& part) { return part.is(Kind::Reversed); })) {
    loop_over_lists(context, source, iterable, body);
  } else {
    const LengthWatch watch(context, iterable);
    counted_loop(context, source, {Atom::integer(0), length_of(context, iterable)},
                 [&](Atom counter, Junction& next) {
                   watch.require_same();
                   body(item_at(context, iterable, counter), next);
                 });
  }
}

Objects items_of(Context& context, const Object& given, std::optional<std::size_t> expected) {
  const Object iterable = as_sequence(context, given);
  if (iterable.is(Kind::Generator)) {
    return Comprehension(context, iterable).collect();
  }
  if (iterable.is(Kind::Suspended)) {
    return yielded_items(context, iterable);
  }
  if (const std::optional<Object> items = as_tuple(context, iterable)) {
    return items->items;
  }
  if (const std::optional<Schema> schema = find_schema(iterable);
      schema && (schema->is_tuple() || schema->record)) {
    return fields_of(context, iterable);
  }
  Atom length = length_of(context, iterable);
  if (!length.is_constant()) {
    if (!expected) {
      arrays::seek_constants(context, {length});
      context.fail("the length of {} is not known at compile time, so it cannot become a tuple; use a loop",
                   type_name(iterable));
    }
    const Atom wanted = Atom::integer(static_cast<std::int64_t>(*expected));
    context.check(context.code().equal(length, wanted), ErrorKind::Value,
                  "cannot unpack {} values into {} names", {length, wanted});
    length = wanted;
  }
  require_unrollable(context, length.as_integer());
  Objects items;
  for (std::int64_t i = 0; i < length.as_integer(); ++i) {
    items.push_back(item_at(context, iterable, Atom::integer(i)));
  }
  return items;
}

}  // namespace cudapy::lowering
