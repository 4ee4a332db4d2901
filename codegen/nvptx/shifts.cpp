#include "codegen/nvptx/shifts.h"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/PatternMatch.h>

namespace cudapy::codegen::nvptx {
namespace {

namespace pattern = llvm::PatternMatch;

constexpr unsigned kCountBits = 32;

bool count_may_be_cut(const llvm::Instruction& shift) {
  const llvm::Value* count = shift.getOperand(1);
  if (const auto* cut = llvm::dyn_cast<llvm::TruncInst>(count)) {
    count = cut->getOperand(0);
  }
  return llvm::ComputeMaxSignificantBits(count, shift.getDataLayout()) > kCountBits;
}

}  // namespace

void protect_shifts(Unit& unit) {
  for (llvm::Function& function : unit.module()) {
    for (llvm::Instruction& inst : llvm::instructions(function)) {
      if (!inst.isLogicalShift()) {
        continue;
      }
      const unsigned width = inst.getType()->getScalarSizeInBits();
      if (pattern::match(&inst, pattern::m_NSWShl(pattern::m_Value(), pattern::m_SpecificInt(width - 1)))) {
        inst.setHasNoSignedWrap(false);
      } else if (count_may_be_cut(inst)) {
        // A larger count gave poison, so the mask changes no result.
        const std::uint64_t mask = llvm::PowerOf2Ceil(width) - 1;
        inst.setOperand(1, llvm::IRBuilder<>(&inst).CreateAnd(inst.getOperand(1), mask));
      }
    }
  }
}

}  // namespace cudapy::codegen::nvptx
