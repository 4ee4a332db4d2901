#include "ir/analysis/ranges.h"

#include <algorithm>
#include <optional>
#include <unordered_map>

#include "ir/analysis/flow.h"
#include "ir/analysis/origins.h"
#include "ir/analysis/range_table.h"
#include "ir/analysis/steering.h"

namespace cudapy::ir {
namespace {

using Intervals = std::vector<Interval>;

/// Nested loops are visited a number of times that grows with their depth. Past this many visits for each
/// instruction, carried values are given up on.
constexpr std::int64_t kVisitsPerInst = 64;
constexpr int kMaxGrowthDepth = 8;
constexpr int kMaxChoiceDepth = 4;
/// Stands for the iterations of a loop whose bounds come from data.
constexpr double kTypicalTrips = 16;

Proofs::Bits bit_if(bool holds, Proofs::Bits bit) { return holds ? bit : 0; }

/// The values that the exits to one place bring.
struct Arrivals {
  bool reached = false;
  Intervals values;

  void add(const Intervals& more) {
    values.resize(more.size());
    std::ranges::transform(values, more, values.begin(), [](Interval a, Interval b) { return a | b; });
    reached = true;
  }
};

class FunctionAnalysis {
 public:
  FunctionAnalysis(const Module& module, std::size_t index, const Nesting& nesting,
                   const LaunchRanges& launch, Proofs& proofs)
      : function_(module.functions[index]),
        index_(index),
        nesting_(nesting),
        launch_(launch),
        proofs_(proofs),
        table_(function_, nesting),
        visits_left_(kVisitsPerInst * static_cast<std::int64_t>(function_.insts.size())) {}

  /// Returns the estimate of steps.
  double run() {
    for (std::size_t i = 0; i < function_.params().size(); ++i) {
      const ValueId param = function_.params()[i];
      table_.define(param, index_ == 0 ? launch_.params[i] : Interval::of(function_.type_of(param)));
    }
    visit_region(Function::kBody);
    return steps_in(Function::kBody);
  }

  /// Sharpens the proofs, if the last run gives a bound on the local arrays.
  void run_again_with(const BoundedLocals& locals) {
    const std::optional<Interval> bound = locals.bound(
        nesting_, [&](ValueId value) { return table_[value]; },
        [&](InstId loop) { return constructs_[loop.index].trips; });
    if (bound) {
      locals_ = &locals;
      cell_bound_ = *bound;
      run();
    }
  }

  /// Runs, and gives the offsets of each access, by instruction.
  Intervals run_for_offsets() {
    offsets_.resize(function_.insts.size());
    run();
    return std::move(offsets_);
  }

 private:
  struct Construct {
    Arrivals breaks;
    Arrivals continues;
    int break_count = 0;
    Wide trips = -1;  ///< Of a `for`, in its last visit.
  };

  void prove(InstId id, Proofs::Bits bits) { proofs_.set(index_, id, bits); }

  Intervals ranges_of(std::span<const ValueId> values) {
    Intervals ranges;
    ranges.reserve(values.size());
    for (const ValueId value : values) {
      ranges.push_back(table_.refreshed(value));
    }
    return ranges;
  }

  Interval limited(ValueId value, Interval range) const {
    return locals_ != nullptr && locals_->is_cell(value) ? range & cell_bound_ : range;
  }

  void define_joined(std::span<const ValueId> values, const Intervals& ranges) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      table_.define(values[i], limited(values[i], ranges[i]));
      proofs_.set_narrow(index_, values[i],
                         function_.type_of(values[i]) == Type::I64 && table_[values[i]].fits(Type::I32));
    }
  }

  void visit_region(RegionId region) {
    const std::size_t before = table_.mark();
    for (const InstId id : function_[region].insts) {
      --visits_left_;
      if (!visit(id, function_[id])) {
        break;
      }
    }
    table_.forget(before);
  }

  /// Returns whether the next instruction can be reached.
  bool visit(InstId id, const Inst& inst) {
    prove(id, 0);
    switch (inst.op) {
      case Op::Index:
        return visit_index(id, inst);
      case Op::Check:
        prove(id, bit_if(table_.refreshed(inst.operands[0]).low == 1, Proofs::kPasses));
        return table_.assume(inst.operands[0], true);
      case Op::Break:
        constructs_[inst.target.index].breaks.add(ranges_of(inst.operands));
        ++constructs_[inst.target.index].break_count;
        return false;
      case Op::Continue:
        constructs_[inst.target.index].continues.add(ranges_of(inst.operands));
        return false;
      default:
        break;
    }
    if (!inst.regions.empty()) {
      return visit_construct(id, inst);
    }
    if (is_pure(inst.op)) {
      visit_pure(id, inst);
    } else {
      visit_effect(id, inst);
    }
    return true;
  }

