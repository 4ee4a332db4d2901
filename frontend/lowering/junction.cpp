#include "frontend/lowering/junction.h"

#include <algorithm>
#include "frontend/lowering/lists.h"

#include "frontend/arrays/choices.h"
#include "frontend/arrays/operations.h"

namespace cudapy::lowering {
namespace {

std::string_view advice_for(const Object& left, const Object& right) {
  if (is_list(left) && is_list(right)) {
    return "a list whose length varies must hold numbers, tuples, instances or small arrays, of one type";
  }
  if (left.is(Kind::Host) || left.is(Kind::Closure)) {
    return "functions, types and strings are chosen at compile time, so use each inside its own branch";
  }
  return "give it one type on every path, or use two names";
}

const Binding& first_at_odds(const std::vector<Binding>& paths, const Binding& other) {
  const auto found =
      std::ranges::find_if(paths, [&](const Binding& path) { return !unify(path.object, other.object); });
  return found != paths.end() ? *found : paths.front();
}

const Binding& first_other_type(const std::vector<Binding>& paths, const Binding& other) {
  const auto found = std::ranges::find_if(paths.rbegin(), paths.rend(), [&](const Binding& path) {
    return !path.object.is(Kind::Unbound) && type_name(path.object) != type_name(other.object);
  });
  return found != paths.rend() ? *found : paths.back();
}

/// An extent that varies no longer shows its axis, so short rows get their lengths before they join.
void prefer_constant_extents(const Context& context, const std::vector<Binding>& paths,
                             const Object& pattern) {
  const auto varies = [](const Object& part) {
    return part.is(Kind::Array) &&
           std::ranges::count(part.view().shape, Atom::State::Varying, &Atom::state) > 0;
  };
  if (context.dialect != nullptr || !arrays::state_of(context).is_used || !holds(pattern, varies)) {
    return;
  }
  for (const Binding& path : paths) {
    visit_parts(path.object, [&](const Object& part) {
      arrays::prefer_constants(context, part.is(Kind::Array) ? part.view().shape : Atoms());
    });
  }
}

/// The value of one slot, or the result, on every edge.
struct Column {
  std::optional<Slot> slot;
  std::vector<Binding> paths;
  Object pattern;
};

ir::Location latest_assignment(const std::vector<Binding>& paths) {
  return std::ranges::max(paths, {}, [](const Binding& path) { return path.assigned.line; }).assigned;
}

/// Evaluates `more` where `condition` equals `needed`. Elsewhere the result is `condition` itself.
Atom short_circuit(Context& context, Atom condition, bool needed, const std::function<Atom()>& more) {
  if (condition.is_constant()) {
    return condition.is(needed ? 1 : 0) ? more() : condition;
  }
  Code& code = context.code();
  const ir::RegionId parent = code.region();
  Junction end(context);
  const ir::InstId construct = code.builder().open_if(condition.id());
  const ir::RegionId arm = code.builder().region_of(construct, needed ? 0 : 1);
  const std::size_t writes = context.variables.mark().writes;
  Atom rest;
  code.move_to(arm);
  follow_arm(context, [&] { rest = more(); });
  if (code.reachable() && code.is_speculable(arm) && context.variables.mark().writes == writes) {
    code.dissolve(arm, parent);
    if (rest.is(needed ? 0 : 1)) {
      return rest;
    }
    return context.code().binary(needed ? ir::Op::And : ir::Op::Or, condition, rest);
  }
  end.arrive(Number::of(rest));
  end.rewind();
  code.move_to(code.builder().region_of(construct, needed ? 1 : 0));
  end.arrive(Number::boolean(!needed));
  return end.finish(construct).atoms.front();
}

}  // namespace

bool LiveSlots::contains(Slot slot) const {
  if (environment == nullptr || slot < environment->base) {
    return true;
  }
  const std::size_t index = slot - environment->base;
  return index >= environment->scope->size() || names->contains(index) ||
         environment->scope->captured().contains(index);
}

const Binding& Edge::read(const Context& context, Slot slot) const {
  const auto found = std::ranges::lower_bound(writes, slot, {}, &std::pair<Slot, Binding>::first);
  return found != writes.end() && found->first == slot ? found->second : context.variables[slot];
}

Object Edge::freeze(Context& context, const Object& object) const {
  return snapshot(context, object, [&](Slot slot) -> const Object& { return read(context, slot).object; });
}

Object join_paths(Context& context, const std::vector<Binding>& paths, Horizon horizon,
                  const std::function<std::string()>& subject) {
  Object pattern = paths.front().object;
  for (const Binding& path : std::span(paths).subspan(1)) {
    std::optional<Object> unified = unify(pattern, path.object);
    if (!unified) {
      reconcile_lists(context, pattern, path.object);
      const Binding& earlier = first_at_odds(paths, path);
      std::string message =
          fmt::format("{} is {} at {} but {} at {}, and these cannot join; {}", subject(),
                      type_name(earlier.object), context.where(earlier.assigned), type_name(path.object),
                      context.where(path.assigned), advice_for(earlier.object, path.object));
      arrays::reconsider_join(context, earlier.object, path.object, message);
      return Object::conflict({path.assigned, std::move(message)});
    }
    pattern = std::move(*unified);
  }
  for (const Binding& path : paths) {
    if (const auto misfit = find_misfit(path.object, pattern)) {
      const std::string type = misfit->second.name();
      return Object::conflict(
          {path.assigned,
           fmt::format(
               "{} is {} at {} but {} at {}, which cannot hold that number; use a value that fits, or "
               "convert one side so that both have the type you want",
               subject(), misfit->first.text(), context.where(path.assigned), type,
               context.where(first_other_type(paths, path).assigned))});
    }
  }
  prefer_constant_extents(context, paths, pattern);
  return settle(context, std::move(pattern), horizon);
}

std::string slot_name(const Context& context, Slot slot) {
  for (const Environment& environment : context.environments) {
    if (slot >= environment.base && slot - environment.base < environment.scope->size()) {
      return fmt::format("'{}'", environment.scope->local(slot - environment.base));
    }
  }
  return "a field of an instance";
}

Junction::Junction(Context& context, LiveSlots live)
    : context_(context),
      unit_(*context.unit),
      live_(live),
      parent_(unit_.code.region()),
      mark_(context.variables.mark()),
      horizon_{unit_.code.function().values.size(), mark_.slots} {
  unit_.junctions.push_back(this);
}

Junction::~Junction() { unit_.junctions.pop_back(); }

void Junction::arrive(Object result) {
  if (!unit_.code.reachable()) {
    return;
  }
  Edge edge{unit_.code.region(), context_.location, {}, std::move(result)};
  for (const Slot slot : context_.variables.written_since(mark_)) {
    const Binding& binding = context_.variables[slot];
    const bool may_be_fields = binding.object.is(Kind::Aggregate) || binding.object.is(Kind::Conflict);
    if (slot < horizon_.slots ? live_.contains(slot) : may_be_fields) {
      edge.writes.emplace_back(slot, binding);
    }
  }
  edges_.push_back(std::move(edge));
  unit_.code.end_path();
}

std::vector<Slot> Junction::written() const {
  std::set<Slot> slots;
  for (const Edge& edge : edges_) {
    for (const auto& [slot, binding] : edge.writes) {
      if (slot < horizon_.slots) {
        slots.insert(slot);
      }
    }
  }
  return {slots.begin(), slots.end()};
}

void Junction::forget_from(std::size_t region) {
  std::erase_if(edges_, [&](const Edge& edge) { return edge.region.index >= region; });
}

void Junction::rewind() { context_.variables.undo(mark_); }

Object Junction::finish(ir::InstId construct, std::string_view subject) {
  rewind();
  Code& code = unit_.code;
  if (edges_.empty()) {
    code.move_to(parent_);
    code.end_path();
    return {};
  }
  std::vector<Column> columns;
  for (const Slot slot : written()) {
    columns.push_back({slot});
  }
  columns.emplace_back();
  for (Column& column : columns) {
    for (const Edge& edge : edges_) {
      Binding path = column.slot ? edge.read(context_, *column.slot) : Binding{edge.result, edge.location};
      column.paths.push_back({edge.freeze(context_, path.object), path.assigned});
    }
    column.pattern = join_paths(context_, column.paths, horizon_, [&] {
      return column.slot ? slot_name(context_, *column.slot) : std::string(subject);
    });
  }
  for (std::size_t i = 0; i < edges_.size(); ++i) {
    const Override at_edge(context_.location, edges_[i].location);
    code.move_to(edges_[i].region);
    Atoms values;
    for (const Column& column : columns) {
      conform(context_, column.paths[i].object, column.pattern, values);
    }
    context_.code().builder().break_to(construct, code.ids_of(values));
  }
  code.move_to(parent_);
  const auto add_result = [&](ir::Type type) {
    return code.atom_of(code.builder().add_result(construct, type));
  };
  for (Column& column : columns) {
    column.pattern = instantiate(context_, std::move(column.pattern), add_result);
    if (column.slot) {
      context_.variables.set(*column.slot, {std::move(column.pattern), latest_assignment(column.paths)});
    }
  }
  return std::move(columns.back().pattern);
}

Checkpoint::Checkpoint(Context& context)
    : context_(context),
      code_(context.code().mark()),
      variables_(context.variables.mark()),
      regions_(context.code().function().regions.size()),
      remarks_(context.remarks.size()),
      warnings_(context.warnings.size()),
      size_(context.size) {}

void Checkpoint::restore() const {
  context_.code().rewind(code_);
  context_.variables.undo(variables_);
  for (Junction* junction : context_.unit->junctions) {
    junction->forget_from(regions_);
  }
  context_.remarks.resize(remarks_);
  context_.warnings.resize(warnings_);
  context_.size = size_;
}

Object run_scope(Context& context, LiveSlots live, const std::function<Object(Junction&)>& body,
                 std::string_view subject) {
  Code& code = context.code();
  const ir::RegionId parent = code.region();
  Junction end(context, live);
  const ir::InstId construct = code.builder().open_scope();
  const ir::RegionId inside = code.builder().region_of(construct);
  code.move_to(inside);
  Object result;
  follow([&] { result = body(end); });
  if (end.edges().size() == 1 && end.edges().front().region == inside) {
    // The one path that left did so last of all, so the variables are still as it left them.
    result = end.edges().front().result;
    code.move_to(inside);
  } else if (!end.edges().empty()) {
    end.arrive(std::move(result));
    return end.finish(construct, subject);
  }
  code.dissolve(inside, parent);
  return result;
}

Object branch(Context& context, Atom condition, const Producer& if_true, const Producer& if_false,
              LiveSlots live) {
  if (condition.is_constant()) {
    return condition.is(0) ? if_false() : if_true();
  }
  Code& code = context.code();
  {
    Junction end(context, live);
    const ir::InstId construct = code.builder().open_if(condition.id());
    code.move_to(code.builder().region_of(construct, 0));
    follow_arm(context, [&] { end.arrive(if_true()); });
    end.rewind();
    code.move_to(code.builder().region_of(construct, 1));
    if (!end.edges().empty()) {
      follow_arm(context, [&] { end.arrive(if_false()); });
      return end.finish(construct, "the value");
    }
    end.arrive();
    end.finish(construct);
  }
  // The first arm never comes back, so the second needs no nesting.
  return if_false();
}

Atom and_then(Context& context, Atom condition, const std::function<Atom()>& more) {
  return short_circuit(context, condition, true, more);
}

Atom or_else(Context& context, Atom condition, const std::function<Atom()>& more) {
  return short_circuit(context, condition, false, more);
}

Object usable(Context& context, Object object) {
  if (!context.unit->code.reachable()) {
    throw PathEnded();
  }
  require_read(object);
  if (object.is(Kind::Conflict)) {
    const Problem& problem = object.problem();
    throw context.error(problem.location.line != 0 ? problem.location : context.location, problem.message);
  }
  return object;
}

}  // namespace cudapy::lowering
