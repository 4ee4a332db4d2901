#include "ir/derive/own_elements.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

#include "ir/analysis/flow.h"
#include "ir/analysis/traits.h"
#include "ir/builder.h"
#include "ir/params.h"

namespace cudapy::ir {
namespace {

/// Past this many pairs of accesses to one array, the rest are taken to meet.
constexpr std::size_t kMostQuestions = 4096;
/// For all the copies in which a shadow is gathered.
constexpr double kMostBytesOfThreads = 8 << 20;
constexpr double kMostThreadsWithCopies = 2048;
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
      const auto is_own = [&](const Footprint* each) { return each->array == param; };
      Accesses own;
      std::ranges::copy_if(all_, std::back_inserter(own), is_own);
      const std::optional<Span>& array = arrays[param];
      if (const std::optional<Copies> copies =
              array ? choose_copies(means, own, type, static_cast<double>(array->high - array->low + 1),
                                    static_cast<double>(threads.volume()))
                    : std::nullopt) {
        chosen[param] = {type, *copies};
        std::erase_if(all_, is_own);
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

  /// For a kernel with checkpoints, whose loops are not unrolled and whose accesses are not joined.
  void keep_atomic_in_loops(UpdateRound& round) const {
    for (const Footprint* each : all_) {
      const auto reads_it = [&](const Footprint* other) {
        return !adds(other) && other->bytes.meets(each->bytes);
      };
      const Inst& inst = inst_of(each);
      if (adds(each) && each->access.function == 0 && is_in_loop(each) && each->size >= 4 &&
          inst.access.alignment >= each->size && std::ranges::none_of(all_, reads_it)) {
        round.plain.erase(each->access.inst);
      }
    }
  }

  void spare_clearings(const std::set<std::uint32_t>& spent, UpdateRound& round) const {
    for (auto each = all_.begin(); each != all_.end(); ++each) {
      const auto meets = [&](const Footprint* later) { return later->bytes.meets((*each)->bytes); };
      if (spent.contains((*each)->array) && round.plain.contains((*each)->access.inst) && !adds(*each) &&
          has_one_array(*each) && !is_in_loop(*each) && std::none_of(each + 1, all_.end(), meets)) {
        round.last.insert((*each)->access.inst);
      }
    }
  }

  /// Whether the first access to these bytes is an addition by which each thread reaches an element of its
  /// own, and all of them together all. It then becomes a store.
  bool fills(Span bytes, Dim3 threads, UpdateRound& round) const {
    const auto meets = [&](const Footprint* each) { return each->bytes.meets(bytes); };
    const auto first = std::ranges::find_if(all_, meets);
    if (first == all_.end() || std::ranges::any_of(gathered_, meets) || !adds(*first) ||
        !has_one_array(*first) || !bytes.holds((*first)->bytes) ||
        Wide{threads.volume()} * (*first)->size != bytes.high - bytes.low + 1) {
      return false;
    }
    const InstId addition = (*first)->access.inst;
    const Function& kernel = module_.kernel();
    const std::vector<InstId>& body = kernel[Function::kBody].insts;
    const auto reached = std::ranges::find_if(body, [&](InstId id) {
      return id == addition || (!kernel[id].regions.empty() && nesting_[id].escapes);
    });
    if (!round.plain.contains(addition) || reached == body.end() || *reached != addition) {
      return false;
    }
    round.first.insert(addition);
    return true;
  }

 private:
  using Accesses = std::vector<const Footprint*>;

  const Inst& inst_of(const Footprint* each) const {
    return module_.functions[each->access.function][each->access.inst];
  }
  bool adds(const Footprint* each) const { return is_atomic(inst_of(each), AtomicOp::Add); }

  /// Nothing if these additions, to an array of that many bytes, are best made where they are.
  std::optional<Copies> choose_copies(const Means& means, const Accesses& own, Type type, double bytes,
                                      double threads) {
    const auto any = [&](const auto& test) { return std::ranges::any_of(own, test); };
    const auto is_met = [&](const Footprint* each) { return is_contested(each, own); };
    if (means.is_steady && type == Type::F64 && threads <= kMostThreadsWithCopies &&
        threads * bytes <= kMostBytesOfThreads && any(is_met)) {
      return Copies::ByThread;
    }
    double additions = 0;
    for (const Footprint* each : own) {
      const double repeats = footprints_.repeats(*each);
      additions += threads * (repeats > kMostKnownRepeats ? kUsualRepeats : repeats);
    }
    if (means.cores > 0 && additions >= means.fewest_additions &&
        bytes * means.cores <= std::min(kMostBytesOfCores, additions * byte_size(type)) &&
        any([&](const Footprint* each) { return may_meet(each, each); })) {
      return Copies::ByCore;
    }
    const bool piles_up =
        byte_size(type) == 2 && any([&](const Footprint* each) { return is_in_loop(each) || is_met(each); });
    return piles_up ? std::optional(Copies::One) : std::nullopt;
  }

  bool has_one_array(const Footprint* each) const {
    return each->access.function == 0 && origins_.of(inst_of(each).operands[0]).params.size() == 1;
  }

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

/// See `UpdateRound::groups`.
std::vector<std::uint32_t> group_arrays(std::span<const std::optional<Span>> arrays) {
  std::vector<std::uint32_t> groups(arrays.size());
  std::iota(groups.begin(), groups.end(), 0);
  for (std::size_t one = 0; one < arrays.size(); ++one) {
    for (std::size_t other = 0; arrays[one] && other < one; ++other) {
      if (const auto [first, last] = std::minmax({groups[one], groups[other]});
          arrays[other] && arrays[one]->meets(*arrays[other])) {
        std::ranges::replace(groups, last, first);
      }
    }
  }
  return groups;
}

/// Only arrays that are written gain by it.
std::map<std::uint32_t, std::uint32_t> find_twins(const Module& module, std::span<const Word> params,
                                                  const UpdateRound& round) {
  const std::vector<bool> written = find_traits(module).written;
  std::map<std::uint32_t, std::uint32_t> twins;
  for (const ArrayParams& array : find_arrays(module)) {
    const std::uint32_t first = round.groups[array.pointer];
    const ArrayParams original = array_at(module, first);
    const auto words_of = [&](const ArrayParams& each) {
      return params.subspan(each.pointer, each.end() - each.pointer);
    };
    if (first != array.pointer && written[first] && written[array.pointer] &&
        original.item_bytes == array.item_bytes && !round.gatherings.contains(first) &&
        !round.gatherings.contains(array.pointer) &&
        std::ranges::equal(words_of(original), words_of(array))) {
      twins[array.pointer] = first;
    }
  }
  return twins;
}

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
  for (UpdateRound& round : verdict.rounds) {
    round.gatherings = gatherings;
    round.groups = group_arrays(arrays);
    round.twins = find_twins(module_, params, round);
  }
  if (means.adds_without_waiting && find_traits(module_).uses_local) {
    planner.keep_atomic_in_loops(verdict.rounds.back());
  }
  planner.spare_clearings(means.spent, verdict.rounds.back());
  for (const std::uint32_t param : verdict.rounds.size() == 1 ? means.unset : std::set<std::uint32_t>()) {
    if (arrays[param] && planner.fills(*arrays[param], threads, verdict.rounds.back())) {
      verdict.filled.insert(param);
    }
  }
  verdict.consulted = formulas.consulted();
  for (std::size_t i = 0; i < params.size(); ++i) {
    verdict.consulted[i] = verdict.consulted[i] || module_.params[i].role != Param::Role::Scalar;
  }
  return verdict;
}

}  // namespace cudapy::ir
