#include "ir/passes/widen/cost.h"

#include <algorithm>
#include <map>
#include <set>

#include "ir/analysis/alignment.h"
#include "ir/analysis/flow.h"
#include "ir/analysis/invariance.h"
#include "ir/analysis/pressure.h"
#include "ir/analysis/tallies.h"
#include "ir/analysis/traits.h"
#include "ir/fold.h"

namespace cudapy::ir {
namespace {

/// Code in a loop counts this many times.
constexpr double kLoopWeight = 32;
/// With more arithmetic than this for each access, memory does not bound the kernel.
constexpr double kMaxWorkPerAccess = 80;
/// Each lane would keep what its checks report in registers, and one thread alone can test them together.
constexpr std::int64_t kMaxChecks = 7;
constexpr std::int64_t kMaxWidenedSize = 12000;
/// Words that the lanes may carry round a loop between them.
constexpr std::int64_t kMaxCarriedWords = 64;
/// The assembler orders the lanes' work so that this many values of each take few registers.
constexpr std::int64_t kFewLiveWords = 16;
constexpr std::int64_t kSpacedLanes = 4;
/// The terms of atomics that merge all wait in registers.
constexpr std::int64_t kMostAddingLanes = 8;
constexpr std::int64_t kCacheLineBytes = 128;
/// Within a block, lanes gain only by sharing loads, so those must be this large a part of the work.
constexpr double kMaxWorkPerSharedLoad = 12;
constexpr std::int64_t kMaxResidentBlocks = 32;
constexpr std::int64_t kSharedBytesPerProcessor = std::int64_t{160} * 1024;
constexpr std::int64_t kLeastResidentThreads = 768;

class Profile {
 public:
  explicit Profile(const Module& module, std::map<InstId, Tally> tallies = {},
                   std::vector<std::optional<Word>> sampled = {})
      : kernel_(module.kernel()),
        nesting_(kernel_),
        dependence_(kernel_, nesting_, lane_seed),
        forms_(kernel_),
        alignments_(module),
        tallies_(std::move(tallies)),
        sampled_(std::move(sampled)) {
    live_words = peak_registers(kernel_, [&](ValueId value) { return dependence_.of(value) != 0; });
    visit_region(Function::kBody, 1, 0, 0);
  }

  double work = 0;
  double accesses = 0;
  double joinable = 0;  ///< Accesses that adjacent lanes would make as one.
  double spoiled = 0;   ///< Accesses that adjacent lanes would scatter.
  /// Atomics, and accesses that give each thread a cache line of its own. More of them at once only contend.
  double contended = 0;
  /// Loads, by the axes along which their addresses vary.
  std::array<double, 4> loads_varying{};
  std::int64_t size = 0;
  std::int64_t checks = 0;
  bool calls_library = false;
  std::int64_t widest_element = 1;
  std::int64_t carried_words = 0;
  std::int64_t live_words = 0;
  Dependence::Mask loops_part_along = 0;
  bool meets_apart = false;  ///< Lanes that have parted may reach a barrier.
  bool adds = false;         ///< It has atomics that move with x, and go to the device's memory.
  bool shares_along_y = false;
  bool shares_in_loop = false;

 private:
  void visit_region(RegionId region, double weight, Dependence::Mask parted, Dependence::Mask owner) {
    for (const InstId id : kernel_[region].insts) {
      const Inst& inst = kernel_[id];
      const std::int64_t own = code_size(inst);
      // Lanes that part in a scope do so at its first way out.
      parted |= !inst.regions.empty() && nesting_[id].escapes ? owner : 0;
      contended += is_atomic(inst.op) && !is_gathered(id) ? weight : 0;
      // No lanes' atomics are joined, and each sector that one reaches takes a turn of its own.
      const bool scatters =
          is_atomic(inst.op) && !is_gathered(id) && (dependence_.of(inst.operands[1]) & kAlongX) != 0;
      adds = adds || scatters;
      spoiled += scatters ? weight * kSpacedLanes : 0;
      size += own;
      checks += may_fail(inst) ? 1 : 0;
      calls_library = calls_library || inst.op == Op::Math;
      meets_apart = meets_apart || (inst.op == Op::Barrier && parted != 0) || inst.op == Op::BarrierReduce;
      work += weight * static_cast<double>(own);
      if ((inst.op == Op::Load || inst.op == Op::Store) && (parted & kAlongX) == 0) {
        visit_access(inst, weight);
      } else if (inst.op == Op::Load || inst.op == Op::Store) {
        // Lanes that have parted access memory one at a time, wherever their elements lie.
        spoiled += (dependence_.of(inst.operands[1]) & kAlongX) != 0 ? weight : 0;
      }
      const Dependence::Mask inside =
          inst.regions.empty() || inst.op == Op::Scope ? parted : parted | dependence_.control(id);
      if (is_loop(inst.op)) {
        visit_loop(inst, inside);
      }
      for (const RegionId inner : inst.regions) {
        visit_region(inner, is_loop(inst.op) ? weight * kLoopWeight : weight, inside,
                     dependence_.control(id));
      }
    }
  }

