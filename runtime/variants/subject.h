#pragma once

#include <cstddef>
#include <vector>

#include "ir/analysis/contiguity.h"
#include "ir/analysis/ranges.h"
#include "ir/analysis/traits.h"
#include "ir/module.h"

namespace cudapy::runtime {

/// Where one array lies among a kernel's parameters.
struct ArrayParams {
  std::size_t pointer = 0;
  std::size_t rank = 0;

  std::size_t extent(std::size_t axis) const { return pointer + 1 + axis; }
  std::size_t stride(std::size_t axis) const { return pointer + 1 + rank + axis; }
};

/// A lowered kernel, with all that is worked out once for its launches.
struct Subject {
  explicit Subject(ir::Module module);
  Subject(const Subject&) = delete;
  Subject& operator=(const Subject&) = delete;
  ~Subject() = default;

  const ir::Module lowered;
  /// Of the kernel as written, which decides what a launch means.
  const ir::Traits declared;
  const ir::Module prepared;
  const ir::Traits traits;
  const ir::RangeAnalysis ranges;
  const ir::Contiguity contiguity;
  const std::vector<ArrayParams> arrays;
};

}  // namespace cudapy::runtime
