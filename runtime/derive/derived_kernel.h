#pragma once

#include <deque>

#include "ir/analysis/memory_uses.h"
#include "ir/derive/own_elements.h"
#include "runtime/derive/staged_adjoint.h"
#include "runtime/variants/geometry.h"

namespace cudapy::runtime {

/// One derivative of a kernel, and what it takes to launch that: stand-ins for the shadows that are not given
/// and for the arrays that an adjoint would change, stacks, and code with no needless atomics. Thread-safe.
class DerivedKernel {
 public:
  using States = std::span<const ShadowState>;

  DerivedKernel(const PreparedKernel& primal, ir::Wanted wanted);

  /// For each of the primal's parameters.
  const std::vector<bool>& read() const { return read_; }

  void launch(const Stream& stream, const LaunchInput& input, ShadowWords shadows, bool sanitize,
              States states);
  std::string listing(Listing what, const ir::Target& target, const LaunchInput* input);

 private:
  using Words = std::vector<ir::Word>;

  struct Plan {
    std::vector<Program*> rounds;  ///< To be launched in order.
    ir::Gatherings gatherings;
    std::vector<ir::ArrayParams> twins;
    std::vector<bool> filled;  ///< For each of the primal's parameters: its unset shadow need not be cleared.
  };

  struct Choice {
    Words params;  ///< Abstract ones.
    Dim3 threads;
    Dim3 block;
    std::vector<bool> consulted;
    std::vector<ShadowState> states;
    bool like_gpu = false;
    bool sanitize = false;
    bool awaits_rounds = false;  ///< It is too small to repay compiling them, unless it is launched often.
    std::shared_ptr<const Plan> plan;
  };

  /// The most that a thread does in a loop with a stack.
  struct Count {
    std::int64_t records = 0;
    std::int64_t nest_iterations = 0;
  };
  using Counts = std::vector<Count>;

  /// For each of the primal's parameters, whether `module` has that use of an array in its group.
  std::vector<bool> find_groups_with(const ir::Module& module, ir::Use least) const;
  Geometry geometry_for(const Geometry& given, const Shape& shape) const;
  /// Up to the stacks.
  Words words_for(const LaunchInput& input, const std::function<ir::Word(std::size_t)>& shadow_of) const;
  std::shared_ptr<const Plan> plan_for(std::span<const ir::Word> words, const Shape& shape,
                                       const ir::Target& target, States states);
  std::shared_ptr<const Plan> plan_of(const ir::Ownership::Verdict& verdict);
  /// Those of `ir::find_sums` that are shadows, of arrays that overlap no written one.
  std::map<std::uint32_t, ir::Type> find_gatherable() const;
  Program& program_of(const ir::UpdateRound& round);
  std::shared_ptr<const Plan> plan_for(std::span<const ir::Word> words, const Shape& shape,
                                       const Stream& stream, bool sanitize, States states = {});
  void run(const Plan& plan, const Stream& stream, const Geometry& geometry, const Shape& shape, Words words,
           bool sanitize) const;
  std::vector<ShadowState> worth_heeding(States states, const LaunchInput& input) const;
  /// Sets the shadows that are unset to zeros, except those that are `filled`.
  void clear_unset(const Stream& stream, const LaunchInput& input, ShadowWords shadows, States states,
                   const std::vector<bool>& filled) const;

  /// Returns false if stages would not save much memory, or cannot be had.
  bool launch_in_stages(const Stream& stream, const LaunchInput& input, const Shape& shape,
                        ShadowWords shadows, const Counts& counts);
  StagedAdjoint* stages_of(std::size_t loop, const LaunchInput& input, ShadowWords shadows);
  /// The fewest threads that a batch can have.
  std::int64_t least_batch(const Shape& shape) const;
  Counts count_records(const Stream& stream, const Geometry& geometry, Words words);
  void launch_in_batches(const Stream& stream, const Geometry& geometry, const Shape& shape, Words words,
                         const Counts& counts, bool sanitize);

  const PreparedKernel& primal_;
  const ir::Wanted wanted_;
  const ir::Derivative derivative_;
  const std::vector<bool> read_;
  const std::vector<bool> changed_;
  std::map<std::uint32_t, std::uint32_t> shadow_params_;  ///< By the primal's parameter.
  std::optional<ir::Module> prepared_;                    ///< Of an adjoint.
  std::optional<ir::Ownership> ownership_;
  std::map<std::uint32_t, ir::Type> gatherable_;
  std::optional<Program> measure_;
  std::vector<bool> changed_by_measure_;
  bool measure_reads_ = false;

  std::mutex mutex_;
  double small_work_ = 0;       ///< The threads of all such launches.
  std::deque<Choice> choices_;  ///< The latest first.
  std::map<ir::UpdateRound, Program> programs_;
  std::map<Words, Counts> counts_;  ///< By the numbers of the launch, if they decide them.
  std::map<std::size_t, std::unique_ptr<StagedAdjoint>>
      staged_;  ///< By the loop that is too long. May be null.
};

}  // namespace cudapy::runtime
