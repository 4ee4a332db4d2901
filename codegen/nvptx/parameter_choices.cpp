#include "codegen/nvptx/parameter_choices.h"

#include <llvm/ADT/SmallPtrSet.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/InstIterator.h>

namespace cudapy::codegen::nvptx {
namespace {

/// The parameter or extent of the launch whose bits `value` has, or null. Both lie in constant memory.
const llvm::Value* parameter_of(const llvm::Value* value) {
  while (llvm::isa<llvm::TruncInst, llvm::ZExtInst, llvm::SExtInst, llvm::BitCastInst, llvm::FreezeInst>(
      value)) {
    value = llvm::cast<llvm::Instruction>(value)->getOperand(0);
  }
  const auto* call = llvm::dyn_cast<llvm::CallInst>(value);
  const bool is_extent =
      call != nullptr && call->getCalledOperand()->getName().starts_with("llvm.nvvm.read.ptx.sreg.n");
  return is_extent || llvm::isa<llvm::Argument>(value) ? value : nullptr;
}

using Parameters = llvm::SmallPtrSet<const llvm::Value*, 4>;

/// Whether `value` comes from parameters and constants alone, in at most `steps`. Adds those that it reads.
bool gather(const llvm::Value* value, int steps, Parameters& parameters) {
  if (const llvm::Value* parameter = parameter_of(value)) {
    parameters.insert(parameter);
    return true;
  }
  const auto* inst = llvm::dyn_cast<llvm::Instruction>(value);
  if (inst == nullptr) {
    return true;
  }
  return steps > 0 && !inst->mayReadFromMemory() && !llvm::isa<llvm::PHINode>(inst) &&
         llvm::all_of(inst->operands(),
                      [&](const llvm::Value* operand) { return gather(operand, steps - 1, parameters); });
}

bool combines_with_another(const llvm::Value* arm, const llvm::Value* parameter) {
  // The assembler repeats only one instruction for an arm, but may have fused several of LLVM's into it.
  constexpr int kMostFused = 3;
  Parameters read;
  return gather(arm, kMostFused, read) && read.contains(parameter) && read.size() > 1;
}

/// Passes the low word through a `prmt` that leaves each byte in its place.
llvm::Value* untraceable_copy(llvm::Value* value, llvm::Instruction& user) {
  llvm::IRBuilder<> builder(&user);
  llvm::Type* word = builder.getInt32Ty();
  llvm::Type* bits = builder.getIntNTy(value->getType()->getScalarSizeInBits());
  llvm::Value* words =
      builder.CreateBitCast(builder.CreateZExt(builder.CreateBitCast(value, bits), builder.getInt64Ty()),
                            llvm::FixedVectorType::get(word, 2));
  llvm::Value* low = builder.CreateCall(
      llvm::InlineAsm::get(llvm::FunctionType::get(word, {word}, /*isVarArg=*/false),
                           "prmt.b32 $0, $1, 0, 0x3210;", "=r,r", /*hasSideEffects=*/false),
      builder.CreateExtractElement(words, std::uint64_t{0}));
  words = builder.CreateInsertElement(words, low, std::uint64_t{0});
  return builder.CreateBitCast(builder.CreateTrunc(builder.CreateBitCast(words, builder.getInt64Ty()), bits),
                               value->getType());
}

void protect(llvm::SelectInst& choice) {
  auto* test = llvm::dyn_cast<llvm::CmpInst>(choice.getCondition());
  if (test == nullptr || test->getOperand(0)->getType()->isPointerTy() || test->getType()->isVectorTy() ||
      test->getOperand(0)->getType()->getScalarSizeInBits() > 64) {
    return;
  }
  for (llvm::Use& compared : test->operands()) {
    const llvm::Value* parameter = parameter_of(compared);
    if (parameter != nullptr && (combines_with_another(choice.getTrueValue(), parameter) ||
                                 combines_with_another(choice.getFalseValue(), parameter))) {
      compared.set(untraceable_copy(compared, *test));
    }
  }
}

}  // namespace

void protect_parameter_choices(Unit& unit) {
  for (llvm::Function& function : unit.module()) {
    for (llvm::Instruction& inst : llvm::instructions(function)) {
      if (auto* choice = llvm::dyn_cast<llvm::SelectInst>(&inst)) {
        protect(*choice);
      }
    }
  }
}

}  // namespace cudapy::codegen::nvptx
