// The structs and hooks of `abi.h`, as generated code reaches them.
#pragma once

#include <cstddef>
#include <string_view>

#include "codegen/emit/unit.h"
#include "codegen/host/abi.h"

namespace cudapy::codegen::host {

/// A pointer to a struct, whose fields are named by their offsets.
class Fields {
 public:
  Fields(Builder& builder, llvm::Value* base) : builder_(builder), base_(base) {}

  llvm::Value* load(llvm::Type* type, std::size_t offset) const {
    return builder_.CreateLoad(type, at(offset));
  }
  llvm::Value* pointer(std::size_t offset) const { return load(builder_.getPtrTy(), offset); }
  /// An `i64`, or one of an array or a `Dim3` of them.
  llvm::Value* word(std::size_t offset, std::size_t index = 0) const {
    return load(builder_.getInt64Ty(), offset + index * sizeof(ir::Word));
  }
  void store(llvm::Value* value, std::size_t offset, std::size_t index = 0) const {
    builder_.CreateStore(value, at(offset + index * sizeof(ir::Word)));
  }

 private:
  llvm::Value* at(std::size_t offset) const {
    return builder_.CreateInBoundsPtrAdd(base_, builder_.getInt64(offset));
  }

  Builder& builder_;
  llvm::Value* base_;
};

/// Calls a function outside the module, declaring it if need be.
inline llvm::CallInst* call_external(Unit& unit, std::string_view name, llvm::Type* result,
                                     Operands arguments) {
  llvm::SmallVector<llvm::Type*, 4> types;
  for (const llvm::Value* argument : arguments) {
    types.push_back(argument->getType());
  }
  const llvm::FunctionCallee callee =
      unit.module().getOrInsertFunction(name, llvm::FunctionType::get(result, types, /*isVarArg=*/false));
  llvm::CallInst* call = unit.builder().CreateCall(callee, arguments);
  call->setDoesNotThrow();
  return call;
}

}  // namespace cudapy::codegen::host
