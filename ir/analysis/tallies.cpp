#include "ir/analysis/tallies.h"

#include <algorithm>
#include <set>

#include "ir/analysis/accesses.h"
#include "ir/analysis/congruence.h"
#include "ir/analysis/flow.h"
#include "ir/analysis/traits.h"
#include "ir/fold.h"
#include "ir/params.h"

namespace cudapy::ir {
namespace {

/// Of shared memory, for all the tables of a kernel.
constexpr std::int64_t kMaxTableBytes = std::int64_t{32} * 1024;
/// Where a warp's lanes go to one element or to neighbours, a larger array is better updated where it is.
constexpr std::int64_t kMaxOrderlyTableBytes = 2048;
/// Each takes a register.
constexpr std::size_t kMaxFixed = 16;
constexpr int kMaxComputations = 64;

bool is_fixed(const Function& function, ValueId value, int& budget) {
  const InstId maker = function[value].definition;
  budget -= maker ? 1 : 0;
  return !maker ||
         (budget >= 0 && is_computation(function[maker]) && info(function[maker].op).shape != Shape::Query &&
          std::ranges::all_of(function[maker].operands,
                              [&](ValueId operand) { return is_fixed(function, operand, budget); }));
}

class TallyFinder {
 public:
  TallyFinder(const Module& module, const Sample& sample, int processors)
      : module_(module),
        kernel_(module.kernel()),
        sample_(sample),
        processors_(processors),
        traits_(find_traits(module)),
        nesting_(kernel_),
        congruence_(kernel_),
        used_(kernel_.values.size()) {}

  std::map<InstId, Tally> run() {
    const OriginTable origins(module_);
    std::map<std::uint32_t, std::vector<InstId>> uses;
    kernel_.walk(Function::kBody, [&](InstId id, const Inst& inst) {
      for (const ValueId operand : inst.operands) {
        used_[operand.index] = true;
        if (has(inst.op, Effect::Reads | Effect::Writes)) {
          std::ranges::for_each(origins.of(operand).params,
                                [&](std::uint32_t param) { uses[param].push_back(id); });
        }
      }
    });
    std::map<InstId, Tally> tallies;
    for (const auto& [param, insts] : uses) {
      const std::string_view obstacle = find_obstacle(param, insts);
      for (const InstId id : insts) {
        if (kernel_[id].op == Op::Atomic) {
          tallies[id] = obstacle.empty() ? classify(id, param, insts) : Tally{.obstacle = obstacle};
        }
      }
    }
    return tallies;
  }

 private:
  Place place(InstId id) const { return place_of(kernel_, congruence_.forms(), kernel_[id]); }
  Type type(InstId id) const { return kernel_.type_of(kernel_[id].moved_value()); }
  bool is_alike(InstId a, InstId b) const {
    return kernel_[a].attribute == kernel_[b].attribute && type(a) == type(b);
  }

  bool has_fixed_address(InstId id) const {
    return is_fixed_in_launch(kernel_, kernel_[id].operands[0]) &&
           is_fixed_in_launch(kernel_, kernel_[id].operands[1]);
  }

  bool commute(InstId a, InstId b) const {
    const Linear gap = place(a).bytes.plus(place(b).bytes, -1);
    return is_alike(a, b) || (has_fixed_address(a) && gap.terms.empty() &&
                              (gap.constant >= byte_size(type(b)) || gap.constant <= -byte_size(type(a))));
  }

  std::string_view find_obstacle(std::uint32_t param, const std::vector<InstId>& uses) const {
    const auto any = [&](const auto& test) { return std::ranges::any_of(uses, test); };
    if (any([&](InstId id) {
          return kernel_[id].op != Op::Atomic || place(id).base != kernel_.params()[param];
        })) {
      return "the kernel uses the array in other ways too";
    }
    if (any([&](InstId id) { return used_[kernel_[id].result().index]; })) {
      return "the kernel uses what an atomic operation on the array returns";
    }
    if (!module_.params[param].exclusive) {
      return "another argument overlaps the array";
    }
    if (traits_.listens || traits_.may_wait) {
      return "a thread may wait for another";
    }
    if (traits_.calls) {
      return "the kernel has calls that are not inlined";
    }
    if (!module_.schedule.free_layout &&
        (traits_.uses_barriers || traits_.uses_warps || traits_.uses_shared)) {
      return "the kernel's threads already work together";
    }
    const auto resists = [&](InstId id) {
      const auto op = kernel_[id].attribute_as<AtomicOp>();
      return op == AtomicOp::Exchange || op == AtomicOp::Inc || op == AtomicOp::Dec ||
             byte_size(type(id)) < 4 || any([&](InstId other) { return !commute(id, other); });
    };
    return any(resists) ? "the order of the operations may matter, or their type is narrow" : "";
  }

  /// From the array's first element to its last in the sample; 0 if some lie before the first.
  Wide elements_spanned(std::uint32_t param) const {
    Wide last = 0;
    const ArrayParams array = array_at(module_, param);
    for (std::size_t axis = 0; axis < array.rank; ++axis) {
      const Wide stride = number_of(Type::I64, sample_.params[array.stride(axis)]);
      if (stride < 0) {
        return 0;
      }
      last += (number_of(Type::I64, sample_.params[array.extent(axis)]) - 1) * stride;
    }
    return last + 1;
  }

