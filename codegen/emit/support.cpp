#include "codegen/emit/support.h"

#include <llvm/IR/MDBuilder.h>

namespace cudapy::codegen {
namespace {

llvm::Type* integer_type_of(const llvm::Value* value) {
  return shaped_like(llvm::Type::getIntNTy(value->getContext(), value->getType()->getScalarSizeInBits()),
                     value);
}

}  // namespace

llvm::Type* value_type(llvm::LLVMContext& context, ir::Type type) {
  switch (type) {
    case ir::Type::F16:
      return llvm::Type::getHalfTy(context);
    case ir::Type::F32:
      return llvm::Type::getFloatTy(context);
    case ir::Type::F64:
      return llvm::Type::getDoubleTy(context);
    case ir::Type::Ptr:
      return llvm::PointerType::getUnqual(context);
    default:
      return llvm::Type::getIntNTy(context, ir::bit_width(type));
  }
}

llvm::Type* memory_type(llvm::LLVMContext& context, ir::Type type) {
  return value_type(context, type == ir::Type::Bool ? ir::Type::U8 : type);
}

llvm::Type* shaped_like(llvm::Type* element, const llvm::Value* model) {
  return model->getType()->getWithNewType(element);
}

llvm::Constant* constant(llvm::LLVMContext& context, ir::Type type, ir::Word bits) {
  llvm::Constant* integer = llvm::ConstantInt::get(context, llvm::APInt(64, bits).trunc(ir::bit_width(type)));
  return type == ir::Type::Ptr ? llvm::ConstantExpr::getIntToPtr(integer, value_type(context, type))
                               : llvm::ConstantExpr::getBitCast(integer, value_type(context, type));
}

llvm::Constant* integer_like(const llvm::Value* model, std::int64_t number) {
  const llvm::APInt wide(64, static_cast<std::uint64_t>(number));
  return llvm::ConstantInt::get(model->getType(), wide.sextOrTrunc(model->getType()->getScalarSizeInBits()));
}

llvm::Constant* real_like(const llvm::Value* model, double number) {
  return llvm::ConstantFP::get(model->getType(), number);
}

llvm::Value* to_word(Builder& builder, llvm::Value* value, ir::Type type) {
  llvm::Type* word = shaped_like(builder.getInt64Ty(), value);
  if (type == ir::Type::Ptr) {
    return builder.CreatePtrToInt(value, word);
  }
  return builder.CreateIntCast(bits_of(builder, value), word, ir::is_signed(type));
}

llvm::Value* from_word(Builder& builder, llvm::Value* word, ir::Type type) {
  llvm::Type* result = shaped_like(value_type(builder.getContext(), type), word);
  if (type == ir::Type::Ptr) {
    return builder.CreateIntToPtr(word, result);
  }
  llvm::Value* bits = builder.CreateTrunc(word, shaped_like(builder.getIntNTy(ir::bit_width(type)), word));
  return builder.CreateBitCast(bits, result);
}

llvm::Value* to_memory(Builder& builder, llvm::Value* value, ir::Type type) {
  return type == ir::Type::Bool ? builder.CreateZExt(value, shaped_like(builder.getInt8Ty(), value)) : value;
}

llvm::Value* from_memory(Builder& builder, llvm::Value* stored, ir::Type type) {
  return type == ir::Type::Bool ? builder.CreateIsNotNull(stored) : stored;
}

llvm::Value* bits_of(Builder& builder, llvm::Value* value) {
  return builder.CreateBitCast(value, integer_type_of(value));
}

llvm::BasicBlock* new_block(Builder& builder, const llvm::Twine& name) {
  return llvm::BasicBlock::Create(builder.getContext(), name, builder.GetInsertBlock()->getParent());
}

llvm::AllocaInst* stack_slot(Builder& builder, llvm::Type* type) {
  llvm::BasicBlock& entry = builder.GetInsertBlock()->getParent()->getEntryBlock();
  return Builder(&entry, entry.begin()).CreateAlloca(type);
}

void branch_rarely(Builder& builder, llvm::Value* condition, llvm::BasicBlock* rare) {
  llvm::BasicBlock* usual = new_block(builder);
  builder.CreateCondBr(condition, rare, usual,
                       llvm::MDBuilder(builder.getContext()).createUnlikelyBranchWeights());
  builder.SetInsertPoint(usual);
}

void if_rarely(Builder& builder, llvm::Value* condition, llvm::function_ref<void()> body) {
  llvm::BasicBlock* rare = new_block(builder, "rare");
  branch_rarely(builder, condition, rare);
  llvm::BasicBlock* next = builder.GetInsertBlock();
  builder.SetInsertPoint(rare);
  body();
  if (builder.GetInsertBlock()->getTerminator() == nullptr) {
    builder.CreateBr(next);
  }
  builder.SetInsertPoint(next);
}

llvm::Value* usually(Builder& builder, llvm::Value* condition, llvm::function_ref<llvm::Value*()> usual,
                     llvm::function_ref<llvm::Value*()> rare) {
  if (const auto* known = llvm::dyn_cast<llvm::ConstantInt>(condition)) {
    return known->isOne() ? usual() : rare();
  }
  llvm::BasicBlock* rare_block = new_block(builder, "rare");
  branch_rarely(builder, builder.CreateNot(condition), rare_block);
  llvm::Value* usual_value = usual();
  llvm::BasicBlock* usual_end = builder.GetInsertBlock();
  llvm::BasicBlock* join = new_block(builder);
  builder.CreateBr(join);

  builder.SetInsertPoint(rare_block);
  llvm::Value* rare_value = rare();
  llvm::BasicBlock* rare_end = builder.GetInsertBlock();
  builder.CreateBr(join);

  builder.SetInsertPoint(join);
  if (usual_value == nullptr) {
    return nullptr;
  }
  llvm::PHINode* result = builder.CreatePHI(usual_value->getType(), 2);
  result->addIncoming(usual_value, usual_end);
  result->addIncoming(rare_value, rare_end);
  return result;
}

void count_up(Builder& builder, llvm::Value* first, llvm::Value* end, std::int64_t step,
              llvm::function_ref<void(llvm::Value*)> body) {
  llvm::BasicBlock* before = builder.GetInsertBlock();
  llvm::BasicBlock* head = new_block(builder, "count");
  builder.CreateBr(head);
  builder.SetInsertPoint(head);
  llvm::PHINode* counter = builder.CreatePHI(first->getType(), 2);
  counter->addIncoming(first, before);
  body(counter);

  llvm::Value* next = builder.CreateNSWAdd(counter, integer_like(counter, step));
  counter->addIncoming(next, builder.GetInsertBlock());
  llvm::BasicBlock* after = new_block(builder);
  builder.CreateCondBr(builder.CreateICmpSLT(next, end), head, after);
  builder.SetInsertPoint(after);
}

}  // namespace cudapy::codegen
