#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>

namespace cudapy::lowering {

/// Where in the arrays of records something may lie. By default it is nowhere, as for an array of numbers.
struct Provenance {
  static constexpr std::uint64_t kAnyArray = ~std::uint64_t{0};

  std::uint64_t arrays = 0;  ///< A bit for each array.
  std::int64_t first = 0;    ///< With `end`, a range of the bytes of each element.
  std::int64_t end = 0;

  static Provenance anywhere() { return {kAnyArray, 0, std::numeric_limits<std::int64_t>::max()}; }

  bool is_nowhere() const { return arrays == 0; }
  bool overlaps(const Provenance& other) const {
    return (arrays & other.arrays) != 0 && first < other.end && other.first < end;
  }

  Provenance joined(const Provenance& other) const {
    if (is_nowhere() || other.is_nowhere()) {
      return is_nowhere() ? other : *this;
    }
    return {arrays | other.arrays, std::min(first, other.first), std::max(end, other.end)};
  }

  /// Of `bytes` at `offset` within a record of `record_bytes`, which lies somewhere in this range.
  Provenance part(std::int64_t record_bytes, std::int64_t offset, std::int64_t bytes) const {
    return is_nowhere() ? *this : Provenance{arrays, first + offset, end - (record_bytes - offset - bytes)};
  }

  bool operator==(const Provenance&) const = default;
};

}  // namespace cudapy::lowering
