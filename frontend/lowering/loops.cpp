#include "frontend/lowering/loops.h"

#include <algorithm>
#include <map>

#include "frontend/arrays/state.h"
#include "frontend/lowering/choices.h"
#include "frontend/lowering/limits.h"
#include "frontend/lowering/lists.h"

namespace cudapy::lowering {
namespace {

using Opener = std::function<ir::InstId(const ir::Values& initial)>;
using Body = std::function<void(ir::InstId loop, Junction& next)>;

/// Numbers that a loop assigns nearly always change, so assuming that they do saves a round. A None may
/// change too, so that its use is no error yet.
Object with_varying_numbers(Object pattern) {
  if (pattern.is_none()) {
    return open_choice();
  }
  if (pattern.is(Kind::Number)) {
    return varied(pattern.number());
  }
  const bool may_hold_choices = pattern.is_tuple() || pattern.is(Kind::Snapshot);
  for (Object& item : pattern.items) {
    item = item.is_none() && !may_hold_choices ? item : with_varying_numbers(std::move(item));
  }
  return pattern;
}

bool names_instance(const Object& pattern) {
  return holds(pattern, [](const Object& part) { return part.is(Kind::Instance); });
}

bool is_in_memory(const Object& object) { return object.is(Kind::Array) && object.items.empty(); }

bool moves_in_memory(const Object& pattern) {
  return is_in_memory(pattern) && pattern.atoms.front().state == Atom::State::Varying;
}

/// Lets each instance that the loop may have made, from slot `first` on, have any identity.
Object with_open_identities(Object pattern, Slot first) {
  for (Object& item : pattern.items) {
    item = with_open_identities(std::move(item), first);
  }
  if (!pattern.is(Kind::Snapshot) ||
      (pattern.schema().newest < first && pattern.atoms != Atoms{Atom::varying(ir::Type::I64)})) {
    return pattern;
  }
  Schema schema = pattern.schema();
  schema.newest = pattern.atoms.empty() ? 0 : first;
  Object open = Object::aggregate(std::move(schema), std::move(pattern.items), Kind::Snapshot);
  open.atoms.assign(pattern.atoms.size(), Atom::varying(ir::Type::I64));
  return open;
}

/// Gives new identities to the instances that a loop has made and carries, so that they differ from those of
/// the next iteration. A constructor's identity is its slot. A new one is the loop's first slot, with the
/// position of the first instance that is the same in its upper half.
class Renaming {
 public:
  Renaming(Code& code, Slot first) : code_(code), first_(first) {}

  Object of(Object object) {
    if (object.is(Kind::Snapshot) && !object.atoms.empty() && object.schema().newest >= first_) {
      object.atoms.front() = renamed(object.atoms.front());
    }
    for (Object& item : object.items) {
      item = of(std::move(item));
    }
    return object;
  }

 private:
  Atom name_at(std::int64_t position) const { return Atom::integer(((position + 1) << 32) + first_); }

  Atom renamed(Atom identity) {
    Atom name = name_at(std::ssize(seen_));
    for (std::int64_t i = std::ssize(seen_); i-- > 0;) {
      name = code_.select(code_.equal(identity, seen_[i]), name_at(i), name);
    }
    seen_.push_back(identity);
    const Atom slot = code_.both(identity, Atom::integer(std::numeric_limits<Slot>::max()));
    return code_.select(code_.less(slot, Atom::integer(first_)), identity, name);
  }

  Code& code_;
  Slot first_;
  Atoms seen_;
};

class LoopLowering {
 public:
  LoopLowering(Context& context, const LoopSource& source)
      : context_(context),
        source_(source),
        key_(mix(context.path, source.node)),
        horizon_{context.code().function().values.size(), context.variables.mark().slots} {
    guess_from_text();
    guess_from_last_time();
  }

  /// Leaves the variables as they were before the loop.
  ir::InstId run(const Opener& open, const Body& body) {
    for (int round = 0; round < kMaxTypingRounds; ++round) {
      const Checkpoint before(context_);
      try {
        if (const ir::InstId loop = attempt(open, body)) {
          remember();
          remark_on_accumulators();
          return loop;
        }
      } catch (const Error&) {
        if (!learns_from_other_paths(open, body, before)) {
          throw;
        }
      }
      before.restore();
    }
    context_.fail(
        "the types in this loop keep changing after {} rounds; annotate its variables, as in "
        "'x: float32 = 0'",
        kMaxTypingRounds);
  }

