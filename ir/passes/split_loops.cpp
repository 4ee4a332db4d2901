#include "ir/passes/split_loops.h"

#include <algorithm>
#include <cstdlib>
#include <map>
#include <ranges>
#include <set>

#include "ir/analysis/congruence.h"
#include "ir/analysis/flow.h"
#include "ir/analysis/invariance.h"
#include "ir/analysis/linear.h"
#include "ir/passes/simplify.h"
#include "ir/rewrite/arrays.h"
#include "ir/rewrite/rewriter.h"

namespace cudapy::ir {
namespace {

/// Of a fast loop's body.
constexpr std::int64_t kMaxBodySize = 240;
constexpr std::int64_t kMaxBatchedBodySize = 480;
constexpr std::int64_t kMaxWidenedBodySize = 2400;
constexpr std::int64_t kGroupsInLongLoop = 24;
constexpr std::size_t kFewestSums = 8;
/// Of 4, 8 and 16, this was the fastest for its size. A group that is the whole loop spills registers.
constexpr std::int64_t kLargestProductGroup = 8;
constexpr std::int64_t kSmallFactor = std::int64_t{1} << 20;
/// A group of steps past this still fits 32 bits.
constexpr std::int64_t kMaxNarrowedBound = (std::int64_t{1} << 31) - 32 * kSmallFactor;

struct LoopSplit {
  std::int64_t group = 1;  ///< Iterations at a time.
  bool exact = false;      ///< The trip count is a multiple of that.
  std::vector<InstId> tested;
  std::vector<InstId> clamped;
  /// A group starts with the loads of all its iterations, since the assembler moves none across a branch.
  std::vector<InstId> batched;     ///< Loads that each iteration is sure to make, and what they need.
  std::vector<InstId> speculated;  ///< Loads under a condition, which cannot leave their arrays.

  bool removes(InstId check) const {
    return std::ranges::count(tested, check) + std::ranges::count(clamped, check) != 0;
  }
};

class Splitter : public Rewriter {
 public:
  Splitter(const Module& module, const Sample& sample, std::int64_t copies, Remarks& remarks)
      : Rewriter(module, 0),
        sample_(sample),
        forms_(source()),
        sampled_(evaluate_invariants(source(), sample.params)),
        copies_(copies),
        remarks_(remarks) {}

 private:
  void rewrite(InstId id) override {
    const Inst& inst = source()[id];
    if (const auto early = loaded_.find(id); early != loaded_.end()) {
      bind(inst.result(), early->second);
    } else if (split_ != nullptr && std::ranges::count(split_->tested, id) != 0) {
      bind(inst.result(), map(inst.operands[0]));
    } else if (split_ != nullptr && std::ranges::count(split_->clamped, id) != 0) {
      bind(inst.result(), clamp(inst));
    } else if (const LoopSplit split = is_suitable(id) ? choose_split(id) : LoopSplit();
               split.group > 1 || !split.tested.empty()) {
      if (!split.batched.empty() || !split.speculated.empty()) {
        remarks_.push_back(
            {inst.location, "the loads of " + std::to_string(split.group) + " iterations are made together"});
      }
      const InstId after = out().open_scope();
      out().fill(out().region_of(after), [&] {
        out().break_to(after,
                       may_narrow(inst) ? write_narrowed(id, split, after) : write_loops(id, split, after));
      });
      bind(inst.results, add_results_like(after, inst.results));
    } else {
      copy(id, inst);
    }
  }

  // Planning.

  /// The fast loop's step must not overflow.
  bool is_suitable(InstId id) const {
    const Inst& loop = source()[id];
    if (loop.op != Op::For || nesting()[id].has_loop || nesting()[id].converges || !loop.hints.regular) {
      return false;
    }
    const Linear& step = forms_[loop.operands[2]];
    return loop.hints.narrow || (step.terms.empty() && step.constant < kSmallFactor);
  }

  /// Bounds that come from data need 64 bits in principle, and hardly ever in fact.
  bool may_narrow(const Inst& loop) const {
    return !loop.hints.narrow && !sampled_[loop.operands[1].index] && forms_[loop.operands[2]].terms.empty();
  }

  bool is_outside(InstId loop, ValueId value) const {
    const InstId maker = source()[value].definition;
    return !maker || (maker != loop && !nesting().encloses(loop, maker));
  }

