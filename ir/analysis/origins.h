#pragma once

#include <cstdint>
#include <vector>

#include "ir/module.h"

namespace cudapy::ir {

/// The memory that a pointer may point into.
struct Origins {
  std::vector<std::uint32_t> params;       ///< Of the kernel, sorted.
  std::vector<std::uint32_t> allocations;  ///< Sorted.
  bool loaded = false;                     ///< It may have been read from that memory, and so point anywhere.

  /// Returns whether anything was new.
  bool merge(const Origins& other);
};

/// Follows every pointer back to kernel parameters and allocations, through calls too.
class OriginTable {
 public:
  explicit OriginTable(const Module& module);

  const Origins& of(ValueId pointer, std::size_t function = 0) const;

 private:
  void propagate(const Module& module, std::size_t function, const Inst& inst);
  void flow(std::size_t function, ValueId value, const Origins& origins);

  std::vector<std::vector<std::uint32_t>> slots_;  ///< For each pointer of each function, in `origins_`.
  std::vector<Origins> origins_;                   ///< The first stands for all values that are not pointers.
  std::vector<Origins> returned_;                  ///< By each function.
  bool changed_ = true;
};

}  // namespace cudapy::ir
