#include "ir/derive/own_elements.h"

#include <algorithm>
#include <map>
#include <utility>

#include "ir/analysis/flow.h"
#include "ir/analysis/traits.h"
#include "ir/derive/activity.h"
#include "ir/derive/warp_sums.h"
#include "ir/passes/prune.h"
#include "ir/rewrite/rewriter.h"

namespace cudapy::ir {
namespace {

/// Past this many pairs of accesses to one array, the rest are taken to meet.
constexpr std::size_t kMostQuestions = 4096;
constexpr double kMostBytesOfCopies = 128 << 20;
/// Taken for the iterations of a loop whose bounds come from data.
constexpr double kUsualRepeats = 8;
constexpr double kMostKnownRepeats = 1 << 30;

bool is_atomic(const Inst& inst, AtomicOp op) {
  return inst.op == Op::Atomic && inst.attribute_as<AtomicOp>() == op;
}

class RoundPlanner {
 public:
  RoundPlanner(const Module& module, const OriginTable& origins, const Formulas& formulas,
               Footprints& footprints)
      : module_(module),
        nesting_(module.kernel()),
        origins_(origins),
        has_threads_(formulas.axes() > 0),
        footprints_(footprints) {
    for (const Footprint& each : footprints.all()) {
      all_.push_back(&each);
    }
  }

  /// Call it before `plan`.
  Gatherings choose_gatherings(const Means& means, std::span<const std::optional<Span>> arrays,
                               Dim3 threads) {
    Gatherings chosen;
    for (const auto& [param, type] : means.sums) {
      Accesses own;
      std::ranges::copy_if(all_, std::back_inserter(own),
                           [&](const Footprint* each) { return each->array == param; });
      double additions = 0;
      for (const Footprint* each : own) {
        const double repeats = footprints_.repeats(*each);
        additions +=
            static_cast<double>(threads.volume()) * (repeats > kMostKnownRepeats ? kUsualRepeats : repeats);
      }
      const std::optional<Span>& array = arrays[param];
      const double bytes = array ? static_cast<double>(array->high - array->low) * means.cores : 0;
      const auto meets_itself = [&](const Footprint* each) { return may_meet(each, each); };
      const bool by_core = means.cores > 0 && additions >= means.fewest_additions &&
                           bytes <= kMostBytesOfCopies && bytes <= additions * byte_size(type) &&
                           std::ranges::any_of(own, meets_itself);
      const auto piles_up = [&](const Footprint* each) {
        return is_in_loop(each) || is_contested(each, own);
      };
      if (by_core || (byte_size(type) == 2 && std::ranges::any_of(own, piles_up))) {
        chosen[param] = {type, by_core};
        std::erase_if(all_, [&](const Footprint* each) { return each->array == param; });
        gathered_.insert(gathered_.end(), own.begin(), own.end());
      }
    }
    return chosen;
  }

  /// The early rounds make nothing but additions, and the last all that is left.
  std::vector<UpdateRound> plan(std::size_t most_rounds) {
    std::vector<UpdateRound> rounds;
    Accesses left = all_;
    for (const bool may_split = most_rounds > 1 && may_repeat(); may_split;) {
      const Accesses early = choose_early(left);
      if (early.empty()) {
        break;
      }
      if (rounds.size() + 1 == most_rounds) {
        return {round_of(all_)};
      }
      rounds.push_back(round_of(early));
      for (const Footprint* each : gathered_) {
        rounds.back().skipped.insert(each->access.inst);
      }
      std::erase_if(left, [&](const Footprint* each) { return std::ranges::count(early, each) != 0; });
    }
    rounds.push_back(round_of(left));
    return rounds;
  }

 private:
  using Accesses = std::vector<const Footprint*>;

  const Inst& inst_of(const Footprint* each) const {
    return module_.functions[each->access.function][each->access.inst];
  }
  bool adds(const Footprint* each) const { return is_atomic(inst_of(each), AtomicOp::Add); }

