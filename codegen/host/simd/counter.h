#pragma once

#include "codegen/emit/range.h"
#include "codegen/host/simd/values.h"

namespace cudapy::codegen::host {

/// The counter of a `for` in a gang. Where the lanes start apart and step alike, only their common advance is
/// counted, so that the counter keeps the start's progression.
class Counter {
 public:
  /// Emitted before the loop.
  Counter(Builder& builder, const ir::Function& kernel, const ir::Inst& loop, const Lanes& lanes,
          GangValues& values);

  /// From the start to the stop, which must be uniform, as an `i64`.
  llvm::Value* distance();

  /// Whether the first iteration runs.
  Spread begin();
  /// Defines the IR's counter, at the top of an iteration.
  void define();
  /// Whether another iteration follows.
  Spread advance();

 private:
  /// A scalar if the whole range is uniform.
  llvm::Value* shaped(const Spread& value);
  Range range();
  Spread at(llvm::Value* state);
  Spread includes(const Spread& counter);

  Builder& builder_;
  const ir::Inst& loop_;
  const Lanes& lanes_;
  GangValues& values_;
  ir::ValueId id_;
  llvm::Type* element_;
  bool uniform_;   ///< All lanes have the same range.
  bool relative_;  ///< The state is the advance, not the counter.
  llvm::AllocaInst* state_;
};

}  // namespace cudapy::codegen::host
