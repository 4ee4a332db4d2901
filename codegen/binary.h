// What code generation hands to a device. No LLVM type appears here or in `compile.h`.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "ir/site.h"

namespace cudapy::codegen {

/// The entry point's symbol: the kernel's name, made safe for PTX and ELF.
std::string entry_symbol(std::string_view kernel_name);

/// What the first thread to fail writes. On a GPU it lies in mapped host memory.
struct FailureRecord {
  std::uint32_t ready;  ///< Written last.
  std::uint32_t executable;
  std::int64_t site;
  std::int64_t thread[3];  ///< The global index of the logical thread.
  ir::Word values[ir::kMaxFailureValues];
};

/// One per GPU, in device memory. The host zeroes `failed` and `print_words` once it has read them.
struct DeviceStatus {
  std::uint32_t failed;  ///< Claimed by an atomic exchange, and read by `poll`.
  std::uint32_t unused;
  FailureRecord* record;
  /// Words reserved in `print_buffer` so far. It runs past the capacity when lines are dropped.
  std::uint64_t print_words;
  std::uint64_t print_capacity;
  /// Each line is `executable << 32 | (site + 1)`, then its values. The rest of the buffer stays zero.
  ir::Word* print_buffer;
};

// After the module's own parameters, a GPU entry takes these, by the `ir::Traits` of the compiled module:
//   `may_fail || prints`:  a `DeviceStatus*`, then the executable's number as a u32;
//   `uses_grid_barrier`:   a pointer to this many zeroed bytes, private to the launch.
inline constexpr int kGridBarrierBytes = 8;

}  // namespace cudapy::codegen
