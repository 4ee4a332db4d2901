#pragma once

#include <cstdint>
#include <optional>
#include <span>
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
  bool locals_are_all_set(std::uint32_t thread) const {
    return !locals_.empty() && unset_local_bytes_[thread] == 0;
  }
  /// A read of unset memory is reported only here, since a write that races with it may still come, and would
  /// make the better report.
  void report_unset_read() const;

 private:
  enum class Space : std::uint8_t { Global, Shared, Local };

  struct Local {
    std::uintptr_t address;
    std::size_t allocation;
  };

  /// One thread's access to one cell.
  struct Touch {
    std::uint32_t thread;
    std::uint32_t cell;
  };

  /// What one instruction does to one page.
  struct Visit {
    std::uint32_t instruction;
    Space space;
    ShadowPage& page;
    std::uintptr_t page_address;
    Time since;  ///< Earlier traces were left by another block, in memory that is now this one's.
    std::span<const Touch> touches;
  };

  Space space_of(std::uint32_t thread, std::uintptr_t address) const;
  Place place_of(std::uint32_t thread, std::uintptr_t address) const;
  Place place_of(const Visit& visit, Touch touch) const;
  void access_page(std::uint32_t first_thread, std::uint32_t instruction, const std::uintptr_t* addresses,
                   std::uint32_t lanes, std::uintptr_t bytes);
  bool add_unshared(ShadowPage& page, const Trace& first, const std::uintptr_t* addresses,
                    std::uint32_t lanes) const;
  void check(const Visit& visit);
  void check_set(const Visit& visit);
  void check_against(const Visit& visit, Slot slot);
  void write(const Visit& visit);
  void remember(const Visit& visit, Slot slot, Slot other_slot);
  void look_closely(const Visit& visit, Touch touch, const Trace& earlier);

  const Code& code_;
  const Findings findings_;
  BlockOrder& order_;
  const abi::SharedLayout layout_;
  std::vector<abi::AccessKind> kinds_;
  std::uintptr_t shared_;
  std::uintptr_t shared_bytes_;
  std::int64_t used_shared_bytes_;
  std::int64_t unset_shared_bytes_ = 0;
  std::vector<std::vector<Local>> locals_;       ///< By thread. Empty if the kernel has none.
  std::vector<std::int64_t> unset_local_bytes_;  ///< Likewise.
  Shadow own_memory_;
  ShadowCache own_;
  ShadowCache global_;
  std::optional<SanitizerError> unset_read_;
};

}  // namespace cudapy::runtime::cpu
