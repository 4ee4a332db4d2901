#pragma once

#include <cstdint>

#include "ir/analysis/dependence.h"

namespace cudapy::ir {

inline constexpr std::int64_t kWarpSize = 32;

/// The logical threads, or lanes, that one GPU thread runs.
struct Lanes {
  std::int64_t x = 1;
  std::int64_t y = 1;
  /// Whether the lanes are neighbours along x, for wide accesses. If not, they lie a warp apart, so that the
  /// warp's accesses are as coalesced as they were.
  bool adjacent = true;

  std::int64_t count() const { return x * y; }
  std::int64_t x_step() const { return adjacent ? 1 : kWarpSize; }
};

inline constexpr Dependence::Mask kAlongX = 1;
inline constexpr Dependence::Mask kAlongY = 2;

/// How lanes come to differ.
inline Dependence::Mask lane_seed(const Inst& inst) {
  if (inst.op == Op::Atomic || inst.op == Op::CompareSwap) {
    return kAlongX | kAlongY;
  }
  return inst.op == Op::GlobalIdx && inst.attribute < 2 ? 1 << inst.attribute : 0;
}

}  // namespace cudapy::ir
