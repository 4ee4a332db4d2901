#include "ir/passes/hoist.h"

#include <algorithm>
#include <iterator>
#include <unordered_map>

#include "ir/analysis/invariance.h"
#include "ir/passes/prune.h"

namespace cudapy::ir {
namespace {

/// Keeps the parameters well inside the 4 KB that a GPU takes, and the launch quick.
constexpr std::size_t kMaxHoisted = 48;

bool is_costly(const Function& function, const Inst& inst) {
  const bool slow = inst.op == Op::FloorDiv || inst.op == Op::Mod || inst.op == Op::Div ||
                    inst.op == Op::Sqrt || inst.op == Op::LeadingZeros;
  const bool is_wide_bound = (inst.op == Op::Min || inst.op == Op::Max) && !inst.hints.narrow &&
                             bit_width(function.type_of(inst.result())) == 64;
  return slow || is_wide_bound ||
         (!inst.operands.empty() && (function.type_of(inst.operands.back()) == Type::F64 ||
                                     function.type_of(inst.result()) == Type::F64));
}

/// The costly invariants that other code uses.
Values find_candidates(const Function& function) {
  const std::vector<bool> invariant = find_invariants(function);
  std::vector<bool> costly(function.values.size());
  Values chosen;
  function.walk(Function::kBody, [&](InstId, const Inst& inst) {
    const bool stays = inst.results.size() != 1 || !invariant[inst.result().index];
    for (const ValueId operand : inst.operands) {
      if (!stays) {
        costly[inst.result().index] =
            costly[inst.result().index] || costly[operand.index] || is_costly(function, inst);
      } else if (costly[operand.index] && std::ranges::find(chosen, operand) == chosen.end() &&
                 chosen.size() < kMaxHoisted) {
        chosen.push_back(operand);
      }
    }
  });
  return chosen;
}

class PrologueWriter {
 public:
  explicit PrologueWriter(const Function& function) : function_(function) {
    for (const ValueId param : function.params()) {
      slots_[param.index] = static_cast<std::uint32_t>(prologue_.inputs++);
    }
  }

  Prologue write(const Values& outputs) {
    for (const ValueId output : outputs) {
      prologue_.outputs.push_back(slot_of(output));
    }
    return std::move(prologue_);
  }

 private:
  std::uint32_t slot_of(ValueId root) {
    for (Values pending{root}; !pending.empty();) {
      const ValueId value = pending.back();
      if (slots_.contains(value.index)) {
        pending.pop_back();
        continue;
      }
      const Inst& inst = function_[function_[value].definition];
      const std::size_t before = pending.size();
      std::ranges::copy_if(inst.operands, std::back_inserter(pending),
                           [&](ValueId operand) { return !slots_.contains(operand.index); });
      if (pending.size() == before) {
        add_step(inst);
      }
    }
    return slots_.at(root.index);
  }

  void add_step(const Inst& inst) {
    Prologue::Step step{
        .op = inst.op, .result = function_.type_of(inst.result()), .constant = Word(inst.attribute)};
    for (const ValueId operand : inst.operands) {
      step.operand = function_.type_of(operand);
      step.operands[step.arity++] = slots_.at(operand.index);
    }
    slots_[inst.result().index] = static_cast<std::uint32_t>(prologue_.inputs + prologue_.steps.size());
    prologue_.steps.push_back(step);
  }

  const Function& function_;
  Prologue prologue_;
  std::unordered_map<std::uint32_t, std::uint32_t> slots_;
};

void turn_into_params(Module& module, const Values& hoisted) {
  Function& kernel = module.kernel();
  for (const ValueId value : hoisted) {
    const InstId maker = kernel[value].definition;
    kernel[maker].results = {ValueId{static_cast<std::uint32_t>(kernel.values.size())}};
    kernel.values.push_back(kernel[value]);
    kernel[value].definition = {};
    kernel[Function::kBody].params.push_back(value);
    module.params.push_back({.name = "hoisted"});
  }
}

}  // namespace

Prologue hoist_invariants(Module& module) {
  const Function original = module.kernel();
  turn_into_params(module, find_candidates(original));
  prune(module);

  Function& kernel = module.kernel();
  std::vector<bool> used(kernel.values.size());
  kernel.walk(Function::kBody, [&](InstId, const Inst& inst) {
    for (const ValueId operand : inst.operands) {
      used[operand.index] = true;
    }
  });
  Values kept;
  std::vector<Param> descriptions;
  for (std::size_t i = 0; i < kernel.params().size(); ++i) {
    if (used[kernel.params()[i].index]) {
      kept.push_back(kernel.params()[i]);
      descriptions.push_back(std::move(module.params[i]));
    }
  }
  kernel[Function::kBody].params = kept;
  module.params = std::move(descriptions);
  return PrologueWriter(original).write(kept);
}

Prologue prologue_of(const Function& function, const Values& outputs) {
  return PrologueWriter(function).write(outputs);
}

Prologue identity_prologue(const Module& module) {
  return prologue_of(module.kernel(), module.kernel().params());
}

}  // namespace cudapy::ir
