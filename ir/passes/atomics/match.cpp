#include "ir/passes/atomics/match.h"

#include <algorithm>
#include <set>

#include "ir/analysis/congruence.h"
#include "ir/analysis/flow.h"
#include "ir/analysis/tallies.h"
#include "ir/passes/atomics/joint_sums.h"
#include "ir/passes/atomics/operation.h"
#include "ir/rewrite/rewriter.h"
#include "ir/rewrite/threads.h"

namespace cudapy::ir {
namespace {

constexpr std::size_t kMaxGroup = 8;
constexpr std::int64_t kHalvings = 5;

/// Atomics in one region, in order, with no way out between them. All are done in the place of the last.
using Group = std::vector<InstId>;

void find_sources(const Function& function, ValueId value, std::set<ValueId>& seen,
                  std::set<ValueId>& sources) {
  const InstId maker = function[value].definition;
  if (!maker || !seen.insert(value).second) {
    return;
  }
  if (!is_computation(function[maker]) || info(function[maker].op).shape == Shape::Query) {
    sources.insert(value);
    return;
  }
  std::ranges::for_each(function[maker].operands,
                        [&](ValueId operand) { find_sources(function, operand, seen, sources); });
}

void find_groups(const Function& kernel, const Nesting& nesting, RegionId region,
                 const std::set<InstId>& atomics, std::vector<Group>& groups) {
  std::map<std::set<ValueId>, std::size_t> open;
  for (const InstId id : kernel[region].insts) {
    for (const RegionId inner : kernel[id].regions) {
      find_groups(kernel, nesting, inner, atomics, groups);
      if (nesting[id].escapes) {
        open.clear();
      }
    }
    if (atomics.contains(id)) {
      std::set<ValueId> seen;
      std::set<ValueId> sources;
      find_sources(kernel, kernel[id].operands[1], seen, sources);
      if (!open.contains(sources) || groups[open[sources]].size() == kMaxGroup) {
        open[sources] = groups.size();
        groups.emplace_back();
      }
      groups[open[sources]].push_back(id);
    }
  }
}

/// The part of a sum that is not the same throughout the launch: the factor of each value, or of each product
/// of a value and an invariant.
using VaryingPart = std::map<std::pair<ValueId, ValueId>, Word>;

void add_varying_part(const Function& function, const LinearForms& forms, ValueId value, ValueId multiplier,
                      Word scale, VaryingPart& part) {
  for (const auto& [term, factor] : forms[value].terms) {
    const Inst* product = multiplier ? nullptr : function.defined_by(term, Op::Mul);
    const std::size_t side = product != nullptr && is_fixed_in_launch(function, product->operands[0]) ? 0 : 1;
    if (product != nullptr && is_fixed_in_launch(function, product->operands[side])) {
      add_varying_part(function, forms, product->operands[1 - side], product->operands[side], scale * factor,
                       part);
    } else if (!is_fixed_in_launch(function, term)) {
      part[{term, multiplier}] += scale * factor;
    }
  }
}

class Matcher : public Rewriter {
 public:
  Matcher(const Module& module, const std::vector<Group>& groups)
      : Rewriter(module, 0), forms_(source()), along_x_(source(), nesting(), follows_x) {
    for (const Group& group : groups) {
      std::ranges::for_each(group, [&](InstId id) { group_of_[id] = &group; });
    }
  }

 private:
  void rewrite(InstId id) override {
    if (!group_of_.contains(id)) {
      copy(id, source()[id]);
    } else if (group_of_.at(id)->back() == id) {
      write_group(*group_of_.at(id));
    }
  }

  ValueId op(Op which, ValueId left, ValueId right) { return out().binary(which, left, right); }
  ValueId word(std::int64_t number) { return out().integer(number, Type::U32); }

  ValueId key_of(InstId atomic) {
    const Inst& inst = source()[atomic];
    return out().convert(map(inst.operands[1]), inst.hints.narrow ? Type::U32 : Type::U64);
  }

