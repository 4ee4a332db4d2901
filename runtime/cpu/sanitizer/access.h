#pragma once

#include <bit>
#include <cstdint>

#include "runtime/cpu/code.h"

namespace cudapy::runtime::cpu {

/// One instruction's access to memory, by some of the lanes of a strand.
struct Access {
  std::uint32_t instruction;
  abi::AccessKind kind;
  std::uint32_t first_thread;  ///< Its number in the block. The lowest bit of `lanes` stands for it.
  std::uint32_t lanes;
  const std::uintptr_t* addresses;  ///< By lane, or null if they are `first + lane * step`.
  std::uintptr_t first;
  std::uintptr_t step;

  std::uintptr_t address(int lane) const {
    return addresses != nullptr ? addresses[lane] : first + lane * step;
  }
  bool is_broadcast() const { return addresses == nullptr && step == 0; }

  /// The part that some of the lanes make, numbered from the lowest of them.
  Access by(std::uint32_t some) const {
    const int leader = std::countr_zero(some);
    return {instruction,
            kind,
            first_thread + leader,
            some >> leader,
            addresses != nullptr ? addresses + leader : nullptr,
            first + leader * step,
            step};
  }

  /// The bytes that it covers, if the lanes from the first are neighbours and so are their elements; else 0.
  std::uintptr_t run_bytes() const {
    if ((lanes & (lanes + 1)) != 0) {
      return 0;
    }
    const std::uintptr_t count = std::countr_one(lanes);
    if (addresses == nullptr) {
      return step == kind.bytes || count == 1 ? count * kind.bytes : 0;
    }
    for (std::uintptr_t lane = 1; lane < count; ++lane) {
      if (addresses[lane] != addresses[0] + lane * kind.bytes) {
        return 0;
      }
    }
    return count * kind.bytes;
  }
};

}  // namespace cudapy::runtime::cpu