  /// Of the records in one array.
  bool are_other_fields(const Footprint* first, const Footprint* second) const {
    const Access& one = inst_of(first).access;
    const Access& other = inst_of(second).access;
    const std::int64_t gap = other.displacement - one.displacement;
    return inst_of(first).operands[0] == inst_of(second).operands[0] && one.scale == other.scale &&
           (gap >= first->size || -gap >= second->size) &&
           std::abs(gap) + std::max(first->size, second->size) <= one.scale;
  }

  bool is_in_loop(const Footprint* each) const {
    InstId around = nesting_.parent(each->access.inst);
    while (around && !is_loop(module_.kernel()[around].op)) {
      around = nesting_.parent(around);
    }
    return static_cast<bool>(around);
  }

  bool may_meet(const Footprint* first, const Footprint* second) {
    if (!has_threads_ || !first->bytes.meets(second->bytes)) {
      return false;
    }
    const auto [answer, is_new] =
        answers_.try_emplace({std::min(first, second), std::max(first, second)}, true);
    if (is_new && answers_.size() <= kMostQuestions) {
      answer->second = footprints_.may_meet(*first, *second, {});
    }
    return answer->second;
  }

  bool is_contested(const Footprint* each, const Accesses& among) {
    return may_meet(each, each) ||
           std::ranges::any_of(among, [&](const Footprint* other) { return may_meet(each, other); });
  }

  /// Whether the kernel computes the same without its writes to arguments, and is cheap enough to do that
  /// again.
  bool may_repeat() {
    const Traits traits = find_traits(module_);
    const bool has_loop = nesting_.whole().has_loop;
    const auto may_be_allocated = [&](const Footprint* each) {
      return !origins_.of(inst_of(each).operands[0]).allocations.empty();
    };
    if (traits.uses_asm || traits.may_wait || traits.calls || traits.indirect ||
        (has_loop && traits.uses_local) || std::ranges::any_of(all_, may_be_allocated)) {
      return false;
    }
    const bool runs_as_listed = !has_loop && traits.threads_are_independent();
    for (auto reader = all_.begin(); reader != all_.end(); ++reader) {
      const bool takes = is_atomic(inst_of(*reader), AtomicOp::Exchange);
      const auto feeds = [&](const Footprint* writer) {
        return writer->writes && writer->bytes.meets((*reader)->bytes) &&
               !are_other_fields(writer, *reader) && (writer != *reader || is_in_loop(writer));
      };
      if (((takes || !(*reader)->writes) &&
           std::any_of(all_.begin(), runs_as_listed ? reader : all_.end(), feeds)) ||
          (takes && is_contested(*reader, all_))) {
        return false;
      }
    }
    return true;
  }

  /// Additions that are contested among `left`, but not among themselves, to memory that has no other use.
  Accesses choose_early(const Accesses& left) {
    Accesses early;
    for (const Footprint* each : left) {
      const auto allows = [&](const Footprint* other) {
        return other == each ||
               (other->access != each->access && (adds(other) || !other->bytes.meets(each->bytes)));
      };
      // No loop is run again for the sake of what lies outside it.
      if (adds(each) && is_in_loop(each) == nesting_.whole().has_loop && std::ranges::all_of(all_, allows) &&
          is_contested(each, left) && !is_contested(each, early)) {
        early.push_back(each);
      }
    }
    return early;
  }

  UpdateRound round_of(const Accesses& made) {
    UpdateRound round;
    std::set<InstId> contested;
    for (const Footprint* each : all_) {
      const Inst& inst = inst_of(each);
      if (each->access.function != 0 || !each->writes) {
        continue;
      }
      if (std::ranges::count(made, each) == 0) {
        round.skipped.insert(each->access.inst);
      } else if (adds(each) || is_atomic(inst, AtomicOp::Exchange)) {
        const bool is_own = origins_.of(inst.operands[0]).allocations.empty() && !is_contested(each, made);
        (is_own ? round.plain : contested).insert(each->access.inst);
      }
    }
    std::erase_if(round.plain, [&](InstId id) { return contested.contains(id); });
    return round;
  }

