// Indices usually rise evenly from lane to lane. Following that with scalars, and with a test of when it is
// so, turns gathers into plain vector accesses, and comparisons into one scalar comparison.
#pragma once

#include <cstdint>
#include <optional>

#include "codegen/emit/arithmetic.h"
#include "codegen/emit/unit.h"

namespace cudapy::codegen::host {

/// If `holds` is true, lane `n` has the value `base + n * stride`, wrapping, whether or not it is active.
struct Progression {
  llvm::Value* base;  ///< An `i64`, a pointer, or with a zero stride a bool.
  std::int64_t stride;
  llvm::Value* holds;

  bool always_holds() const;
};

constexpr bool may_progress(ir::Type type) {
  return type == ir::Type::I64 || type == ir::Type::Ptr || type == ir::Type::Bool;
}

class Progressions {
 public:
  /// `arithmetic` must allow for idle lanes.
  Progressions(Builder& builder, const ir::Function& function, Arithmetic& arithmetic, int lanes)
      : builder_(builder), function_(function), arithmetic_(arithmetic), lanes_(lanes) {}

  /// The result of a pure op, if it has a progression that will often hold.
  std::optional<Progression> compute(const ir::Inst& inst, llvm::ArrayRef<Progression> operands);
  Progression select(const Progression& condition, const Progression& if_true, const Progression& if_false);
  /// `op` is `Lt` or `Le`.
  Progression order(ir::Op op, ir::Hints hints, const Progression& left, const Progression& right);
  /// The same index, holding only if every lane is from 0 up to the extent, whose stride must be zero.
  Progression within(const Progression& index, const Progression& extent);

 private:
  std::optional<Progression> apply(const ir::Inst& inst, const Progression& left, const Progression& right);
  Progression in_every_lane(const ir::Inst& inst, llvm::ArrayRef<Progression> operands);
  std::optional<Progression> scaled(const Progression& value, const Progression& factor);
  std::optional<Progression> divided(ir::Op op, ir::Hints hints, const Progression& left,
                                     const Progression& right);
  Progression extreme(const ir::Inst& inst, const Progression& left, const Progression& right);

  llvm::Value* last(const Progression& value);
  llvm::Value* both(llvm::Value* left, llvm::Value* right);
  llvm::Value* holds_unwrapped(const Progression& value, ir::Hints hints);
  Progression uniform(llvm::Value* value) { return {value, 0, builder_.getTrue()}; }

  Builder& builder_;
  const ir::Function& function_;
  Arithmetic& arithmetic_;
  int lanes_;
};

}  // namespace cudapy::codegen::host
