#pragma once

#include <cstdint>
#include <span>

#include "runtime/cpu/sanitizer/memory_check.h"
#include "runtime/cpu/warp.h"

namespace cudapy::runtime::cpu {

/// The sanitizer's view of one block after another. Any call may throw a `SanitizerError`.
class BlockCheck {
 public:
  BlockCheck(const Launch& launch, std::span<abi::Strand* const> strands);

  void begin(std::int64_t block);
  /// Also when a thread has failed, which a read of unset memory may have caused.
  void end() const { memory_.report_unset_read(); }

  void access(abi::Strand& strand, std::int64_t instruction, const std::uintptr_t* addresses,
              std::uint32_t lanes) {
    memory_.access(thread_of(strand), static_cast<std::uint32_t>(instruction), addresses, lanes);
    strand.locals_are_set = static_cast<std::int32_t>(memory_.locals_are_all_set(thread_of(strand)));
  }
  void add_local(abi::Strand& strand, std::int64_t allocation, std::uintptr_t address) {
    memory_.add_local(thread_of(strand), allocation, address);
    strand.locals_are_set = 0;
  }
  void fence(const abi::Strand& strand, std::int64_t instruction);

  // Each is called just before the strands that wait go on.
  void pass_barrier();
  void pass_grid_barrier(std::int64_t phase);
  void pass_warp_operation(const Warp& warp, std::size_t first_strand, std::uint32_t group);

 private:
  std::uint32_t thread_of(const abi::Strand& strand) const {
    return static_cast<std::uint32_t>(strand.thread.x +
                                      block_.x * (strand.thread.y + block_.y * strand.thread.z));
  }
  /// Where a strand waits, or the `return` that it has reached.
  Trace position_of(const abi::Strand& strand) const;
  void check_attendance() const;
  void share_whether_set() const;

  const Code& code_;
  const Dim3 block_;
  const Findings findings_;
  std::span<abi::Strand* const> strands_;
  BlockOrder order_;
  MemoryCheck memory_;
};

}  // namespace cudapy::runtime::cpu
