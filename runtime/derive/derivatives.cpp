#include "runtime/derive/derivatives.h"

#include <algorithm>
#include <cudapy/host.hpp>

#include "ir/analysis/repeatability.h"
#include "runtime/derive/derived_kernel.h"
#include "runtime/derive/exact_launcher.h"
#include "runtime/derive/placement.h"

namespace cudapy::runtime {
namespace {

/// Makes the entry outside the lock. Threads that miss at once all use the first one's.
template <typename Map, typename Make>
auto& find_or_make(std::mutex& mutex, Map& map, const ir::Wanted& key, const Make& make) {
  {
    const std::lock_guard lock(mutex);
    if (const auto known = map.find(key); known != map.end()) {
      return known->second;
    }
  }
  auto made = [&] {
    const Blocking blocking;
    return make();
  }();
  const std::lock_guard lock(mutex);
  return map.try_emplace(key, std::move(made)).first->second;
}

/// With shadows for all that varies.
ir::Wanted with_results(const ir::Wanted& wanted, std::span<const DerivativeNeed> needs) {
  ir::Wanted whole{wanted.mode, {}, wanted.groups};
  std::ranges::transform(needs, std::back_inserter(whole.active), &DerivativeNeed::varies);
  return whole;
}

}  // namespace

Derivatives::Derivatives(const PreparedKernel& kernel) : kernel_(kernel) {}

Derivatives::~Derivatives() = default;

const std::vector<DerivativeNeed>& Derivatives::needs_of(const ir::Wanted& wanted) {
  return find_or_make(mutex_, needs_, wanted, [&] {
    std::vector<DerivativeNeed> needs = ir::find_spread(kernel_.lowered, wanted);
    const std::vector<bool>& read = derived(with_results(wanted, needs)).read();
    for (std::size_t param = 0; param < needs.size(); ++param) {
      needs[param].read = read[param];
    }
    return needs;
  });
}

DerivedKernel& Derivatives::derived(const ir::Wanted& wanted) {
  return *find_or_make(mutex_, kernels_, wanted,
                       [&] { return std::make_unique<DerivedKernel>(kernel_, wanted); });
}

const std::vector<DerivativeNeed>& Derivatives::needs(DerivativeMode mode, const LaunchInput& input,
                                                      const std::vector<bool>& active,
                                                      const std::vector<bool>& tangents) {
  return needs_of({mode, active, find_groups(kernel_, input.params), tangents});
}

void Derivatives::launch(DerivativeMode mode, const Stream& stream, const LaunchInput& input,
                         ShadowWords shadows, bool sanitize, std::span<const ShadowState> states) {
  ir::Wanted wanted{mode, std::vector<bool>(shadows.size()), find_groups(kernel_, input.params)};
  for (std::size_t param = 0; param < shadows.size(); ++param) {
    wanted.active[param] = shadows[param].has_value();
  }
  check_shadows(kernel_, wanted, input.params, shadows);
  derived(wanted).launch(stream, input, shadows, sanitize, states);
}

const std::vector<bool>& Derivatives::unrepeatable() {
  std::call_once(knows_unrepeatable_,
                 [&] { unrepeatable_ = ir::find_unrepeatable(kernel_.lowered, kernel_.declared); });
  return unrepeatable_;
}

bool Derivatives::is_to_be_exact(const LaunchInput& input, std::int64_t bytes, std::int64_t& allowance) {
  // The step itself takes about as much.
  constexpr std::int64_t kTrifle = 1 << 10;
  if (bytes > std::max(allowance, kTrifle)) {
    std::call_once(knows_exact_, [&] {
      std::optional<ir::ExactSums> sums = ir::make_sums_exact(kernel_.lowered);
      exact_ = sums ? std::make_unique<ExactLauncher>(kernel_, *std::move(sums)) : nullptr;
    });
    if (exact_ && exact_->suits(input)) {
      return true;
    }
  }
  allowance -= bytes;
  return false;
}

void Derivatives::launch_exactly(const Stream& stream, const LaunchInput& input, bool sanitize) {
  exact_->launch(stream, input, sanitize);
}

std::string Derivatives::listing(DerivativeMode mode, const std::vector<bool>& active, Listing what,
                                 const ir::Target& target, const LaunchInput* input) {
  const std::vector<std::uint32_t> groups =
      input != nullptr ? find_groups(kernel_, input->params) : std::vector<std::uint32_t>();
  const ir::Wanted wanted{mode, active, groups};
  return derived(with_results(wanted, needs_of(wanted))).listing(what, target, input);
}

}  // namespace cudapy::runtime
