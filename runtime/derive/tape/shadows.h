// The derivatives of allocations. Each lies as its allocation does, so the shadows of views overlap as those
// do.
#pragma once

#include <cudapy/recording.hpp>

#include "runtime/derive/tape/memory.h"

namespace cudapy::runtime::tape {

/// One that has not been asked for is zero, and has no memory.
class Shadows {
 public:
  using Key = std::shared_ptr<Allocation>;

  explicit Shadows(const Recording::Arithmetic& arithmetic) : arithmetic_(arithmetic) {}

  bool has(const Key& allocation) const { return memory_.contains(allocation); }
  NdArray of(const Place& place);
  /// Gives one that has none memory that is not set, which the caller must then clear or fill.
  void allocate(const Key& allocation);
  /// Stands in for memory whose contents a derivative does not read.
  const NdArray& scratch(const Key& allocation);

  void drop(const Key& allocation);
  void drop_all();
  void clear(const Place& place);
  /// Leaves zeros behind. Nothing stands for zeros.
  std::optional<NdArray> take(const Place& place);
  /// See `Recording::Arithmetic::add`.
  void add(const Place& place, const NdArray& values);
  /// Adds what it takes from one to the other.
  void move(const Place& from, const Place& to);

 private:
  const Recording::Arithmetic& arithmetic_;
  std::unordered_map<Key, NdArray> memory_;
  std::unordered_map<Key, NdArray> scratch_;
};

}  // namespace cudapy::runtime::tape
