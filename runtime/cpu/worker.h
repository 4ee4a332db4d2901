#pragma once

#include <cstdint>
#include <span>

#include "runtime/cpu/launch.h"

namespace cudapy::runtime::cpu {

/// How many threads can wait for each other at once.
inline constexpr std::int64_t kMaxResidentThreads = 1 << 20;

/// What all CPU code is linked against. `Strand::owner` is the `Launch`.
std::span<const abi::Symbol> hooks();

/// One operating-system thread's part in a launch: it runs blocks until none is left or the launch is over.
void work_on(Launch& launch) noexcept;

}  // namespace cudapy::runtime::cpu
