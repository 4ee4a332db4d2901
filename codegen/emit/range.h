#pragma once

#include "codegen/emit/unit.h"

namespace cudapy::codegen {

/// The tests of a `for` loop. Its values are all scalars or all vectors, of one width.
class Range {
 public:
  Range(Builder& builder, ir::Hints hints, llvm::Value* stop, llvm::Value* step)
      : builder_(builder), hints_(hints), stop_(stop), step_(step) {}

  llvm::Value* stop() const { return stop_; }
  /// Whether a loop that starts at `counter` runs at all.
  llvm::Value* includes(llvm::Value* counter) const;
  /// Whether another iteration follows the one for `counter`. Right even if `next` has wrapped.
  llvm::Value* goes_on(llvm::Value* counter, llvm::Value* next) const;
  /// How far `counter` is from the end, which bounds the iterations left, as an unsigned number.
  llvm::Value* distance(llvm::Value* counter) const;
  /// `length`, or the distance if that is less.
  llvm::Value* at_most(llvm::Value* length, llvm::Value* counter) const;
  /// The counter, moved `length` towards the end.
  llvm::Value* advance(llvm::Value* counter, llvm::Value* length) const;

 private:
  llvm::Value* by_direction(llvm::Value* rising, llvm::Value* falling) const;

  Builder& builder_;
  ir::Hints hints_;
  llvm::Value* stop_;
  llvm::Value* step_;
};

/// How a loop tells `Target::spend` of its iterations.
enum class Metering : std::uint8_t {
  None,
  OnEntry,
  InStrips,  ///< An inner loop runs up to `kStrip` of the range at a time, so that LLVM can still unroll it.
  EachIteration,
};

inline constexpr std::int64_t kStrip = 1 << 16;

Metering metering_of(const ir::Function& function, const ir::Inst& loop);

}  // namespace cudapy::codegen
