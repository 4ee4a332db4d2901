// Accesses through one address.
#pragma once

#include <cstddef>

#include "codegen/emit/arithmetic.h"
#include "codegen/emit/target.h"

namespace cudapy::codegen {

/// The type of the values that an access loads or stores, and how many it moves.
struct Payload {
  ir::Type type;
  int count;

  Payload(const ir::Function& function, const ir::Inst& access);
  int bytes() const { return count * ir::byte_size(type); }
};

class Memory {
 public:
  Memory(Unit& unit, Target& target, Arithmetic& arithmetic);

  /// Emits the allocation's storage, unless it is shared memory, and gives its address. Local memory is made
  /// `copies` times as large.
  llvm::Value* allocate(std::size_t allocation, int copies = 1);
  /// A vector of offsets gives a vector of addresses.
  llvm::Value* address(llvm::Value* pointer, llvm::Value* offset, const ir::Access& access);
  /// Any op of shape `Memory`. `values` are its operands after the offset.
  Results access(const ir::Function& function, const ir::Inst& inst, llvm::Value* address, Operands values);

  /// Replaces a value with `change` of it, atomically, and gives the old one. `change` may run several times.
  llvm::Value* replace(ir::Type type, llvm::Value* address,
                       llvm::function_ref<llvm::Value*(llvm::Value*)> change);

 private:
  llvm::Value* constant_table(std::size_t allocation);
  Results load(Payload payload, llvm::Value* address, llvm::Align alignment);
  void store(Payload payload, llvm::Value* address, llvm::Align alignment, Operands values);
  llvm::Value* update_alone(const ir::Inst& inst, ir::Type type, llvm::Value* address, Operands values);
  llvm::Value* update_atomically(ir::AtomicOp op, ir::Type type, llvm::Value* address, llvm::Value* operand);
  llvm::Value* compare_swap(llvm::Value* address, llvm::Value* expected, llvm::Value* replacement);
  llvm::SyncScope::ID atomic_scope() const;

  Unit& unit_;
  Builder& builder_;
  Target& target_;
  Arithmetic& arithmetic_;
};

/// Tells LLVM what is known of the memory behind the kernel's parameters, which come first in `kernel`.
void describe_pointer_params(const Unit& unit, llvm::Function& kernel);

}  // namespace cudapy::codegen
