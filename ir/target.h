#pragma once

#include <cstdint>

namespace cudapy::ir {

/// What the passes and code generation know about the device.
struct Target {
  enum class Kind : std::uint8_t { Cpu, Gpu };
  Kind kind = Kind::Cpu;
  int sm = 0;             ///< The GPU's compute capability, as 90 for sm_90.
  int processors = 1;     ///< Multiprocessors, or cores.
  bool sanitize = false;  ///< CPU only: instrument for the race checker.

  bool is_gpu() const { return kind == Kind::Gpu; }
  friend bool operator==(const Target&, const Target&) = default;
};

}  // namespace cudapy::ir
