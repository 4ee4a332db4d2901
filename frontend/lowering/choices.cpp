#include "frontend/lowering/choices.h"

#include <algorithm>
#include <numeric>

#include "frontend/arrays/assignment.h"
#include "frontend/lowering/aggregates.h"
#include "frontend/lowering/iteration.h"
#include "frontend/lowering/junction.h"
#include "frontend/lowering/lists.h"

namespace cudapy::lowering {
namespace {

using Positions = std::vector<std::size_t>;

/// A choice lists its alternatives in this order, and has several only of the last two.
enum class Family : std::uint8_t { None, Number, Constant, Other };

Family family_of(const Object& object) {
  if (object.is(Kind::Host) || object.is(Kind::Closure)) {
    return object.is_none() ? Family::None : Family::Constant;
  }
  return object.is(Kind::Number) || object.is(Kind::Tile) ? Family::Number : Family::Other;
}

/// Null for a list, which joins only lists.
const Class* users_class(const Object& object) {
  return is_list(object) ? nullptr : find_schema(object).value_or(Schema()).of_class.get();
}

bool holds_integers(const Object& object) {
  return object.is(Kind::Array) && object.layout().dtype.is_scalar() &&
         NumberType{object.layout().dtype.scalar()}.is_integral();
}

bool are_related(const Object& left, const Object& right) {
  if (stay_apart(left, right)) {
    return false;
  }
  return family_of(left) == family_of(right) &&
         (family_of(left) == Family::Constant ? left.resembles(right)
                                              : users_class(left) == users_class(right));
}

Objects alternatives_of(const Object& object) {
  return object.is(Kind::Choice) ? object.items : Objects{object};
}

bool may_be_alternative(const Object& object) { return !holds(object, is_iterator); }

bool may_follow_number(const Object& object) {
  const bool is_memory = object.is(Kind::Array) && object.items.empty();
  return family_of(object) == Family::Other && !is_memory &&
         !(object.is_tuple() && !object.schema().of_class);
}

/// For alternatives in their order.
bool may_stand_together(const Objects& alternatives) {
  const auto rest = std::span(alternatives).subspan(alternatives.front().is_none() ? 1 : 0);
  const auto is_constant = [](const Object& each) { return family_of(each) == Family::Constant; };
  const auto is_instance = [](const Object& each) {
    return users_class(each) != nullptr || each.host<std::shared_ptr<const Namespace>>() != nullptr;
  };
  const auto is_array = [](const Object& each) { return each.is(Kind::Array); };
  const auto arrays = rest.subspan(!rest.empty() && rest.front().is(Kind::Number) ? 1 : 0);
  return rest.size() < 2 ||
         (std::ranges::all_of(arrays, is_array) && std::ranges::any_of(arrays, may_follow_number)) ||
         std::ranges::all_of(rest, is_constant) || std::ranges::all_of(rest, is_instance) ||
         (rest.size() == 2 && rest.front().is(Kind::Number) && may_follow_number(rest.back()));
}

/// The values of the pattern's alternatives, of which only those that `given` has mean anything.
void conform_alternatives(Context& context, const Objects& given, const Object& pattern, Atoms& values) {
  for (const Object& wanted : pattern.items) {
    const auto found =
        std::ranges::find_if(given, [&](const Object& each) { return are_related(each, wanted); });
    conform(context, found != given.end() ? *found : Object(), wanted, values);
  }
}

Object use_one_of(Context& context, const Object& choice, std::span<const std::size_t> positions,
                  const Use& use) {
  const Producer first = [&] {
    const Object& each = choice.items[positions.front()];
    // What is made from arrays of different types must not count as made at one place.
    const Override path(context.path,
                        holds_integers(each) ? mix(context.path, positions.front()) : context.path);
    return use(each);
  };
  if (positions.size() == 1) {
    return first();
  }
  return branch(context, is_alternative(context, choice, positions.front()), first,
                [&] { return use_one_of(context, choice, positions.subspan(1), use); });
}

Positions all_positions(const Object& choice) {
  Positions positions(choice.items.size());
  std::iota(positions.begin(), positions.end(), 0);
  return positions;
}

bool refuses(Context& context, const Use& use, const Object& alternative) {
  const Checkpoint before(context);
  bool is_refused = false;
  try {
    follow([&] { use(alternative); });
  } catch (const Error& error) {
    is_refused = !alternative.is(Kind::Array) ||
                 std::string_view(error.what()).find(arrays::kCannotCast) != std::string_view::npos;
  }
  before.restore();
  return is_refused;
}

void rule_out(Context& context, const Object& choice, std::size_t position, const Object& needed) {
  const Object& given = choice.items[position];
  context.check(context.code().invert(is_alternative(context, choice, position)), ErrorKind::Type,
                fmt::format("this value is {} here, where {} is needed",
                            given.is(Kind::Number) ? "a number" : type_name(given), type_name(needed)));
}

Object without_first(Context& context, const Object& choice) {
  return choice.items.size() == 2 ? choice.items.back()
                                  : Object(Kind::Choice, {choice.items.begin() + 1, choice.items.end()},
                                           {context.code().sub(choice.atoms.front(), Atom::integer(1))});
}

std::string none_complaint(std::string_view name) {
  return fmt::format("{} is None here, where a value is needed; test it first with 'is not None'",
                     name.empty() ? "an operand" : fmt::format("'{}'", name));
}

void drop_none(Context& context, const ast::Expr& expr) {
  const auto* named = expr.as<ast::NamedExpr>();
  const auto* name = (named != nullptr ? *named->target : expr).as<ast::Name>();
  const auto index = name != nullptr ? context.environment().scope->find(name->id) : std::nullopt;
  const auto slot = static_cast<Slot>(context.environment().base + index.value_or(0));
  if (index && slot >= context.unit->start.slots && context.variables[slot].object.is(Kind::Choice)) {
    const Binding binding = context.variables[slot];
    context.variables.set(slot, {without_none(context, binding.object, name->id), binding.assigned});
  }
}

}  // namespace

bool stay_apart(const Object& left, const Object& right) {
  return left.is(Kind::Array) && right.is(Kind::Array) && (holds_integers(left) || holds_integers(right)) &&
         left.layout().dtype != right.layout().dtype;
}

Object open_choice() { return Object(Kind::Choice, {Object::none()}, {Atom::varying(ir::Type::I64)}); }

std::optional<Object> unify_choices(const Object& left, const Object& right) {
  if (!may_be_alternative(left) || !may_be_alternative(right)) {
    return std::nullopt;
  }
  Object choice(Kind::Choice, alternatives_of(left), {Atom::varying(ir::Type::I64)});
  for (Object& next : alternatives_of(right)) {
    const std::optional<std::size_t> position = find_alternative(choice, next);
    if (!position) {
      choice.items.push_back(std::move(next));
      continue;
    }
    std::optional<Object> joined = unify(choice.items[*position], next);
    if (!joined) {
      return std::nullopt;
    }
    choice.items[*position] = std::move(*joined);
  }
  std::ranges::stable_sort(choice.items, {}, family_of);
  if (left.is(Kind::Choice) && right.is(Kind::Choice) && left.atoms == right.atoms &&
      std::ranges::equal(left.items, right.items, are_related)) {
    choice.atoms = left.atoms;
  }
  return may_stand_together(choice.items) ? std::optional(std::move(choice)) : std::nullopt;
}

std::optional<std::size_t> find_alternative(const Object& choice, const Object& object) {
  const auto found =
      std::ranges::find_if(choice.items, [&](const Object& each) { return are_related(each, object); });
  return found == choice.items.end() ? std::nullopt
                                     : std::optional<std::size_t>(found - choice.items.begin());
}

void conform_to_choice(Context& context, const Object& object, const Object& pattern, Atoms& values) {
  if (object.is(Kind::Choice) && holds(object, [](const Object& part) { return part.is(Kind::Record); })) {
    // A reference may be read, and is not valid unless it is the one chosen.
    const Object carrier = for_each_alternative(context, object, [&](const Object& alternative) {
      Object own(Kind::Range);
      conform_to_choice(context, alternative, pattern, own.atoms);
      return own;
    });
    values.insert(values.end(), carrier.atoms.begin(), carrier.atoms.end());
    return;
  }
  const Objects given = alternatives_of(object);
  if (pattern.atoms.front().state == Atom::State::Varying) {
    Atom tag;
    for (std::size_t i = 0; i < given.size(); ++i) {
      const Atom own =
          Atom::integer(static_cast<std::int64_t>(find_alternative(pattern, given[i]).value_or(0)));
      tag = i == 0 ? own : context.code().select(is_alternative(context, object, i), own, tag);
    }
    const bool is_in_order = given.size() > 1 && std::ranges::equal(given, pattern.items, are_related);
    values.push_back(is_in_order ? object.atoms.front() : tag);
  }
  conform_alternatives(context, given, pattern, values);
}

Atom is_alternative(Context& context, const Object& choice, std::size_t position) {
  return choice.items.size() == 1
             ? Atom::boolean(true)
             : context.code().equal(choice.atoms.front(), Atom::integer(static_cast<std::int64_t>(position)));
}

Atom holds_none(Context& context, const Object& object) {
  const bool may_be = object.is(Kind::Choice) && object.items.front().is_none();
  return may_be ? is_alternative(context, object, 0) : Atom::boolean(object.is_none());
}

Object without_none(Context& context, const Object& object, std::string_view name) {
  if (!object.is(Kind::Choice) || !object.items.front().is_none()) {
    return object;
  }
  if (object.items.size() == 1) {
    context.raise(ErrorKind::Type, none_complaint(name));
  }
  context.check(context.code().invert(holds_none(context, object)), ErrorKind::Type, none_complaint(name));
  return without_first(context, object);
}

Object without_start(Context& context, const Object& object) {
  Object value = without_none(context, object);
  if (!value.is(Kind::Choice) || !value.items.front().is(Kind::Number)) {
    return value;
  }
  rule_out(context, value, 0, value.items.back());
  return without_first(context, value);
}

Object items_without_none(Context& context, Object object) {
  for (std::size_t i = 0; object.is_tuple() && i < object.items.size(); ++i) {
    object.items[i] = without_none(context, object.items[i]);
  }
  return object;
}

Object for_each_alternative(Context& context, const Object& choice, const Use& use) {
  return choice.is(Kind::Choice) ? use_one_of(context, choice, all_positions(choice), use) : use(choice);
}

Object dispatch(Context& context, const Object& choice, const Use& use) {
  if (choice.is(Kind::Choice) && choice.items.front().is_none() && refuses(context, use, Object::none())) {
    return dispatch(context, without_none(context, choice), use);
  }
  if (!choice.is(Kind::Choice)) {
    return use(choice);
  }
  Positions positions = all_positions(choice);
  for (const std::size_t position : all_positions(choice)) {
    const Object& each = choice.items[position];
    if (positions.size() > 1 && (each.is(Kind::Number) || holds_integers(each)) &&
        refuses(context, use, each)) {
      std::erase(positions, position);
      rule_out(context, choice, position, choice.items[positions.back()]);
    }
  }
  return use_one_of(context, choice, positions, use);
}

void assume(Context& context, const ast::Expr& condition, bool is_true) {
  const auto* negation = condition.as<ast::UnaryOp>();
  const auto* chain = condition.as<ast::BoolOp>();
  const auto* comparison = condition.as<ast::Compare>();
  if (negation != nullptr && negation->op == ast::UnaryOperator::Not) {
    assume(context, *negation->operand, !is_true);
  } else if (chain != nullptr && (chain->op == ast::BoolOperator::And) == is_true) {
    for (const ast::Expr* operand : chain->values) {
      assume(context, *operand, is_true);
    }
  } else if (comparison != nullptr && comparison->ops.size() == 1) {
    const auto* other = comparison->comparators.front()->as<ast::Constant>();
    if (other != nullptr && other->as<ast::None>() != nullptr &&
        comparison->ops.front() == (is_true ? ast::CompareOperator::IsNot : ast::CompareOperator::Is)) {
      drop_none(context, *comparison->left);
    }
  } else if (is_true) {
    drop_none(context, condition);
  }
}

}  // namespace cudapy::lowering
