#include "codegen/host/simd/lanes.h"

#include "codegen/emit/support.h"

namespace cudapy::codegen::host {

using llvm::Value;

Value* Lanes::splat(Value* value) const {
  return value->getType()->isVectorTy() ? value : builder_.CreateVectorSplat(count_, value);
}

llvm::Constant* Lanes::ramp(llvm::Type* element, std::int64_t stride) const {
  llvm::SmallVector<llvm::Constant*, 32> steps;
  for (int lane = 0; lane < count_; ++lane) {
    steps.push_back(integer_like(llvm::Constant::getNullValue(element), lane * stride));
  }
  return llvm::ConstantVector::get(steps);
}

Value* Lanes::to_mask(Value* condition) const {
  return condition->getType()->isVectorTy() ? builder_.CreateBitCast(condition, mask_type())
                                            : builder_.CreateSExt(condition, mask_type());
}

Value* Lanes::to_bools(Value* mask) const {
  return builder_.CreateBitCast(mask, vector_of(builder_.getInt1Ty()));
}

Value* Lanes::first_lane(Value* mask) const {
  return builder_.CreateBinaryIntrinsic(llvm::Intrinsic::cttz,
                                        builder_.CreateZExt(mask, builder_.getInt64Ty()), builder_.getTrue());
}

void Lanes::for_each(Value* mask, llvm::function_ref<void(Value*)> body) const {
  Value* wide = builder_.CreateZExt(mask, builder_.getInt64Ty());
  llvm::BasicBlock* before = builder_.GetInsertBlock();
  llvm::BasicBlock* head = new_block(builder_, "lane");
  builder_.CreateBr(head);
  builder_.SetInsertPoint(head);
  llvm::PHINode* left = builder_.CreatePHI(wide->getType(), 2);
  left->addIncoming(wide, before);
  body(first_lane(left));

  Value* rest = builder_.CreateAnd(left, builder_.CreateSub(left, builder_.getInt64(1)));
  left->addIncoming(rest, builder_.GetInsertBlock());
  llvm::BasicBlock* after = new_block(builder_);
  llvm::BranchInst* latch = builder_.CreateCondBr(builder_.CreateIsNotNull(rest), head, after);
  // Unrolling the loop would only make the code larger.
  llvm::LLVMContext& context = builder_.getContext();
  llvm::MDNode* keep = llvm::MDNode::get(context, llvm::MDString::get(context, "llvm.loop.unroll.disable"));
  llvm::MDNode* loop = llvm::MDNode::getDistinct(context, {nullptr, keep});
  loop->replaceOperandWith(0, loop);
  latch->setMetadata(llvm::LLVMContext::MD_loop, loop);
  builder_.SetInsertPoint(after);
}

LaneBuffer::LaneBuffer(Builder& builder, Value* vector)
    : builder_(builder), stored_type_(vector->getType()), slot_(stack_slot(builder, stored_type_)) {
  constexpr llvm::Align kEnough = llvm::Align::Constant<32>();
  slot_->setAlignment(kEnough);
  builder_.CreateLifetimeStart(slot_);
  builder_.CreateAlignedStore(vector, slot_, kEnough);
}

LaneBuffer::~LaneBuffer() { builder_.CreateLifetimeEnd(slot_); }

Value* LaneBuffer::get(Value* lanes) const {
  llvm::Type* element = stored_type_->getScalarType();
  Value* address = builder_.CreateGEP(element, slot_, lanes);
  if (!lanes->getType()->isVectorTy()) {
    return builder_.CreateLoad(element, address);
  }
  return builder_.CreateMaskedGather(stored_type_, address, llvm::Align(1));
}

void LaneBuffer::set(Value* lane, Value* element) const {
  builder_.CreateStore(element, builder_.CreateGEP(element->getType(), slot_, lane));
}

Value* LaneBuffer::whole() const {
  return builder_.CreateAlignedLoad(stored_type_, slot_, slot_->getAlign());
}

}  // namespace cudapy::codegen::host
