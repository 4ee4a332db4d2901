#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "runtime/cpu/launch.h"
#include "runtime/cpu/sanitizer/findings.h"
#include "runtime/cpu/sanitizer/sanitizer.h"

namespace cudapy::runtime::cpu {

/// Finds the races and the reads of unset memory in one block after another, and throws `SanitizerError`s.
class MemoryCheck {
 public:
  MemoryCheck(const Launch& launch, BlockOrder& order, const std::byte* shared);

  void begin();
  /// `addresses` has one for each lane of `lanes`, whose lowest bit stands for `first_thread`.
  void access(std::uint32_t first_thread, std::uint32_t instruction, const std::uintptr_t* addresses,
              std::uint32_t lanes);
  void add_local(std::uint32_t thread, std::size_t allocation, std::uintptr_t address);

  bool shared_is_all_set() const { return unset_shared_bytes_ == 0; }
  /// A read of unset memory is reported only here, since a write that races with it may still come, and would
  /// make the better report.
  void report_unset_read() const;

 private:
  enum class Space : std::uint8_t { Global, Shared, Local };

  struct Local {
    std::uintptr_t address;
    std::size_t allocation;
  };

  struct Step {
    const abi::AccessKind& kind;
    std::uint32_t thread;
    Trace trace;
    std::uintptr_t address;
  };

  Space space_of(std::uint32_t thread, std::uintptr_t address) const;
  Place place_of(std::uint32_t thread, std::uintptr_t address) const;
  void check_cell(const Step& step, Space space, ShadowPage& page);
  void check_set(const Step& step, Space space, ShadowPage& page);
  void check_against(const Step& step, const ShadowPage& page, Slot slot, Time since);
  void remember(const Step& step, ShadowPage& page, Slot slot, Slot other_slot, Time since);
  void report_race(const Trace& earlier, const Step& step) const;

  const Code& code_;
  const Findings findings_;
  BlockOrder& order_;
  const abi::SharedLayout layout_;
  std::vector<abi::AccessKind> kinds_;
  std::uintptr_t shared_;
  std::uintptr_t shared_bytes_;
  std::int64_t used_shared_bytes_;
  std::int64_t unset_shared_bytes_ = 0;
  std::vector<std::vector<Local>> locals_;  ///< By thread. Empty if the kernel has none.
  Shadow own_memory_;
  ShadowCache own_;
  ShadowCache global_;
  std::optional<SanitizerError> unset_read_;
};

}  // namespace cudapy::runtime::cpu
