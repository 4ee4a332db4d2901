#pragma once

#include <optional>
#include <vector>

#include "codegen/emit/target.h"
#include "codegen/nvptx/collectives.h"
#include "codegen/nvptx/status.h"
#include "ir/analysis/origins.h"

namespace cudapy::codegen::nvptx {

class GpuTarget final : public Target {
 public:
  GpuTarget(Unit& unit, int sm);

  /// Completes the code, once every function has been emitted.
  void finish(llvm::Function& kernel);

  std::vector<llvm::Type*> context_types() const override;
  void begin_function(Operands context) override;
  llvm::Value* query(ir::Op op, int axis, llvm::Type* type) override;
  llvm::Value* shared_address(std::size_t allocation) override;
  unsigned constant_address_space() const override;
  llvm::StringRef atomic_scope() const override { return "device"; }
  llvm::Value* math(ir::MathFunction function, Operands operands) override;
  llvm::Value* round_to_bf16(llvm::Value* single) override;
  llvm::Value* fuse_short_floats(ir::Type type, Operands operands) override;
  void report_failure(std::int64_t site, Operands words) override;
  void print(std::int64_t site, Operands words) override;
  llvm::Value* poll() override;
  Results effect(const ir::Function& function, const ir::Inst& inst, Operands operands) override;
  llvm::Value* is_uncontended(const ir::Function& function, ir::ValueId pointer,
                              llvm::Value* address) override;

 private:
  bool has_status() const { return unit_.traits().may_fail || unit_.traits().prints; }

  Unit& unit_;
  int sm_;
  Arrival arrival_;
  std::optional<ir::OriginTable> origins_;  ///< Made only for atomics in a kernel with local arrays.
  std::vector<StatusWriter> writers_;       ///< One for each function so far.
  llvm::Value* grid_state_ = nullptr;
  Results logical_thread_;  ///< As the last `identify` gave it.
};

}  // namespace cudapy::codegen::nvptx