  Interval query(const Inst& inst) const {
    const auto below = [](Interval count) { return Interval{0, std::max<Wide>(count.high - 1, 0)}; };
    switch (inst.op) {
      case Op::ThreadIdx:
        return below(launch_.block[inst.attribute]);
      case Op::BlockIdx:
        return below(launch_.grid[inst.attribute]);
      case Op::GlobalIdx:
        return below(launch_.threads[inst.attribute]);
      case Op::BlockDim:
        return launch_.block[inst.attribute];
      case Op::GridDim:
        return launch_.grid[inst.attribute];
      case Op::GlobalSize:
        return launch_.threads[inst.attribute];
      case Op::LaneId:
        return {0, 31};
      default:
        return launch_.shared_bytes;
    }
  }

  void visit_pure(InstId id, const Inst& inst) {
    const Type type = function_.type_of(inst.result());
    if (info(inst.op).shape == Shape::Query) {
      table_.define(inst.result(), query(inst));
      prove(id, bit_if((query(inst) + Interval::point(kThreadSlack)).fits(Type::I32), Proofs::kNarrow));
    } else if (inst.operands.empty()) {
      table_.define(inst.result(),
                    is_tracked(type) ? Interval::point(number_of(type, inst.attribute)) : Interval::of(type));
    } else {
      table_.define(inst.result(), table_.evaluate(inst));
      prove(id, arithmetic_hints(inst) | verdict(inst));
    }
  }

  Proofs::Bits verdict(const Inst& inst) const {
    const Interval result = table_[inst.result()];
    const bool decided = info(inst.op).shape == Shape::Compare && result.is_point();
    return bit_if(decided, result.low == 1 ? Proofs::kTrue : Proofs::kFalse);
  }

  Proofs::Bits arithmetic_hints(const Inst& inst) const {
    Interval operands;
    for (const ValueId operand : inst.operands) {
      operands = function_.type_of(operand) == Type::I64 ? operands | table_[operand] : operands;
    }
    const bool gives_i64 = function_.type_of(inst.result()) == Type::I64;
    if (operands.empty() && !gives_i64) {
      return 0;
    }
    const bool narrow = operands.fits(Type::I32) && (!gives_i64 || table_[inst.result()].fits(Type::I32));
    const Interval right = table_[inst.operands.back()];
    const bool divides = inst.op == Op::FloorDiv || inst.op == Op::Mod;
    const bool shifts = inst.op == Op::Shl || inst.op == Op::Shr;
    const bool regular = divides ? right.low > 0 : shifts && right.within({0, narrow ? 31 : 63});
    return bit_if(narrow, Proofs::kNarrow) |
           bit_if(!operands.empty() && operands.low >= 0, Proofs::kNatural) |
           bit_if(regular, Proofs::kRegular);
  }

  void visit_effect(InstId id, const Inst& inst) {
    if (info(inst.op).shape == Shape::Memory) {
      const Interval offset = table_.refreshed(inst.operands[1]);
      if (!offsets_.empty()) {
        offsets_[id.index] = offsets_[id.index] | offset;
      }
      prove(id, bit_if(offset.fits(Type::I32), Proofs::kNarrow) | bit_if(offset.low >= 0, Proofs::kNatural));
    }
    for (const ValueId result : inst.results) {
      table_.define(result, limited(result, Interval::of(function_.type_of(result))));
    }
  }

  bool visit_index(InstId id, const Inst& inst) {
    const Interval index = table_.refreshed(inst.operands[0]);
    const Interval extent = table_.refreshed(inst.operands[1]);
    const bool passes = index.within({-extent.low, extent.low - 1});
    const bool narrow = (index | extent).fits(Type::I32);
    prove(id, bit_if(passes, Proofs::kPasses) | bit_if(narrow, Proofs::kNarrow) |
                  bit_if(index.low >= 0, Proofs::kNatural));
    const Interval anywhere{0, std::max<Wide>(extent.high - 1, 0)};
    table_.define(inst.result(), passes && index.low >= 0 ? index : anywhere);
    return extent.high > 0 || inst.attribute == kNoSite;
  }

