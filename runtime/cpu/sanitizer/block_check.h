#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "runtime/cpu/launch.h"
#include "runtime/cpu/sanitizer/race_check.h"
#include "runtime/cpu/sanitizer/runs.h"
#include "runtime/cpu/sanitizer/sanitizer.h"
#include "runtime/cpu/sanitizer/unset_check.h"
#include "runtime/cpu/warp.h"

namespace cudapy::runtime::cpu {

/// The sanitizer's view of one block after another. Any call may throw a `SanitizerError`.
class BlockCheck {
 public:
  BlockCheck(const Launch& launch, std::span<abi::Strand* const> strands);

  void begin(std::int64_t block);
  /// Also when a thread has failed, which a read of unset memory may have caused.
  void end();

  // The hooks of the same names in `abi`.
  void access(abi::Strand& strand, std::int64_t instruction, const std::uintptr_t* addresses,
              std::uintptr_t first, std::uintptr_t step, std::uint32_t lanes);
  void quiet_access(abi::Strand& strand, std::int64_t instruction, const std::uintptr_t* addresses,
                    std::uintptr_t first, std::uintptr_t step, std::uint32_t lanes);
  void local(abi::Strand& strand, std::int64_t allocation, std::uintptr_t address, std::int64_t grain);
  void renew(abi::Strand& strand, std::int64_t instruction, std::uint32_t lanes);
  void fence(const abi::Strand& strand, std::int64_t instruction, std::uint32_t lanes);
  void gang_meeting(const abi::Strand& strand, std::int64_t instruction, std::uint32_t mask,
                    std::uint32_t lanes);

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
  /// Gives where the block waits.
  Trace check_attendance() const;
  void check_grid_attendance(const Trace& waiting);
  void share_whether_set() const;

  const Code& code_;
  Sanitizer& sanitizer_;
  const Dim3 block_;
  const Findings findings_;
  std::span<abi::Strand* const> strands_;
  const std::vector<abi::AccessKind> kinds_;
  const SharedMemory shared_;
  BlockOrder order_;
  UnsetCheck unset_;
  RaceCheck races_;
  std::optional<Runs> runs_;
  std::int64_t grid_phase_ = 0;
};

}  // namespace cudapy::runtime::cpu
