// Arrays as values within one thread. docs/small-arrays.md describes them to users.
//
// Such an array is an ordinary `View`, so slices, transposes and loops need nothing new. What differs is its
// `Layout::storage`: a small one lies in registers (`registers.h`), and a long one is a formula that is
// computed where it is read (`formulas.h`). Lowering tries these first. Where it turns out to need an
// argument's extent, or local memory, it notes that choice and starts again (`choices.h`).
#pragma once

#include <cudapy/argument_type.hpp>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "frontend/lowering/context.h"

namespace cudapy::lowering::arrays {

inline constexpr std::int64_t kMaxRegisterElements = 64;
/// A run-time index into more elements than this is cheaper in memory than as selects.
inline constexpr std::int64_t kMaxSelectedElements = 16;
/// An argument's extent is compiled in up to the first where that helps, and the second where nothing else
/// does.
inline constexpr std::int64_t kLongestHelpfulExtent = 12;
inline constexpr std::int64_t kLongestNeededExtent = 1024;

/// An array among the arguments, as `arrays_among` counts them, and one of its axes.
using Axis = std::pair<std::size_t, std::size_t>;
/// What an integer is computed from, if that is only extents of arguments.
using Axes = std::set<Axis>;

/// What one attempt at lowering leaves to the next. A key names the place that makes an array.
struct Choices {
  std::map<Axis, ExtentRange> extents;
  std::set<Key> in_memory;
  std::set<Key> indexed;            ///< These are in memory only because that is faster.
  bool selects_only = false;        ///< `indexed` has been tried, and failed.
  std::set<Key> unrolled;           ///< Loops whose values cannot go round at run time.
  std::set<Key> growing;            ///< Loops that change the length of a list.
  bool rounds_to_integers = false;  ///< See `rounds_to_floats`.
  /// Why a jit function's threads use its library for all arrays, if they do.
  std::optional<Error> left_to_dialect;
};

/// Memory that a formula reads. It is aligned if each element reads it only at its own position.
struct Source {
  View view;
  bool is_aligned = false;
};

/// The bytes that a formula or a comprehension reads, and a slot that says whether they have been written
/// since.
struct Watch {
  Slot slot = 0;
  Atom pointer;
  Atom low;
  Atom high;
  bool sees_only_stores = false;  ///< It compares each store's address, and supposes nothing else.
};

struct Formula {
  std::function<Object(const Atoms& position)> element;
  View whole;
  Key site = 0;
  std::vector<Source> sources;
  std::vector<Slot> watches;
};

struct State {
  Choices choices;
  std::vector<std::vector<std::int64_t>> argument_shapes;
  /// By the index of a unit, and that of one of its parameters.
  std::map<std::pair<std::size_t, ir::Word>, Axes> extent_parameters;
  std::deque<Formula> formulas;
  std::vector<Watch> watches;
  /// By the message of an error, the arrays that would not cause it in memory.
  std::map<std::string, std::set<Key>> remedies;
  /// Likewise, the loops that would not cause it unrolled.
  std::map<std::string, std::set<Key>> loop_remedies;
  bool lacks_constants = false;  ///< An extent was needed that only run time knows.
  bool is_used = false;
  bool lacks_shapes = false;  ///< An extent was needed of an argument that is given only as a type.
  // See `numba_rules.h`.
  bool in_numbas_kernel = false;
  bool has_rounded_to_float = false;
};

inline State& state_of(const Context& context) { return *context.array_state; }
inline Key current_site(const Context& context) { return mix(context.path, context.node); }

}  // namespace cudapy::lowering::arrays
