// Puts what the sanitizer finds into words.
#pragma once

#include <cstdint>
#include <cudapy/sanitizer.hpp>
#include <optional>
#include <string>

#include "runtime/cpu/code.h"
#include "runtime/cpu/sanitizer/trace.h"

namespace cudapy::runtime::cpu {

/// A byte of memory.
struct Place {
  std::uintptr_t address = 0;
  std::optional<std::size_t> allocation;  ///< If it is shared or local.
  std::int64_t offset = 0;                ///< Into that.
};

/// Parties are given as traces, whose times do not matter.
class Findings {
 public:
  Findings(const Code& code, const abi::LaunchFrame& frame) : code_(code), frame_(frame) {}

  SanitizerError race(const Trace& one, const Trace& other, const Place& place) const;
  SanitizerError unset_read(const Trace& read, const Place& place) const;
  /// `other` waits at another operation, or has reached the kernel's last `return`.
  SanitizerError divergent_barrier(const Trace& waiting, const Trace& other) const;
  SanitizerError absent_lane(const Trace& waiting, std::uint32_t mask, const Trace& other) const;
  SanitizerError unnamed_lane(const Trace& waiting, std::uint32_t mask) const;

 private:
  SanitizerError make(SanitizerError::Fault fault, const std::string& summary,
                      std::initializer_list<Trace> parties, std::string_view advice) const;
  SanitizerError::Party party(const Trace& trace) const;
  std::string describe(const Trace& trace) const;
  std::string describe(const Place& place, const Trace& access) const;
  std::optional<std::string> element_of_row(std::size_t param, std::uintptr_t address,
                                            std::int64_t item_bytes) const;
  std::optional<std::string> element_of_param(std::size_t param, std::uintptr_t address) const;
  std::int64_t block_of(const Trace& trace) const { return trace.thread / frame_.block.volume(); }
  std::int64_t lane_of(const Trace& trace) const {
    return trace.thread % frame_.block.volume() % abi::kWarpSize;
  }

  const Code& code_;
  const abi::LaunchFrame& frame_;
};

}  // namespace cudapy::runtime::cpu
