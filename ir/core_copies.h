// On the CPU, an array parameter may stand for one copy of the array for each core. They lie one after
// another, and each worker of a launch gets the address of its own, so its atomic operations there meet no
// others.
#pragma once

#include <string_view>

#include "ir/params.h"

namespace cudapy::ir {

/// The name of such a parameter. No argument can have it.
inline constexpr std::string_view kCoreCopies = "<a copy for each core>";

/// In bytes. No two copies share a pair of cache lines.
inline std::int64_t distance_between_copies(std::int64_t bytes) {
  constexpr std::int64_t kLines = 128;
  return (bytes + 2 * kLines - 1) / kLines * kLines;
}

}  // namespace cudapy::ir
