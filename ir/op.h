#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace cudapy::ir {

enum class Op : std::uint8_t {
#define OP(name, ...) name,
#include "ir/ops.def"
};

enum class MathFunction : std::uint8_t {
#define MATH(name, ...) name,
#include "ir/math.def"
};

/// `Min` and `Max` on floats ignore a NaN operand. `Inc` and `Dec` wrap at the operand, as CUDA's do.
enum class AtomicOp : std::uint8_t { Add, And, Or, Xor, Min, Max, Exchange, Inc, Dec };
enum class FenceScope : std::uint8_t { Block, Device, System };
enum class BarrierReduction : std::uint8_t { Count, And, Or };
enum class ShuffleMode : std::uint8_t { Index, Up, Down, Xor };
enum class VoteMode : std::uint8_t { All, Any, Equal, Ballot };
enum class MatchMode : std::uint8_t { Any, All };

/// How an op's operands and results relate. `Special` ops have a rule of their own in the verifier.
enum class Shape : std::uint8_t { Unary, Binary, Ternary, Compare, Query, Memory, Construct, Exit, Special };
/// `Bits` is an integer or a bool; `Number` is an integer or a float.
enum class OperandClass : std::uint8_t { Any, Number, Integer, Float, Bits };
/// `Writes` stands for any effect that must stay in order. `Nested` ops have the effects of their regions.
enum class Effect : std::uint8_t { Pure, Reads, Fails, Writes, Converges, Nested, Leaves };
enum class AttributeKind : std::uint8_t {
  None,
  Number,
  Site,
  MathFunction,
  AtomicOp,
  FenceScope,
  BarrierReduction,
  ShuffleMode,
  VoteMode,
  MatchMode,
};

struct OpInfo {
  Op op;
  std::string_view name;
  Shape shape;
  OperandClass operands;
  Effect effect;
  AttributeKind attribute;
};

struct MathInfo {
  MathFunction function;
  std::string_view name;
  int arity;
};

std::span<const OpInfo> all_ops();
std::span<const MathInfo> all_math_functions();
const OpInfo& info(Op op);
const MathInfo& info(MathFunction function);

/// The names of an enumerated attribute's values; empty for the other kinds.
std::span<const std::string_view> attribute_names(AttributeKind kind);

}  // namespace cudapy::ir
