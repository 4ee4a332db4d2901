#pragma once

#include <cstdint>
#include <vector>

#include "runtime/cpu/code.h"
#include "runtime/cpu/sanitizer/access.h"
#include "runtime/cpu/sanitizer/race_check.h"

namespace cudapy::runtime::cpu {

/// Joins the accesses that one gang after another makes to consecutive elements, so that the race check takes
/// up to a page of them at once. That changes the order in which it sees them, which does not matter between
/// threads that nothing orders.
class Runs {
 public:
  /// Whether nothing orders the kernel's threads, and a block is sure to end, so that its runs are checked.
  static bool suit(const Code& code);

  Runs(const Code& code, RaceCheck& races) : races_(races), open_(code.instructions.size()) {}

  void follow(const Access& access) {
    Run& run = open_[access.instruction];
    if (access.addresses == nullptr && access.step == access.kind.bytes && access.lanes == UINT32_MAX &&
        access.first == run.end && access.first_thread == run.first_thread + run.threads &&
        run.end + abi::kWarpSize * access.step <= run.limit) {
      run.end += abi::kWarpSize * access.step;
      run.threads += abi::kWarpSize;
    } else {
      follow_slowly(access);
    }
  }
  /// Call it before another block begins.
  void flush();

 private:
  struct Run {
    std::uintptr_t end = 0;
    std::uintptr_t limit = 0;  ///< The end of its page, or 0 if it is empty.
    abi::AccessKind kind;
    std::uint32_t first_thread = 0;
    std::uint32_t threads = 0;
  };

  void follow_slowly(const Access& access);
  void close(std::uint32_t instruction);

  RaceCheck& races_;
  std::vector<Run> open_;            ///< By instruction.
  std::vector<std::uint32_t> used_;  ///< The instructions that have had a run since the last flush.
};

}  // namespace cudapy::runtime::cpu
