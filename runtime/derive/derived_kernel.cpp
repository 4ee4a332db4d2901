#include "runtime/derive/derived_kernel.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <utility>

#include "ir/pipeline.h"
#include "runtime/backend.h"
#include "runtime/derive/gathered_sums.h"
#include "runtime/queue.h"
#include "runtime/variants/listing.h"

namespace cudapy::runtime {
namespace {

using ir::Word;

constexpr std::size_t kMostRemembered = 64;
constexpr std::int64_t kRecordMultiple = 8;
/// On the CPU an atomic addition takes as long as a dozen passes over memory, which repays compiling each
/// round. On a GPU it takes little longer than a store.
constexpr std::size_t kMostRounds = 9;
constexpr double kThreadsForRounds = 1 << 13;
/// Smaller launches repay it together, if each is worth more than the launches of its rounds.
constexpr double kFewestThreadsForRounds = 256;
constexpr double kSmallWorkForRounds = 1 << 21;
/// So many atomic additions take longer than the launch that adds up the cores' copies.
constexpr double kAdditionsForCopies = 1 << 12;

/// To spare a pass over less, another variant is not worth compiling.
constexpr std::uint64_t kBytesWorthSparing = 1 << 20;

/// For the stacks of one batch, unless a single thread or block needs more.
struct Room {
  std::int64_t bytes;
  std::int64_t busy_threads;  ///< A smaller batch leaves much of the device idle.
};

Room room_on(const Device& device) {
  return device.is_gpu() ? Room{std::int64_t{1} << 30, 1 << 14} : Room{std::int64_t{128} << 20, 64};
}

std::int64_t round_up(std::int64_t count, std::int64_t multiple) {
  return (count + multiple - 1) / multiple * multiple;
}

}  // namespace

DerivedKernel::DerivedKernel(const PreparedKernel& primal, ir::Wanted wanted)
    : primal_(primal),
      wanted_(std::move(wanted)),
      derivative_(ir::derive(primal.lowered, wanted_)),
      read_(find_groups_with(derivative_.module, ir::Use::Read)),
      changed_(find_groups_with(derivative_.module, ir::Use::Write)) {
  for (std::size_t next = wanted_.active.size(); const std::uint32_t param : derivative_.shadowed) {
    shadow_params_[param] = std::exchange(next, ir::array_at(derivative_.module, next).end());
  }
  if (wanted_.mode == DerivativeMode::Reverse) {
    ir::prepare(prepared_.emplace(derivative_.module));
    ownership_.emplace(*prepared_);
    gatherable_ = find_gatherable();
  }
  if (derivative_.stacks) {
    const ir::Module& measure = derivative_.stacks->measure;
    measure_.emplace(measure);
    changed_by_measure_ = find_groups_with(measure, ir::Use::Write);
    measure_reads_ = std::ranges::count(find_groups_with(measure, ir::Use::Read), true) != 0;
  }
}

std::vector<bool> DerivedKernel::find_groups_with(const ir::Module& module, ir::Use least) const {
  const std::vector<ir::Use> uses = ir::find_uses(module);
  const auto group_of = [&](std::size_t param) {
    return wanted_.groups.empty() ? param : wanted_.groups[param];
  };
  std::vector<bool> found(wanted_.active.size());
  for (std::size_t param = 0; param < found.size(); ++param) {
    found[group_of(param)] = found[group_of(param)] || uses[param] >= least;
  }
  for (std::size_t param = 0; param < found.size(); ++param) {
    found[param] = found[group_of(param)];
  }
  return found;
}

std::map<std::uint32_t, ir::Type> DerivedKernel::find_gatherable() const {
  const std::map<std::uint32_t, ir::Type> sums = ir::find_sums(*prepared_);
  std::map<std::uint32_t, ir::Type> gatherable;
  for (const auto [param, shadow] : shadow_params_) {
    const bool is_alone =
        wanted_.groups.empty() || std::ranges::count(wanted_.groups, wanted_.groups[param]) == 1;
    if (const auto found = sums.find(shadow); found != sums.end() && is_alone) {
      gatherable.insert(*found);
    }
  }
  return gatherable;
}

Geometry DerivedKernel::geometry_for(const Geometry& given, const Shape& shape) const {
  Geometry geometry = geometry_of_threads(primal_, given, shape);
  if (derivative_.doubles_shared_bytes) {
    geometry.shared_bytes = 2 * round_up(given.shared_bytes, ir::kVectorBytes);
  }
  return geometry;
}

DerivedKernel::Words DerivedKernel::words_for(const LaunchInput& input,
                                              const std::function<Word(std::size_t)>& shadow_of) const {
  Words words;
  words.reserve(derivative_.module.params.size());
  words.assign(input.params.begin(), input.params.end());
  for (const std::uint32_t param : derivative_.shadowed) {
    words.push_back(shadow_of(param));
    if (primal_.lowered.params[param].role == ir::Param::Role::Pointer) {
      const std::size_t end = ir::array_at(primal_.lowered, param).end();
      std::ranges::copy(input.params.subspan(param + 1, end - param - 1), std::back_inserter(words));
    }
  }
  if (derivative_.doubles_shared_bytes) {
    words.push_back(input.geometry.shared_bytes);
  }
  return words;
}

Program& DerivedKernel::program_of(const ir::UpdateRound& round) {
  auto known = programs_.find(round);
  if (known == programs_.end()) {
    known = programs_.try_emplace(round, prepared_ ? ir::apply_round(*prepared_, round) : derivative_.module)
                .first;
  }
  return known->second;
}

std::shared_ptr<const DerivedKernel::Plan> DerivedKernel::plan_of(const ir::Ownership::Verdict& verdict) {
  Plan plan{.gatherings = verdict.rounds.back().gatherings,
            .filled = std::vector<bool>(wanted_.active.size())};
  for (const ir::UpdateRound& round : verdict.rounds) {
    plan.rounds.push_back(&program_of(round));
  }
  for (const auto [twin, original] : verdict.rounds.back().twins) {
    plan.twins.push_back(ir::array_at(derivative_.module, twin));
  }
  for (const auto [param, shadow] : shadow_params_) {
    plan.filled[param] = verdict.filled.contains(shadow);
  }
  return std::make_shared<const Plan>(std::move(plan));
}

std::shared_ptr<const DerivedKernel::Plan> DerivedKernel::plan_for(std::span<const Word> words,
                                                                   const Shape& shape,
                                                                   const ir::Target& target, States states) {
  const std::lock_guard lock(mutex_);
  const Tuning tuning = primal_.lowered.options.tuning;
  if (!ownership_ || tuning == Tuning::Plain) {
    ir::UpdateRound only;
    for (const auto& [param, type] : gatherable_) {
      if (ir::byte_size(type) == 2) {
        only.gatherings[param] = {type};
      }
    }
    return plan_of({{only}});
  }
  const bool like_gpu = target.is_gpu() || tuning == Tuning::Gpu;
  Words params = ownership_->abstract(words);
  for (const Choice& known : choices_) {
    bool holds = known.threads == shape.threads && known.block == shape.block && known.like_gpu == like_gpu &&
                 known.sanitize == target.sanitize && std::ranges::equal(known.states, states);
    for (std::size_t i = 0; holds && i < params.size(); ++i) {
      holds = known.params[i] == params[i] || !known.consulted[i];
    }
    small_work_ += holds && known.awaits_rounds ? thread_total(shape.threads) : 0;
    if (holds && (!known.awaits_rounds || small_work_ < kSmallWorkForRounds)) {
      return known.plan;
    }
  }
  // A few threads may loop over a long array.
  double work = thread_total(shape.threads);
  for (const ir::ArrayParams& array :
       ir::Nesting(prepared_->kernel()).whole().has_loop ? primal_.arrays : std::vector<ir::ArrayParams>()) {
    const ir::ByteRange bytes = array.bytes(words);
    work = std::max(work, static_cast<double>(bytes.end - bytes.begin) / sizeof(double));
  }
  const bool may_gain = !like_gpu && work >= kFewestThreadsForRounds;
  const bool awaits_rounds = may_gain && work < kThreadsForRounds && small_work_ < kSmallWorkForRounds;
  ir::Means means{.most_rounds = may_gain && !awaits_rounds ? kMostRounds : 1,
                  .sums = gatherable_,
                  .cores = like_gpu || target.sanitize ? 0 : target.processors,
                  .fewest_additions = tuning == Tuning::Always ? 0 : kAdditionsForCopies,
                  .adds_without_waiting = like_gpu};
  for (const auto [param, shadow] : shadow_params_) {
    if (!states.empty() && states[param].is_unset) {
      means.unset.insert(shadow);
    }
    if (!states.empty() && states[param].is_spent) {
      means.spent.insert(shadow);
    }
    means.is_steady = means.is_steady || (!states.empty() && states[param].is_steady);
  }
  ir::Ownership::Verdict verdict = ownership_->judge(params, shape.threads, shape.block, means);
  std::ranges::for_each(verdict.rounds, [&](ir::UpdateRound& round) { round.sums_within_warps = like_gpu; });
  Choice choice{std::move(params),
                shape.threads,
                shape.block,
                std::move(verdict.consulted),
                {states.begin(), states.end()},
                like_gpu,
                target.sanitize,
                awaits_rounds,
                plan_of(verdict)};
  choices_.resize(std::min(choices_.size(), kMostRemembered - 1));
  return choices_.emplace_front(std::move(choice)).plan;
}

std::shared_ptr<const DerivedKernel::Plan> DerivedKernel::plan_for(std::span<const Word> words,
                                                                   const Shape& shape, const Stream& stream,
                                                                   bool sanitize, States states) {
  ir::Target target = stream.device().backend().target();
  target.sanitize = sanitize;
  return plan_for(words, shape, target, states);
}

void DerivedKernel::run(const Plan& plan, const Stream& stream, const Geometry& geometry, const Shape& shape,
                        Words words, bool sanitize) const {
  // Though nothing uses it, a twin would seem to overlap its original.
  for (const ir::ArrayParams& twin : plan.twins) {
    std::ranges::fill(std::span(words).subspan(twin.pointer, twin.end() - twin.pointer), 0);
  }
  const GatheredSums sums(derivative_.module, plan.gatherings, shape.threads.volume(), words, stream);
  for (Program* const round : plan.rounds) {
    round->launch(stream, {geometry, words}, sanitize);
  }
  sums.add_to_arrays(sanitize);
}

std::vector<ShadowState> DerivedKernel::worth_heeding(States states, const LaunchInput& input) const {
  std::vector<ShadowState> heeded(states.begin(), states.end());
  for (const ir::ArrayParams& array : states.empty() ? std::span<const ir::ArrayParams>() : primal_.arrays) {
    if (const ir::ByteRange bytes = array.bytes(input.params); bytes.end - bytes.begin < kBytesWorthSparing) {
      heeded[array.pointer].is_unset = heeded[array.pointer].is_spent = false;
    }
  }
  return std::ranges::count(heeded, ShadowState()) == std::ssize(heeded) ? std::vector<ShadowState>()
                                                                         : heeded;
}

void DerivedKernel::clear_unset(const Stream& stream, const LaunchInput& input, ShadowWords shadows,
                                States states, const std::vector<bool>& filled) const {
  std::map<Word, std::pair<ir::ByteRange, bool>> unset;
  for (const ir::ArrayParams& array : states.empty() ? std::span<const ir::ArrayParams>() : primal_.arrays) {
    if (const std::optional<Word>& shadow = shadows[array.pointer];
        shadow && states[array.pointer].is_unset) {
      const ir::ByteRange bytes = array.bytes(input.params);
      const Word shift = *shadow - input.params[array.pointer];
      auto& [range, is_filled] = unset[bytes.begin + shift];
      range = {bytes.begin + shift, bytes.end + shift};
      is_filled = is_filled || (!filled.empty() && filled[array.pointer]);
    }
  }
  for (const auto& [begin, entry] : unset) {
    if (!entry.second && !entry.first.empty()) {
      stream.queue().fill(std::bit_cast<void*>(begin), static_cast<std::int64_t>(entry.first.end - begin),
                          {});
    }
  }
}

void DerivedKernel::launch(const Stream& stream, const LaunchInput& input, ShadowWords shadows, bool sanitize,
                           States states) {
  const std::optional<Shape> shape = shape_of(primal_, input.geometry, stream.device().properties());
  if (!shape || measure_) {
    clear_unset(stream, input, shadows, states, {});
  }
  if (!shape) {
    return;
  }
  StandIns zeros(primal_, wanted_.groups, input.params, stream, StandIns::Contents::Zeros);
  std::vector<std::optional<Word>> all(shadows.size());
  for (const std::uint32_t param : derivative_.shadowed) {
    all[param] = shadows[param] ? shadows[param] : zeros.address_for(param);
  }
  Words words = words_for(input, [&](std::size_t param) { return all[param].value_or(0); });
  const Geometry geometry = geometry_for(input.geometry, *shape);
  const Counts counts = measure_ ? count_records(stream, geometry, words) : Counts();
  if (measure_ && !sanitize && launch_in_stages(stream, input, *shape, all, counts)) {
    return;
  }
  StandIns copies(primal_, wanted_.groups, input.params, stream, StandIns::Contents::Copies);
  if (wanted_.mode == DerivativeMode::Reverse) {
    copies.replace(words, changed_);
  }
  if (measure_) {
    launch_in_batches(stream, geometry, *shape, std::move(words), counts, sanitize);
  } else {
    const std::shared_ptr<const Plan> plan =
        plan_for(words, *shape, stream, sanitize, worth_heeding(states, input));
    clear_unset(stream, input, shadows, states, plan->filled);
    run(*plan, stream, geometry, *shape, std::move(words), sanitize);
  }
}

StagedAdjoint* DerivedKernel::stages_of(std::size_t loop, const LaunchInput& input, ShadowWords shadows) {
  if (const std::lock_guard lock(mutex_); staged_.contains(loop)) {
    return staged_.at(loop).get();
  }
  std::optional<ir::StagedKernel> kernel =
      ir::split_into_stages(primal_.lowered, derivative_.stacks->loops[loop].nest);
  auto staged = kernel ? std::make_unique<StagedAdjoint>(primal_, wanted_, std::move(*kernel)) : nullptr;
  if (staged && !staged->can_reverse(input, shadows)) {
    staged = nullptr;
  }
  const std::lock_guard lock(mutex_);
  return staged_.try_emplace(loop, std::move(staged)).first->second.get();
}

/// With checkpoints of `c` bytes, records of `r` bytes take least in `sqrt(r / c)` stages.
bool DerivedKernel::launch_in_stages(const Stream& stream, const LaunchInput& input, const Shape& shape,
                                     ShadowWords shadows, const Counts& counts) {
  std::vector<double> bytes;
  for (std::size_t i = 0; i < counts.size(); ++i) {
    bytes.push_back(static_cast<double>(counts[i].records) *
                    static_cast<double>(derivative_.stacks->loops[i].record_bytes));
  }
  const Room room = room_on(stream.device());
  const double of_thread = std::reduce(bytes.begin(), bytes.end());
  const double of_least = of_thread * static_cast<double>(least_batch(shape));
  const double of_batch = std::max(
      of_least, of_thread * static_cast<double>(std::min(shape.threads.volume(), room.busy_threads)));
  const std::size_t longest = std::ranges::max_element(bytes) - bytes.begin();
  const std::int64_t iterations = counts[longest].nest_iterations;
  const auto budget = static_cast<double>(room.bytes);
  StagedAdjoint* const staged =
      of_batch > 2 * budget && iterations > 2 ? stages_of(longest, input, shadows) : nullptr;
  if (staged == nullptr) {
    return false;
  }
  const double checkpoint = staged->checkpoint_bytes(input.params, shape);
  const double stages =
      std::min({of_batch / budget, std::sqrt(of_batch / checkpoint), static_cast<double>(iterations)});
  if (stages < 2 || stages * checkpoint > std::max(budget, of_least)) {
    return false;
  }
  const std::int64_t each = std::max<std::int64_t>(std::llround(static_cast<double>(iterations) / stages), 1);
  staged->launch(stream, input, shadows, {shape, (iterations + each - 1) / each, each});
  return true;
}

std::int64_t DerivedKernel::least_batch(const Shape& shape) const {
  if (primal_.declared.uses_grid_barrier) {
    return shape.covered().volume();
  }
  return derivative_.stacks->by_blocks ? shape.block.volume() : 1;
}

DerivedKernel::Counts DerivedKernel::count_records(const Stream& stream, const Geometry& geometry,
                                                   Words words) {
  Words numbers = words;
  for (const ir::ArrayParams& array : ir::find_arrays(derivative_.module)) {
    if (array.pointer < numbers.size()) {
      numbers[array.pointer] = 0;
    }
  }
  for (const Dim3& extent : {geometry.extent, geometry.block.value_or(0), Dim3(geometry.shared_bytes)}) {
    numbers.insert(numbers.end(), {Word(extent.x), Word(extent.y), Word(extent.z)});
  }
  if (const std::lock_guard lock(mutex_); counts_.contains(numbers)) {
    return counts_.at(numbers);
  }
  if (stream.is_capturing()) {
    throw Error(
        ErrorKind::Value,
        "a graph cannot capture this adjoint, which must first count the iterations of its loops; if they "
        "follow from its numbers alone, run it once before the capture");
  }
  Counts counts(derivative_.stacks->loops.size());
  const NdArray on_device = NdArray::zeros({2 * std::ssize(counts)}, Scalar::Int64, stream);
  const Words params(words.begin(), words.begin() + std::ssize(wanted_.active));
  StandIns copies(primal_, wanted_.groups, params, stream, StandIns::Contents::Copies);
  copies.replace(words, changed_by_measure_);
  add_vector(words, on_device);
  words.resize(derivative_.module.params.size());
  on_device.before_use(stream);
  measure_->launch(stream, {geometry, words});
  on_device.after_use(stream);
  NdArray::wrap_host(counts.data(), on_device.shape(), Scalar::Int64).assign(on_device, stream);
  stream.synchronize();

  if (!measure_reads_) {
    const std::lock_guard lock(mutex_);
    if (counts_.size() >= kMostRemembered) {
      counts_.clear();
    }
    counts_.emplace(std::move(numbers), counts);
  }
  return counts;
}

void DerivedKernel::launch_in_batches(const Stream& stream, const Geometry& geometry, const Shape& shape,
                                      Words words, const Counts& counts, bool sanitize) {
  const ir::StackLayout& layout = *derivative_.stacks;
  Words capacities;
  std::int64_t thread_bytes = 0;
  for (std::size_t i = 0; i < counts.size(); ++i) {
    capacities.push_back(round_up(std::max<std::int64_t>(counts[i].records, 1), kRecordMultiple));
    thread_bytes += static_cast<std::int64_t>(capacities.back()) * layout.loops[i].record_bytes;
  }
  const std::int64_t threads = (layout.by_blocks ? shape.covered() : shape.threads).volume();
  const std::int64_t unit = least_batch(shape);
  const std::int64_t room = room_on(stream.device()).bytes;
  const std::int64_t batch =
      std::clamp(room / std::max<std::int64_t>(thread_bytes, 1) / unit * unit, unit, threads);

  const NdArray stacks = NdArray::empty({batch * thread_bytes}, Scalar::UInt8, stream);
  add_vector(words, stacks);
  const std::size_t first_thread = words.size();
  words.insert(words.end(), {0, static_cast<Word>(batch)});
  words.insert(words.end(), capacities.begin(), capacities.end());
  stacks.before_use(stream);
  for (; std::cmp_less(words[first_thread], threads); words[first_thread] += batch) {
    run(*plan_for(words, shape, stream, sanitize), stream, geometry, shape, words, sanitize);
  }
  stacks.after_use(stream);
}

std::string DerivedKernel::listing(Listing what, const ir::Target& target, const LaunchInput* input) {
  const std::optional<Shape> shape =
      input != nullptr ? shape_of(primal_, input->geometry, imagine_machine(target).properties)
                       : std::nullopt;
  // The size of the stacks is not known without running.
  if (!shape || measure_) {
    return Program(prepared_ ? ir::apply_round(*prepared_, {}) : derivative_.module)
        .listing(what, target, nullptr);
  }
  constexpr Word kElsewhere = Word{1} << 61;
  const Words words = words_for(*input, [&](std::size_t param) {
    const bool is_array = primal_.lowered.params[param].role == ir::Param::Role::Pointer;
    return is_array ? input->params[param] + kElsewhere : 2 * kElsewhere + param * ir::kVectorBytes;
  });
  const LaunchInput imagined{geometry_for(input->geometry, *shape), words};
  std::string text;
  for (const auto plan = plan_for(words, *shape, target, {}); const Program* const round : plan->rounds) {
    text += round->listing(what, target, &imagined);
  }
  return text;
}

}  // namespace cudapy::runtime
