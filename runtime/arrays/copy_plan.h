#pragma once

#include <cstddef>
#include <cstdint>
#include <cudapy/ndarray.hpp>
#include <vector>

namespace cudapy::runtime {

struct CopyAxis {
  std::int64_t extent = 1;
  std::int64_t target_stride = 0;  ///< In bytes, and never negative.
  std::int64_t source_stride = 0;
};

/// An element-wise copy between two layouts of one shape, with as few axes as can describe it.
struct CopyPlan {
  std::byte* target = nullptr;
  std::byte* source = nullptr;
  std::int64_t target_item_bytes = 0;
  std::int64_t source_item_bytes = 0;
  std::vector<CopyAxis> axes;  ///< At least one. The target's fastest comes first.

  static CopyPlan between(const ArrayLayout& target, const ArrayLayout& source);

  std::int64_t elements() const;
  bool target_is_dense() const;
  /// Whether both sides are one run of memory, in the same order.
  bool is_dense() const;
  /// For elements that are only moved: the same copy in the widest aligned words, of up to 8 bytes.
  CopyPlan in_words() const;
};

}  // namespace cudapy::runtime