  bool is_in_loop(InstId id) const {
    const InstId around = nesting_.parent(id);
    return around && (is_loop(kernel_[around].op) || is_in_loop(around));
  }

  /// A block must update its copy of a table more often than it takes to clear the copy and to pass it on.
  bool repays_table(InstId id, std::uint32_t param, const std::vector<InstId>& uses) {
    const Inst& inst = kernel_[id];
    const Wide elements = elements_spanned(param);
    const Wide threads = Wide{sample_.threads.x} * sample_.threads.y * sample_.threads.z;
    const bool is_whole = inst.operands[0] == kernel_.params()[param] &&
                          inst.access == Access::of_element(type(id)) &&
                          module_.params[param].item_bytes == byte_size(type(id));
    const bool is_busy =
        module_.schedule.free_layout ? threads >= 2 * elements * processors_ : is_in_loop(id);
    const Wide bytes_spanned = elements * byte_size(type(id));
    const Wide bytes = tables_.contains(param) ? 0 : bytes_spanned;
    // In shared memory a float is added by a loop, which goes round once for each lane at the same element.
    const bool is_orderly =
        is_float(type(id)) && bytes_spanned > kMaxOrderlyTableBytes && !comes_from_data(inst.operands[1]);
    if (!is_whole || !is_busy || is_orderly || elements <= 0 || table_bytes_ + bytes > kMaxTableBytes ||
        !std::ranges::all_of(uses, [&](InstId other) { return is_alike(id, other); })) {
      return false;
    }
    tables_.insert(param);
    table_bytes_ += static_cast<std::int64_t>(bytes);
    return true;
  }

  /// A bin that is computed from a float follows no order either.
  bool comes_from_data(ValueId value) {
    if (!data_) {
      data_.emplace(kernel_, nesting_, [&](const Inst& inst) -> Dependence::Mask {
        const bool bins = inst.op == Op::Convert && is_float(kernel_.type_of(inst.operands[0]));
        return bins || has(inst.op, Effect::Reads) ? 1 : 0;
      });
    }
    return data_->of(value) != 0;
  }

  bool moves_with_x(ValueId value, int depth = 0) const {
    const InstId maker = kernel_[value].definition;
    if (!maker || depth > 8) {
      return false;
    }
    const Inst& inst = kernel_[maker];
    const auto moves = [&](ValueId operand) { return moves_with_x(operand, depth + 1); };
    if (inst.op == Op::Add || inst.op == Op::Sub || inst.op == Op::Mul) {
      return std::ranges::any_of(inst.operands, moves);
    }
    const bool passes_on = inst.op == Op::Index || (inst.op == Op::For && counter_of(kernel_, inst) == value);
    return passes_on ? moves(inst.operands[0])
                     : (inst.op == Op::GlobalIdx || inst.op == Op::ThreadIdx) && inst.attribute == 0;
  }

  Tally classify(InstId id, std::uint32_t param, const std::vector<InstId>& uses) {
    if (has_fixed_address(id)) {
      const Linear bytes = place(id).bytes;
      const auto key = std::pair(param, bytes);
      if (fixed_.contains(key) || fixed_.size() < kMaxFixed) {
        fixed_.insert(key);
        return {.kind = Tally::Kind::Fixed, .param = param};
      }
    }
    if (repays_table(id, param, uses)) {
      return {.kind = Tally::Kind::Table,
              .param = param,
              .elements = static_cast<std::int64_t>(elements_spanned(param))};
    }
    return {.kind = moves_with_x(kernel_[id].operands[1]) ? Tally::Kind::Apart : Tally::Kind::Scattered,
            .param = param};
  }

  const Module& module_;
  const Function& kernel_;
  const Sample& sample_;
  int processors_;
  Traits traits_;
  Nesting nesting_;
  Congruence congruence_;
  std::optional<Dependence> data_;
  std::vector<bool> used_;
  std::set<std::pair<std::uint32_t, Linear>> fixed_;
  std::set<std::uint32_t> tables_;
  std::int64_t table_bytes_ = 0;
};

}  // namespace

Dependence::Mask follows_x(const Inst& inst) {
  const bool is_place = (inst.op == Op::ThreadIdx || inst.op == Op::GlobalIdx) && inst.attribute == 0;
  return is_place || inst.op == Op::LaneId || has(inst.op, Effect::Differs) ? 1 : 0;
}

bool is_fixed_in_launch(const Function& function, ValueId value) {
  int budget = kMaxComputations;
  return is_fixed(function, value, budget);
}

std::map<InstId, Tally> find_tallies(const Module& module, const Sample& sample, int processors) {
  const bool has_atomics =
      module.kernel().contains(Function::kBody, [](const Inst& inst) { return inst.op == Op::Atomic; });
  return has_atomics ? TallyFinder(module, sample, processors).run() : std::map<InstId, Tally>();
}

}  // namespace cudapy::ir
