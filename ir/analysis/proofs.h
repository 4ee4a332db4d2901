#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "ir/module.h"

namespace cudapy::ir {

/// What range analysis has shown about each instruction and value of one module. Code that cannot run has
/// every bit, so that it implies whatever another launch proved there. Only `kUnreached` means anything then.
class Proofs {
 public:
  using Bits = std::uint8_t;
  // The first three are `Hints`.
  static constexpr Bits kNarrow = 1;
  static constexpr Bits kNatural = 2;
  static constexpr Bits kRegular = 4;
  static constexpr Bits kPasses = 8;  ///< Of a check.
  static constexpr Bits kTrue = 16;   ///< Of a comparison.
  static constexpr Bits kFalse = 32;
  static constexpr Bits kUnreached = 64;
  static constexpr Bits kAll = 127;

  /// Nothing is proved.
  Proofs() = default;
  /// Everything is, until `set` says otherwise.
  explicit Proofs(const Module& module);

  Bits of(std::size_t function, InstId inst) const {
    return bits_.empty() ? 0 : bits_[place(function, inst)];
  }
  void set(std::size_t function, InstId inst, Bits bits) { bits_[place(function, inst)] = bits; }
  bool is_narrow(std::size_t function, ValueId value) const {
    return !bits_.empty() && bits_[place(function, value)] != 0;
  }
  void set_narrow(std::size_t function, ValueId value, bool narrow) {
    bits_[place(function, value)] = narrow ? kNarrow : 0;
  }

  bool implies(const Proofs& other) const;
  /// Keeps what `other` proves too.
  void intersect(const Proofs& other);
  void discard(Bits kinds);

 private:
  std::size_t place(std::size_t function, InstId inst) const { return starts_[function] + inst.index; }
  std::size_t place(std::size_t function, ValueId value) const {
    return starts_[function + 1] - 1 - value.index;
  }

  /// A function's instructions count up from its start, and its values down from the next one's.
  std::vector<std::size_t> starts_;
  std::vector<Bits> bits_;
};

}  // namespace cudapy::ir
