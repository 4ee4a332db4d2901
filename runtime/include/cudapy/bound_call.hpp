// A launch or a jit function's call, with its code and its numbers fixed, but with none of its arrays.
//
// It can be run many times, on any arrays of the same dtypes, shapes and overlaps, and it keeps to the code
// that it was bound with even if a captured name changes later. This is what a record of a program is made
// of.
#pragma once

#include <cudapy/call.hpp>
#include <cudapy/derivatives.hpp>
#include <cudapy/options.hpp>
#include <cudapy/result.hpp>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace cudapy {

namespace runtime {
struct Route;
class Trace;
}  // namespace runtime

/// What the caller knows or wants of a shadow, for the adjoint of a launch.
struct ShadowState {
  /// It stands for zeros, but its memory is not set. It is dense, and so is any that overlaps it, with the
  /// same bytes and state.
  bool is_unset = false;
  bool is_spent = false;  ///< Nothing reads it afterwards.
  /// If it is of float64 and the launch is small, it gets its terms in the same order each time.
  bool is_steady = false;
  friend bool operator==(ShadowState, ShadowState) = default;
};

class CUDAPY_API BoundCall {
 public:
  /// Each number and each array among the arguments, depth first, and then each captured array.
  struct Operand {
    std::string_view name;
    std::optional<std::size_t> item;     ///< Its position in `Arguments::items`, unless it is captured.
    std::shared_ptr<const void> origin;  ///< If it is captured, the host's handle.
    std::size_t word = 0;                ///< Of an array, its pointer's position among the code's parameters.
    bool is_array = false;
    bool is_host_array = false;
    bool is_fixed = false;  ///< It takes no derivative: it is compiled in, or is a row of a ragged array.
    bool written = false;
    bool unrepeatable = false;  ///< Another run on the same inputs may leave other bits in it.
  };

  /// One for each operand. Those of numbers are ignored.
  using Arrays = std::span<const NdArray* const>;

  std::span<const Operand> operands() const { return operands_; }
  /// Of its function.
  const std::string& name() const;
  Device device() const { return device_; }
  /// Whether a run would show in more than its arrays and its result.
  bool prints() const;
  bool is_launch() const { return geometry_.has_value(); }
  /// Whether all that its code captures is as it was.
  bool is_current() const;

  /// The addresses in an operand that a run may write, as `NdArray::address_range` gives them. It takes some
  /// microseconds where the array has many elements for each thread.
  std::pair<std::uintptr_t, std::uintptr_t> written_range(Arrays arrays, std::size_t operand) const;

  /// A launch gives `None`.
  Result run(Arrays arrays, const Stream* stream = nullptr);
  /// The first run of one that may be run again. What another run might not repeat must be kept, which uses
  /// up `allowance`. Past that, it adds floats in a slower way that does repeat, wherever it can.
  Result run_first(Arrays arrays, std::int64_t& allowance);

  // Derivatives; see <cudapy/derivatives.hpp> for shadows. A jit call has them once it has been run. Its
  // *outputs* are the parts of its result that are not aggregates.

  struct Needs {
    std::vector<DerivativeNeed> operands;
    std::vector<DerivativeNeed> outputs;
  };

  /// `active` has a flag for each operand, and so has `tangents` unless it is empty.
  Needs needs(DerivativeMode mode, Arrays arrays, const std::vector<bool>& active,
              const std::vector<bool>& tangents = {}) const;
  /// A launch also does its usual work. A jit call changes no array, and gives the tangents of its outputs.
  std::vector<std::optional<NdArray>> push_forward(Arrays arrays, Arrays tangents) const;
  /// `arrays` are as they were before the call, and stay so. Cotangents of outputs may be null or left out.
  /// A launch may be given the state of each operand's shadow.
  void pull_back(Arrays arrays, Arrays shadows, Arrays cotangents,
                 std::span<const ShadowState> states = {}) const;

 private:
  friend class Kernel;
  class Filled;

  BoundCall(std::shared_ptr<const runtime::Route> route, const Geometry* geometry, const Arguments& arguments,
            TableReader read_table, std::vector<std::optional<NdArray>>& arrays);

  const runtime::Trace& trace() const;

  std::shared_ptr<const runtime::Route> route_;
  std::shared_ptr<const runtime::Trace> trace_;  ///< Of a jit call's first run, which later ones follow.
  std::optional<Geometry> geometry_;
  Arguments arguments_;  ///< Its arrays may be gone.
  Device device_;
  bool is_exact_ = false;
  std::vector<Operand> operands_;
};

}  // namespace cudapy
