#include "codegen/nvptx/stored_sums.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>

#include "codegen/nvptx/opaque.h"

namespace cudapy::codegen::nvptx {
namespace {

/// With fewer, it is not arithmetic that a loop waits for.
constexpr std::size_t kFewestSums = 16;

using Sums = llvm::SetVector<llvm::Value*>;

/// The use passes a sum on, to the next iteration or to its next multiply-add.
bool carries(const llvm::Use& use) {
  const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(use.getUser());
  return llvm::isa<llvm::PHINode>(use.getUser()) ||
         (call != nullptr && call->getIntrinsicID() == llvm::Intrinsic::fma && use.getOperandNo() == 2);
}

Sums find_sums(llvm::Function& function) {
  Sums sums;
  for (llvm::Instruction& inst : llvm::instructions(function)) {
    const auto is_addend = [](const llvm::Use& use) {
      return carries(use) && !llvm::isa<llvm::PHINode>(use.getUser());
    };
    if (llvm::isa<llvm::PHINode>(inst) && inst.getType()->isFloatTy() &&
        llvm::any_of(inst.uses(), is_addend)) {
      sums.insert(&inst);
    }
  }
  if (sums.size() < kFewestSums) {
    return {};
  }
  for (std::size_t i = 0; i < sums.size(); ++i) {
    for (const llvm::Use& use : llvm::make_filter_range(sums[i]->uses(), carries)) {
      sums.insert(use.getUser());
    }
  }
  return sums;
}

}  // namespace

void free_stored_sums(Unit& unit) {
  if (!unit.traits().uses_panels) {
    return;
  }
  for (llvm::Function& function : unit.module()) {
    for (llvm::Value* sum : find_sums(function)) {
      for (llvm::User* user : llvm::to_vector(sum->users())) {
        if (auto* packing = llvm::dyn_cast<llvm::InsertElementInst>(user)) {
          Builder builder(packing);
          packing->setOperand(1, untraceable_copy(builder, sum));
        }
      }
    }
  }
}

}  // namespace cudapy::codegen::nvptx
