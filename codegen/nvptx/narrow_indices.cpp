#include "codegen/nvptx/narrow_indices.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/IR/InstIterator.h>

namespace cudapy::codegen::nvptx {
namespace {

using llvm::Instruction;

/// Whether LLVM takes it for a sum of multiples of its operands.
bool is_linear(const Instruction& inst) {
  return llvm::is_contained<unsigned>(
      {Instruction::Add, Instruction::Sub, Instruction::Mul, Instruction::Shl, Instruction::Or,
       Instruction::Xor, Instruction::Trunc, Instruction::PHI},
      inst.getOpcode());
}

bool is_exact(const Instruction& inst) {
  return llvm::isa<llvm::OverflowingBinaryOperator, llvm::TruncInst>(inst)
             ? inst.hasNoSignedWrap()
             : inst.getOpcode() != Instruction::Xor;
}

bool may_wrap(llvm::Value* number) {
  llvm::SmallSetVector<llvm::Value*, 8> terms;
  terms.insert(number);
  for (std::size_t i = 0; i < terms.size(); ++i) {
    auto* term = llvm::dyn_cast<Instruction>(terms[i]);
    if (term == nullptr || !is_linear(*term) ||
        (llvm::isa<llvm::TruncInst>(term) && llvm::isa<llvm::Argument>(term->getOperand(0)))) {
      continue;
    }
    if (!is_exact(*term) || term->getType()->getScalarSizeInBits() < 32) {
      return true;
    }
    terms.insert(term->value_op_begin(), term->value_op_end());
  }
  return false;
}

}  // namespace

void protect_narrow_indices(Unit& unit) {
  for (llvm::Function& function : unit.module()) {
    for (Instruction& inst : llvm::instructions(function)) {
      if (llvm::isa<llvm::SExtInst>(inst) && may_wrap(inst.getOperand(0))) {
        inst.setOperand(0, Builder(&inst).CreateFreeze(inst.getOperand(0)));
      }
    }
  }
}

}  // namespace cudapy::codegen::nvptx
