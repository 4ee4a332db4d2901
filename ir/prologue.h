#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "ir/op.h"
#include "ir/type.h"

namespace cudapy::ir {

/// Straight-line code that the host runs at each launch, to turn the launch's numbers into a variant's
/// parameters. It works on slots: first the inputs, then one for each step.
struct Prologue {
  struct Step {
    Op op = Op::Const;
    Type result = Type::I64;
    Type operand = Type::I64;  ///< The last one's.
    std::uint8_t arity = 0;
    std::array<std::uint32_t, 3> operands{};
    Word constant = 0;
  };

  std::size_t inputs = 0;
  std::vector<Step> steps;
  std::vector<std::uint32_t> outputs;

  /// The words of memory that `run` needs.
  std::size_t workspace() const { return inputs + steps.size() + outputs.size(); }
  /// `words` starts with the inputs. Returns the parameters, which lie at its end.
  std::span<const Word> run(std::span<Word> words) const;
};

}  // namespace cudapy::ir
