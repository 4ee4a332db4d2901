// A tally is an array that a kernel only updates, by atomic operations that commute and whose results it does
// not use. Nothing can tell in what order or in what groups those arrive.
#pragma once

#include <map>
#include <string_view>

#include "ir/analysis/dependence.h"
#include "ir/facts.h"
#include "ir/module.h"

namespace cudapy::ir {

struct Tally {
  enum class Kind : std::uint8_t {
    None,       ///< The atomic must stay as it is.
    Fixed,      ///< Its address is the same throughout the launch.
    Table,      ///< The array is small in the sample, and updated often.
    Scattered,  ///< Threads may or may not meet.
    Apart,      ///< Its address moves with the thread's x.
  };

  Kind kind = Kind::None;
  std::string_view obstacle;  ///< For `None`, in words for a user.
  std::size_t param = 0;
  std::int64_t elements = 0;  ///< Of a `Table`.
};

/// For each `atomic` of the kernel on an argument. Assumes that facts have been applied, and that the
/// schedule's `free_layout` says whether the threads were independent before tuning.
std::map<InstId, Tally> find_tallies(const Module& module, const Sample& sample, int processors);

/// A seed by which `Dependence` finds what may differ between neighbours along x.
Dependence::Mask follows_x(const Inst& inst);

/// Whether the value is computed from the function's parameters alone.
bool is_fixed_in_launch(const Function& function, ValueId value);

}  // namespace cudapy::ir
