#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "ir/analysis/linear.h"
#include "ir/module.h"

namespace cudapy::ir {

/// The powers of two, up to `kVectorBytes`, that the kernel's i64s and pointers are multiples of.
class Alignments {
 public:
  explicit Alignments(const Module& module);

  std::int64_t of(ValueId value) const { return multiples_[value.index]; }
  /// Of `pointer + scale * terms`.
  std::int64_t of_address(ValueId pointer, std::span<const Linear::Term> terms, std::int64_t scale) const;

 private:
  std::int64_t of_result(const Module& module, const Inst& inst) const;

  std::vector<std::int64_t> multiples_;
};

}  // namespace cudapy::ir
