// Vectors with one element for each thread of a gang, and masks: integers with one bit for each.
#pragma once

#include <llvm/ADT/STLFunctionalExtras.h>

#include <cstdint>

#include "codegen/emit/unit.h"

namespace cudapy::codegen::host {

class Lanes {
 public:
  Lanes(Builder& builder, int count) : builder_(builder), count_(count) {}

  int count() const { return count_; }
  llvm::Type* vector_of(llvm::Type* element) const { return llvm::FixedVectorType::get(element, count_); }
  /// A vector stays as it is.
  llvm::Value* splat(llvm::Value* value) const;
  /// 0, `stride`, 2 * `stride`, ...
  llvm::Constant* ramp(llvm::Type* element, std::int64_t stride = 1) const;

  llvm::IntegerType* mask_type() const { return builder_.getIntNTy(count_); }
  llvm::Constant* none() const { return llvm::Constant::getNullValue(mask_type()); }
  llvm::Constant* all() const { return llvm::Constant::getAllOnesValue(mask_type()); }
  /// From a bool, or a vector of them.
  llvm::Value* to_mask(llvm::Value* condition) const;
  llvm::Value* to_bools(llvm::Value* mask) const;
  llvm::Value* is_full(llvm::Value* mask) const { return builder_.CreateICmpEQ(mask, all()); }
  /// The lowest lane of a mask that is not empty, as an `i64`.
  llvm::Value* first_lane(llvm::Value* mask) const;

  /// Emits a loop over the lanes of a mask that is not empty, from the lowest.
  void for_each(llvm::Value* mask, llvm::function_ref<void(llvm::Value* lane)> body) const;

 private:
  Builder& builder_;
  int count_;
};

/// A vector, not of bools, on the stack, where its elements can be reached by number. The stack memory lives
/// as long as this object.
class LaneBuffer {
 public:
  LaneBuffer(Builder& builder, llvm::Value* vector);
  LaneBuffer(const LaneBuffer&) = delete;
  LaneBuffer& operator=(const LaneBuffer&) = delete;
  ~LaneBuffer();

  /// `lanes` is one number, or a vector of them.
  llvm::Value* get(llvm::Value* lanes) const;
  void set(llvm::Value* lane, llvm::Value* element) const;
  llvm::Value* whole() const;

 private:
  Builder& builder_;
  llvm::Type* stored_type_;
  llvm::AllocaInst* slot_;
};

}  // namespace cudapy::codegen::host
