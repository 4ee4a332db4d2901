#pragma once

#include <map>
#include <mutex>

#include "ir/derive/gathering.h"
#include "runtime/program.h"
#include "runtime/variants/prepared_kernel.h"

namespace cudapy::runtime {

/// Launches a kernel on the CPU so that each core gathers its atomic additions of floats apart, as an
/// adjoint's do; see `ir/derive/gathering.h`. Thread-safe.
class CoreGatherer {
 public:
  explicit CoreGatherer(const PreparedKernel& kernel) : kernel_(kernel) {}

  /// Returns false, having done nothing, if the launch would not gain.
  bool launch(const Stream& stream, const LaunchInput& input);

 private:
  ir::Gatherings choose(const LaunchInput& input, double threads, int cores) const;

  const PreparedKernel& kernel_;
  std::once_flag knows_sums_;
  std::map<std::uint32_t, ir::Type> sums_;
  std::map<std::uint32_t, int> additions_;  ///< In the code.
  bool has_loop_ = false;
  std::mutex mutex_;
  std::map<ir::Gatherings, Program> programs_;
};

}  // namespace cudapy::runtime
