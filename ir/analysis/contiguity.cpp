#include "ir/analysis/contiguity.h"

#include "ir/analysis/flow.h"

namespace cudapy::ir {

Contiguity::Contiguity(const Module& module) {
  const Function& kernel = module.kernel();
  std::vector<std::optional<std::size_t>> stride_of(kernel.values.size());
  for (std::size_t i = 0; i < module.params.size(); ++i) {
    if (module.params[i].role == Param::Role::Stride) {
      stride_of[kernel.params()[i].index] = i;
    }
  }

  // The axes on which a value goes up by about one from thread to thread.
  std::vector<Axes> steps(kernel.values.size());
  kernel.walk(Function::kBody, [&](InstId, const Inst& inst) {
    const auto of = [&](std::size_t operand) { return steps[inst.operands[operand].index]; };
    switch (inst.op) {
      case Op::GlobalIdx:
        steps[inst.result().index] = 1 << inst.attribute;
        break;
      case Op::Add:
      case Op::Sub:
      case Op::Min:
      case Op::Max:
        steps[inst.result().index] = of(0) | of(1);
        break;
      case Op::Index:
      case Op::Mod:
        steps[inst.result().index] = of(0);
        break;
      case Op::For:
        steps[counter_of(kernel, inst).index] = of(0);
        break;
      case Op::Mul:
        for (std::size_t side = 0; side < 2; ++side) {
          if (const std::optional<std::size_t> stride = stride_of[inst.operands[side].index]) {
            votes_.push_back({stride, of(1 - side)});
          }
        }
        break;
      default:
        if (info(inst.op).shape == Shape::Memory) {
          votes_.push_back({std::nullopt, of(1)});
        }
    }
  });
}

std::array<int, 3> Contiguity::votes(std::span<const Word> params) const {
  std::array<int, 3> counts{};
  for (const Vote& vote : votes_) {
    for (int axis = 0; axis < 3 && (!vote.stride || params[*vote.stride] == 1); ++axis) {
      counts[axis] += (vote.axes >> axis) & 1;
    }
  }
  return counts;
}

}  // namespace cudapy::ir