  /// Gives the carried variables these values.
  void bind(std::span<const ir::ValueId> values) {
    auto next = values.begin();
    const auto take = [&](ir::Type type) { return Atom::computed(type, *next++); };
    for (const auto& [slot, carried] : carried_) {
      context_.variables.set(slot, {instantiate(context_, carried.object, take), carried.assigned});
    }
  }

 private:
  Binding initial(Slot slot) const {
    const Binding& binding = context_.variables[slot];
    return {snapshot(context_, binding.object), binding.assigned};
  }

  void guess_from_text() {
    if (source_.flow == nullptr) {
      return;
    }
    for (const std::size_t index : source_.flow->assigned) {
      const auto slot = static_cast<Slot>(source_.environment->base + index);
      if (source_.live_at_head().contains(slot)) {
        Binding start = initial(slot);
        carried_[slot] = {settle(context_, with_varying_numbers(start.object), horizon_), start.assigned};
      }
    }
  }

  void guess_from_last_time() {
    for (const auto& [key, outline] : context_.settled_loops[key_]) {
      const std::optional<Slot> slot = context_.variables.slot_of(key);
      if (!slot) {
        continue;
      }
      const Binding start = initial(*slot);
      // The slot may be that of an instance which a discarded attempt made, and its fields are never unbound.
      const bool may_be_unbound = start.object.is(Kind::Unbound) || start.object.is(Kind::MaybeBound);
      if (outline.is(Kind::MaybeBound) ? !may_be_unbound : start.object.is(Kind::Unbound)) {
        continue;
      }
      std::optional<Object> pattern = unify(start.object, outline);
      // With no value to start from, the atoms that did not vary have nothing to agree with.
      if (pattern && start.object.is(Kind::Unbound)) {
        pattern = generalise(std::move(*pattern));
      }
      if (pattern && !find_misfit(start.object, *pattern)) {
        carried_[*slot] = {
            with_open_identities(settle(context_, std::move(*pattern), horizon_), horizon_.slots),
            start.assigned};
      }
    }
  }

  void remember() {
    auto& settled = context_.settled_loops[key_];
    settled.clear();
    for (const auto& [slot, carried] : carried_) {
      if (!carried.object.is(Kind::Conflict) && !carried.object.is(Kind::Unbound) &&
          !names_instance(carried.object)) {
        settled.emplace_back(context_.variables.key_of(slot), outline_of(carried.object));
      }
    }
  }

  /// The loop, if the patterns turn out to cover every path back to its head.
  ir::InstId attempt(const Opener& open, const Body& body) {
    Code& code = context_.code();
    const ir::RegionId parent = code.region();
    Atoms values;
    for (const auto& [slot, carried] : carried_) {
      conform(context_, initial(slot).object, carried.object, values);
    }
    Junction next(context_, source_.live_at_head());
    const ir::InstId loop = open(code.ids_of(values));
    code.move_to(code.builder().region_of(loop));
    const ir::Values params = code.function()[code.region()].params;
    bind(std::span(params).last(values.size()));
    const Override carrying(context_.unit->carried_lists, with_own_lists(context_.unit->carried_lists));
    follow_arm(context_, [&] { body(loop, next); });
    next.arrive();
    next.rewind();
    if (widen(next)) {
      return {};
    }
    for (const Edge& edge : next.edges()) {
      close(edge, loop);
    }
    code.move_to(parent);
    return loop;
  }

  /// A path may be wrong for the types that the loop starts with, and be taken only once they have changed.
  /// Returns whether the paths that do compile change them.
  bool learns_from_other_paths(const Opener& open, const Body& body, const Checkpoint& before) {
    if (context_.dialect != nullptr || context_.unit->forgiving || context_.size > kInliningBudget) {
      return false;
    }
    before.restore();
    const Override forgiving(context_.unit->forgiving, true);
    return !attempt(open, body);
  }

  Objects with_own_lists(Objects lists) const {
    for (const auto& [slot, carried] : carried_) {
      if (holds(carried.object, is_stored_list) || holds(carried.object, moves_in_memory)) {
        visit_parts(initial(slot).object, [&](const Object& part) {
          if (is_stored_list(part) || is_in_memory(part)) {
            lists.push_back(part);
          }
        });
      }
    }
    return lists;
  }

