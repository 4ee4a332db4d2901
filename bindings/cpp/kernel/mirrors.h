#pragma once

#include <span>
#include <vector>

#include "bindings/cpp/kernel/operand.h"

namespace cudapy::binding {

/// Stands in, on the device of a launch, for the arrays that are elsewhere: host arrays for a GPU, or GPU
/// arrays for the sanitizer. Arrays that overlap still do afterwards.
class Mirrors {
 public:
  Mirrors(std::span<Operand> operands, const Stream& stream);

  /// Brings the originals of the written ones up to date. Only their own elements are touched.
  void copy_back() const;

 private:
  void mirror_together(const OverlapGroup& group);
  void replace(Operand& operand, const NdArray& mirror);
  void copy(const NdArray& target, const NdArray& source) const;

  struct Replacement {
    NdArray original;
    NdArray mirror;
  };
  Stream stream_;
  std::vector<Replacement> written_;
};

/// The order in which a dense copy of `array` is laid out.
Order mirror_order(const NdArray& array);

/// Whether the members of a group are mirrored as one range of bytes, and so keep their strides.
bool mirrored_together(const OverlapGroup& group);

}  // namespace cudapy::binding
