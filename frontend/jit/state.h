// What lowering a jit function knows beyond its `Context`.
//
// Lowering is optimistic: it defers every array expression, and makes every `prange` loop a kernel. Where
// that turns out to be wrong, it notes a decision about that place, and the function is lowered again. Before
// that it goes on where it can, as a draft, to find the other decisions too.
#pragma once

#include <deque>
#include <map>
#include <set>

#include "frontend/jit/program.h"
#include "frontend/lowering/dialect.h"
#include "frontend/tiles/survey.h"

namespace cudapy::lowering::jit {

struct Decisions {
  std::set<Key> stored;                     ///< Array expressions that get memory of their own.
  std::map<Key, bool> postponed;            ///< Of those: whether what follows fills it.
  std::map<Key, std::size_t> list_numbers;  ///< For `ListOrigin`, by where each list is made.
  std::map<std::uint64_t, std::optional<DType>>
      growing;                    ///< Lists by their bits, and the type of their items.
  std::map<Key, Scalar> widened;  ///< Variables whose arrays a loop widens, and the type that they come to.
  std::set<Key> plain_loops;      ///< Those that `elementwise_loops.h` has found not to suit it.
  std::set<const void*> drawing;  ///< Parallel loops that draw from `np.random`.
  std::map<const void*, std::string> serial;  ///< Loops and comprehensions that run as host code, and why.
  std::map<Key, tiles::Survey> tile_surveys;  ///< By the place of a launch.
};

using Computation = std::function<Object(const Objects&)>;

/// An array whose element is `compute` of the operands' elements, or of the operands that are not arrays.
struct Expression {
  Computation compute;
  Objects operands;
  Atoms shape;
  DType dtype;
  Key site = 0;
  const Unit* unit = nullptr;
  std::size_t born = 0;          ///< How many instructions the unit had by then.
  bool opaque = false;           ///< It may read variables, or memory other than its operands' own positions.
  bool reads_variables = false;  ///< That is among the reasons.
  bool consumed = false;
  bool costly = false;           ///< An element takes a division, a library function or a loop.
  bool may_fail = false;         ///< So no element may be left out.
  bool is_viewed = false;        ///< By `defer_view`.
  bool keeps_order = false;      ///< See `State::keeps_order`.
  bool decided = false;          ///< It was to be stored from the start.
  std::optional<View> stand_in;  ///< For it in a draft.
  bool checks = true;            ///< The option, where it was written.
  ListOrigin list;
  /// Set for a *step*, which is not computed afresh for each element that uses it. See `fusion.h`.
  std::optional<Object> recipe;
  bool has_folds = false;  ///< It or a part is a step that reduces rows.
  int uses = 0;            ///< Of a step: by how many consumers. With several, it needs memory.
};

/// An expression that has just been given memory. See `postponing.h`.
struct RecentStore {
  Object value;
  Object target;
  std::size_t begin = 0;  ///< How many instructions the unit had before it, and after it.
  std::size_t end = 0;
  ir::RegionId region;
  std::optional<std::size_t>
      postponement;  ///< Its place among `State::postponements`, if it is not yet made.
};

/// Instructions that stand for the two ends of a postponed store. Lowering may discard either again.
struct Postponement {
  Key site = 0;
  ir::InstId defined;
  ir::InstId made;
};

/// A function of the compiler's own that the prelude can call.
struct Callback {
  Computation run;
  std::vector<Slot> reads;
};

/// Of a parallel loop.
struct Iteration {
  const void* loop = nullptr;
  const Unit* unit = nullptr;
  std::optional<Object> stream;  ///< Of random bits. See `draws.h`.
};

struct State : Dialect {
  State(Context& lowering, Decisions& made) : context(lowering), decisions(made) {}

  static State& of(const Context& context) { return static_cast<State&>(*context.dialect); }

  Object add_callback(Callback callback);
  /// Null unless that is the path of a result of `add_callback`.
  const Callback* find_callback(std::string_view path) const;
  /// Calls `cudapy._jit.<name>`, or the library's `<file>.<name>`.
  Object call(std::string_view name, Objects arguments) const;
  Atom request(ir::Service service, ir::Type result, const Atoms& operands = {}) const;
  void request(ir::Service service, const Atoms& operands) const;
  /// As `stored`, but it does not return if `object` is `Deferred`.
  void require_stored(const Object& object);
  /// For what a kernel cannot do: makes the enclosing parallel construct serial. `reason` follows "it".
  [[noreturn]] void give_up(std::string reason);

  /// The first round, once it is a draft, leaves out the library's other algorithms, which take long to
  /// lower.
  bool is_sketch() const { return is_draft && is_first_round; }

  Context& context;
  Decisions& decisions;
  bool is_draft = false;
  bool is_first_round = false;
  bool is_traced = false;    ///< See `frontend::Purpose`.
  bool keeps_order = false;  ///< In a call of the user's whose result NumPy lays out as its operands lie.
  bool has_threads = false;  ///< In a kernel that the user's code launches.
  bool in_element = false;   ///< In `call_for_element`.
  const void* parallel_construct = nullptr;
  const Iteration* iteration = nullptr;
  const ast::Stmt* plain_loop = nullptr;  ///< The ordinary form of an element-wise loop is being lowered.
  Objects* rehearsed_updates = nullptr;   ///< If it is set, `x += y` only adds `x` to it.
  bool lowered_iteration = false;         ///< Of a `prange` loop, since the current kernel began.
  std::size_t acting_elements = 0;  ///< How often `call_for_element` has met code that stores or prints.
  /// By the error for reading a variable whose value a parallel loop has lost, the decision that avoids it.
  std::map<std::string, std::pair<const void*, std::string>> lost_values;
  std::set<const ast::Expr*> reset_by_nan;  ///< See `Reduction`.
  std::map<Key, Scalar> widenings;          ///< Seen in loops, and decided on only if lowering fails.
  std::deque<Expression> expressions;
  std::vector<RecentStore> recent_stores;  ///< Each follows the one before it directly.
  std::vector<Postponement> postponements;
  std::vector<std::pair<std::size_t, std::size_t>>
      fillings;  ///< Ranges of instructions. See `fill_postponed`.
  std::deque<Callback> callbacks;
  std::vector<std::pair<Object, Object>> results;  ///< Of reductions, each with the array that holds it.
  std::vector<std::shared_ptr<const ir::Kernel>> kernels;
  std::vector<frontend::Delegation> delegations;
};

/// Calls the user's code for one element of an array. It gives up if that code assigns a variable from
/// outside.
Object call_for_element(State& state, const Object& function, Objects arguments);

/// Runs `action` only to learn about types, and leaves no trace of it.
void rehearse(State& state, const Action& action);
/// A value of that type that is not known at compile time, for a rehearsal or a draft.
Atom unknown(Context& context, ir::Type type);

}  // namespace cudapy::lowering::jit
