// A gang's accesses to memory. An idle lane never writes, and reads only between the addresses of active
// ones.
#pragma once

#include <unordered_map>
#include <unordered_set>

#include "codegen/emit/memory.h"
#include "codegen/host/host_target.h"
#include "codegen/host/simd/divergence.h"
#include "codegen/host/simd/values.h"

namespace cudapy::codegen::host {

class GangMemory {
 public:
  /// Emits the kernel's allocations.
  GangMemory(Unit& unit, HostTarget& target, const Lanes& lanes, const Divergence& divergence,
             GangValues& values);

  /// The result of an `address`.
  Spread address_of(std::int64_t allocation) const;
  /// Any op of shape `Memory`, for the lanes of a mask that is not empty. Gives a scalar or a vector for each
  /// result.
  Results access(const ir::Inst& inst, llvm::Value* mask);

 private:
  /// One of the values that an access moves.
  struct Part {
    const ir::Inst& inst;
    ir::Access layout;
    std::int64_t lane_bytes;  ///< Added for each lane, beyond what the operands give.
    llvm::Type* element;
    std::int64_t bytes;
    llvm::Value* mask;

    llvm::Align alignment() const { return llvm::Align(std::min(layout.alignment, bytes)); }
  };

  void allocate(std::int64_t allocation);
  std::int64_t interleaving_bytes(std::int64_t allocation) const;
  Part part_of(const ir::Inst& inst, int index, llvm::Value* mask) const;
  std::optional<Progression> progression_of(const Part& part);
  std::optional<Progression> guess_offsets(const Part& part);
  llvm::Value* addresses(const Part& part);
  void observe(const Part& part);

  llvm::Value* load(const Part& part);
  llvm::Value* load_evenly(const Part& part, const Progression& address);
  llvm::Value* gather(const Part& part);
  void store(const Part& part, llvm::Value* vector);
  void scatter(const Part& part, llvm::Value* vector);
  llvm::Value* update(const Part& part);
  llvm::Value* update_in_turn(const Part& part);
  llvm::Value* add_together(const Part& part);
  llvm::Value* update_together(const Part& part);

  Builder& builder_;
  const ir::Module& module_;
  const ir::Function& kernel_;
  HostTarget& target_;
  const Lanes& lanes_;
  const Divergence& divergence_;
  GangValues& values_;
  Memory scalar_;
  std::unordered_map<std::int64_t, llvm::Value*> allocations_;
  /// Local arrays in which the lanes' copies of each element are neighbours.
  std::unordered_set<std::int64_t> interleaved_;
};

}  // namespace cudapy::codegen::host
