#include "codegen/nvptx/float_bits.h"

#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/InstIterator.h>

namespace cudapy::codegen::nvptx {
namespace {

bool is_wide_float(const llvm::Value* value) {
  return value->getType()->isFloatTy() || value->getType()->isDoubleTy();
}

/// The bits of `number`, computed before `user` in a way that LLVM cannot see through.
llvm::Value* moved_bits(llvm::Value* number, llvm::Instruction& user) {
  llvm::IRBuilder<> builder(&user);
  const bool is_double = number->getType()->isDoubleTy();
  auto* type = llvm::FunctionType::get(builder.getIntNTy(is_double ? 64 : 32), {number->getType()},
                                       /*isVarArg=*/false);
  return builder.CreateCall(llvm::InlineAsm::get(type, is_double ? "mov.b64 $0, $1;" : "mov.b32 $0, $1;",
                                                 is_double ? "=l,d" : "=r,f", /*hasSideEffects=*/false),
                            number);
}

void protect(llvm::Instruction& inst) {
  if (auto* store = llvm::dyn_cast<llvm::StoreInst>(&inst)) {
    llvm::Value* stored = store->getValueOperand();
    if (is_wide_float(stored) && store->getAlign().value() * 8 < stored->getType()->getScalarSizeInBits()) {
      store->setOperand(0, moved_bits(stored, inst));
    }
  } else if (llvm::isa<llvm::BitCastInst>(inst) && inst.getType()->isIntegerTy() &&
             is_wide_float(inst.getOperand(0))) {
    inst.replaceAllUsesWith(moved_bits(inst.getOperand(0), inst));
  }
}

}  // namespace

void protect_float_bits(Unit& unit) {
  for (llvm::Function& function : unit.module()) {
    for (llvm::Instruction& inst : llvm::instructions(function)) {
      protect(inst);
    }
  }
}

}  // namespace cudapy::codegen::nvptx