  template <typename IfTrue, typename IfFalse>
  Values either(ValueId condition, const IfTrue& if_true, const IfFalse& if_false) {
    const InstId branch = out().open_if(condition);
    Values results;
    out().fill(out().region_of(branch, 0), [&] { out().break_to(branch, if_true()); });
    out().fill(out().region_of(branch, 1), [&] { out().break_to(branch, results = if_false()); });
    std::ranges::transform(results, results.begin(),
                           [&](ValueId model) { return out().add_result(branch, out().type_of(model)); });
    return results;
  }

  /// Gives an operand for each atomic, and then whether the thread is to do them.
  Values combine_peers(const Group& group, Values operands) {
    const ValueId key = key_of(group[0]);
    const auto search = [&] {
      const ValueId alike =
          out().value(Op::Match, Type::U32, {active_, key}, static_cast<std::int64_t>(MatchMode::Any));
      const ValueId peers = keep_agreeing(group, alike);
      Values totals = total(group, peers, operands);
      totals.push_back(op(Op::Eq, earlier(peers), word(0)));
      return totals;
    };
    // The search is slow among keys that all differ, so it is made only if some neighbours agree.
    const ValueId neighbour = shuffle(out(), ShuffleMode::Xor, active_, key, out().integer(1));
    return either(vote(out(), VoteMode::Any, active_, op(Op::Eq, key, neighbour)), search, [&] {
      operands.push_back(out().boolean(true));
      return operands;
    });
  }

  bool only_adds(const Group& group) const {
    return std::ranges::all_of(
        group, [&](InstId id) { return source()[id].attribute_as<AtomicOp>() == AtomicOp::Add; });
  }

  /// The terms of an adjoint are often all 0.
  void add_as_a_warp(const Group& group) {
    std::map<std::pair<ValueId, Type>, std::vector<Inst>> by_array;
    ValueId matters = out().boolean(false);
    for (const InstId id : group) {
      Inst addition = source()[id];
      addition.operands = map(addition.operands);
      matters = op(Op::Or, matters, Operation(source(), source()[id]).matters(out(), addition.operands[2]));
      by_array[{addition.operands[0], out().type_of(addition.operands[2])}].push_back(std::move(addition));
    }
    out().when(vote(out(), VoteMode::Any, word(-1), matters), [&] {
      for (const auto& [array, additions] : by_array) {
        add_jointly(out(), additions, out().boolean(true));
      }
    });
  }

  /// Whether the warp is whole, and all its lanes have the same addresses.
  ValueId is_of_one_mind(const Group& group) {
    ValueId agrees = out().boolean(true);
    std::set<VaryingPart> compared;
    for (const InstId id : group) {
      if (compared.insert(varying_part(id)).second) {
        const ValueId alike = out().value(Op::Match, Type::U32, {active_, key_of(id)},
                                          static_cast<std::int64_t>(MatchMode::All));
        agrees = op(Op::And, agrees, op(Op::Eq, alike, word(-1)));
      }
    }
    return agrees;
  }

  VaryingPart varying_part(InstId atomic) const {
    VaryingPart part;
    add_varying_part(source(), forms_, source()[atomic].operands[1], {}, 1, part);
    return part;
  }

  void write_group(const Group& group) {
    active_ = out().value(Op::ActiveMask, Type::U32, {});
    own_ = op(Op::Shl, word(1), out().convert(narrow_query(out(), Op::LaneId), Type::U32));
    if (along_x_.of(source()[group[0]].operands[1]) != 0 || !only_adds(group)) {
      update_by_peers(group);
      return;
    }
    const auto as_a_warp = [&] {
      add_as_a_warp(group);
      return Values();
    };
    either(is_of_one_mind(group), as_a_warp, [&] {
      update_by_peers(group);
      return Values();
    });
  }

