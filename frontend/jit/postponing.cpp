#include "frontend/jit/postponing.h"

#include <algorithm>
#include <span>

#include "frontend/jit/expressions.h"
#include "frontend/jit/fusion.h"
#include "frontend/jit/staleness.h"

namespace cudapy::lowering::jit {
namespace {

/// Each takes registers in the kernel that makes them.
constexpr std::size_t kMostStores = 4;

/// Whether an element can be computed later, and while the stores are made: it has no steps, reads no
/// variables, and reads their memory only at its own position.
class Independence {
 public:
  Independence(State& state, std::span<const RecentStore> stores) : state_(state), stores_(stores) {}

  bool holds_for(const Object& operand) {
    if (!operand.is(Kind::Deferred)) {
      return std::ranges::count(stores_, operand, &RecentStore::target) > 0 ||
             !holds(operand, [&](const Object& part) { return may_change(part); });
    }
    const Expression& expression = expression_of(state_, operand);
    return !seen_.insert(&expression).second ||
           (!expression.recipe &&
            std::ranges::all_of(expression.operands, [&](const Object& each) { return holds_for(each); }));
  }

 private:
  bool may_change(const Object& part) const {
    if (!part.is(Kind::Array)) {
      return !part.is(Kind::Number) && !part.is(Kind::Aggregate) &&
             (!part.is(Kind::Host) || is_callback(part));
    }
    const Atom pointer = part.view().pointer;
    if (pointer.is_constant() || stores_.empty()) {
      return false;
    }
    const ir::InstId definition = state_.context.code().function()[pointer.id()].definition;
    return definition && definition.index >= stores_.front().begin;
  }

  bool is_callback(const Object& part) const {
    const auto* builtin = part.host<value::Builtin>();
    return builtin != nullptr && state_.find_callback(builtin->path) != nullptr;
  }

  State& state_;
  std::span<const RecentStore> stores_;
  std::set<const Expression*> seen_;
};

bool may_postpone(const State& state) {
  return state.on_host && state.context.unit->index == 0 && !state.is_traced;
}

/// Forgets the recent stores that `value` cannot follow in one kernel. Returns false if it can be in none.
bool follow_stores(State& state, const Object& value) {
  std::vector<RecentStore>& stores = state.recent_stores;
  if (!stores.empty() && !follows_directly(state, stores.back().end, stores.back().region)) {
    stores.clear();
  }
  const std::size_t rank = header_of(state, value).rank();
  if (!stores.empty() &&
      (stores.back().target.view().rank() != rank || !Independence(state, stores).holds_for(value))) {
    stores.clear();
  }
  return !stores.empty() || Independence(state, {}).holds_for(value);
}

ir::InstId leave_mark(Code& code) {
  const Atom mark = code.values(ir::Op::Bitcast, {ir::Type::I64}, {Atom::integer(0)}, 0).front();
  return code.function()[mark.id()].definition;
}

/// Gives those that have been postponed, which must be made here, and postpones the others for the next
/// round.
std::vector<RecentStore> claim(State& state, const std::vector<RecentStore>& stores) {
  std::vector<RecentStore> postponed;
  for (const RecentStore& store : stores) {
    if (store.postponement) {
      state.postponements[*store.postponement].made = leave_mark(state.context.code());
      postponed.push_back(store);
    } else {
      state.decisions.postponed.emplace(expression_of(state, store.value).site, true);
      state.is_draft = true;
    }
  }
  return postponed;
}

}  // namespace

Object store_or_postpone(State& state, const Object& deferred, bool may_turn) {
  const auto store = [&] { return state.call(may_turn ? "stores.stored_alike" : "stored", {deferred}); };
  const Key site = expression_of(state, deferred).site;
  const auto decision = state.decisions.postponed.find(site);
  const bool is_decided = decision != state.decisions.postponed.end();
  if (!may_postpone(state) || (is_decided && !decision->second) || !follow_stores(state, deferred)) {
    return store();
  }
  Code& code = state.context.code();
  std::vector<RecentStore> stores = std::exchange(state.recent_stores, {});
  if (stores.size() == kMostStores) {
    stores.clear();
  }
  const auto allocate = [&] { return state.call("stores.unfilled", {deferred, Number::boolean(may_turn)}); };
  RecentStore recent{.value = deferred, .begin = code.function().insts.size()};
  if (is_decided) {
    recent.postponement = state.postponements.size();
    state.postponements.push_back({site, leave_mark(code)});
    recent.target = allocate();
  } else if (const std::vector<RecentStore> postponed = claim(state, stores); postponed.empty()) {
    recent.target = store();
  } else {
    recent.target = allocate();
    const Objects arguments{recent.target, deferred, fuse_with_stores(state, deferred, postponed)};
    fill_postponed(state, [&] { return state.call("stores.fill_together", arguments); });
    stores.clear();
  }
  recent.end = code.function().insts.size();
  recent.region = code.region();
  stores.push_back(recent);
  state.recent_stores = std::move(stores);
  return recent.target;
}

std::vector<RecentStore> take_postponed(State& state, const Object& value) {
  if (!may_postpone(state) || state.recent_stores.empty() || !follow_stores(state, value)) {
    return {};
  }
  return claim(state, std::exchange(state.recent_stores, {}));
}

Object fill_postponed(State& state, const Producer& fill) {
  const ir::Function& function = state.context.code().function();
  const std::size_t place = state.fillings.size();
  state.fillings.emplace_back(function.insts.size(), SIZE_MAX);
  Object result;
  follow([&] { result = fill(); });
  state.fillings[place].second = function.insts.size();
  return usable(state.context, std::move(result));
}

bool revoke_postponed(State& state) {
  std::set<ir::InstId> kept;
  if (!state.postponements.empty()) {
    state.context.units.front().code.function().walk(
        ir::Function::kBody, [&](ir::InstId id, const ir::Inst& /*inst*/) { kept.insert(id); });
  }
  bool has_any = false;
  for (const Postponement& each : state.postponements) {
    if (kept.contains(each.defined) != kept.contains(each.made)) {
      state.decisions.postponed[each.site] = false;
      has_any = true;
    }
  }
  return has_any;
}

}  // namespace cudapy::lowering::jit
