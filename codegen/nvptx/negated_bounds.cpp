#include "codegen/nvptx/negated_bounds.h"

#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/PatternMatch.h>

namespace cudapy::codegen::nvptx {
namespace {

bool is_negation(llvm::Value* value) {
  namespace pattern = llvm::PatternMatch;
  while (llvm::isa<llvm::CastInst, llvm::FreezeInst>(value)) {
    value = llvm::cast<llvm::Instruction>(value)->getOperand(0);
  }
  return pattern::match(value, pattern::m_Neg(pattern::m_Value()));
}

bool ends_at_negation(const llvm::Loop& loop) {
  return llvm::any_of(loop.blocks(), [&](llvm::BasicBlock* block) {
    const auto* branch = llvm::dyn_cast<llvm::BranchInst>(block->getTerminator());
    const bool exits = branch != nullptr && branch->isConditional() && loop.isLoopExiting(block);
    const auto* test = exits ? llvm::dyn_cast<llvm::ICmpInst>(branch->getCondition()) : nullptr;
    return test != nullptr && (is_negation(test->getOperand(0)) || is_negation(test->getOperand(1)));
  });
}

}  // namespace

void protect_negated_bounds(Unit& unit) {
  for (llvm::Function& function : unit.module()) {
    if (function.isDeclaration()) {
      continue;
    }
    const llvm::DominatorTree dominators(function);
    const llvm::LoopInfo loops(dominators);
    for (llvm::Loop* loop : loops.getLoopsInPreorder()) {
      if (ends_at_negation(*loop)) {
        loop->setLoopAlreadyUnrolled();
      }
    }
  }
}

}  // namespace cudapy::codegen::nvptx