  const Module& module_;
  const Nesting nesting_;
  const OriginTable& origins_;
  bool has_threads_;
  Footprints& footprints_;
  Accesses all_;
  Accesses gathered_;  ///< They stay atomic, and are not among `all_`.
  std::map<std::pair<const Footprint*, const Footprint*>, bool> answers_;
};

/// The same instructions, but the kernel asks for nothing of its place but `globalidx`, as a parallel loop
/// does.
Module in_global_indices(Module module, Dim3 threads, Dim3 block) {
  Function& kernel = module.kernel();
  std::vector<InstId> queries;
  kernel.walk(Function::kBody, [&](InstId id, const Inst& inst) {
    if (inst.op >= Op::ThreadIdx && inst.op <= Op::GlobalSize && inst.op != Op::GlobalIdx) {
      queries.push_back(id);
    }
  });
  const std::vector<InstId> body = std::exchange(kernel[Function::kBody].insts, {});
  Builder out(kernel);
  for (const InstId id : queries) {
    const Op op = kernel[id].op;
    const auto axis = static_cast<int>(kernel[id].attribute);
    if (op == Op::ThreadIdx || op == Op::BlockIdx) {
      const Values operands{out.query(Op::GlobalIdx, axis), out.integer(block[axis])};
      kernel[id].op = op == Op::ThreadIdx ? Op::Mod : Op::FloorDiv;
      kernel[id].operands = operands;
    } else {
      const std::int64_t blocks = (threads[axis] - 1) / block[axis] + 1;
      kernel[id].op = Op::Const;
      kernel[id].attribute = op == Op::BlockDim ? block[axis] : (op == Op::GridDim ? blocks : threads[axis]);
    }
  }
  std::ranges::copy(body, std::back_inserter(kernel[Function::kBody].insts));
  return module;
}

class RoundWriter : public Rewriter {
 public:
  RoundWriter(const Module& module, const UpdateRound& round) : Rewriter(module, 0), round_(round) {}

 private:
  void rewrite(InstId id) override {
    const Inst& inst = source()[id];
    const bool is_plain = round_.plain.contains(id);
    if (!is_plain && !round_.skipped.contains(id)) {
      if (inst.op == Op::Atomic && inst.access.alignment < byte_size(source().type_of(inst.result()))) {
        throw refusal(
            module(), inst.location,
            "in reverse mode through a field that is not aligned, and that several threads may read; "
            "make the dtype with align=True");
      }
      copy(id, inst);
      return;
    }
    const Values operands = map(inst.operands);
    const ValueId old = out().load(out().type_of(operands[2]), operands[0], operands[1], inst.access);
    if (is_plain) {
      const bool adds = is_atomic(inst, AtomicOp::Add);
      out().store(operands[0], operands[1], adds ? out().binary(Op::Add, old, operands[2]) : operands[2],
                  inst.access);
    }
    bind(inst.results, {&old, 1});
  }

  const UpdateRound& round_;
};

}  // namespace

Ownership::Verdict Ownership::judge(std::span<const Word> params, Dim3 threads, Dim3 block,
                                    const Means& means) const {
  const Module module = in_global_indices(module_, threads, block);
  const OriginTable origins(module);
  const std::vector<Nesting> nestings(module.functions.begin(), module.functions.end());
  const std::vector<std::optional<Span>> arrays = sharing_.arrays(params);
  Formulas formulas(module, nestings, params, threads, {});
  Footprints footprints(module, nestings, origins, formulas, arrays);
  RoundPlanner planner(module, origins, formulas, footprints);
  const Gatherings gatherings = planner.choose_gatherings(means, arrays, threads);
  Verdict verdict{planner.plan(means.most_rounds)};
  std::ranges::for_each(verdict.rounds, [&](UpdateRound& round) { round.gatherings = gatherings; });
  verdict.consulted = formulas.consulted();
  for (std::size_t i = 0; i < params.size(); ++i) {
    verdict.consulted[i] = verdict.consulted[i] || module_.params[i].role != Param::Role::Scalar;
  }
  return verdict;
}

Module apply_round(const Module& adjoint, const UpdateRound& round) {
  Module module = adjoint;
  module.kernel() = RoundWriter(adjoint, round).run();
  prune(module);
  if (!round.gatherings.empty()) {
    gather_sums(module, round.gatherings);
  }
  if (round.sums_within_warps) {
    sum_within_warps(module);
  }
  return module;
}

}  // namespace cudapy::ir
