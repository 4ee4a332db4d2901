#include "ir/analysis/alignment.h"

#include <algorithm>

#include "ir/analysis/flow.h"
#include "ir/facts.h"

namespace cudapy::ir {
namespace {

std::int64_t multiple_of(std::int64_t number) {
  const std::int64_t capped = number | kVectorBytes;
  return capped & -capped;
}

}  // namespace

Alignments::Alignments(const Module& module) : multiples_(module.kernel().values.size(), 1) {
  const Function& kernel = module.kernel();
  for (std::size_t i = 0; i < module.params.size(); ++i) {
    multiples_[kernel.params()[i].index] = multiple_of(module.params[i].alignment);
  }
  kernel.walk(Function::kBody, [&](InstId, const Inst& inst) {
    if (inst.op == Op::For) {
      multiples_[counter_of(kernel, inst).index] = std::min(of(inst.operands[0]), of(inst.operands[2]));
    } else if (inst.results.size() == 1 && !is_float(kernel.type_of(inst.result()))) {
      multiples_[inst.result().index] = of_result(module, inst);
    }
  });
}

std::int64_t Alignments::of_result(const Module& module, const Inst& inst) const {
  const auto operand = [&](std::size_t index) { return of(inst.operands[index]); };
  switch (inst.op) {
    case Op::Const:
      return multiple_of(inst.attribute);
    case Op::Address:
      return multiple_of(module.allocations[inst.attribute].alignment);
    case Op::Add:
    case Op::Sub:
    case Op::Min:
    case Op::Max:
    case Op::PtrAdd:
      return std::min(operand(0), operand(1));
    case Op::Select:
      return std::min(operand(1), operand(2));
    case Op::Mul:
      return multiple_of(operand(0) * operand(1));
    case Op::And:
      return std::max(operand(0), operand(1));
    case Op::Shl:
      return multiple_of(
          operand(0) << std::min<Word>(module.kernel().constant(inst.operands[1]).value_or(0), 8));
    default:
      return 1;
  }
}

std::int64_t Alignments::of_address(ValueId pointer, std::span<const Linear::Term> terms,
                                    std::int64_t scale) const {
  std::int64_t alignment = of(pointer);
  for (const auto& [value, factor] : terms) {
    alignment = std::min(alignment, multiple_of(of(value) * multiple_of(factor) * multiple_of(scale)));
  }
  return alignment;
}

}  // namespace cudapy::ir
