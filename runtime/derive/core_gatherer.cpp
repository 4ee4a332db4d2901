#include "runtime/derive/core_gatherer.h"

#include <algorithm>

#include "ir/analysis/nesting.h"
#include "ir/derive/shadows.h"
#include "runtime/derive/gathered_sums.h"
#include "runtime/derive/placement.h"

namespace cudapy::runtime {
namespace {

constexpr double kFewestAdditions = 1 << 16;
/// The sum of the copies is itself added atomically, which takes as long as clearing and reading so many.
constexpr int kCopiesInAnAtomic = 4;

}  // namespace

ir::Gatherings CoreGatherer::choose(const LaunchInput& input, double threads, int cores) const {
  const auto bytes_of = [&](const ir::ArrayParams& array) {
    const ir::ByteRange range = array.bytes(input.params);
    return static_cast<double>(range.end - range.begin);
  };
  // A few threads may loop over a long array.
  for (const ir::ArrayParams& array :
       has_loop_ ? std::span(kernel_.arrays) : std::span<const ir::ArrayParams>()) {
    threads = std::max(threads, sums_.contains(array.pointer) ? 0 : bytes_of(array) / sizeof(double));
  }
  ir::Gatherings chosen;
  for (const auto [param, type] : sums_) {
    const double additions = threads * additions_.at(param);
    const double bytes = bytes_of(ir::array_at(kernel_.prepared, param)) * std::max(cores, kCopiesInAnAtomic);
    if (ir::byte_size(type) >= 4 && additions >= kFewestAdditions &&
        bytes <= std::min(ir::kMostBytesOfCores, 2 * additions * ir::byte_size(type))) {
      const std::vector<std::uint32_t> groups = find_groups(kernel_, input.params);
      if (std::ranges::count(groups, groups[param]) == 1) {
        chosen[param] = {type, ir::Copies::ByCore};
      }
    }
  }
  return chosen;
}

bool CoreGatherer::launch(const Stream& stream, const LaunchInput& input) {
  std::call_once(knows_sums_, [&] {
    const ir::Traits& traits = kernel_.traits;
    const Tuning tuning = kernel_.prepared.options.tuning;
    if ((tuning == Tuning::Auto || tuning == Tuning::Always) && !traits.listens && !traits.may_wait &&
        !traits.uses_fences && !traits.calls && !traits.indirect) {
      const ir::Function& code = kernel_.prepared.kernel();
      sums_ = ir::find_sums(kernel_.prepared);
      has_loop_ = ir::Nesting(code).whole().has_loop;
      code.walk(ir::Function::kBody, [&](ir::InstId, const ir::Inst& inst) {
        if (inst.op == ir::Op::Atomic) {
          ++additions_[ir::param_under(code, inst.operands[0])];
        }
      });
    }
  });
  const DeviceProperties& device = stream.device().properties();
  const std::optional<Shape> shape =
      sums_.empty() || stream.is_capturing() ? std::nullopt : shape_of(kernel_, input.geometry, device);
  const ir::Gatherings chosen =
      shape ? choose(input, thread_total(shape->threads), device.processors) : ir::Gatherings();
  if (chosen.empty()) {
    return false;
  }
  std::unique_lock lock(mutex_);
  auto known = programs_.find(chosen);
  if (known == programs_.end()) {
    ir::Module module = kernel_.lowered;
    ir::gather_sums(module, chosen);
    known = programs_.try_emplace(chosen, std::move(module)).first;
  }
  lock.unlock();
  std::vector<ir::Word> words(input.params.begin(), input.params.end());
  const GatheredSums sums(kernel_.prepared, chosen, 0, words, stream);
  known->second.launch(stream, {input.geometry, words});
  sums.add_to_arrays(false);
  return true;
}

}  // namespace cudapy::runtime