  /// Whether the value can be computed before the loop, for any value of the counter.
  bool follows_counter(InstId loop, ValueId value) const {
    return std::ranges::all_of(forms_[value].terms, [&](const Linear::Term& term) {
      const bool is_counter = term.first == counter_of(source(), source()[loop]);
      return is_counter ? term.second > -kSmallFactor && term.second < kSmallFactor
                        : is_outside(loop, term.first);
    });
  }

  LoopSplit choose_split(InstId id) const {
    const Inst& loop = source()[id];
    const Contents& contents = nesting()[id];
    LoopSplit split;
    std::int64_t size = 0;
    bool may_clamp =
        !contents.writes && !contents.escapes && contents.breaks.empty() && contents.continues.size() == 1;
    source().walk(loop.regions[0], [&](InstId inner, const Inst& inst) {
      size += code_size(inst);
      if (!may_fail(inst)) {
        return;
      }
      const bool is_plain_index = inst.op == Op::Index && nesting().parent(inner) == id &&
                                  follows_counter(id, inst.operands[1]) &&
                                  forms_[inst.operands[1]].factor_of(counter_of(source(), loop)) == 0;
      may_clamp = may_clamp && is_plain_index;
      if (is_plain_index) {
        (follows_counter(id, inst.operands[0]) ? split.tested : split.clamped).push_back(inner);
      }
    });
    if (!may_clamp) {
      split.clamped.clear();
    }
    bool branches = false;
    source().walk(loop.regions[0], [&](InstId inner, const Inst& inst) {
      branches = branches || inst.op == Op::If || (may_fail(inst) && !split.removes(inner));
    });
    if (branches) {
      choose_batch(id, split);
    }
    // Copies of a library function, with a way out between them, overlap in nothing.
    const bool is_serial =
        (contents.escapes || !contents.breaks.empty()) && split.speculated.empty() &&
        source().contains(loop.regions[0], [](const Inst& inst) { return inst.op == Op::Math; });
    if (!is_serial) {
      choose_group(loop, size, split);
    }
    return split.group > 1 ? split : LoopSplit{.exact = split.exact, .tested = split.tested};
  }

  bool is_unchanging_load(const Inst& inst) const {
    return inst.op == Op::Load && inst.results.size() == 1 && !source()[inst.operands[0]].definition &&
           out().is_unchanging(map(inst.operands[0]));
  }

  /// Whether the load's address follows from the counter alone, and stays in its array in the sample.
  bool may_speculate(const Inst& loop, const Inst& load) const {
    const Place place = place_of(source(), forms_, load);
    const std::int64_t pace = place.bytes.factor_of(counter_of(source(), loop));
    const std::optional<Word> stop = sampled_[loop.operands[1].index];
    if (place.bytes.terms.size() != 1 || pace <= 0 || pace >= kSmallFactor || !stop || !loop.hints.narrow ||
        !loop.hints.natural || !may_load_early(module(), load, place)) {
      return false;
    }
    const std::size_t pointer = param_index(source(), place.base).value_or(0);
    const ByteRange array = array_at(module(), pointer).bytes(sample_.params);
    const auto address = [&](Word counter) {
      return sample_.params[pointer] + place.bytes.constant + pace * counter;
    };
    return address(sampled_[loop.operands[0].index].value_or(0)) >= array.begin &&
           address(*stop - 1) < array.end;
  }

  void choose_batch(InstId id, LoopSplit& split) const {
    const Inst& loop = source()[id];
    // No proof rests on an earlier iteration's bounds check, but a program may rest on any other way out.
    const auto may_stop = [](const Inst& inst) { return may_fail(inst) && inst.op != Op::Index; };
    bool is_sure = !nesting()[id].escapes && nesting()[id].breaks.empty() &&
                   !source().contains(loop.regions[0], may_stop);

    std::set<ValueId> ready{counter_of(source(), loop)};
    const auto is_ready = [&](ValueId value) { return ready.contains(value) || is_outside(id, value); };
    std::vector<InstId> batched;
    source().walk(loop.regions[0], [&](InstId inner, const Inst& inst) {
      is_sure = is_sure &&
                (inst.regions.empty() ? !may_fail(inst) || split.removes(inner) : !nesting()[inner].escapes);
      const bool loads = is_unchanging_load(inst);
      if (is_sure && nesting().parent(inner) == id && (loads || is_computation(inst)) &&
          std::ranges::all_of(inst.operands, is_ready)) {
        ready.insert(inst.result());
        batched.push_back(inner);
      } else if (loads && may_speculate(loop, inst)) {
        split.speculated.push_back(inner);
      }
    });

    std::set<ValueId> needed;
    for (const InstId inner : std::views::reverse(batched)) {
      if (source()[inner].op == Op::Load || needed.contains(source()[inner].result())) {
        needed.insert(source()[inner].operands.begin(), source()[inner].operands.end());
        split.batched.insert(split.batched.begin(), inner);
      }
    }
  }

