#pragma once

#include <cstdint>
#include <cudapy/device.hpp>

#include "ir/facts.h"
#include "ir/pipeline.h"
#include "ir/sizing.h"
#include "ir/target.h"
#include "runtime/executable.h"
#include "runtime/program.h"
#include "runtime/variants/geometry.h"

namespace cudapy::runtime {

/// A quick variant compiles fastest. A tuned one is widened, unrolled or vectorised.
enum class Tier : std::uint8_t { Quick, Tuned };

struct Machine {
  ir::Target target;
  DeviceProperties properties;
};

/// See `ir::RangeAnalysis::written_bytes`.
std::vector<ir::Interval> written_bytes(const PreparedKernel& kernel, const DeviceProperties& device,
                                        const LaunchInput& input);

/// All that can be known of one launch.
class LaunchAnalysis {
 public:
  /// The arguments must outlive it.
  LaunchAnalysis(const PreparedKernel& kernel, const Machine& machine, const LaunchInput& input,
                 const Shape& shape);

  /// The tier that repeated launches should settle on.
  Tier settled_tier() const;
  /// Whether even a single launch repays that tier.
  bool repays_at_once() const;
  /// Whether timing may overrule that tier.
  bool may_race() const;
  /// An estimate, in IR instructions run by all threads.
  double work() const { return findings_.steps * thread_total(shape_.threads); }

  ir::Facts facts(Tier tier) const;
  /// The facts that say least, and still fit this kind of launch.
  ir::Facts fewest_facts() const;
  ir::Sample sample(const ir::Layout& layout) const;
  /// Throws a `Value` error if the launch needs more blocks than the device has. The grid is not turned.
  Dispatch dispatch(const ir::Schedule& schedule) const;
  /// The same for a variant that may choose its own threads. Nothing, if it cannot serve this launch.
  std::optional<Dispatch> dispatch(const ir::Schedule& schedule, const ir::Layout& layout,
                                   const ir::Sizing& sizing) const;

 private:
  bool has_free_layout(Tier tier) const;
  std::array<int, 3> choose_axes(Tier tier) const;
  Dim3 threads_along(const std::array<int, 3>& axes) const;
  bool fits_grid(const std::array<int, 3>& axes) const;
  /// Whether y needs more blocks than a grid has, and `ir::turn_grid` makes room.
  bool is_turned(const std::array<int, 3>& axes) const;
  Dim3 grid_limits(bool turned) const;
  void describe_threads(ir::Layout& layout) const;
  void describe_arrays(ir::Layout& layout) const;
  ir::Constants small_constants() const;
  int lanes(const ir::Layout& layout) const;
  bool fills_vectors(const ir::Layout& layout) const;

  const PreparedKernel& kernel_;
  const Machine& machine_;
  const LaunchInput& input_;
  Shape shape_;
  ir::RangeFindings findings_;
};

}  // namespace cudapy::runtime
