#include "ir/derive/linearity.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "ir/analysis/flow.h"
#include "ir/analysis/linear.h"
#include "ir/derive/activity.h"
#include "ir/derive/marks.h"
#include "ir/fold.h"

namespace cudapy::ir {
namespace {

class TangentFollower {
 public:
  TangentFollower(const Module& module, const Wanted& wanted)
      : module_(module),
        code_(module.kernel()),
        memories_(module, wanted.groups),
        reached_(code_.values.size() + memories_.size()) {
    gather(Function::kBody);
    pair_split_accesses();
    for (std::size_t param = 0; param < wanted.tangents.size(); ++param) {
      reach_if(wanted.tangents[param], code_.params()[param]);
    }
  }

  std::vector<bool> run() {
    do {
      std::ranges::for_each(insts_, [&](const Inst* inst) { pass_on(*inst); });
    } while (std::exchange(has_changed_, false));
    for (const Inst* inst : insts_) {
      if (!is_linear(*inst)) {
        throw refusal(module_, inst->location,
                      "by a rule that is not linear in its tangents; a rule may add and scale them, but what "
                      "it compares, divides by or passes to a function must come from the primals");
      }
    }
    std::vector<bool> params;
    std::ranges::transform(code_.params(), std::back_inserter(params),
                           [&](ValueId param) { return is_tangent(param); });
    return params;
  }

 private:
  /// A rule that is still there is for the next order.
  void gather(RegionId region) {
    for (const InstId id : code_[region].insts) {
      const Inst& inst = code_[id];
      insts_.push_back(&inst);
      const bool keeps_rule =
          inst.op == Op::If && code_.defined_by(inst.operands[0], Op::Deriving) != nullptr;
      for (const RegionId inner : std::span(inst.regions).subspan(keeps_rule ? 1 : 0)) {
        gather(inner);
      }
    }
  }

  /// Memory that is split among arrays would soon count as tangents as a whole. So a load from it is taken to
  /// see the last store, other than of a constant, to an array that starts at the same place.
  void pair_split_accesses() {
    std::map<std::pair<Memories::Id, Linear>, ValueId> latest;
    const LinearForms forms(code_);
    for (const Inst* inst : insts_) {
      if (info(inst->op).shape != Shape::Memory || !memories_.is_split(inst->operands[0])) {
        continue;
      }
      Linear start;
      for (ValueId pointer = inst->operands[0]; const Inst* moved = code_.defined_by(pointer, Op::PtrAdd);
           pointer = moved->operands[0]) {
        start = start.plus(forms[moved->operands[1]]);
      }
      ValueId& stored = latest[{memories_.of(inst->operands[0]), start}];
      if (inst->op != Op::Load && !code_.constant(inst->operands.back())) {
        stored = inst->operands.back();
      } else if (inst->op == Op::Load && stored) {
        seen_[inst] = stored;
      }
    }
  }

  std::size_t node_of(ValueId value) const {
    return code_.type_of(value) == Type::Ptr ? code_.values.size() + memories_.of(value) : value.index;
  }
  bool is_tangent(ValueId value) const { return reached_[node_of(value)]; }

  void reach_if(bool condition, ValueId value) {
    const Type type = code_.type_of(value);
    if (condition && (is_float(type) || type == Type::Ptr) && !is_tangent(value)) {
      reached_[node_of(value)] = has_changed_ = true;
    }
  }

  void pass_on(const Inst& inst) {
    for_each_flow(code_, inst, [&](ValueId from, ValueId to) { reach_if(is_tangent(from), to); });
    if (info(inst.op).shape == Shape::Memory && inst.op != Op::Load) {
      reach_if(is_tangent(inst.operands.back()) && !memories_.is_split(inst.operands[0]), inst.operands[0]);
    }
    if (const auto seen = seen_.find(&inst); seen != seen_.end()) {
      reach_if(is_tangent(seen->second), inst.result());
    }
    if (inst.op == Op::Attach) {
      reach_if(inst.attribute == kLastingMark && is_tangent(inst.operands[1]), inst.result());
    } else if (inst.regions.empty() && inst.op != Op::Stop && inst.op != Op::Hold) {
      const bool takes_one =
          std::ranges::any_of(inst.operands, [&](ValueId each) { return is_tangent(each); });
      for (const ValueId result : inst.results) {
        reach_if(takes_one || inst.op == Op::Tangent, result);
      }
    }
  }

  bool tests_finiteness(const Inst& inst) const {
    const auto is_infinite = [&](ValueId value) {
      const std::optional<Word> bits = code_.constant(value);
      return bits && is_float(code_.type_of(value)) && std::isinf(decode_float(code_.type_of(value), *bits));
    };
    return info(inst.op).shape == Shape::Compare &&
           (inst.operands[0] == inst.operands[1] || std::ranges::any_of(inst.operands, is_infinite));
  }

  /// Whether all that is done with the value is to test it for finiteness, or to check it.
  bool is_only_tested(ValueId value) const {
    return std::ranges::all_of(insts_, [&](const Inst* user) {
      return std::ranges::count(user->operands, value) == 0 || user->op == Op::Check ||
             tests_finiteness(*user) ||
             (is_pure(user->op) && code_.type_of(user->result()) == Type::Bool &&
              is_only_tested(user->result()));
    });
  }

  bool is_linear(const Inst& inst) const {
    const auto takes = [&](ValueId operand) {
      return is_float(code_.type_of(operand)) && is_tangent(operand);
    };
    if (std::ranges::none_of(inst.operands, takes) || (inst.op >= Op::Stop && inst.op <= Op::Attach)) {
      return true;
    }
    switch (inst.op) {
      case Op::Add:
      case Op::Sub:
      case Op::Neg:
      case Op::Select:
        return true;
      case Op::Mul:
      case Op::Fma:
      case Op::Scale:
        return !takes(inst.operands[0]) || !takes(inst.operands[1]);
      case Op::Div:
        return !takes(inst.operands[1]);
      case Op::Convert:
        return is_float(code_.type_of(inst.result()));
      default:
        return !is_pure(inst.op) || tests_finiteness(inst) || is_only_tested(inst.result());
    }
  }

  const Module& module_;
  const Function& code_;
  const Memories memories_;
  std::vector<const Inst*> insts_;
  std::map<const Inst*, ValueId> seen_;  ///< By loads from memory that is split.
  std::vector<bool> reached_;            ///< For each value, and then each memory.
  bool has_changed_ = false;
};

}  // namespace

std::vector<bool> follow_tangents(const Module& module, const Wanted& wanted) {
  const bool has_any =
      std::ranges::count(wanted.tangents, true) != 0 ||
      module.kernel().contains(Function::kBody, [](const Inst& inst) { return inst.op == Op::Tangent; });
  return has_any ? TangentFollower(module, wanted).run() : std::vector<bool>(module.kernel().params().size());
}

}  // namespace cudapy::ir