  /// About how often the loop goes round in the sample; 0 if that depends on data.
  std::int64_t sampled_trips(const Inst& loop) const {
    const auto sampled = [&](std::size_t operand) {
      return static_cast<std::int64_t>(sampled_[loop.operands[operand].index].value_or(0));
    };
    return sampled(2) > 0 && sampled(0) >= 0 && sampled(1) > 0 ? (sampled(1) - sampled(0)) / sampled(2) : 0;
  }

  /// The constant that a loop's stop was limited to, as that of a product of tiles is, or 0.
  std::int64_t limit_of(ValueId stop) const {
    if (const Inst* least = source().defined_by(stop, Op::Min)) {
      return std::max(limit_of(least->operands[0]), limit_of(least->operands[1]));
    }
    return static_cast<std::int64_t>(source().constant(stop).value_or(0));
  }

  /// How often a loop that only adds to sums by multiply-adds goes round when it is not cut short, or 0.
  /// The more of it is written out, the wider are its loads, and the better its registers can be chosen.
  std::int64_t depth_of_product(const Inst& loop) const {
    const auto is_sum = [&](ValueId next) { return source().defined_by(next, Op::Fma) != nullptr; };
    const Values& carried = source().exit_of(loop.regions[0]).operands;
    const bool is_product = carried.size() >= kFewestSums && std::ranges::all_of(carried, is_sum) &&
                            source().constant(loop.operands[2]) == Word{1};
    return is_product ? limit_of(loop.operands[1]) : 0;
  }

  void choose_group(const Inst& loop, std::int64_t size, LoopSplit& split) const {
    const Linear span = forms_[loop.operands[1]].plus(forms_[loop.operands[0]], -1);
    const Linear& step = forms_[loop.operands[2]];
    const bool counted = span.terms.empty() && step.terms.empty() && loop.hints.narrow && span.constant > 0 &&
                         step.constant > 0;
    const std::int64_t trips = counted ? (span.constant - 1) / step.constant + 1 : 0;
    const std::int64_t depth = copies_ == 1 ? depth_of_product(loop) : 0;
    // A large group must not leave too much to the slow loop.
    const std::int64_t largest = copies_ > 1
                                     ? 4
                                     : std::max({std::int64_t{4}, sampled_trips(loop) / kGroupsInLongLoop,
                                                 std::min(depth / 2, kLargestProductGroup)});
    const bool batches = !split.batched.empty() || !split.speculated.empty();
    const std::int64_t room =
        depth > 0 ? kMaxWidenedBodySize : (batches ? kMaxBatchedBodySize : kMaxBodySize);
    for (const std::int64_t group : {16, 8, 4, 2}) {
      const bool exact = counted && trips % group == 0;
      if (((exact && group <= 8) || group <= largest) && size * group <= room &&
          size * group * copies_ <= kMaxWidenedBodySize) {
        split.group = group;
        split.exact = exact;
        return;
      }
    }
  }

  // Emission.

  ValueId evaluate(const Linear& form, ValueId counter, ValueId counter_value) {
    ValueId sum = out().integer(form.constant);
    for (const auto& [value, factor] : form.terms) {
      const ValueId term = value == counter ? counter_value : map(value);
      sum = out().binary(Op::Add, sum, out().binary(Op::Mul, term, out().integer(factor)));
    }
    return sum;
  }

  ValueId is_below(ValueId index, ValueId extent, Type type) {
    return out().binary(Op::Lt, out().convert(index, type), out().convert(extent, type));
  }

