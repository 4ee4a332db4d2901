#pragma once

#include <cstdint>
#include <functional>

namespace cudapy::runtime::cpu {

/// Runs `work` where `bytes` of stack are free: on this thread if it has them, and else on a new one, while
/// this one runs `while_waiting` now and then. Neither may throw. No room for the stack is a `Memory` error.
void run_with_stack(std::int64_t bytes, const std::function<void()>& work,
                    const std::function<void()>& while_waiting);

}  // namespace cudapy::runtime::cpu
