#pragma once

#include <cstdint>

namespace cudapy::runtime::cpu {

/// Rises at each synchronisation. It starts at 1.
using Time = std::uint32_t;

/// One access. A time of zero stands for none.
struct Trace {
  std::uint32_t thread = 0;  ///< Its number in the launch, block after block.
  Time time = 0;
  std::uint32_t instruction = 0;
};

/// What is remembered of a byte. Reads do not race with each other, nor do atomic operations, so of each kind
/// two are kept, from threads as far apart as possible. That is enough where all order comes from barriers.
enum class Slot : std::uint8_t { Write, Read, OtherRead, Atomic, OtherAtomic };

}  // namespace cudapy::runtime::cpu