  ValueId may_run_fast(const Inst& loop, const LoopSplit& split) {
    const ValueId counter = counter_of(source(), loop);
    const ValueId first = map(loop.operands[0]);
    ValueId all = out().boolean(true);
    const auto require = [&](InstId check, ValueId index) {
      const ValueId extent = evaluate(forms_[source()[check].operands[1]], counter, first);
      all = out().binary(Op::And, all, is_below(index, extent, Type::U64));
    };
    for (const InstId check : split.tested) {
      for (const ValueId end : {first, out().binary(Op::Sub, map(loop.operands[1]), out().integer(1))}) {
        require(check, evaluate(forms_[source()[check].operands[0]], counter, end));
      }
    }
    // Between ends that lie this close, an index that follows the counter cannot have wrapped.
    for (std::size_t end = 0; end < 2 && !loop.hints.narrow && !split.tested.empty(); ++end) {
      const ValueId raised = out().binary(Op::Add, map(loop.operands[end]), out().integer(kSmallFactor));
      all = out().binary(Op::And, all, is_below(raised, out().integer(std::int64_t{1} << 40), Type::U64));
    }
    for (const InstId id : split.speculated) {
      const Place place = place_of(source(), forms_, source()[id]);
      for (const ValueId end : {first, out().binary(Op::Sub, map(loop.operands[1]), out().integer(1))}) {
        const ValueId bytes = evaluate(place.bytes, counter, end);
        all = out().binary(Op::And, all,
                           lies_in_array(out(), module(), param_index(source(), place.base).value_or(0),
                                         bytes, bytes_moved(source(), source()[id])));
      }
    }
    for (const InstId check : split.clamped) {
      require(check, out().integer(0));
    }
    return all;
  }

  ValueId clamp(const Inst& check) {
    const ValueId index = map(check.operands[0]);
    const ValueId inside =
        is_below(index, map(check.operands[1]), check.hints.narrow ? Type::U32 : Type::U64);
    all_inside_ = out().binary(Op::And, all_inside_, inside);
    return out().value({.op = Op::Select,
                        .hints = {.narrow = check.hints.narrow},
                        .operands = {inside, index, out().integer(0)}},
                       Type::I64);
  }

  /// Returns the results of the whole loop.
  Values write_loops(InstId id, const LoopSplit& split, InstId after) {
    const Inst& loop = source()[id];
    const Values rest = write_fast_loop(id, loop.hints, split, may_run_fast(loop, split), after);
    const bool finished =
        split.exact && split.tested.empty() && split.clamped.empty() && split.speculated.empty();
    return finished ? Values(rest.begin() + 3, rest.end()) : copy_loop(id, rest, loop.hints, after);
  }

  /// The same, but if the bounds are small, both loops count in 32 bits and leave out what was tested.
  Values write_narrowed(InstId id, const LoopSplit& split, InstId after) {
    const Inst& loop = source()[id];
    ValueId all = may_run_fast(loop, split);
    for (std::size_t end = 0; end < 2; ++end) {
      const ValueId raised = out().binary(Op::Add, map(loop.operands[end]), out().integer(kSmallFactor));
      all = out().binary(Op::And, all, is_below(raised, out().integer(kMaxNarrowedBound), Type::U64));
    }
    out().when(all, [&] {
      const Hints hints{.narrow = true, .natural = loop.hints.natural, .regular = true};
      const Values rest = write_fast_loop(id, hints, split, out().boolean(true), after);
      const LoopSplit singly{.tested = split.tested};
      split_ = &singly;
      out().break_to(after, copy_loop(id, rest, hints, after));
      split_ = nullptr;
    });
    return copy_loop(id, map(loop.operands), loop.hints, after);
  }

