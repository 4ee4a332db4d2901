#pragma once

#include <cstdint>

#include "ir/module.h"

namespace cudapy::ir {

/// The most shared memory that a GPU lets a kernel declare.
inline constexpr std::int64_t kDeclaredSharedBytes = std::int64_t{48} * 1024;

/// Aligns shared arrays for wide accesses. If they need more than can be declared, they move to the start of
/// the launch's dynamic shared memory. Returns the bytes that the launch must add for that.
std::int64_t place_shared(Module& module);

}  // namespace cudapy::ir
