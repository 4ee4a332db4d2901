#pragma once

#include "codegen/host/host_target.h"
#include "codegen/host/simd/access.h"
#include "codegen/host/simd/collectives.h"

namespace cudapy::codegen::host {

/// Emits a gang's instructions, all but constructs and the exits from them. Masks are never empty.
class GangInstructions {
 public:
  GangInstructions(Unit& unit, HostTarget& target, const Lanes& lanes, const Divergence& divergence,
                   GangValues& values);

  void emit(const ir::Inst& inst, llvm::Value* mask);
  void emit_pure(const ir::Inst& inst, GangValues::Run run);
  /// Reports the lowest lane of the mask, and ends the whole gang, since the launch is over.
  void fail(const ir::Inst& inst, llvm::Value* mask);

 private:
  Spread query(const ir::Inst& inst);
  Spread index(const ir::Inst& inst, llvm::Value* mask);
  llvm::Value* wrapped_index(const ir::Inst& inst);
  void fail_where(const ir::Inst& inst, llvm::Value* failing);
  void define(const ir::Inst& inst, Operands results);

  Builder& builder_;
  const ir::Function& kernel_;
  HostTarget& target_;
  const Lanes& lanes_;
  const Divergence& divergence_;
  GangValues& values_;
  GangMemory memory_;
  GangCollectives collectives_;
};

}  // namespace cudapy::codegen::host