  /// Returns whether any pattern had to change.
  bool widen(const Junction& next) {
    bool changed = false;
    for (const Slot slot : next.written()) {
      if (slot >= horizon_.slots) {
        continue;
      }
      std::vector<Binding> paths{initial(slot)};
      const auto known = carried_.find(slot);
      const Binding assumed = known != carried_.end() ? known->second : context_.variables[slot];
      for (const Edge& edge : next.edges()) {
        const Binding& path = edge.read(context_, slot);
        paths.push_back({edge.freeze(context_, path.object), path.assigned});
      }
      const ir::Location assigned = paths.back().assigned;
      paths.insert(paths.begin() + 1, {snapshot(context_, assumed.object), assumed.assigned});
      arrays::State& learnt = arrays::state_of(context_);
      if (holds(paths.front().object, is_list) && !unify(paths.front().object, paths.back().object)) {
        learnt.choices.growing.insert(key_);
      }
      Object pattern = join_paths(context_, paths, horizon_, [&] { return slot_name(context_, slot); });
      pattern = with_open_identities(std::move(pattern), horizon_.slots);
      if (pattern.is(Kind::Conflict)) {
        learnt.loop_remedies[pattern.problem().message].insert(key_);
      }
      if (pattern != assumed.object) {
        carried_[slot] = {std::move(pattern), assigned};
        changed = true;
      }
    }
    return changed;
  }

  void close(const Edge& edge, ir::InstId loop) {
    const Override at_edge(context_.location, edge.location);
    Code& code = context_.code();
    code.move_to(edge.region);
    Atoms values;
    Renaming renaming(code, horizon_.slots);
    for (const auto& [slot, carried] : carried_) {
      const Object value = edge.freeze(context_, edge.read(context_, slot).object);
      conform(context_, renaming.of(value), carried.object, values);
    }
    code.builder().continue_to(loop, code.ids_of(values));
  }

  void remark_on_accumulators() {
    if (source_.flow == nullptr || !source_.environment->source->file) {
      return;
    }
    for (const auto& [slot, carried] : carried_) {
      const Binding& start = context_.variables[slot];
      const NumberType type = carried.object.type;
      const bool began_unsized = start.object.is_integral() || start.object.type.weak;
      if (began_unsized && type.is_float() && type.scalar != Scalar::Float64 &&
          slot >= source_.environment->base &&
          source_.flow->summed.contains(slot - source_.environment->base)) {
        const std::string_view name = source_.environment->scope->local(slot - source_.environment->base);
        context_.remark(start.assigned, fmt::format("'{0}' accumulates in {1}; for a long sum, "
                                                    "'{0}: float64 = 0' keeps more digits",
                                                    name, type.name()));
      }
    }
  }

  Context& context_;
  const LoopSource& source_;
  Key key_;
  Horizon horizon_;
  std::map<Slot, Binding> carried_;  ///< Patterns.
};

}  // namespace

LiveSlots LoopSource::live_at_head() const {
  return flow != nullptr ? LiveSlots{environment, &flow->live_at_head} : LiveSlots{};
}

LiveSlots LoopSource::live_after() const {
  return flow != nullptr ? LiveSlots{environment, &flow->live_after} : LiveSlots{};
}

void counted_loop(Context& context, const LoopSource& source, Bounds bounds,
                  const std::function<void(Atom, Junction&)>& body) {
  Code& code = context.code();
  const ir::Values limits = code.ids_of({bounds.start, bounds.stop, bounds.step});
  LoopLowering lowering(context, source);
  const ir::InstId loop = lowering.run(
      [&](const ir::Values& initial) {
        return context.code().builder().open_for(limits[0], limits[1], limits[2], initial);
      },
      [&](ir::InstId inside, Junction& next) {
        body(code.atom_of(code.function()[code.builder().region_of(inside)].params.front()), next);
      });
  const ir::Values results = code.function()[loop].results;
  lowering.bind(results);
}

void open_loop(Context& context, const LoopSource& source, LiveSlots live,
               const std::function<void(Junction&, Junction&)>& body) {
  Junction exit(context, live);
  const ir::InstId loop =
      LoopLowering(context, source)
          .run([&](const ir::Values& initial) { return context.code().builder().open_loop(initial); },
               [&](ir::InstId /*loop*/, Junction& next) { body(next, exit); });
  exit.finish(loop);
}

}  // namespace cudapy::lowering
