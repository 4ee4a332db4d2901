// Reverse mode: records the steps, and keeps what it takes to go back through them.
//
// A step's derivative reads some of the memory as it was before the step. The bytes that must be kept for
// that are the step's *weight*. While all the weights fit a budget, they are kept. Past that only
// *checkpoints* are, from which `unwinding` finds the rest again. The first weights stay while there is room.
#pragma once

#include "runtime/derive/tape/unwinding.h"

namespace cudapy::runtime::tape {

class Tape {
 public:
  Tape(Device device, std::int64_t least_budget)
      : device_(device), least_budget_(least_budget), spacing_(least_budget / 8) {}

  /// Call these around the first run of a step. Its uses may turn out not to be needed after all.
  Kept before(const Step& step, const Memory& memory);
  void after(std::unique_ptr<Step> step, const Memory& memory, Kept kept);

  void pull(Shadows& shadows, Recording::Use use);
  std::int64_t replays() const { return replays_; }

 private:
  /// The contents before a step, of each older allocation that is used before the next checkpoint.
  struct Checkpoint {
    std::int64_t step = 0;
    State state;
  };

  static std::int64_t bytes_in(std::span<const Checkpoint> checkpoints);
  std::int64_t budget() const;
  bool is_checkpoint_due() const { return totals_.back() - totals_[checkpoints_.back().step] > spacing_; }
  void measure_last_checkpoint();
  void thin_out();

  Device device_;
  std::int64_t least_budget_;
  std::int64_t spacing_;          ///< Between checkpoints, in weight.
  std::int64_t state_bytes_ = 1;  ///< Of the largest checkpoint.
  std::int64_t replays_ = 0;
  std::vector<std::unique_ptr<Step>> steps_;
  std::vector<std::int64_t> totals_{0};  ///< Of the weights before each step.
  bool keeps_all_ = true;
  std::vector<Kept> kept_;  ///< For the first steps. Unless it keeps all, a checkpoint follows them.
  std::vector<Checkpoint> checkpoints_{1};
};

}  // namespace cudapy::runtime::tape
