#include "ir/passes/apply_facts.h"

#include <algorithm>
#include <string>

#include "ir/analysis/traits.h"
#include "ir/rewrite/rewriter.h"

namespace cudapy::ir {
namespace {

bool helpers_read_size(const Module& module) {
  return std::ranges::any_of(std::span(module.functions).subspan(1), [](const Function& helper) {
    return helper.contains(Function::kBody, [](const Inst& inst) { return inst.op == Op::GlobalSize; });
  });
}

void mark_narrow_values(Module& module, const Proofs& proofs) {
  for (std::size_t index = 0; index < module.functions.size(); ++index) {
    Function& function = module.functions[index];
    for (std::uint32_t i = 0; i < function.values.size(); ++i) {
      Value& value = function.values[i];
      value.narrow = value.type == Type::I64 && value.definition &&
                     !function[value.definition].regions.empty() && proofs.is_narrow(index, ValueId{i});
    }
  }
}

void describe_pointers(Module& module, const Layout& layout) {
  const Traits traits = find_traits(module);
  for (std::size_t i = 0; i < layout.params.size(); ++i) {
    Param& param = module.params[i];
    param.alignment = layout.params[i].aligned && param.role == Param::Role::Pointer ? kVectorBytes : 1;
    param.exclusive = layout.params[i].exclusive;
    param.unchanging = param.exclusive && traits.leaves_constant(i);
  }
}

class FactWriter : public Rewriter {
 public:
  FactWriter(const Module& module, std::size_t function, const Facts& facts, bool helpers_need_counts)
      : Rewriter(module, function), facts_(facts), helpers_need_counts_(helpers_need_counts) {}

 private:
  void rewrite_body() override {
    for (int axis = 0; axis < 3 && (function_index() == 0 || helpers_need_counts_); ++axis) {
      counts_.push_back(out().add_param(Function::kBody, Type::I64));
    }
    if (function_index() == 0) {
      bind_known_params();
    }
    Rewriter::rewrite_body();
  }

  void bind_known_params() {
    std::int64_t item_bytes = 1;
    for (std::size_t i = 0; i < source().params().size(); ++i) {
      const ValueId old = source().params()[i];
      const Param& param = module().params[i];
      const ParamLayout layout = i < facts_.layout.params.size() ? facts_.layout.params[i] : ParamLayout{};
      const std::optional<Word> constant = i < facts_.constants.size() ? facts_.constants[i] : std::nullopt;
      item_bytes = param.role == Param::Role::Pointer ? param.item_bytes : item_bytes;
      if (constant || layout.unit) {
        bind(old, out().constant(source().type_of(old), constant.value_or(1)));
      } else if (param.role == Param::Role::Stride && layout.aligned) {
        // Changes nothing, but shows later passes that the low bits are zero.
        const std::int64_t multiple = kVectorBytes / std::min(item_bytes & -item_bytes, kVectorBytes);
        bind(old, out().binary(Op::And, map(old), out().integer(-multiple)));
      }
    }
  }

  void rewrite(InstId id) override {
    const Proofs::Bits bits = facts_.proofs.of(function_index(), id);
    if ((bits & Proofs::kUnreached) == 0) {
      write_proved(id, bits);
      return;
    }
    // The region keeps its exit, which may need operands.
    for (const ValueId result : source()[id].results) {
      bind(result, out().constant(source().type_of(result), 0));
    }
  }

  void write_proved(InstId id, Proofs::Bits bits) {
    Inst inst = source()[id];
    inst.hints = {.narrow = (bits & Proofs::kNarrow) != 0,
                  .natural = (bits & Proofs::kNatural) != 0,
                  .regular = (bits & Proofs::kRegular) != 0};
    const bool passes = (bits & Proofs::kPasses) != 0;
    const Proofs::Bits verdict = bits & (Proofs::kTrue | Proofs::kFalse);
    if (info(inst.op).shape == Shape::Query) {
      bind(inst.result(), query(inst));
    } else if (info(inst.op).shape == Shape::Compare && verdict != 0) {
      bind(source()[id].result(), out().boolean(verdict == Proofs::kTrue));
    } else if (inst.op == Op::Lt && inst.hints.natural && source().constant(inst.operands[1]) == Word{0}) {
      bind(source()[id].result(), out().boolean(false));
    } else if (inst.op == Op::Call && helpers_need_counts_) {
      Values arguments = map(inst.operands);
      arguments.insert(arguments.end(), counts_.begin(), counts_.end());
      const InstId call = out().append({.op = Op::Call, .attribute = inst.attribute, .operands = arguments});
      bind(inst.results, add_results_like(call, inst.results));
    } else if (inst.op != Op::Check || !passes) {
      inst.attribute = inst.op == Op::Index && passes ? kNoSite : inst.attribute;
      copy(id, inst);
    }
  }

  ValueId query(const Inst& inst) {
    const Layout& layout = facts_.layout;
    const bool has_axis = info(inst.op).attribute == AttributeKind::Number;
    const auto axis =
        has_axis ? static_cast<int>(std::ranges::find(layout.axes, inst.attribute) - layout.axes.begin()) : 0;
    if (inst.op == Op::GlobalSize) {
      return counts_[axis];
    }
    if (layout.block && inst.op == Op::BlockDim) {
      return out().integer((*layout.block)[axis]);
    }
    if (layout.block && inst.op == Op::ThreadIdx && (*layout.block)[axis] == 1) {
      return out().integer(0);
    }
    return out().value({.op = inst.op, .hints = {.narrow = inst.hints.narrow}, .attribute = axis}, Type::I64);
  }

  const Facts& facts_;
  bool helpers_need_counts_;
  Values counts_;
};

}  // namespace

void apply_facts(Module& module, const Facts& facts) {
  describe_pointers(module, facts.layout);
  mark_narrow_values(module, facts.proofs);
  rewrite_functions<FactWriter>(module, facts, helpers_read_size(module));
  for (const char axis : {'x', 'y', 'z'}) {
    module.params.push_back({.name = std::string("threads.") + axis});
  }
  module.schedule = {
      .block = facts.layout.block, .free_layout = facts.layout.free, .axes = facts.layout.axes};
}

}  // namespace cudapy::ir
