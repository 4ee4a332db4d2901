// The process's worker threads. They start at first use, and again in the child of a `fork`.
#pragma once

#include <cstdint>
#include <functional>

namespace cudapy::runtime::cpu {

/// The cores that this process may run on.
int core_count();

/// Runs `work` on the calling thread, and on up to `helpers` workers as they come free. Workers that are
/// still busy when the caller's `work` returns never join, so each call must go on until nothing is left.
/// Returns when every call has, and runs `while_waiting` now and then until that. Neither may throw.
void share_work(int helpers, const std::function<void()>& work, const std::function<void()>& while_waiting);

/// Calls `body`, which must not throw, for each number below `count`, on all cores.
void parallel_for(std::int64_t count, const std::function<void(std::int64_t)>& body);

}  // namespace cudapy::runtime::cpu
