#pragma once

#include <cstdint>
#include <cudapy/options.hpp>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "ir/analysis/interval.h"
#include "ir/analysis/traits.h"
#include "ir/module.h"
#include "ir/target.h"

namespace cudapy {
class Device;
class Stream;
}  // namespace cudapy

namespace cudapy::runtime {

class Derivatives;

/// One launch, reduced to numbers.
struct LaunchInput {
  Geometry geometry;
  std::span<const ir::Word> params;  ///< One canonical word for each parameter of the module.
};

enum class Listing : std::uint8_t { Ir, Llvm, Assembly, Passes };

/// A kernel lowered for one list of argument types, with its variants on every device. Thread-safe.
class Program {
 public:
  using Remarks = std::vector<std::pair<ir::Location, std::string>>;

  explicit Program(ir::Module module, Remarks remarks = {});
  ~Program();

  const ir::Module& module() const;
  const ir::Traits& traits() const;
  Derivatives& derivatives();

  /// Checks the geometry, finds or compiles the variant that fits, and enqueues it. With `sanitize`, the
  /// stream must be the CPU's.
  void launch(const Stream& stream, const LaunchInput& input, bool sanitize = false);

  /// The same for a user's kernel. On the CPU, each core may gather its atomic additions apart.
  void launch_gathering(const Stream& stream, const LaunchInput& input, bool sanitize);

  /// For each parameter, the bytes that the launch may write through it, counted from where it points.
  std::vector<ir::Interval> written_bytes(const Device& device, const LaunchInput& input) const;

  /// The code that repeated launches of `input` settle on, or without it, code for any launch.
  std::string listing(Listing what, const ir::Target& target, const LaunchInput* input) const;
  std::string explain(const Device& device, const LaunchInput& input);
  /// For a GPU that need not be there.
  std::string explain(const ir::Target& gpu, const LaunchInput& input) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace cudapy::runtime