  bool visit_construct(InstId id, const Inst& inst) {
    Construct& state = constructs_[id.index] = {};
    std::optional<bool> only_arm;
    if (inst.op == Op::If) {
      only_arm = visit_arms(inst, state);
    } else if (inst.op == Op::Scope) {
      visit_region(inst.regions[0]);
    } else {
      visit_loop(id, inst, state);
    }
    if (!state.breaks.reached) {
      return false;
    }
    define_joined(inst.results, state.breaks.values);
    return !only_arm || table_.assume(inst.operands[0], *only_arm);
  }

  /// Returns the value of the condition, if only one lets control go on.
  std::optional<bool> visit_arms(const Inst& inst, const Construct& state) {
    std::array<bool, 2> comes_back{};
    for (int arm = 0; arm < 2; ++arm) {
      const std::size_t before = table_.mark();
      const int breaks_before = state.break_count;
      if (table_.assume(inst.operands[0], arm == 0)) {
        visit_region(inst.regions[arm]);
      }
      table_.forget(before);
      comes_back[arm] = state.break_count != breaks_before;
    }
    return comes_back[0] != comes_back[1] ? std::optional(comes_back[0]) : std::nullopt;
  }

  /// Returns whether the body can run.
  bool bound_counter(InstId id, const Inst& inst, Construct& state) {
    const Intervals bounds = ranges_of(std::span(inst.operands).first(3));
    const Interval step = bounds[2];
    const Interval counter = counter_values(bounds[0], bounds[1], step);
    const Interval all = bounds[0] | bounds[1] | (counter.empty() ? counter : counter + step);
    const bool narrow = all.fits(Type::I32) && step.within({-kNarrowStepLimit, kNarrowStepLimit - 1});
    prove(id, bit_if(narrow, Proofs::kNarrow) | bit_if(step.low > 0, Proofs::kRegular) |
                  bit_if(bounds[0].low >= 0 && step.low >= 0, Proofs::kNatural));
    state.trips = max_trips(bounds[0], bounds[1], step);
    table_.define(counter_of(function_, inst), counter);
    proofs_.set_narrow(index_, counter_of(function_, inst), narrow);
    return !counter.empty();
  }

  void visit_loop(InstId id, const Inst& inst, Construct& state) {
    const Intervals initial = ranges_of(initial_values(inst));
    Intervals reached = initial;
    if (inst.op == Op::Loop || bound_counter(id, inst, state)) {
      reached = settle(id, state, initial);
    } else {
      // The results pass through the carried values even so.
      define_joined(carried_values(function_, inst), initial);
    }
    if (inst.op == Op::For) {
      state.breaks.add(reached);
    }
  }

  /// Visits the body once. Returns the initial values joined with those that it carries on.
  Intervals iterate(const Inst& loop, Construct& state, const Intervals& initial, const Intervals& carried) {
    state.breaks = {};
    state.continues = {};
    state.continues.add(initial);
    define_joined(carried_values(function_, loop), carried);
    visit_region(loop.regions[0]);
    return state.continues.values;
  }

  /// Widens the carried values until they hold, then narrows them once. The last visit has the final ranges.
  Intervals settle(InstId id, Construct& state, const Intervals& initial) {
    const Inst& loop = function_[id];
    const std::span<const ValueId> carried = carried_values(function_, loop);
    Intervals assumed = initial;
    Intervals found;
    // Trying 32 bits first costs a visit, and a `for` has its trips to bound its values.
    const bool may_stay_narrow = loop.op == Op::Loop && !nesting_[id].has_loop;
    for (bool stable = false; !stable;) {
      for (std::size_t i = 0; visits_left_ < 0 && i < carried.size(); ++i) {
        assumed[i] = Interval::of(function_.type_of(carried[i]));
      }
      found = iterate(loop, state, initial, assumed);
      stable = true;
      for (std::size_t i = 0; i < carried.size(); ++i) {
        stable = stable && found[i].within(assumed[i]);
        assumed[i] = widened(assumed[i], found[i], function_.type_of(carried[i]), may_stay_narrow);
      }
    }
    for (std::size_t i = 0; loop.op == Op::For && i < carried.size(); ++i) {
      const std::optional<Interval> change = total_change(id, i, 0);
      if (change && (initial[i] + *change).fits(function_.type_of(carried[i]))) {
        found[i] = found[i] & (initial[i] + *change);
      }
    }
    for (std::size_t i = 0; i < carried.size(); ++i) {
      found[i] = found[i] & (initial[i] | choices_at(nesting_[id].continues, i, carried[i], 0));
    }
    if (found != assumed && visits_left_ > 0) {
      iterate(loop, state, initial, found);
    }
    return found;
  }

