// The ops that compute a value from their operands alone, on scalars or on vectors.
#pragma once

#include <cstdint>
#include <utility>

#include "codegen/emit/target.h"

namespace cudapy::codegen {

/// Whether `inst` takes and gives its i64 values as `i32`.
bool computes_narrow(const ir::Inst& inst);

class Arithmetic {
 public:
  /// Hints hold only for threads that run an instruction. Code that also computes for idle vector lanes must
  /// not make poison of them, or trap.
  enum class Lanes : std::uint8_t { AllActive, SomeIdle };

  Arithmetic(Unit& unit, Target& target, Lanes lanes);

  /// Any pure op with operands. They are all scalars or all vectors, and narrow if `computes_narrow`.
  llvm::Value* compute(const ir::Function& function, const ir::Inst& inst, Operands operands);
  llvm::Value* on_integers(ir::Op op, ir::Type type, ir::Hints hints, Operands operands);
  llvm::Value* convert(llvm::Value* value, ir::Type from, ir::Type to);
  /// What an atomic operation leaves in memory.
  llvm::Value* combine(ir::AtomicOp op, ir::Type type, llvm::Value* old, llvm::Value* operand);

 private:
  llvm::Value* divide(ir::Op op, ir::Type type, ir::Hints hints, llvm::Value* left, llvm::Value* right);
  /// The quotient and the remainder, as in C.
  std::pair<llvm::Value*, llvm::Value*> divide_truncating(bool is_signed, llvm::Value* left,
                                                          llvm::Value* right);
  llvm::Value* shift(ir::Op op, ir::Type type, ir::Hints hints, llvm::Value* value, llvm::Value* count);
  llvm::Value* multiply_high(ir::Type type, llvm::Value* left, llvm::Value* right);

  llvm::Value* on_floats(ir::Op op, Operands operands);
  llvm::Value* on_short_floats(ir::Op op, ir::Type type, Operands operands);
  llvm::Value* fused_to_odd(Operands operands);

  llvm::Value* widen_short_float(llvm::Value* value, ir::Type type);
  llvm::Value* round_to_short_float(llvm::Value* value, ir::Type type);
  llvm::Value* make_odd(llvm::Value* rounded, llvm::Value* inexact, llvm::Value* overshot);
  llvm::Value* integer_to_float(llvm::Value* value, ir::Type from, ir::Type to);
  llvm::Value* float_to_integer(llvm::Value* value, ir::Type to);

  Builder& builder_;
  Target& target_;
  Lanes lanes_;
  llvm::FastMathFlags liberties_;
};

}  // namespace cudapy::codegen
