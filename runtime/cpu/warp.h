// Warp operations among threads that each stopped at one.
#pragma once

#include <bit>
#include <cstdint>
#include <span>

#include "runtime/cpu/code.h"

namespace cudapy::runtime::cpu {

/// The threads of one warp, by lane. It is shorter than 32 at the end of a block.
class Warp {
 public:
  Warp(const Code& code, std::span<abi::Strand* const> lanes) : code_(code), lanes_(lanes) {}

  /// The instruction that a lane waits at, if it is a warp operation.
  const ir::Inst* operation_of(int lane) const;
  /// The lanes that wait to take part in the same operation as `lane`.
  std::uint32_t arrived_with(int lane) const;
  /// The lanes that `lane` must wait for: those of its mask that have not ended.
  std::uint32_t expected_by(int lane) const;
  /// Gives each lane of `group`, a result of `arrived_with`, its result.
  void perform(std::uint32_t group) const;

 private:
  template <typename Predicate>
  std::uint32_t lanes_where(const Predicate& holds) const;
  ir::Word result_for(int lane, std::uint32_t group) const;
  int shuffle_source(int lane) const;

  const Code& code_;
  std::span<abi::Strand* const> lanes_;
};

/// Calls `visit` with the number of each bit that is set, from the lowest.
template <typename Visit>
void for_each_lane(std::uint32_t mask, const Visit& visit) {
  for (; mask != 0; mask &= mask - 1) {
    visit(std::countr_zero(mask));
  }
}

}  // namespace cudapy::runtime::cpu