  /// Whether the atomic will not go to the device's memory each time.
  bool is_gathered(InstId atomic) const {
    const auto tally = tallies_.find(atomic);
    return tally != tallies_.end() &&
           (tally->second.kind == Tally::Kind::Fixed || tally->second.kind == Tally::Kind::Table);
  }

  void visit_loop(const Inst& loop, Dependence::Mask parted) {
    loops_part_along |= parted;
    std::int64_t words = 0;
    for (const ValueId value : carried_values(kernel_, loop)) {
      const bool is_double = byte_size(kernel_.type_of(value)) == 8 && !kernel_[value].narrow;
      words += dependence_.of(value) == 0 ? 0 : (is_double ? 2 : 1);
    }
    carried_words = std::max(carried_words, words);
  }

  /// What the offset gains from one thread to the next along x, through a stride that is not a constant.
  Wide row_pitch(const Linear& offset) const {
    for (const auto& [term, factor] : offset.terms) {
      const Inst* product = sampled_.empty() || factor != 1 ? nullptr : kernel_.defined_by(term, Op::Mul);
      for (int side = 0; product != nullptr && side < 2; ++side) {
        const std::optional<Word> stride = sampled_[product->operands[1 - side].index];
        if (stride && lane_axis(kernel_, product->operands[side]) == 0U) {
          return number_of(Type::I64, *stride);
        }
      }
    }
    return 0;
  }

  void visit_access(const Inst& inst, double weight) {
    const Dependence::Mask varies = dependence_.of(inst.operands[0]) | dependence_.of(inst.operands[1]);
    const std::int64_t element = byte_size(kernel_.type_of(inst.moved_value()));
    std::array<std::int64_t, 2> bytes_along{};
    std::vector<Linear::Term> others;
    bool gathers = (dependence_.of(inst.operands[0]) & kAlongX) != 0;
    for (const Linear::Term& term : forms_[inst.operands[1]].terms) {
      const std::optional<std::size_t> axis = lane_axis(kernel_, term.first);
      if (axis) {
        bytes_along[*axis] = static_cast<std::int64_t>(static_cast<Word>(term.second) * inst.access.scale);
      }
      if (axis != 0U) {
        others.push_back(term);
        gathers = gathers || (dependence_.of(term.first) & kAlongX) != 0;
      }
    }
    accesses += weight;
    const Wide apart = bytes_along[0] + row_pitch(forms_[inst.operands[1]]) * inst.access.scale;
    contended += apart > kCacheLineBytes / 2 || apart < -kCacheLineBytes / 2 ? weight : 0;
    loads_varying[varies] += inst.op == Op::Load ? weight : 0;
    const std::int64_t alignment = alignments_.of_address(inst.operands[0], others, inst.access.scale);
    const bool contiguous = !gathers && (bytes_along[0] == element || bytes_along[0] == -element);
    if (contiguous && alignment == kVectorBytes) {
      joinable += weight;
      widest_element = std::max(widest_element, element);
    } else if ((varies & kAlongX) != 0 && (!gathers || inst.op == Op::Store)) {
      spoiled += weight;
    }
    note_sharing(inst, varies, bytes_along[1] == element, weight);
  }

  /// Lanes along y share a load that does not depend on y, and the rows of a stencil.
  void note_sharing(const Inst& inst, Dependence::Mask varies, bool contiguous_along_y, double weight) {
    bool shares = contiguous_along_y && (varies & kAlongX) != 0;
    if (inst.op == Op::Load) {
      std::set<std::pair<ValueId, std::int64_t>>& rows = rows_[inst.operands[0]];
      for (const auto& [value, factor] : forms_[inst.operands[1]].terms) {
        if (dependence_.of(value) == kAlongY) {
          const bool is_index = lane_axis(kernel_, value).has_value();
          rows.emplace(
              value, is_index ? floor_div(forms_[inst.operands[1]].constant + Wide{factor} / 2, factor) : 0);
        }
      }
      shares = shares || varies == kAlongX || rows.size() > 1;
    }
    shares_along_y = shares_along_y || shares;
    shares_in_loop = shares_in_loop || (shares && weight > 1);
  }

