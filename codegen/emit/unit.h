// One compilation's LLVM objects, and the steps from an LLVM module to its output.
#pragma once

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

#include <memory>
#include <string>
#include <string_view>

#include "codegen/compile.h"
#include "codegen/emit/machines.h"
#include "ir/analysis/traits.h"
#include "ir/module.h"

namespace cudapy::codegen {

using Builder = llvm::IRBuilder<>;
using Operands = llvm::ArrayRef<llvm::Value*>;
using Results = llvm::SmallVector<llvm::Value*, 4>;

/// LLVM's errors, fatal ones included, leave these functions as exceptions.
class Unit {
 public:
  Unit(const ir::Module& source, const Machine& machine, Output output);
  Unit(const Unit&) = delete;
  Unit& operator=(const Unit&) = delete;
  ~Unit();

  const ir::Module& source() const { return source_; }
  const ir::Traits& traits() const { return traits_; }
  llvm::Module& module() const { return *module_; }
  llvm::LLVMContext& context() const { return module_->getContext(); }
  Builder& builder() const { return *builder_; }

  /// Adds a function with internal linkage, and moves the builder to its first block.
  llvm::Function* begin_function(llvm::FunctionType* type, const llvm::Twine& name);
  /// Moves the builder to the end of the first block of a function begun earlier.
  void resume_function(llvm::Function& function);
  /// Gives the instructions built from now on this source line, if line tables are wanted.
  void set_location(ir::Location location);

  /// Runs a pipeline written as for `opt -passes=`.
  void optimize(std::string_view passes);
  /// The module as it now is, in the form asked for. `Binary` is PTX for NVPTX, and else object code.
  std::string finish();

 private:
  struct State;

  const ir::Module& source_;
  ir::Traits traits_;
  std::unique_ptr<State> state_;
  llvm::Module* module_;
  Builder* builder_;
};

}  // namespace cudapy::codegen