  void update_by_peers(const Group& group) {
    Values operands;
    std::ranges::transform(group, std::back_inserter(operands),
                           [&](InstId id) { return map(source()[id].operands[2]); });
    const Values results = combine_peers(group, operands);
    out().when(results.back(), [&] {
      for (std::size_t i = 0; i < group.size(); ++i) {
        Inst atomic = source()[group[i]];
        atomic.operands = {map(atomic.operands[0]), map(atomic.operands[1]), results[i]};
        out().value(std::move(atomic), out().type_of(results[i]));
      }
    });
  }

  ValueId earlier(ValueId lanes) { return op(Op::And, lanes, op(Op::Sub, own_, word(1))); }

  /// Of the lanes that agree on the first address, those that agree with their first on all. Others go alone.
  ValueId keep_agreeing(const Group& group, ValueId alike) {
    const ValueId first = out().unary(Op::TrailingZeros, alike);
    std::set<VaryingPart> compared;
    ValueId agrees = out().boolean(true);
    for (const InstId id : group) {
      if (compared.insert(varying_part(id)).second && id != group[0]) {
        agrees = op(Op::And, agrees,
                    op(Op::Eq, key_of(id), shuffle(out(), ShuffleMode::Index, active_, key_of(id), first)));
      }
    }
    if (compared.size() == 1) {
      return alike;
    }
    return out().select(agrees, op(Op::And, alike, vote(out(), VoteMode::Ballot, active_, agrees)), own_);
  }

  /// In each round every peer takes in the next one that is left, and those of odd rank drop out.
  Values total(const Group& group, ValueId peers, Values operands) {
    const ValueId rank = out().unary(Op::PopCount, earlier(peers));
    operands.push_back(op(Op::Xor, op(Op::Xor, peers, own_), earlier(peers)));
    const InstId loop =
        out().open_for(out().integer(0), out().integer(kHalvings), out().integer(1), operands);
    made()[loop].hints = {.narrow = true, .natural = true, .regular = true};
    out().fill(out().region_of(loop), [&] {
      const ValueId round = out().convert(counter_of(made(), made()[loop]), Type::U32);
      const std::span<const ValueId> carried = carried_values(made(), made()[loop]);
      Values next(carried.begin(), carried.end());
      const ValueId later = next.back();
      const ValueId has_later = op(Op::Ne, later, word(0));
      out().when(out().unary(Op::Not, vote(out(), VoteMode::Any, active_, has_later)),
                 [&] { out().break_to(loop, next); });
      const ValueId giver = out().unary(Op::TrailingZeros, out().select(has_later, later, own_));
      for (std::size_t i = 0; i < group.size(); ++i) {
        const ValueId other = shuffle(out(), ShuffleMode::Index, active_, next[i], giver);
        next[i] = out().select(
            has_later, Operation(source(), source()[group[i]]).combine(out(), next[i], other), next[i]);
      }
      const ValueId stays = op(Op::Eq, op(Op::And, op(Op::Shr, rank, round), word(1)), word(0));
      next.back() = op(Op::And, later, vote(out(), VoteMode::Ballot, active_, stays));
      out().continue_to(loop, next);
    });
    return {made()[loop].results.begin(), made()[loop].results.end() - 1};
  }

  std::map<InstId, const Group*> group_of_;
  LinearForms forms_;
  Dependence along_x_;
  ValueId active_;
  ValueId own_;  ///< The thread's bit.
};

}  // namespace

void match_atomics(Module& module, const Sample& sample, int processors, Remarks& remarks) {
  const Function& kernel = module.kernel();
  std::set<InstId> atomics;
  for (const auto& [id, tally] : find_tallies(module, sample, processors)) {
    if (tally.kind == Tally::Kind::Scattered && is_fixed_in_launch(kernel, kernel[id].operands[0])) {
      atomics.insert(id);
      remarks.push_back({kernel[id].location, "atomic operations on one element are combined within a warp"});
    }
  }
  if (!atomics.empty()) {
    std::vector<Group> groups;
    find_groups(kernel, Nesting(kernel), Function::kBody, atomics, groups);
    module.kernel() = Matcher(module, groups).run();
  }
}

}  // namespace cudapy::ir
