// The derivatives of one kernel's launches, on words. See `ir/derive/derive.h` for what they mean.
#pragma once

#include <cudapy/bound_call.hpp>
#include <map>
#include <memory>
#include <mutex>

#include "ir/derive/derive.h"
#include "runtime/program.h"
#include "runtime/variants/prepared_kernel.h"

namespace cudapy::runtime {

class DerivedKernel;
class ExactLauncher;

/// For each parameter that is active: the address of an array's shadow, or that of an f64 for a float. That
/// holds the float's tangent, or has its adjoint added to it.
using ShadowWords = std::span<const std::optional<ir::Word>>;

/// Thread-safe.
class Derivatives {
 public:
  explicit Derivatives(const PreparedKernel& kernel);
  ~Derivatives();

  /// For each parameter, if these are active before the launch and all that vary get shadows. It throws what
  /// `launch` would about the code, and generates none. See `ir::Wanted` for `tangents`.
  const std::vector<DerivativeNeed>& needs(DerivativeMode mode, const LaunchInput& input,
                                           const std::vector<bool>& active,
                                           const std::vector<bool>& tangents = {});

  /// Forward mode runs the launch too. Reverse mode takes the arrays as they were before it, and leaves them
  /// so. `states` are by parameter.
  void launch(DerivativeMode mode, const Stream& stream, const LaunchInput& input, ShadowWords shadows,
              bool sanitize = false, std::span<const ShadowState> states = {});

  /// As `Program::listing`, with shadows as for `needs`.
  std::string listing(DerivativeMode mode, const std::vector<bool>& active, Listing what,
                      const ir::Target& target, const LaunchInput* input);

  /// `ir::find_unrepeatable`.
  const std::vector<bool>& unrepeatable();
  /// Whether a first run had better be exact than have that many bytes of its results kept. If not, it takes
  /// them from `allowance`.
  bool is_to_be_exact(const LaunchInput& input, std::int64_t bytes, std::int64_t& allowance);
  /// Runs the kernel itself, so that its float atomics give the same bits each time.
  void launch_exactly(const Stream& stream, const LaunchInput& input, bool sanitize);

 private:
  const std::vector<DerivativeNeed>& needs_of(const ir::Wanted& wanted);
  DerivedKernel& derived(const ir::Wanted& wanted);

  const PreparedKernel& kernel_;
  std::once_flag knows_unrepeatable_;
  std::vector<bool> unrepeatable_;
  std::once_flag knows_exact_;
  std::unique_ptr<ExactLauncher> exact_;  ///< May stay null.
  std::mutex mutex_;
  std::map<ir::Wanted, std::vector<DerivativeNeed>> needs_;
  std::map<ir::Wanted, std::unique_ptr<DerivedKernel>> kernels_;
};

}  // namespace cudapy::runtime
