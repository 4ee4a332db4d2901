// Where the threads of a gang may differ, in their values and in their paths.
#pragma once

#include <cstdint>
#include <vector>

#include "ir/module.h"
#include "ir/target.h"

namespace cudapy::codegen::host {

/// Up to this many elements apart, one wide load and a shuffle beat a gather.
inline constexpr int kWidestStep = 4;

/// For the kernel, run by gangs of `lanes` neighbours along x that start at multiples of `lanes` in a block.
class Divergence {
 public:
  Divergence(const ir::Module& module, const ir::Target& target, int lanes);

  /// Whether lanes that run together may hold different values.
  bool varies(ir::ValueId value) const { return values_[value.index].varies; }
  /// Whether neighbouring lanes are likely to hold values that are far apart. This is only a guess.
  bool is_scattered(ir::ValueId value) const { return values_[value.index].is_scattered; }

  /// Whether lanes that enter the construct together may reach its end, or its next iteration, apart.
  bool diverges(ir::InstId construct) const { return insts_[construct.index].diverges; }
  /// Whether some lanes that enter the construct may never come out at its end.
  bool leaks(ir::InstId construct) const { return insts_[construct.index].leaks; }
  /// Whether the exit is a `return`, or leads straight to one.
  bool ends_thread(ir::InstId exit) const { return insts_[exit.index].ends_thread; }
  /// The arm of an `if` to run first, so that its lanes have ended before the other meets a barrier.
  int first_arm(ir::InstId branch) const { return is_dead_end(branch, 1) ? 1 : 0; }

  /// Whether every lane that has not ended is sure to be present at each barrier and warp operation.
  bool meets_in_step() const { return meets_in_step(ir::Function::kBody, true); }

 private:
  /// A value's remainder modulo the number of lanes.
  enum class Residue : std::uint8_t { Unknown, Zero, Lane };

  struct ValueFacts {
    bool varies = false;
    bool rises = false;  ///< From lane to lane, and not only at rare steps.
    bool is_scattered = false;
    Residue residue = Residue::Unknown;
  };

  /// Exits to one place.
  struct Arrivals {
    int count = 0;
    bool repeats = false;  ///< One lies in a loop that lanes may leave in different iterations.

    bool merges() const { return count > 1 || repeats; }
  };

  struct InstFacts {
    bool diverges = false;
    bool parks = false;  ///< Lanes may wait at its end because of a branch inside it.
    bool leaks = false;
    bool ends_thread = false;
    Arrivals breaks;
    Arrivals continues;
  };

  void trace_exits(ir::RegionId region);
  void trace_exit(ir::InstId id);
  void propagate(ir::RegionId region);
  void propagate_construct(ir::InstId id);
  void propagate_exit(const ir::Inst& exit);
  void propagate_value(const ir::Inst& inst);
  bool spreads_lanes(const ir::Inst& inst) const;
  Residue residue_of(const ir::Inst& inst) const;
  bool cancels_lanes(const ir::Inst& inst) const;
  void raise(bool& fact, bool holds);
  bool is_dead_end(ir::InstId branch, int arm) const;
  bool meets_in_step(ir::RegionId region, bool all_present) const;

  const ir::Module& module_;
  const ir::Function& kernel_;
  std::int64_t lanes_;
  bool sanitize_;
  std::vector<ValueFacts> values_;
  std::vector<InstFacts> insts_;
  std::vector<ir::InstId> open_;  ///< The constructs around the instruction in hand.
  bool changed_ = true;
};

}  // namespace cudapy::codegen::host