  static Interval widened(Interval assumed, Interval found, Type type, bool may_stay_narrow) {
    const bool stops_short = may_stay_narrow && type == Type::I64 && found.fits(Type::I32);
    const Interval all = Interval::of(stops_short ? Type::I32 : type);
    if (found.low < assumed.low) {
      assumed.low = found.low >= 0 ? 0 : all.low;
    }
    if (found.high > assumed.high) {
      assumed.high = all.high;
    }
    return assumed;
  }

  /// Bounds what `value` may be where it is not `base` itself, as for the position of a running minimum.
  Interval choices(ValueId value, ValueId base, int depth) {
    const InstId maker = function_[value].definition;
    if (value == base) {
      return {};
    }
    if (!maker || depth > kMaxChoiceDepth) {
      return table_[value];
    }
    const Inst& inst = function_[maker];
    if (inst.op == Op::Select) {
      return choices(inst.operands[1], base, depth + 1) | choices(inst.operands[2], base, depth + 1);
    }
    const auto found = std::ranges::find(inst.results, value);
    const bool is_joined = (inst.op == Op::If || inst.op == Op::Scope) && found != inst.results.end();
    return is_joined ? choices_at(nesting_[maker].breaks, found - inst.results.begin(), base, depth + 1)
                     : table_[value];
  }

  Interval choices_at(const std::vector<InstId>& exits, std::size_t position, ValueId base, int depth) {
    Interval all;
    for (const InstId exit : exits) {
      all = all | choices(function_[exit].operands[position], base, depth);
    }
    return all;
  }

  /// How far a carried value of a `for` can move over all iterations, if it is only added to.
  std::optional<Interval> total_change(InstId loop, std::size_t position, int depth) {
    const ValueId carried = carried_values(function_, function_[loop])[position];
    if (!is_integer(function_.type_of(carried))) {
      return std::nullopt;
    }
    const std::optional<Interval> each = change_at_exits(nesting_[loop].continues, position, carried, depth);
    const Wide trips = std::max<Wide>(constructs_[loop.index].trips, 0);
    return each ? std::optional((*each | Interval::point(0)) * Interval::point(trips)) : std::nullopt;
  }

  std::optional<Interval> change_at_exits(const std::vector<InstId>& exits, std::size_t position,
                                          ValueId base, int depth) {
    Interval all = Interval::point(0);
    for (const InstId exit : exits) {
      const std::optional<Interval> one = change(function_[exit].operands[position], base, depth + 1);
      if (!one) {
        return std::nullopt;
      }
      all = all | *one;
    }
    return all;
  }

  /// Bounds `value - base`, before any wrapping.
  std::optional<Interval> change(ValueId value, ValueId base, int depth) {
    const InstId maker = function_[value].definition;
    if (value == base || !maker || depth > kMaxGrowthDepth) {
      return value == base ? std::optional(Interval::point(0)) : std::nullopt;
    }
    const Inst& inst = function_[maker];
    const auto of = [&](std::size_t operand) { return change(inst.operands[operand], base, depth + 1); };
    if (inst.op == Op::Add || inst.op == Op::Sub) {
      // An operand that was never reached has no range, and adds nothing.
      const auto amount = [&](std::size_t operand) {
        return table_[inst.operands[operand]] | Interval::point(0);
      };
      if (const std::optional<Interval> left = of(0)) {
        return inst.op == Op::Add ? *left + amount(1) : *left - amount(1);
      }
      const std::optional<Interval> right = inst.op == Op::Add ? of(1) : std::nullopt;
      return right ? std::optional(*right + amount(0)) : std::nullopt;
    }
    if (inst.op == Op::Select) {
      const std::optional<Interval> left = of(1);
      const std::optional<Interval> right = left ? of(2) : std::nullopt;
      return left && right ? std::optional(*left | *right) : std::nullopt;
    }
    const auto found = std::ranges::find(inst.results, value);
    if (inst.regions.empty() || found == inst.results.end()) {
      return std::nullopt;
    }
    const auto position = static_cast<std::size_t>(found - inst.results.begin());
    if (!is_loop(inst.op)) {
      return change_at_exits(nesting_[maker].breaks, position, base, depth);
    }
    const bool runs_out = inst.op == Op::For && nesting_[maker].breaks.empty();
    const std::optional<Interval> before = runs_out ? of(3 + position) : std::nullopt;
    const std::optional<Interval> inside = before ? total_change(maker, position, depth + 1) : std::nullopt;
    return before && inside ? std::optional(*before + *inside) : std::nullopt;
  }

