#include "codegen/nvptx/extremes.h"

#include <llvm/IR/InstIterator.h>
#include <llvm/IR/PatternMatch.h>

namespace cudapy::codegen::nvptx {
namespace {

namespace pattern = llvm::PatternMatch;

auto is_nan(llvm::Value* number) {
  return pattern::m_SpecificFCmp(llvm::FCmpInst::FCMP_UNE, pattern::m_Specific(number),
                                 pattern::m_Specific(number));
}

void join(llvm::SelectInst& choice) {
  const auto* call = llvm::dyn_cast<llvm::CallInst>(choice.getFalseValue());
  const llvm::StringRef name = call != nullptr ? call->getCalledOperand()->getName() : "";
  if ((name != "__nv_fminf" && name != "__nv_fmaxf") ||
      !pattern::match(choice.getTrueValue(), pattern::m_NaN())) {
    return;
  }
  llvm::Value* left = call->getArgOperand(0);
  llvm::Value* right = call->getArgOperand(1);
  if (pattern::match(choice.getCondition(), pattern::m_c_Or(is_nan(left), is_nan(right)))) {
    choice.replaceAllUsesWith(llvm::IRBuilder<>(&choice).CreateBinaryIntrinsic(
        name == "__nv_fminf" ? llvm::Intrinsic::minimum : llvm::Intrinsic::maximum, left, right));
  }
}

}  // namespace

void join_extremes(Unit& unit, int sm) {
  for (llvm::Function& function : unit.module()) {
    for (llvm::Instruction& inst : llvm::instructions(function)) {
      if (auto* choice = llvm::dyn_cast<llvm::SelectInst>(&inst); choice != nullptr && sm >= 80) {
        join(*choice);
      }
    }
  }
}

}  // namespace cudapy::codegen::nvptx
