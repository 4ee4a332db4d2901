// How values pass into and out of constructs.
#pragma once

#include <span>

#include "ir/function.h"

namespace cudapy::ir {

constexpr bool is_loop(Op op) { return op == Op::For || op == Op::Loop; }

/// The operands of a loop that start its carried values.
inline std::span<const ValueId> initial_values(const Inst& loop) {
  return std::span(loop.operands).subspan(loop.op == Op::For ? 3 : 0);
}

/// The parameters of a loop's body, without the counter.
inline std::span<const ValueId> carried_values(const Function& function, const Inst& loop) {
  return std::span(function[loop.regions[0]].params).subspan(loop.op == Op::For ? 1 : 0);
}

inline ValueId counter_of(const Function& function, const Inst& loop) {
  return function[loop.regions[0]].params[0];
}

/// Calls `visit(from, to)` for each value that `inst` hands to a region's parameter or a construct's result.
template <typename Visit>
void for_each_flow(const Function& function, const Inst& inst, const Visit& visit) {
  const auto connect = [&](std::span<const ValueId> sources, std::span<const ValueId> sinks) {
    for (std::size_t i = 0; i < sources.size(); ++i) {
      visit(sources[i], sinks[i]);
    }
  };
  if (inst.op == Op::Break) {
    connect(inst.operands, function[inst.target].results);
  } else if (inst.op == Op::Continue || is_loop(inst.op)) {
    const Inst& loop = inst.op == Op::Continue ? function[inst.target] : inst;
    const std::span<const ValueId> sources = inst.op == Op::Continue ? inst.operands : initial_values(inst);
    connect(sources, carried_values(function, loop));
    if (loop.op == Op::For) {
      connect(sources, loop.results);
    }
  }
}

}  // namespace cudapy::ir