  const Function& kernel_;
  Nesting nesting_;
  Dependence dependence_;
  LinearForms forms_;
  Alignments alignments_;
  std::map<InstId, Tally> tallies_;
  std::vector<std::optional<Word>> sampled_;  ///< The launch's invariants, if they are known.
  std::map<ValueId, std::set<std::pair<ValueId, std::int64_t>>> rows_;
};

bool is_too_large(const Lanes& lanes, const Profile& profile, const Layout& layout) {
  return lanes.count() > std::min<std::int64_t>(layout.lanes, kWarpSize) ||
         lanes.count() * profile.size > kMaxWidenedSize ||
         lanes.count() * profile.carried_words > kMaxCarriedWords ||
         lanes.count() * (profile.live_words - kFewLiveWords) > kMaxCarriedWords;
}

}  // namespace

Lanes choose_lanes(const Module& module, const Layout& layout, const Sample& sample, int processors) {
  const Profile profile(module, find_tallies(module, sample, processors),
                        evaluate_invariants(module.kernel(), sample.params));
  if ((profile.loops_part_along & kAlongX) != 0 || profile.checks > kMaxChecks ||
      profile.work > kMaxWorkPerAccess * profile.accesses) {
    return {};
  }
  Lanes lanes = profile.joinable > profile.spoiled ? Lanes{.x = kVectorBytes / profile.widest_element}
                                                   : Lanes{.x = kSpacedLanes, .x_step = kWarpSize};
  const bool mostly_contends = 3 * profile.contended > profile.accesses;
  if (layout.overshoots[1] && profile.shares_along_y && profile.loops_part_along == 0) {
    lanes.x = std::min<std::int64_t>(lanes.x, 8);
    lanes.y = profile.shares_in_loop ? 8 : 4;
    if (profile.calls_library && profile.work > kMaxWorkPerSharedLoad * profile.accesses) {
      lanes.y = 2;
    }
  } else if (mostly_contends) {
    return {};
  }
  // Keep the warps full, unless the launch is too narrow for that anyway.
  while (lanes.x > 1 && sample.threads.x >= 2 * kWarpSize && sample.threads.x < lanes.x * kWarpSize * 3 / 4) {
    lanes.x /= 2;
  }
  // Lanes along either axis merge their atomics, so neither is given up for the other.
  while (profile.adds && lanes.x > 1 && lanes.y > 1 &&
         (is_too_large(lanes, profile, layout) || (mostly_contends && lanes.count() > kMostAddingLanes))) {
    (lanes.y > lanes.x ? lanes.y : lanes.x) /= 2;
  }
  while (lanes.y > 1 && (is_too_large(lanes, profile, layout) || lanes.y > sample.threads.y)) {
    lanes.y /= 2;
  }
  while (lanes.x > 1 && is_too_large(lanes, profile, layout)) {
    lanes.x /= 2;
  }
  return lanes;
}

Lanes choose_block_lanes(const Module& module, const Layout& layout, const Dim3& block) {
  const Profile profile(module);
  const auto& loads = profile.loads_varying;
  const double shared = loads[0] + (block.y > 1 ? loads[kAlongX] + loads[kAlongY] : 0);
  if (profile.meets_apart || profile.loops_part_along != 0 || profile.work > kMaxWorkPerSharedLoad * shared) {
    return {};
  }
  // Shared memory limits the blocks that are resident, so smaller ones would leave the device idle.
  const std::int64_t resident = std::min(
      kMaxResidentBlocks, kSharedBytesPerProcessor / (find_traits(module).static_shared_bytes + 1024));
  const std::int64_t least_threads =
      std::max(kWarpSize, kLeastResidentThreads / std::max<std::int64_t>(resident, 1));
  const auto is_allowed = [&](const Lanes& lanes) {
    return block.x % lanes.x == 0 && block.y % lanes.y == 0 &&
           block.volume() / lanes.count() >= least_threads &&
           block.volume() / lanes.count() % kWarpSize == 0 && !is_too_large(lanes, profile, layout);
  };
  for (Lanes lanes : {Lanes{4, 4}, Lanes{4, 2}, Lanes{2, 2}, Lanes{4, 1}, Lanes{2, 1}}) {
    if (is_allowed(lanes)) {
      lanes.x_step = profile.joinable > profile.spoiled ? 1 : block.x / lanes.x;
      // A warp then covers neighbouring rows, as it did, and meets no new bank conflicts.
      lanes.y_step = block.y / lanes.y;
      return lanes;
    }
  }
  return {};
}

bool prefers_square_warps(const Module& module) {
  const Profile profile(module);
  const bool loads =
      module.kernel().contains(Function::kBody, [](const Inst& inst) { return inst.op == Op::Load; });
  return profile.loops_part_along == (kAlongX | kAlongY) && !loads;
}

}  // namespace cudapy::ir
