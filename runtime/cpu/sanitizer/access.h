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
  const std::uintptr_t* addresses;  ///< By lane.

  /// The part that some of the lanes make, numbered from the lowest of them.
  Access by(std::uint32_t some) const {
    const int leader = std::countr_zero(some);
    return {instruction, kind, first_thread + leader, some >> leader, addresses + leader};
  }

  /// The bytes that it covers, if the lanes from the first are neighbours and so are their elements; else 0.
  std::uintptr_t run_bytes() const {
    if ((lanes & (lanes + 1)) != 0) {
      return 0;
    }
    const int count = std::countr_one(lanes);
    std::uintptr_t expected = addresses[0];
    std::uintptr_t differences = 0;
    for (int lane = 0; lane < count; ++lane, expected += kind.bytes) {
      differences |= addresses[lane] ^ expected;
    }
    return differences == 0 ? expected - addresses[0] : 0;
  }
};

}  // namespace cudapy::runtime::cpu
