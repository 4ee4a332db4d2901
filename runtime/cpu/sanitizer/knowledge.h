// The order that fences and atomic operations make between threads.
#pragma once

#include <cstdint>
#include <memory_resource>
#include <optional>
#include <queue>
#include <unordered_map>
#include <vector>

#include "runtime/cpu/sanitizer/trace.h"

namespace cudapy::runtime::cpu {

/// A set of accesses that are known to be over. Zero is the empty set.
using Knowledge = std::uint32_t;

/// Sets share their parts, in a graph that only grows. A vector clock for each thread would take memory, and
/// time at each lock, in proportion to the launch.
class KnowledgeGraph {
 public:
  enum class Who : std::uint8_t { Nobody, Thread, Warp, Block };

  /// `known`, and all that a thread, a warp or a block did before `until`. Each goes by its first thread.
  Knowledge add(Knowledge known, Who who, std::uint32_t number, Time until);
  Knowledge join(Knowledge left, Knowledge right);

  bool includes(Knowledge known, const Trace& access, std::uint32_t block_threads);

 private:
  struct Node {
    Knowledge parts[2];
    Who who;
    std::uint32_t number;
    Time until;
    Time latest;               ///< The greatest `until` here or in the parts.
    std::uint64_t met_in = 0;  ///< The number of the last search that came here.
  };

  /// A walk from one set through its parts, latest first. It goes only as far as each question needs, and the
  /// next question about that set takes it up again.
  struct Search {
    explicit Search(Knowledge from) : root(from) {}

    Knowledge root;
    std::priority_queue<std::pair<Time, Knowledge>> frontier;
    std::pmr::monotonic_buffer_resource memory;
    std::pmr::unordered_map<std::uint64_t, Time> until{&memory};
  };

  static std::uint64_t key(Who who, std::uint32_t number) {
    return std::uint64_t{static_cast<std::uint8_t>(who)} << 32 | number;
  }
  void meet(Knowledge part);

  std::vector<Node> nodes_{1};
  std::optional<Search> search_;
  std::uint64_t searches_ = 0;
};

}  // namespace cudapy::runtime::cpu
