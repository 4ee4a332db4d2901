// Values whose type is not known until run time.
//
// Where paths meet with values that have no common pattern, they may make a `Choice`, which holds each of
// them as an *alternative*: None beside anything, compile-time values and functions beside each other,
// instances of different classes, a number beside an instance, as when a sum starts at 0, or an array of
// integers beside one of another type. An operation on a choice is lowered once for each alternative.
#pragma once

#include <functional>
#include <optional>

#include "frontend/lowering/context.h"

namespace cudapy::lowering {

using Use = std::function<Object(const Object&)>;

/// Whether these are arrays that one type cannot stand for, since a store would tell them apart.
bool stay_apart(const Object& left, const Object& right);
/// The pattern of a name that is None now, and may not stay so.
Object open_choice();
/// Takes snapshots and patterns. Nothing if they make no choice.
std::optional<Object> unify_choices(const Object& left, const Object& right);
/// The position of the alternative that `object`, which is no choice, would join.
std::optional<std::size_t> find_alternative(const Object& choice, const Object& object);
/// As `conform`, for a pattern that is a choice.
void conform_to_choice(Context& context, const Object& object, const Object& pattern, Atoms& values);

Atom is_alternative(Context& context, const Object& choice, std::size_t position);
/// Whether it is None, be it a choice or not.
Atom holds_none(Context& context, const Object& object);
/// `object` where None is a `TypeError` at run time. `name` is for the message.
Object without_none(Context& context, const Object& object, std::string_view name = {});
/// `object` where None, or the number that a sum of vectors starts from, is a `TypeError` at run time.
Object without_start(Context& context, const Object& object);
/// As `without_none`, for each item of a tuple.
Object items_without_none(Context& context, Object object);

/// Runs `use` on whichever alternative it is. The result may be a `Conflict`, and the path may have ended.
Object for_each_alternative(Context& context, const Object& choice, const Use& use);
/// The same, but None or a number is a `TypeError` at run time if `use` refuses it, and so is an array of
/// integers that it would update with floats.
Object dispatch(Context& context, const Object& choice, const Use& use);

/// Drops None from the variables that cannot hold it, given the truth of a condition that has just been
/// tested.
void assume(Context& context, const ast::Expr& condition, bool is_true);

}  // namespace cudapy::lowering
