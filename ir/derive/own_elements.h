// An adjoint updates its shadows by atomic operations. Where no other thread of a launch can touch the
// element, a load and a store do as well. The question is put at the launch, as it is for parallel loops.
//
// The additions of a stencil meet each other, but none meets itself. They can be plain too, if the kernel is
// launched in several *rounds*, each of which makes only some.
#pragma once

#include <set>

#include "ir/analysis/sharing.h"
#include "ir/derive/rounds.h"

namespace cudapy::ir {

/// What a launch may do in the place of atomic operations.
struct Means {
  std::size_t most_rounds = 1;
  std::map<std::uint32_t, Type> sums;  ///< The parameters that may be gathered.
  int cores = 0;                       ///< If each may have a copy of those.
  double fewest_additions = 0;         ///< That repay such copies.
  /// As on a GPU, a thread need not wait for an atomic addition, though it would for a plain one's load.
  bool adds_without_waiting = false;
  bool is_steady = false;         ///< Those in f64 had better have the same bits each time.
  std::set<std::uint32_t> unset;  ///< The shadows that stand for zeros, but whose memory is not set.
  std::set<std::uint32_t> spent;  ///< Those that nothing reads after the launch.
};

class Ownership {
 public:
  /// The module must be prepared, and outlive this.
  explicit Ownership(const Module& adjoint) : module_(adjoint), sharing_(adjoint) {}

  struct Verdict {
    std::vector<UpdateRound> rounds;
    std::set<std::uint32_t> filled;  ///< Of `Means::unset`, those that need not be cleared first.
    std::vector<bool> consulted;     ///< The parameters that this depends on.
  };

  /// See `SharingAnalysis::abstract`.
  std::vector<Word> abstract(std::span<const Word> params) const { return sharing_.abstract(params); }
  /// Takes abstract parameters.
  Verdict judge(std::span<const Word> params, Dim3 threads, Dim3 block, const Means& means) const;

 private:
  const Module& module_;
  SharingAnalysis sharing_;
};

}  // namespace cudapy::ir
