// The seam between compiled kernels and devices.
#pragma once

#include <cstdint>
#include <cudapy/options.hpp>
#include <optional>
#include <span>

#include "ir/type.h"

namespace cudapy {
class Stream;
}

namespace cudapy::runtime {

/// The hardware geometry of one launch, already checked against the device's limits.
struct Dispatch {
  Dim3 grid;
  Dim3 block;
  Dim3 threads;  ///< The exact thread counts, for a kernel with `Schedule::free_layout`.
  std::int64_t shared_bytes = 0;
};

struct ResourceUsage {
  int registers = 0;
  std::int64_t local_bytes = 0;
  int max_block_threads = 0;
  int resident_blocks = 0;  ///< On one multiprocessor, for the dispatch asked about.
};

/// One variant, loaded on one device. Made by `DeviceBackend::load(module, binary)`.
class Executable {
 public:
  virtual ~Executable() = default;

  /// Enqueues the kernel. `params` has one canonical word for each parameter of the module, and is copied.
  /// Allocates nothing in the common case.
  virtual void launch(const Stream& stream, const Dispatch& dispatch, std::span<const ir::Word> params) = 0;

  /// Absent on the CPU.
  virtual std::optional<ResourceUsage> usage(const Dispatch& dispatch) const = 0;
};

}  // namespace cudapy::runtime
