// Small pieces of LLVM IR that the emitters and the targets share. Those that take values accept scalars and
// vectors alike.
#pragma once

#include <llvm/ADT/STLFunctionalExtras.h>

#include "codegen/emit/unit.h"

namespace cudapy::codegen {

/// A bool is `i1`, an f16 is `half`, and a bf16 is `i16`, since few targets compute with it.
llvm::Type* value_type(llvm::LLVMContext& context, ir::Type type);
/// The same, except that a bool is `i8`.
llvm::Type* memory_type(llvm::LLVMContext& context, ir::Type type);
/// `element`, as a vector if `model` is one.
llvm::Type* shaped_like(llvm::Type* element, const llvm::Value* model);

llvm::Constant* constant(llvm::LLVMContext& context, ir::Type type, ir::Word bits);
/// An integer of the type of `model`. The number wraps.
llvm::Constant* integer_like(const llvm::Value* model, std::int64_t number);
llvm::Constant* real_like(const llvm::Value* model, double number);

/// To and from the canonical `i64` word.
llvm::Value* to_word(Builder& builder, llvm::Value* value, ir::Type type);
llvm::Value* from_word(Builder& builder, llvm::Value* word, ir::Type type);
/// To and from `memory_type`.
llvm::Value* to_memory(Builder& builder, llvm::Value* value, ir::Type type);
llvm::Value* from_memory(Builder& builder, llvm::Value* stored, ir::Type type);
/// The bits of a float, as an integer of its width. An integer stays as it is.
llvm::Value* bits_of(Builder& builder, llvm::Value* value);

/// A new block at the end of the current function.
llvm::BasicBlock* new_block(Builder& builder, const llvm::Twine& name = "");
/// Stack memory, allocated in the current function's first block.
llvm::AllocaInst* stack_slot(Builder& builder, llvm::Type* type);

/// Goes to `rare` if `condition` holds, and else on in a new block.
void branch_rarely(Builder& builder, llvm::Value* condition, llvm::BasicBlock* rare);
/// Runs `body` if `condition` holds, which it seldom does. `body` may end in a jump of its own.
void if_rarely(Builder& builder, llvm::Value* condition, llvm::function_ref<void()> body);
/// The value of `usual` if `condition` holds, and else of `rare`. Both may give null.
llvm::Value* usually(Builder& builder, llvm::Value* condition, llvm::function_ref<llvm::Value*()> usual,
                     llvm::function_ref<llvm::Value*()> rare);
/// Runs `body` for `first`, `first + step`, ... below `end`, and at least once.
void count_up(Builder& builder, llvm::Value* first, llvm::Value* end, std::int64_t step,
              llvm::function_ref<void(llvm::Value*)> body);

}  // namespace cudapy::codegen
