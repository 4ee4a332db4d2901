// The code for one round of an adjoint's launch; see `own_elements.h`.
#pragma once

#include <set>

#include "ir/derive/gathering.h"

namespace cudapy::ir {

/// What one launch does about the kernel's writes.
struct UpdateRound {
  std::set<InstId> plain;    ///< Atomic operations that need not be.
  std::set<InstId> skipped;  ///< Writes that another round makes.
  std::set<InstId> first;    ///< Plain additions to memory that is not set yet, and counts as zeros.
  std::set<InstId> last;     ///< Plain exchanges, after which nothing reads the element.
  bool sums_within_warps = false;

  // These are the same in all the rounds of a launch.
  Gatherings gatherings;
  /// For each parameter, the first array that it overlaps, even by way of others. Only `plain` needs it.
  std::vector<std::uint32_t> groups;
  /// The arrays that are the very same as an earlier one, which then serves for both.
  std::map<std::uint32_t, std::uint32_t> twins;
  friend auto operator<=>(const UpdateRound&, const UpdateRound&) = default;
};

/// Refuses an atomic operation that remains, but is not aligned.
Module apply_round(const Module& adjoint, const UpdateRound& round);

}  // namespace cudapy::ir
