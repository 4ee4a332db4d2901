#include "ir/passes/split_conditions.h"

#include <algorithm>
#include <map>
#include <set>

#include "ir/passes/simplify.h"
#include "ir/rewrite/rewriter.h"

namespace cudapy::ir {
namespace {

/// Each round takes one term off a condition.
constexpr int kMaxRounds = 3;

/// An `if` whose only result is the condition of the next instruction.
struct Split {
  InstId second;
  int short_arm = 0;  ///< The arm of the first that only gives a constant.
  int taken_arm = 0;  ///< The arm of the second that the constant leads to. It is only an exit.
};

class ConditionSplitter : public Rewriter {
 public:
  ConditionSplitter(const Module& module, std::size_t function) : Rewriter(module, function) {
    std::vector<int> uses(source().values.size());
    std::vector<std::pair<InstId, InstId>> pairs;
    source().walk(Function::kBody, [&](InstId id, const Inst& inst) {
      std::ranges::for_each(inst.operands, [&](ValueId operand) { ++uses[operand.index]; });
      if (inst.op == Op::If && source().defined_by(inst.operands[0], Op::If) != nullptr) {
        pairs.emplace_back(source()[inst.operands[0]].definition, id);
      }
    });
    for (const auto& [first, second] : pairs) {
      const bool is_private =
          source()[first].results.size() == 1 && uses[source()[first].result().index] == 1;
      if (const std::optional<Split> split =
              is_private && !moved_.contains(first) ? find_split(first, second) : std::nullopt) {
        splits_[first] = *split;
        moved_.insert(second);
      }
    }
  }

  bool has_work() const { return !splits_.empty(); }

 private:
  bool is_only_exit(InstId branch, int arm) const {
    const std::vector<InstId>& insts = source()[source()[branch].regions[arm]].insts;
    return std::all_of(insts.begin(), insts.end() - 1,
                       [&](InstId id) { return source()[id].op == Op::Const; });
  }

  std::optional<Split> find_split(InstId first, InstId second) const {
    const Inst& branch = source()[first];
    const auto comes_back = [&](RegionId arm) { return source().exit_of(arm).target == first; };
    if (*std::next(std::ranges::find(source()[nesting().region_of(first)].insts, first)) != second ||
        only_chooses(source(), nesting(), first) || nesting()[first].breaks.size() != 2 ||
        !std::ranges::all_of(branch.regions, comes_back)) {
      return std::nullopt;
    }
    for (int arm = 0; arm < 2; ++arm) {
      const ValueId given = source().exit_of(branch.regions[arm]).operands[0];
      const std::optional<Word> truth = given == branch.operands[0] ? 1 - arm : source().constant(given);
      const int taken = truth == Word{0} ? 1 : 0;
      const bool leaves = source().exit_of(source()[second].regions[taken]).target != second;
      if (truth && is_only_exit(first, arm) && is_only_exit(second, taken) &&
          (leaves || only_chooses(source(), nesting(), second))) {
        return Split{second, arm, taken};
      }
    }
    return std::nullopt;
  }

  void rewrite(InstId id) override {
    if (const auto split = splits_.find(id); split != splits_.end()) {
      write_nested(source()[id], split->second);
    } else if (!moved_.contains(id)) {
      copy(id, source()[id]);
    }
  }

  void write_nested(const Inst& first, const Split& split) {
    const Inst& second = source()[split.second];
    const InstId branch = out().open_if(map(first.operands[0]));
    const auto write_short = [&] {
      send_breaks(split.second, {Op::Break, branch});
      rewrite_region(second.regions[split.taken_arm]);
    };
    const auto write_long = [&] {
      const RegionId arm = first.regions[1 - split.short_arm];
      rewrite_all(std::span(source()[arm].insts).first(source()[arm].insts.size() - 1));
      if (!out().closed()) {
        bind(first.results, map(source().exit_of(arm).operands));
        out().set_location(second.location);
        copy(split.second, second);
      }
      if (!out().closed()) {
        out().break_to(branch, map(second.results));
      }
    };
    for (int arm = 0; arm < 2; ++arm) {
      out().fill(out().region_of(branch, arm),
                 [&] { arm == split.short_arm ? write_short() : write_long(); });
    }
    bind(second.results, add_results_like(branch, second.results));
  }

  std::map<InstId, Split> splits_;
  std::set<InstId> moved_;
};

}  // namespace

void split_conditions(Module& module) {
  for (std::size_t index = 0; index < module.functions.size(); ++index) {
    for (int round = 0; round < kMaxRounds; ++round) {
      ConditionSplitter pass(module, index);
      if (!pass.has_work()) {
        break;
      }
      module.functions[index] = pass.run();
      module.functions[index] = Rewriter(module, index).run();
    }
  }
}

}  // namespace cudapy::ir
