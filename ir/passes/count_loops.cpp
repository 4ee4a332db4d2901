#include "ir/passes/count_loops.h"

#include <algorithm>
#include <optional>

#include "ir/analysis/flow.h"
#include "ir/rewrite/recompute.h"
#include "ir/rewrite/rewriter.h"

namespace cudapy::ir {
namespace {

struct Count {
  std::size_t test =
      0;  ///< The position in the body of the `if` that ends the loop. Only pure ops come before.
  int leaving_arm = 0;
  std::size_t position = 0;  ///< Of the counter, among the carried values.
  ValueId stop;
  ValueId step;
  std::int64_t past_stop = 0;  ///< What to add to it, where the test lets the counter reach it.
};

class LoopCounter : public Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  void rewrite(InstId id) override {
    if (const std::optional<Count> count = source()[id].op == Op::Loop ? find_count(id) : std::nullopt) {
      const InstId after = out().open_scope();
      send_breaks(id, {Op::Break, after});
      out().fill(out().region_of(after), [&] { write_for(id, *count); });
      bind(source()[id].results, add_results_like(after, source()[id].results));
    } else {
      copy(id, source()[id]);
    }
  }

  /// What `exit` adds to the counter, if that goes the right way and is too small to make it wrap.
  ValueId step_at(InstId exit, std::size_t position, ValueId counter, std::int64_t direction) const {
    const Inst* sum = source().defined_by(source()[exit].operands[position], Op::Add);
    if (sum == nullptr || std::ranges::count(sum->operands, counter) != 1) {
      return {};
    }
    const ValueId step = sum->operands[sum->operands[0] == counter ? 1 : 0];
    const bool is_size = source().defined_by(step, Op::GlobalSize) != nullptr ||
                         source().defined_by(step, Op::BlockDim) != nullptr;
    return (is_size && direction > 0) || source().constant(step) == static_cast<Word>(direction) ? step
                                                                                                 : ValueId();
  }

  bool only_ends_loop(InstId loop, InstId test, int leaving_arm) const {
    const Inst& branch = source()[test];
    const RegionId staying = branch.regions[1 - leaving_arm];
    const auto goes_round = [&](const Inst& inst) { return inst.op == Op::Continue && inst.target == loop; };
    return branch.results.empty() && source()[staying].insts.size() == 1 &&
           source().exit_of(staying).target == test && nesting()[test].breaks.size() == 1 &&
           !source().contains(branch.regions[leaving_arm], goes_round);
  }

  std::optional<Count> find_count(InstId id) const {
    const std::vector<InstId>& body = source()[source()[id].regions[0]].insts;
    const auto test = std::ranges::find_if(body, [&](InstId inst) { return !is_pure(source()[inst].op); });
    const InstId maker =
        source()[*test].op == Op::If ? source()[source()[*test].operands[0]].definition : InstId();
    if (!maker || (source()[maker].op != Op::Lt && source()[maker].op != Op::Le) ||
        nesting()[id].continues.empty()) {
      return std::nullopt;
    }
    for (const int leaving_arm : {0, 1}) {
      for (const std::int64_t direction : {1, -1}) {
        const Count count{static_cast<std::size_t>(test - body.begin()), leaving_arm};
        if (const std::optional<Count> found = only_ends_loop(id, *test, leaving_arm)
                                                   ? complete(id, source()[maker], count, direction)
                                                   : std::nullopt) {
          return found;
        }
      }
    }
    return std::nullopt;
  }

  /// The loop goes on while one operand of `comparison` is below the other. A rising counter is the lower.
  std::optional<Count> complete(InstId id, const Inst& comparison, Count count,
                                std::int64_t direction) const {
    const int side = direction > 0 ? 1 - count.leaving_arm : count.leaving_arm;
    const ValueId counter = comparison.operands[side];
    const std::span<const ValueId> carried = carried_values(source(), source()[id]);
    count.position = static_cast<std::size_t>(std::ranges::find(carried, counter) - carried.begin());
    count.stop = comparison.operands[1 - side];
    const bool reaches_stop = (comparison.op == Op::Le) == (count.leaving_arm == 1);
    count.past_stop = reaches_stop ? direction : 0;
    const auto farthest = static_cast<Word>(direction > 0 ? INT64_MAX : INT64_MIN);
    if (count.position == carried.size() || source().type_of(counter) != Type::I64 ||
        (reaches_stop && source().constant(count.stop).value_or(farthest) == farthest) ||
        !is_known_before(source(), nesting(), id, count.stop)) {
      return std::nullopt;
    }
    const auto step_of = [&](InstId exit) { return step_at(exit, count.position, counter, direction); };
    count.step = step_of(nesting()[id].continues[0]);
    const auto agrees = [&](InstId exit) { return step_of(exit) == count.step; };
    return count.step && std::ranges::all_of(nesting()[id].continues, agrees) ? std::optional(count)
                                                                              : std::nullopt;
  }

  /// The counter is still carried, in case its last value is used.
  void write_for(InstId id, const Count& count) {
    const Inst& loop = source()[id];
    const std::span<const InstId> body = source()[loop.regions[0]].insts;
    const std::span<const ValueId> carried = carried_values(source(), loop);
    Recomputer recompute(out(), source(), [&](ValueId value) {
      return nesting().encloses(id, source()[value].definition) ? ValueId() : map(value);
    });
    const ValueId stop = out().binary(Op::Add, recompute(count.stop), out().integer(count.past_stop));
    const InstId fresh =
        out().open_for(map(loop.operands[count.position]), stop, recompute(count.step), map(loop.operands));
    send_continues(id, {Op::Continue, fresh});
    out().fill(out().region_of(fresh), [&] {
      bind(carried, carried_values(made(), made()[fresh]));
      bind(carried[count.position], counter_of(made(), made()[fresh]));
      rewrite_all(body.first(count.test));
      rewrite_all(body.subspan(count.test + 1));
    });
    bind(carried, made()[fresh].results);
    rewrite_all(body.first(count.test));
    rewrite_region(source()[body[count.test]].regions[count.leaving_arm]);
  }
};

}  // namespace

void count_loops(Module& module) {
  for (std::size_t index = 0; index < module.functions.size(); ++index) {
    if (module.functions[index].contains(Function::kBody,
                                         [](const Inst& inst) { return inst.op == Op::Loop; })) {
      module.functions[index] = LoopCounter(module, index).run();
    }
  }
}

}  // namespace cudapy::ir