  /// Returns the operands of a loop that does what is left.
  Values write_fast_loop(InstId id, Hints hints, const LoopSplit& split, ValueId may_run, InstId after) {
    const Inst& loop = source()[id];
    const Hints narrow{.narrow = hints.narrow};
    Values operands = map(loop.operands);
    const ValueId start = operands[0];
    const ValueId step = operands[2];
    // A wide counter could wrap after the last iteration, so that one is left to the other loop.
    const ValueId margin =
        out().hinted(Op::Mul, step, out().integer(split.group - (narrow.narrow ? 1 : 0)), narrow);
    const ValueId least = out().integer(hints.narrow ? INT32_MIN : INT64_MIN);
    const ValueId floor = loop.hints.natural ? start : out().hinted(Op::Add, margin, least, narrow);
    const ValueId last_start =
        out().hinted(Op::Sub, out().hinted(Op::Max, operands[1], floor, narrow), margin, narrow);
    const ValueId stop =
        out().value({.op = Op::Select, .hints = narrow, .operands = {may_run, last_start, start}}, Type::I64);

    // The fast loop carries, last, the counter at which the other takes over.
    Values initial(operands.begin() + 3, operands.end());
    initial.push_back(start);
    const InstId fast =
        out().open_for(start, stop, out().hinted(Op::Mul, step, out().integer(split.group), narrow), initial);
    made()[fast].hints = hints;
    for (std::size_t i = 0; i < initial.size(); ++i) {
      const bool fits =
          i < loop.results.size() ? source()[carried_values(source(), loop)[i]].narrow : narrow.narrow;
      made()[carried_values(made(), made()[fast])[i]].narrow = fits;
      made()[made()[fast].results[i]].narrow = fits;
    }
    send_breaks(id, {Op::Break, after});
    out().fill(out().region_of(fast), [&] { write_group(id, split, fast, step); });

    Values results = made()[fast].results;
    operands[0] = results.back();
    results.pop_back();
    std::ranges::copy(results, operands.begin() + 3);
    return operands;
  }

  /// The results of the loads that one iteration makes early.
  std::map<InstId, ValueId> load_early(const Inst& loop, const LoopSplit& split, ValueId counter) {
    std::map<InstId, ValueId> loaded;
    bind(counter_of(source(), loop), counter);
    rewrite_all(split.batched);
    for (const InstId id : split.batched) {
      loaded[id] = map(source()[id].result());
    }
    for (const InstId id : split.speculated) {
      const Inst& load = source()[id];
      const Place place = place_of(source(), forms_, load);
      const ValueId bytes = evaluate(place.bytes, counter_of(source(), loop), counter);
      loaded[id] =
          out().load(source().type_of(load.result()), map(place.base), bytes, {1, 0, load.access.alignment});
    }
    return loaded;
  }

  void write_group(InstId id, const LoopSplit& split, InstId fast, ValueId step) {
    const Inst& loop = source()[id];
    const Hints hints{.narrow = made()[fast].hints.narrow, .natural = loop.hints.natural};
    Values before = made()[out().region_of(fast)].params;
    const ValueId first = before.front();
    before = {before.begin() + 1, before.end() - 1};
    Values carried = before;
    ValueId counter = first;
    split_ = &split;
    all_inside_ = out().boolean(true);
    std::vector<std::map<InstId, ValueId>> early;
    for (ValueId ahead = first; std::ssize(early) < split.group;
         ahead = out().hinted(Op::Add, ahead, step, hints)) {
      early.push_back(load_early(loop, split, ahead));
    }
    for (std::int64_t i = 0; i < split.group && !out().closed(); ++i) {
      loaded_ = std::move(early[i]);
      bind(counter_of(source(), loop), counter);
      bind(carried_values(source(), loop), carried);
      carried = copy_iteration(id);
      counter = out().closed() ? counter : out().hinted(Op::Add, counter, step, hints);
    }
    split_ = nullptr;
    loaded_.clear();
    if (out().closed()) {
      return;
    }
    before.push_back(first);
    carried.push_back(counter);
    out().when(out().unary(Op::Not, all_inside_), [&] { out().break_to(fast, before); });
    out().continue_to(fast, carried);
  }

  const Sample& sample_;
  LinearForms forms_;
  std::vector<std::optional<Word>> sampled_;
  std::int64_t copies_;
  Remarks& remarks_;
  const LoopSplit* split_ = nullptr;  ///< While a fast loop is being written.
  ValueId all_inside_;
  std::map<InstId, ValueId> loaded_;  ///< For the iteration that is being written.
};

}  // namespace

void split_loops(Module& module, const Sample& sample, std::int64_t copies, Remarks& remarks) {
  if (Nesting(module.kernel()).whole().has_loop) {
    module.kernel() = Splitter(module, sample, copies, remarks).run();
    simplify(module);
  }
}

}  // namespace cudapy::ir
