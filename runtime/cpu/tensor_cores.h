// The instructions that tiles use on sm_90, as the PTX manual defines them, for kernels that the CPU runs
// with `tuning="gpu"`. It shares nothing with the passes that emit them.
//
// What is asynchronous on a GPU happens at the worst time here. A copy fills its target with NaNs when it
// starts, and lands when it is awaited. If what a group's product has read changes before it is awaited, all
// sums from then on are NaNs.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <span>
#include <vector>

#include "codegen/host/abi.h"

namespace cudapy::runtime::cpu {

/// For one warp.
class TensorCores {
 public:
  using Lanes = std::span<codegen::host::Strand* const>;

  /// `group` is the mask of the lanes that wait at `inst`, and `warp` is this warp's number in its block.
  void perform(const ir::Inst& inst, Lanes lanes, std::uint32_t group, std::size_t warp);

 private:
  struct Copy {
    std::byte* to;
    const std::byte* from;
    std::size_t bytes;
    std::size_t width;  ///< Zeros follow up to this.
  };
  using Reads = std::vector<std::pair<const std::uint16_t*, std::uint16_t>>;

  void move_data(const ir::Inst& inst, const ir::Word* words, int lane);
  void multiply_in_group(const ir::Inst& inst, Lanes lanes, std::size_t warp);
  void await_products(const ir::Inst& inst, Lanes lanes);

  /// Each lane's groups, oldest first, and the copies that are in none yet.
  std::array<std::deque<std::vector<Copy>>, codegen::host::kWarpSize> groups_;
  std::array<std::vector<Copy>, codegen::host::kWarpSize> copies_;
  std::deque<Reads> products_;
  bool is_spoiled_ = false;
};

}  // namespace cudapy::runtime::cpu
