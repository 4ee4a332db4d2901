#pragma once

#include "codegen/host/host_target.h"
#include "codegen/host/simd/divergence.h"
#include "codegen/host/simd/values.h"

namespace cudapy::codegen::host {

/// Whether a gang can do an op that converges.
bool suits_gang(const ir::Inst& collective, const Divergence& divergence, const ir::Target& target);

/// Barriers and warp operations, where `mask` holds every lane that has not ended. For a warp operation the
/// gang is the warp, so no other strand is involved.
class GangCollectives {
 public:
  GangCollectives(Unit& unit, HostTarget& target, const Lanes& lanes, GangValues& values)
      : builder_(unit.builder()),
        kernel_(unit.source().kernel()),
        target_(target),
        lanes_(lanes),
        values_(values) {}

  Results emit(const ir::Inst& inst, llvm::Value* mask);

 private:
  llvm::Value* shuffle(const ir::Inst& inst, llvm::Value* group);
  llvm::Value* vote(const ir::Inst& inst, llvm::Value* group);

  Builder& builder_;
  const ir::Function& kernel_;
  HostTarget& target_;
  const Lanes& lanes_;
  GangValues& values_;
};

}  // namespace cudapy::codegen::host
