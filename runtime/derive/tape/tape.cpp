#include "runtime/derive/tape/tape.h"

#include <algorithm>
#include <cmath>
#include <unordered_set>

namespace cudapy::runtime::tape {
namespace {

/// With this many times the geometric mean of the weights and one checkpoint, each step is replayed just
/// once.
constexpr double kRootFactor = 3;

/// An array that never changes weighs nothing, since its owner has it anyway.
std::int64_t weigh(const Step& step) {
  std::int64_t weight = 0;
  for (const Step::Use& use : step.uses) {
    Allocation& allocation = *use.allocation;
    weight += use.is_needed && allocation.has_changed && !allocation.is_needed ? allocation.size : 0;
    allocation.is_needed = allocation.is_needed || use.is_needed;
  }
  for (const Step::Write& write : step.writes) {
    Allocation& allocation = *step.uses[write.use].allocation;
    allocation.has_changed = !allocation.is_foreign;
    allocation.is_needed = allocation.is_needed && !is_most_of(write.span.bytes, allocation.size);
    weight += allocation.is_needed ? 2 * write.span.bytes : 0;
  }
  return weight;
}

}  // namespace

Kept Tape::before(const Step& step, const Memory& memory) {
  const std::int64_t index = std::ssize(steps_);
  const bool starts_replays = keeps_all_ && totals_.back() > least_budget_ / 4 * 3;
  keeps_all_ = keeps_all_ && !starts_replays;
  if (starts_replays || is_checkpoint_due()) {
    thin_out();
  }
  if (starts_replays || is_checkpoint_due()) {
    checkpoints_.push_back({index});
  }
  Checkpoint& checkpoint = checkpoints_.back();
  Kept kept(keeps_all_ ? step.uses.size() : 0);
  for (std::size_t use = 0; use < step.uses.size(); ++use) {
    Allocation& allocation = *step.uses[use].allocation;
    allocation.first_step = allocation.first_step.value_or(allocation.origin ? index : -1);
    allocation.last_step = index;
    if (allocation.first_step < checkpoint.step && !checkpoint.state.contains(&allocation)) {
      checkpoint.state.emplace(&allocation, allocation.history.snapshot(memory[use]));
    }
    if (keeps_all_ && step.uses[use].is_needed) {
      kept[use] = allocation.history.snapshot(memory[use]);
    }
  }
  for (const Step::Write& write : step.writes) {
    if (Allocation& allocation = *step.uses[write.use].allocation; !allocation.is_foreign) {
      allocation.history.before_write(write.span, allocation.size);
    }
  }
  return kept;
}

void Tape::after(std::unique_ptr<Step> step, const Memory& memory, Kept kept) {
  for (const std::shared_ptr<Allocation>& made : step->made) {
    made->first_step = made->last_step = std::ssize(steps_);
    made->has_changed = true;
  }
  for (std::size_t i = 0; i < step->uses.size(); ++i) {
    Step::Use& use = step->uses[i];
    use.is_first = use.allocation->first_step == std::ssize(steps_);
    use.outcome = use.is_unrepeatable ? use.allocation->history.snapshot(memory[i]) : nullptr;
    if (keeps_all_ && !use.is_needed) {
      kept[i] = nullptr;
    }
  }
  totals_.push_back(totals_.back() + weigh(*step));
  steps_.push_back(std::move(step));
  if (keeps_all_) {
    kept_.push_back(std::move(kept));
  }
}

/// A snapshot that several share counts once.
std::int64_t Tape::bytes_in(std::span<const Checkpoint> checkpoints) {
  std::unordered_set<const Snapshot*> seen;
  std::int64_t bytes = 0;
  for (const Checkpoint& checkpoint : checkpoints) {
    for (const auto& [allocation, contents] : checkpoint.state) {
      bytes += allocation->has_changed && seen.insert(contents.get()).second ? allocation->size : 0;
    }
  }
  return bytes;
}

std::int64_t Tape::budget() const {
  const double root = std::sqrt(static_cast<double>(totals_.back()) * static_cast<double>(state_bytes_));
  return std::max(least_budget_, device_.is_gpu() ? static_cast<std::int64_t>(kRootFactor * root) : 0);
}

void Tape::measure_last_checkpoint() {
  state_bytes_ = std::max(state_bytes_, bytes_in({&checkpoints_.back(), 1}));
}

/// If the checkpoints would take over half the budget, every other one goes.
void Tape::thin_out() {
  measure_last_checkpoint();
  if (!keeps_all_ &&
      totals_[kept_.size()] + bytes_in(checkpoints_) + 2 * state_bytes_ + spacing_ > budget()) {
    kept_.clear();
  }
  if (checkpoints_.size() == 1 || bytes_in(checkpoints_) + state_bytes_ <= budget() / 2) {
    return;
  }
  std::vector<Checkpoint> left;
  for (std::size_t i = 0; i < checkpoints_.size(); ++i) {
    if (i % 2 == 0) {
      left.push_back(std::move(checkpoints_[i]));
      continue;
    }
    for (const auto& [allocation, contents] : checkpoints_[i].state) {
      if (allocation->first_step < left.back().step) {
        left.back().state.try_emplace(allocation, contents);
      }
    }
  }
  checkpoints_ = std::move(left);
  if (!keeps_all_) {
    kept_.clear();
  }
  spacing_ *= 2;
}

void Tape::pull(Shadows& shadows, Recording::Use use) {
  const bool is_last = use == Recording::Use::Last;
  measure_last_checkpoint();
  const Unwinding unwinding{steps_, totals_, state_bytes_, shadows, replays_};
  const std::size_t kept = kept_.size();
  std::size_t end = steps_.size();
  for (std::size_t i = checkpoints_.size(); end > kept;
       checkpoints_.resize(is_last ? i : checkpoints_.size())) {
    const auto start = static_cast<std::size_t>(checkpoints_[--i].step);
    unwinding.unwind(start, std::exchange(end, start), checkpoints_[i].state,
                     budget() - bytes_in(checkpoints_) - totals_[kept]);
  }
  if (is_last || keeps_all_) {
    checkpoints_.assign(1, {});
  }
  for (std::size_t index = kept; index-- > 0; kept_.resize(is_last ? index : kept_.size())) {
    unwinding.pull(index, kept_[index]);
  }
}

}  // namespace cudapy::runtime::tape