  double steps_in(RegionId region) {
    double steps = 0;
    for (const InstId id : function_[region].insts) {
      const Inst& inst = function_[id];
      constexpr double kUsualDepth = 32;
      steps += inst.op == Op::Product ? kUsualDepth * static_cast<double>(inst.results.size())
                                      : (inst.op == Op::Const ? 0 : 1);
      for (const RegionId inner : inst.regions) {
        const Wide trips = constructs_[id.index].trips;
        const bool counted = trips >= 0 && trips < Interval::of(Type::I32).high;
        steps += steps_in(inner) *
                 (!is_loop(inst.op) ? 1 : (counted ? static_cast<double>(trips) : kTypicalTrips));
      }
    }
    return steps;
  }

  const Function& function_;
  std::size_t index_;
  const Nesting& nesting_;
  const LaunchRanges& launch_;
  Proofs& proofs_;
  RangeTable table_;
  std::unordered_map<std::uint32_t, Construct> constructs_;
  std::int64_t visits_left_;
  const BoundedLocals* locals_ = nullptr;
  Interval cell_bound_;
  Intervals offsets_;  ///< Empty unless they are wanted.
};

}  // namespace

LaunchRanges LaunchRanges::any(const Module& module) {
  constexpr Interval kBlock{1, 1024};
  constexpr Interval kThreads{1, Interval::of(Type::I64).high};
  LaunchRanges ranges{.block = {kBlock, kBlock, kBlock},
                      .grid = {kThreads, kThreads, kThreads},
                      .threads = {kThreads, kThreads, kThreads},
                      .shared_bytes = {0, Wide{1} << 30}};
  for (std::size_t i = 0; i < module.params.size(); ++i) {
    const Interval all = Interval::of(module.kernel().type_of(module.kernel().params()[i]));
    ranges.params.push_back(module.params[i].role == Param::Role::Extent ? Interval{0, all.high} : all);
  }
  return ranges;
}

RangeAnalysis::RangeAnalysis(const Module& module)
    : module_(module), steering_(find_steering_params(module.kernel())), locals_(module) {
  for (const Function& function : module.functions) {
    nestings_.emplace_back(function);
  }
}

RangeFindings RangeAnalysis::run(const LaunchRanges& launch) const {
  RangeFindings findings{.proofs = Proofs(module_)};
  for (std::size_t index = 0; index < nestings_.size(); ++index) {
    FunctionAnalysis analysis(module_, index, nestings_[index], launch, findings.proofs);
    findings.steps += analysis.run();
    if (launch.tables_are_cleared && !locals_.empty()) {
      analysis.run_again_with(locals_);
    }
  }
  return findings;
}

std::vector<Interval> RangeAnalysis::written_bytes(const LaunchRanges& launch) const {
  Proofs proofs(module_);
  const Intervals offsets = FunctionAnalysis(module_, 0, nestings_.front(), launch, proofs).run_for_offsets();
  const OriginTable origins(module_);
  Intervals written(module_.params.size());
  for (std::size_t index = 0; index < module_.functions.size(); ++index) {
    const Function& function = module_.functions[index];
    function.walk(Function::kBody, [&](InstId id, const Inst& inst) {
      if (!has(inst.op, Effect::Writes) || inst.op == Op::Call) {
        return;
      }
      for (const ValueId pointer : inst.operands) {
        for (const std::uint32_t param : origins.of(pointer, index).params) {
          if (index != 0 || info(inst.op).shape != Shape::Memory || pointer != function.params()[param]) {
            written[param] = Interval::of(Type::I64);
          } else if (!offsets[id.index].empty()) {
            const auto count = static_cast<Wide>(inst.op == Op::Store ? inst.operands.size() - 2 : 1);
            const Wide first = inst.access.displacement;
            const Interval within{first, first + count * byte_size(function.type_of(inst.moved_value())) - 1};
            written[param] =
                written[param] | (offsets[id.index] * Interval::point(inst.access.scale) + within);
          }
        }
      }
    });
  }
  return written;
}

}  // namespace cudapy::ir
