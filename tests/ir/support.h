#pragma once

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <random>
#include <vector>

#include "ir/fold.h"
#include "ir/module.h"
#include "ir/text.h"

namespace cudapy::ir {

inline constexpr Type kIntegerTypes[] = {Type::I8,  Type::U8,  Type::I16, Type::U16,
                                         Type::I32, Type::U32, Type::I64, Type::U64};

/// Mostly near zero and near the ends of the type, where faults hide.
inline Word random_word(std::mt19937_64& random, Type type) {
  const Word near_zero = random() % 9 - 4;
  const Word power = Word{1} << (random() % bit_width(type));
  const Word choices[] = {near_zero, power + near_zero, 0 - power + near_zero, random()};
  return canonical(type, choices[random() % 4]);
}

/// The pure unary, binary and comparing ops on integers.
inline std::vector<OpInfo> integer_ops() {
  std::vector<OpInfo> ops;
  for (const OpInfo& row : all_ops()) {
    const bool simple =
        row.shape == Shape::Unary || row.shape == Shape::Binary || row.shape == Shape::Compare;
    if (simple && row.operands != OperandClass::Float) {
      ops.push_back(row);
    }
  }
  return ops;
}

/// A kernel of a pointer `%0`, an i64 `%1` and an f64 `%2`.
inline Module kernel_of(std::string_view body, int alignment = 16) {
  return parse(fmt::format(R"(module sites 1
param pointer "a" item 4 align {} exclusive
param scalar "n"
param scalar "x"
func "k" (%0:ptr, %1:i64, %2:f64) {{{}
}})",
                           alignment, body));
}

inline int count_ops(const Module& module, Op op) {
  int count = 0;
  module.kernel().walk(Function::kBody, [&](InstId, const Inst& inst) { count += inst.op == op ? 1 : 0; });
  return count;
}

}  // namespace cudapy::ir
