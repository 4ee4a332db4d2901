#include "frontend/arrays/choices.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "frontend/lower.h"
#include "frontend/lowering/list_items.h"

namespace cudapy::lowering::arrays {
namespace {

/// Adds the axes that `value` is computed from. Returns false if it depends on anything else.
bool trace_extent(const State& state, Unit& unit, ir::ValueId value, std::set<ir::Word>& seen, Axes& axes) {
  if (!seen.insert(value.index).second) {
    return true;
  }
  if (const auto known = state.extent_parameters.find({unit.index, value.index});
      known != state.extent_parameters.end()) {
    axes.insert(known->second.begin(), known->second.end());
    return true;
  }
  const ir::Function& function = unit.code.function();
  if (!function[value].definition) {
    return false;
  }
  const ir::Inst& inst = function[function[value].definition];
  const auto is_traced = [&](ir::ValueId operand) { return trace_extent(state, unit, operand, seen, axes); };
  return inst.op == ir::Op::Const ||
         (ir::is_pure(inst.op) && inst.regions.empty() && !inst.operands.empty() &&
          std::ranges::all_of(inst.operands, is_traced));
}

Axes axes_behind(const State& state, Unit& unit, Atom value) {
  std::set<ir::Word> seen;
  Axes axes;
  const bool is_traced = value.state == Atom::State::Computed && value.type == ir::Type::I64 &&
                         trace_extent(state, unit, value.id(), seen, axes);
  return is_traced ? axes : Axes();
}

std::int64_t given_extent(const State& state, Axis axis) {
  const std::vector<std::int64_t>& shape = state.argument_shapes[axis.first];
  return shape.empty() ? ExtentRange::kUnknown : shape[axis.second];
}

/// Chooses to compile in all of these axes, or else notes the one that forbids it.
bool choose_extents(State& state, const Axes& axes, const std::function<std::int64_t(Axis)>& limit) {
  for (const Axis& axis : axes) {
    const std::int64_t extent = given_extent(state, axis);
    if (extent != ExtentRange::kUnknown && extent <= limit(axis)) {
      continue;
    }
    const ExtentRange unknown{axis.first, axis.second};
    ExtentRange& range = state.choices.extents.try_emplace(axis, unknown).first->second;
    if (extent != ExtentRange::kUnknown) {
      range.least = std::max(range.least, limit(axis) + 1);
      range.most = std::numeric_limits<std::int64_t>::max();
    }
    return false;
  }
  for (const Axis& axis : axes) {
    const std::int64_t extent = given_extent(state, axis);
    state.choices.extents[axis] = {axis.first, axis.second, extent, extent};
  }
  return !axes.empty();
}

/// An extent that has passed a junction no longer shows which axis it stems from, so this takes them all.
bool choose_row_lengths(State& state) {
  bool has_chosen = false;
  for (std::size_t array = 0; array < state.argument_shapes.size(); ++array) {
    for (std::size_t index = 1; index < state.argument_shapes[array].size(); ++index) {
      const auto chosen = state.choices.extents.find({array, index});
      if (chosen == state.choices.extents.end() || !chosen->second.is_exact()) {
        has_chosen |=
            choose_extents(state, {{array, index}}, [](Axis /*axis*/) { return kLongestNeededExtent; });
      }
    }
  }
  return has_chosen;
}

/// Returns whether any was new.
bool add_new(const std::set<Key>& keys, std::set<Key>& chosen) {
  const std::size_t before = chosen.size();
  chosen.insert(keys.begin(), keys.end());
  return chosen.size() != before;
}

bool apply_remedies(const std::map<std::string, std::set<Key>>& remedies, const Error& error,
                    std::set<Key>& chosen) {
  bool has_chosen = false;
  for (const auto& [message, keys] : remedies) {
    has_chosen |=
        std::string_view(error.what()).find(message) != std::string_view::npos && add_new(keys, chosen);
  }
  return has_chosen;
}

}  // namespace

View declare_argument(Context& context, const ArgumentType& type, View view) {
  State& state = state_of(context);
  for (std::size_t index = 0; index < view.rank(); ++index) {
    const Axis axis{state.argument_shapes.size(), index};
    const auto chosen = state.choices.extents.find(axis);
    if (chosen != state.choices.extents.end() && chosen->second.is_exact()) {
      view.shape[index] = Atom::integer(chosen->second.least);
    } else {
      state.extent_parameters[{context.unit->index, view.shape[index].bits}] = {axis};
    }
  }
  state.argument_shapes.push_back(type.shape);
  return view;
}

void pass_extent(Context& context, const Unit& caller, Atom value, Atom parameter) {
  State& state = state_of(context);
  if (Axes axes = axes_behind(state, context.units[caller.index], value); !axes.empty()) {
    state.extent_parameters[{context.unit->index, parameter.bits}] = std::move(axes);
  }
}

void prefer_constants(const Context& context, const Atoms& extents) {
  State& state = state_of(context);
  bool has_chosen = false;
  for (const Atom extent : extents) {
    const Axes axes = axes_behind(state, *context.unit, extent);
    // A slice of a row, as in `particles[i, 3:6]`, is likely to be much shorter than the row.
    const bool is_part = !axes.empty() && context.unit->code.function()[extent.id()].definition;
    has_chosen |= choose_extents(state, axes, [&](Axis axis) {
      return is_part && axis.second > 0 ? kMaxRegisterElements : kLongestHelpfulExtent;
    });
  }
  if (has_chosen) {
    throw Reconsider();
  }
}

void seek_constants(const Context& context, const Atoms& extents) {
  State& state = state_of(context);
  bool has_chosen = false;
  for (const Atom extent : extents) {
    const Axes axes = axes_behind(state, *context.unit, extent);
    has_chosen |= choose_extents(state, axes, [](Axis /*axis*/) { return kLongestNeededExtent; });
    state.lacks_shapes |= std::ranges::any_of(
        axes, [&](Axis axis) { return given_extent(state, axis) == ExtentRange::kUnknown; });
  }
  if (has_chosen) {
    throw Reconsider();
  }
  state.lacks_constants |= !std::ranges::all_of(extents, &Atom::is_constant);
}

std::vector<ExtentRange> assumed_extents(const Context& context) {
  std::vector<ExtentRange> ranges;
  for (const auto& [axis, range] : state_of(context).choices.extents) {
    ranges.push_back(range);
  }
  return ranges;
}

bool reconsider_after(Context& context, const Error& error) {
  State& state = state_of(context);
  Choices& choices = state.choices;
  if (state.lacks_shapes) {
    throw frontend::Premature(error);
  }
  if (apply_remedies(state.remedies, error, choices.in_memory)) {
    return true;
  }
  if (apply_remedies(state.loop_remedies, error, choices.unrolled) ||
      (state.lacks_constants && add_new(choices.growing, choices.unrolled))) {
    context.stored_lists.clear();
    return true;
  }
  if (choices.indexed.empty()) {
    return (state.has_rounded_to_float && !std::exchange(choices.rounds_to_integers, true)) ||
           add_new(state.remedies[std::string(kLastResort)], choices.in_memory) ||
           (state.lacks_constants && context.dialect == nullptr && choose_row_lengths(state));
  }
  choices.indexed.clear();
  choices.selects_only = true;
  return true;
}

bool leave_to_dialect(Context& context, const Error& error) {
  State& state = state_of(context);
  std::optional<Error>& reason = state.choices.left_to_dialect;
  if (reason && std::string_view(error.what()).find("is not available") != std::string_view::npos) {
    throw Error(*reason);
  }
  if (reason || !state.is_used) {
    return false;
  }
  reason = error;
  return true;
}

}  // namespace cudapy::lowering::arrays
