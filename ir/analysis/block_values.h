// Much of what a block does with shared memory depends only on its threads' places in it, so the compiler can
// try every thread.
#pragma once

#include <bitset>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <vector>

#include "ir/analysis/dependence.h"
#include "ir/module.h"

namespace cudapy::ir {

using Threads = std::bitset<1024>;
/// A value in each thread. One word stands for all, and none for a value that is not known.
using Column = std::vector<Word>;

inline Word at(const Column& column, std::size_t thread) { return column[column.size() == 1 ? 0 : thread]; }

/// The seed for a `Dependence` that finds what may differ among the threads of a block.
Dependence::Mask differs_in_block(const Inst& inst);

/// Works out, when asked, the integers and bools that follow from a thread's place in its block and from
/// bound counters. An `index` only wraps.
class BlockValues {
 public:
  /// Adds to `work` a step for each word that it computes.
  BlockValues(const Function& kernel, const Dim3& block, std::int64_t& work)
      : kernel_(kernel), block_(block), work_(work) {}

  void bind(ValueId counter, Column column);
  const Column& of(ValueId value, int depth = 0);
  Threads everyone() const { return ~Threads() >> (Threads().size() - block_.volume()); }

  using Visit = std::function<void(InstId, const Threads&)>;
  /// Visits each instruction that has no regions, with the threads that may come to it, until the work passes
  /// `limit`.
  void walk(const Nesting& nesting, std::int64_t limit, const Visit& visit);

 private:
  Column compute(ValueId value, int depth);
  Column places(const Inst& query) const;
  Column folded(const Inst& inst, int depth);
  Threads taking(const Inst& branch, int arm);

  const Function& kernel_;
  Dim3 block_;
  std::int64_t& work_;
  std::map<ValueId, Column> known_;
};

}  // namespace cudapy::ir
