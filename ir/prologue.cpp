#include "ir/prologue.h"

#include "ir/fold.h"

namespace cudapy::ir {

std::span<const Word> Prologue::run(std::span<Word> words) const {
  std::size_t next = inputs;
  for (const Step& step : steps) {
    const std::array<Word, 3> operands{words[step.operands[0]], words[step.operands[1]],
                                       words[step.operands[2]]};
    words[next++] = step.op == Op::Const
                        ? step.constant
                        : fold(step.op, step.result, step.operand, {operands.data(), step.arity}).value_or(0);
  }
  for (const std::uint32_t slot : outputs) {
    words[next++] = words[slot];
  }
  return words.subspan(inputs + steps.size(), outputs.size());
}

}  // namespace cudapy::ir
