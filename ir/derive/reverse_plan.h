// What the reverse code needs of the primal, and how it gets each value.
//
// A thread first makes a *sweep*: it runs as much of the kernel as that takes. Then it goes backwards. The
// top of the kernel, and the body of each loop, is a *frame*, of whose values some are *saved* and the others
// are computed again from those. A loop is reversed in one of three ways:
//
//   - If it only computes, and from few inputs, it is run forwards once more; see `loop_slopes.h`.
//   - If the thread can repeat it, each iteration is run again just before it is reversed. The carried values
//     that this takes come from checkpoints, and often there are none.
//   - Otherwise the sweep pushes each iteration's saved values on a stack.
#pragma once

#include <map>
#include <optional>

#include "ir/derive/loop_slopes.h"
#include "ir/derive/shadows.h"

namespace cudapy::ir {

struct Replay {
  Slice iteration;  ///< Gives the saved values from the carried ones.
  Slice advance;    ///< Gives the next of those carried values, and has just those that it takes.
};

struct Frame {
  Values saved;
  std::optional<Replay> replay;  ///< None at the top, and for a loop with a stack or with slopes.
  std::optional<SlopePlan> slopes;
};

class ReversePlan {
 public:
  /// Throws if the sweep could not follow the launch.
  ReversePlan(const Primal& primal, Entry entry);

  /// Whether it has any reverse code.
  bool has_work(InstId id) const { return has_work_[id.index]; }
  bool is_recomputed(InstId id) const { return is_recomputed_[id.index]; }
  /// The top's, or that of a loop with work.
  const Frame& frame(InstId loop = {}) const { return frames_.at(loop); }
  /// The loops that push anything.
  const std::vector<InstId>& stacked() const { return stacked_; }

  const Slice& sweep() const { return sweep_; }
  /// As much of the sweep as decides how often each loop pushes.
  Slice counting_sweep() const;

 private:
  using Needs = std::set<ValueId>;

  bool acts_in_reverse(const Inst& inst) const;
  /// Each adds the values that the reverse code needs. Returns whether a loop among them cannot be repeated.
  bool collect(std::span<const InstId> insts, Needs& needs);
  bool collect_loop(InstId loop, Needs& outer);
  void collect_plain(const Inst& inst, Needs& needs) const;

  /// Sorts the needs that the frame makes into saved and recomputed ones, and passes the others on.
  Values resolve(InstId loop, bool has_stack, Needs needs, Needs& outer);
  bool is_worth_recomputing(InstId id, InstId loop, bool has_stack) const;
  void note_repeats(std::span<const InstId> insts);
  void complete(Slice& sweep) const;
  void refuse_unfaithful_sweep() const;
  bool waits(InstId id, const Inst& inst) const;

  const Primal& primal_;
  const Function& code_;
  Entry entry_;
  std::vector<bool> has_work_;
  std::vector<bool> is_recomputed_;
  std::map<InstId, Frame> frames_;
  std::vector<InstId> stacked_;
  Slice sweep_;
};

}  // namespace cudapy::ir
