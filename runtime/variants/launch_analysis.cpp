#include "runtime/variants/launch_analysis.h"

#include <fmt/format.h>

#include <algorithm>

#include "runtime/variants/signature.h"

namespace cudapy::runtime {
namespace {

// Work is counted in IR instructions run, over all threads.
constexpr double kGpuWorkToTune = 4e6;
constexpr double kGpuStepsToTune = 1000;
constexpr double kGpuWorkToTuneAtOnce = 2e11;
constexpr double kCpuWorkToTune = 1e6;
constexpr double kSanitizedWorkToTune = 3e4;
/// Integers up to this size become constants in a tuned variant, until they are seen to vary.
constexpr ir::Wide kSmall = 256;
/// Fewer threads run sooner one by one than in a gang whose other lanes are idle.
constexpr int kThreadsToFillVector = 8;
/// A block holds whole rows of so few threads, whichever way it lies.
constexpr std::int64_t kLongestShortRow = 8;
/// Rows that take one warp each are widened, across rows, only where there are very many.
constexpr std::int64_t kFewestShortRows = 1 << 14;
constexpr std::array<int, 3> kOwnAxes{0, 1, 2};

ir::LaunchRanges ranges_of(const PreparedKernel& kernel, const ir::Target& target, const LaunchInput& input,
                           const Shape& shape) {
  ir::LaunchRanges ranges{.shared_bytes = ir::Interval::point(input.geometry.shared_bytes),
                          .tables_are_cleared = !target.sanitize};
  for (std::size_t i = 0; i < input.params.size(); ++i) {
    ranges.params.push_back(param_range(kernel, input.params, i));
  }
  for (int axis = 0; axis < 3; ++axis) {
    ranges.block[axis] = ir::Interval::point(shape.block[axis]);
    ranges.grid[axis] = ir::Interval::point(shape.grid[axis]);
    ranges.threads[axis] = ir::Interval::point(shape.threads[axis]);
  }
  return ranges;
}

bool is_forced(const PreparedKernel& kernel) {
  const Tuning tuning = kernel.prepared.options.tuning;
  return tuning == Tuning::Always || tuning == Tuning::Gpu;
}

std::array<int, 3> with_first(int axis) {
  std::array<int, 3> axes = kOwnAxes;
  std::rotate(axes.begin(), axes.begin() + axis, axes.begin() + axis + 1);
  return axes;
}

Dim3 turn(const Dim3& grid) { return {grid.y, grid.x, grid.z}; }

}  // namespace

std::vector<ir::Interval> written_bytes(const PreparedKernel& kernel, const DeviceProperties& device,
                                        const LaunchInput& input) {
  const std::optional<Shape> shape = shape_of(kernel, input.geometry, device);
  return shape ? kernel.ranges.written_bytes(ranges_of(kernel, {}, input, *shape))
               : std::vector<ir::Interval>(input.params.size());
}

LaunchAnalysis::LaunchAnalysis(const PreparedKernel& kernel, const Machine& machine, const LaunchInput& input,
                               const Shape& shape)
    : kernel_(kernel),
      machine_(machine),
      input_(input),
      shape_(shape),
      findings_(kernel.ranges.run(ranges_of(kernel, machine.target, input, shape))) {}

Tier LaunchAnalysis::settled_tier() const {
  const Tuning tuning = kernel_.prepared.options.tuning;
  if (tuning != Tuning::Auto) {
    // Widening would hide the threads from the sanitizer.
    const bool may_tune = !machine_.target.sanitize || tuning == Tuning::Always;
    return may_tune && is_forced(kernel_) ? Tier::Tuned : Tier::Quick;
  }
  const double enough_on_cpu = machine_.target.sanitize ? kSanitizedWorkToTune : kCpuWorkToTune;
  const bool large = machine_.target.is_gpu() ? work() >= kGpuWorkToTune || findings_.steps >= kGpuStepsToTune
                                              : work() >= enough_on_cpu;
  return large ? Tier::Tuned : Tier::Quick;
}

// Code for tensor cores takes about as long to compile in either tier.
bool LaunchAnalysis::repays_at_once() const {
  return !machine_.target.is_gpu() || is_forced(kernel_) || kernel_.traits.uses_panels ||
         work() >= kGpuWorkToTuneAtOnce;
}

// A grid that must be resident may fit only as it was tuned.
bool LaunchAnalysis::may_race() const {
  return kernel_.prepared.options.tuning == Tuning::Auto && !machine_.target.sanitize &&
         !kernel_.traits.uses_grid_barrier && !kernel_.traits.uses_panels;
}

Dim3 LaunchAnalysis::threads_along(const std::array<int, 3>& axes) const {
  return {shape_.threads[axes[0]], shape_.threads[axes[1]], shape_.threads[axes[2]]};
}

Dim3 LaunchAnalysis::grid_limits(bool turned) const {
  const Dim3& limits = machine_.properties.limits.grid;
  return turned ? turn(limits) : limits;
}

bool LaunchAnalysis::is_turned(const std::array<int, 3>& axes) const {
  const Dim3 threads = threads_along(axes);
  const Dim3 most_blocks = blocks_to_cover(threads, ir::kLeastWidenedBlock);
  // Helpers and printed lines name their thread by the hardware's numbers.
  return machine_.target.is_gpu() && threads.x > kLongestShortRow && kernel_.prepared.functions.size() == 1 &&
         !kernel_.traits.prints && !fits(most_blocks, grid_limits(false)) &&
         fits(most_blocks, grid_limits(true)) &&
         fits(blocks_to_cover(threads, automatic_block(threads, machine_.properties)), grid_limits(true));
}

bool LaunchAnalysis::fits_grid(const std::array<int, 3>& axes) const {
  const Dim3 threads = threads_along(axes);
  const DeviceProperties& device = machine_.properties;
  return fits(blocks_to_cover(threads, automatic_block(threads, device)), device.limits.grid);
}

bool LaunchAnalysis::has_free_layout(Tier tier) const {
  const bool may_regroup = kernel_.traits.threads_are_independent() && !kernel_.traits.names_blocks;
  // The sanitizer's reports name blocks where that costs little, and what a fence orders depends on them.
  const bool keeps_blocks = kernel_.prepared.options.tuning == Tuning::Plain ||
                            (machine_.target.sanitize && (tier == Tier::Quick || kernel_.traits.uses_fences));
  if (!may_regroup || !fits(shape_.grid, machine_.properties.limits.grid)) {
    return may_regroup;
  }
  return !keeps_blocks && fits_grid(kOwnAxes);
}

// The axis along which memory is contiguous goes first. Of the others, one that is too long for z goes
// second. Failing that, the longest goes first.
std::array<int, 3> LaunchAnalysis::choose_axes(Tier tier) const {
  int best = 0;
  if (tier == Tier::Tuned && !kernel_.traits.prints) {
    const std::array<int, 3> votes = kernel_.contiguity.votes(input_.params);
    best = static_cast<int>(std::ranges::max_element(votes) - votes.begin());
    const std::int64_t enough = std::min<std::int64_t>(shape_.threads.x, machine_.properties.warp_size);
    best = shape_.threads[best] >= enough ? best : 0;
  }
  std::array<int, 3> axes = with_first(best);
  const auto suits = [&] { return fits_grid(axes) || is_turned(axes); };
  if (!suits() && machine_.target.is_gpu() && !kernel_.traits.prints &&
      shape_.threads[best] > kLongestShortRow) {
    std::swap(axes[1], axes[2]);
  }
  if (suits()) {
    return axes;
  }
  for (int axis = 0; axis < 3; ++axis) {
    if (fits_grid(with_first(axis))) {
      return with_first(axis);
    }
  }
  return kOwnAxes;
}

int LaunchAnalysis::lanes(const ir::Layout& layout) const {
  const DeviceProperties& device = machine_.properties;
  const Dim3 threads = threads_along(layout.axes);
  const bool forced = is_forced(kernel_);
  const bool is_list_of_rows =
      2 * threads.x > device.warp_size && threads.x <= device.warp_size && threads.y >= kFewestShortRows;
  const bool spans_warps = forced || threads.x >= std::int64_t{2} * device.warp_size || is_list_of_rows;
  const bool may_regroup =
      spans_warps && fits(blocks_to_cover(threads, ir::kLeastWidenedBlock), grid_limits(layout.is_turned));
  // Dynamic shared memory limits how many of the smaller blocks could be resident.
  const bool may_coarsen = layout.block && !layout.overshoots[0] && input_.geometry.shared_bytes == 0;
  if (!(layout.free ? may_regroup : may_coarsen)) {
    return 1;
  }
  return forced ? device.warp_size : ir::lanes_that_fill(threads, device.processors);
}

bool LaunchAnalysis::fills_vectors(const ir::Layout& layout) const {
  const Dim3 threads = threads_along(layout.axes);
  return is_forced(kernel_) || !layout.free ||
         (threads.x >= kThreadsToFillVector &&
          thread_total(threads) >= kThreadsToFillVector * machine_.properties.processors);
}

void LaunchAnalysis::describe_threads(ir::Layout& layout) const {
  const Tier tier = layout.tuned ? Tier::Tuned : Tier::Quick;
  layout.free = has_free_layout(tier);
  layout.axes = layout.free ? choose_axes(tier) : kOwnAxes;
  layout.is_turned = layout.free && is_turned(layout.axes);
  const Dim3 threads = threads_along(layout.axes);
  // A kernel that cannot see its blocks gets a guard whatever its count, so that one variant serves all.
  const bool fills_blocks =
      (input_.geometry.block || kernel_.declared.sees_blocks()) && shape_.threads == shape_.covered();
  const bool rounded_up = layout.free ? machine_.target.is_gpu() : !fills_blocks;
  for (int axis = 0; axis < 3; ++axis) {
    layout.overshoots[axis] =
        rounded_up && (axis == 0 || threads[axis] > 1 || (!layout.free && shape_.block[axis] > 1));
  }
}

void LaunchAnalysis::describe_arrays(ir::Layout& layout) const {
  const std::span<const ir::Word> params = input_.params;
  const bool wants_alignment = layout.tuned && machine_.target.is_gpu();
  layout.params.resize(params.size());
  for (const ir::ArrayParams& array : kernel_.arrays) {
    layout.params[array.pointer] = {
        .aligned = wants_alignment && params[array.pointer] % ir::kVectorBytes == 0,
        .exclusive = is_exclusive(kernel_, params, array)};
    for (std::size_t axis = 0; axis < array.rank; ++axis) {
      const ir::Word stride = params[array.stride(axis)];
      const ir::Word bytes = stride * kernel_.prepared.params[array.pointer].item_bytes;
      layout.params[array.stride(axis)] = {
          .unit = stride == 1, .aligned = wants_alignment && stride != 1 && bytes % ir::kVectorBytes == 0};
    }
  }
}

ir::Constants LaunchAnalysis::small_constants() const {
  ir::Constants constants(input_.params.size());
  for (std::size_t i = 0; i < constants.size(); ++i) {
    const ir::Interval range = param_range(kernel_, input_.params, i);
    if (kernel_.ranges.steers(i) && range.is_point() && range.within({-kSmall, kSmall})) {
      constants[i] = input_.params[i];
    }
  }
  return constants;
}

ir::Facts LaunchAnalysis::fewest_facts() const {
  ir::Facts facts;
  describe_threads(facts.layout);
  return facts;
}

ir::Facts LaunchAnalysis::facts(Tier tier) const {
  if (kernel_.prepared.options.tuning == Tuning::Plain) {
    return fewest_facts();
  }
  ir::Facts facts{.layout = {.tuned = tier == Tier::Tuned}, .proofs = findings_.proofs};
  ir::Layout& layout = facts.layout;
  describe_threads(layout);
  describe_arrays(layout);
  const bool block_is_stable =
      shape_.block_is_given || kernel_.declared.sees_blocks() || (machine_.target.sanitize && layout.tuned);
  layout.block = !layout.free && block_is_stable ? std::optional(shape_.block) : std::nullopt;
  const std::int64_t longest = std::max({shape_.threads.x, shape_.threads.y, shape_.threads.z});
  layout.narrow_threads = ir::Interval::point(ir::Wide{longest} + ir::kThreadSlack).fits(ir::Type::I32);
  if (layout.tuned) {
    layout.lanes = machine_.target.is_gpu() ? lanes(layout) : 1;
    layout.simd = !machine_.target.is_gpu() && fills_vectors(layout);
    facts.constants = small_constants();
  } else {
    // Which way a comparison goes changes too readily with sizes.
    facts.proofs.discard(ir::Proofs::kTrue | ir::Proofs::kFalse);
  }
  return facts;
}

ir::Sample LaunchAnalysis::sample(const ir::Layout& layout) const {
  ir::Sample sample{{input_.params.begin(), input_.params.end()}, threads_along(layout.axes)};
  for (int axis = 0; axis < 3; ++axis) {
    sample.params.push_back(sample.threads[axis]);
  }
  return sample;
}

Dispatch LaunchAnalysis::dispatch(const ir::Schedule& schedule) const {
  const DeviceProperties& device = machine_.properties;
  Dispatch dispatch{shape_.grid, schedule.block.value_or(shape_.block), threads_along(schedule.axes),
                    input_.geometry.shared_bytes};
  if (schedule.free_layout) {
    const Dim3 hardware = blocks_to_cover(dispatch.threads, schedule.widening);
    const std::int64_t given = shape_.block.volume();
    const bool keeps_given = shape_.block_is_given && schedule.axes == kOwnAxes &&
                             given % device.warp_size == 0 && given > device.warp_size &&
                             given <= ir::kFreeBlockThreads && fits(shape_.block, hardware) &&
                             fits(shape_.grid, device.limits.grid);
    dispatch.block = schedule.block.value_or(keeps_given ? shape_.block : automatic_block(hardware, device));
    dispatch.grid = blocks_to_cover(hardware, dispatch.block);
  }
  if (!fits(dispatch.grid, grid_limits(schedule.free_layout && is_turned(schedule.axes)))) {
    const Dim3& limit = device.limits.grid;
    throw Error(
        ErrorKind::Value,
        fmt::format("a launch of ({}, {}, {}) threads needs a grid over the limit of ({}, {}, {}) blocks",
                    shape_.threads.x, shape_.threads.y, shape_.threads.z, limit.x, limit.y, limit.z));
  }
  return dispatch;
}

std::optional<Dispatch> LaunchAnalysis::dispatch(const ir::Schedule& schedule, const ir::Layout& layout,
                                                 const ir::Sizing& sizing) const {
  Dispatch sized = dispatch(schedule);
  if (layout.tuned && !kernel_.traits.uses_shared) {
    // Tuning may have declared shared memory, which must not compete with some that nothing uses.
    sized.shared_bytes = 0;
  }
  if (sizing.threads) {
    const std::optional<Dim3> threads = ir::thread_counts(*sizing.threads, sample(layout).params);
    if (!threads) {
      return std::nullopt;
    }
    const Dim3 hardware = blocks_to_cover(*threads, schedule.widening);
    sized.threads = *threads;
    sized.block = schedule.block.value_or(automatic_block(hardware, machine_.properties));
    sized.grid = blocks_to_cover(hardware, sized.block);
  }
  if (sizing.most_blocks != 0) {
    sized.grid.x =
        std::clamp<std::int64_t>(sizing.most_blocks / sized.grid.y / sized.grid.z, 1, sized.grid.x);
  }
  sized.grid = layout.is_turned ? turn(sized.grid) : sized.grid;
  return fits(sized.grid, machine_.properties.limits.grid) ? std::optional(sized) : std::nullopt;
}

}  // namespace cudapy::runtime
