#include "ir/analysis/origins.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "ir/analysis/flow.h"

namespace cudapy::ir {
namespace {

bool merge_sorted(std::vector<std::uint32_t>& into, const std::vector<std::uint32_t>& from) {
  if (std::ranges::includes(into, from)) {
    return false;
  }
  std::vector<std::uint32_t> both;
  std::ranges::set_union(into, from, std::back_inserter(both));
  into = std::move(both);
  return true;
}

/// Stands for a pointer made from an integer or by inline PTX.
Origins anywhere(const Module& module) {
  Origins origins{.params = std::vector<std::uint32_t>(module.params.size()), .loaded = true};
  std::iota(origins.params.begin(), origins.params.end(), 0);
  return origins;
}

}  // namespace

bool Origins::merge(const Origins& other) {
  const bool new_params = merge_sorted(params, other.params);
  const bool new_allocations = merge_sorted(allocations, other.allocations);
  const bool newly_loaded = other.loaded && !loaded;
  loaded = loaded || other.loaded;
  return new_params || new_allocations || newly_loaded;
}

OriginTable::OriginTable(const Module& module) : returned_(module.functions.size()) {
  std::uint32_t count = 1;
  for (const Function& function : module.functions) {
    std::vector<std::uint32_t>& slots = slots_.emplace_back();
    for (const Value& value : function.values) {
      slots.push_back(value.type == Type::Ptr ? count++ : 0);
    }
  }
  origins_.resize(count);
  const Values& params = module.kernel().params();
  for (std::uint32_t i = 0; i < params.size(); ++i) {
    flow(0, params[i], {.params = {i}});
  }
  while (std::exchange(changed_, false)) {
    for (std::size_t function = 0; function < module.functions.size(); ++function) {
      module.functions[function].walk(Function::kBody,
                                      [&](InstId, const Inst& inst) { propagate(module, function, inst); });
    }
  }
}

const Origins& OriginTable::of(ValueId pointer, std::size_t function) const {
  return origins_[slots_[function][pointer.index]];
}

void OriginTable::flow(std::size_t function, ValueId value, const Origins& origins) {
  if (const std::uint32_t slot = slots_[function][value.index]; slot != 0) {
    changed_ = origins_[slot].merge(origins) || changed_;
  }
}

void OriginTable::propagate(const Module& module, std::size_t function, const Inst& inst) {
  const Function& code = module.functions[function];
  for_each_flow(code, inst, [&](ValueId from, ValueId to) { flow(function, to, of(from, function)); });
  if (inst.op == Op::Call) {
    for (std::size_t i = 0; i < inst.operands.size(); ++i) {
      flow(inst.attribute, module.functions[inst.attribute].params()[i], of(inst.operands[i], function));
    }
  } else if (inst.op == Op::Return) {
    for (const ValueId operand : inst.operands) {
      changed_ = returned_[function].merge(of(operand, function)) || changed_;
    }
  }
  for (const ValueId result : inst.results) {
    if (code.type_of(result) != Type::Ptr || !inst.regions.empty()) {
      continue;
    }
    if (inst.op == Op::Address) {
      flow(function, result, {.allocations = {static_cast<std::uint32_t>(inst.attribute)}});
    } else if (inst.op == Op::Call) {
      flow(function, result, returned_[inst.attribute]);
    } else if (inst.op == Op::Bitcast || inst.op == Op::Asm) {
      flow(function, result, anywhere(module));
    } else {
      flow(function, result, {.loaded = inst.op == Op::Load});
      for (const ValueId operand : inst.operands) {
        flow(function, result, of(operand, function));
      }
    }
  }
}

}  // namespace cudapy::ir
