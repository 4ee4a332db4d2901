#include "ir/passes/rebase_loops.h"

#include <algorithm>

#include "ir/analysis/flow.h"
#include "ir/analysis/invariance.h"
#include "ir/analysis/linear.h"
#include "ir/rewrite/recompute.h"
#include "ir/rewrite/rewriter.h"

namespace cudapy::ir {
namespace {

constexpr std::int64_t kMaxConstantSpan = 1 << 20;

class LoopRebaser : public Rewriter {
 public:
  explicit LoopRebaser(const Module& module)
      : Rewriter(module, 0), forms_(source()), invariant_(find_invariants(source())) {}

 private:
  Linear span_of(const Inst& loop) const {
    return forms_[loop.operands[1]].plus(forms_[loop.operands[0]], -1);
  }

  /// The new counter must fit 32 bits too, as it does if the old one never was negative.
  bool is_window(const Inst& loop) const {
    if (loop.op != Op::For || !loop.hints.narrow || invariant_[loop.operands[0].index] ||
        !invariant_[loop.operands[2].index]) {
      return false;
    }
    const Linear span = span_of(loop);
    const auto is_invariant = [&](const Linear::Term& term) { return invariant_[term.first.index]; };
    return span.terms.empty() ? -kMaxConstantSpan < span.constant && span.constant < kMaxConstantSpan
                              : loop.hints.natural && std::ranges::all_of(span.terms, is_invariant);
  }

  void rewrite(InstId id) override {
    const Inst& loop = source()[id];
    if (!is_window(loop)) {
      copy(id, loop);
      return;
    }
    ValueId span = Recomputer(out(), source(), [&](ValueId value) { return map(value); })(span_of(loop));
    span = loop.hints.natural ? out().binary(Op::Max, span, out().integer(0)) : span;
    const InstId fresh =
        out().open_for(out().integer(0), span, map(loop.operands[2]), map(initial_values(loop)));
    made()[fresh].hints = {.narrow = true, .natural = loop.hints.regular, .regular = loop.hints.regular};
    send_breaks(id, {Op::Break, fresh});
    send_continues(id, {Op::Continue, fresh});
    const Values params = made()[out().region_of(fresh)].params;
    const Values results = made()[fresh].results;
    for (std::size_t i = 0; i < results.size(); ++i) {
      made()[params[i + 1]].narrow = source()[carried_values(source(), loop)[i]].narrow;
      made()[results[i]].narrow = source()[loop.results[i]].narrow;
    }
    made()[params[0]].narrow = true;
    out().fill(out().region_of(fresh), [&] {
      bind(source()[loop.regions[0]].params, params);
      bind(counter_of(source(), loop), out().hinted(Op::Add, map(loop.operands[0]), params[0],
                                                    {.narrow = true, .natural = loop.hints.natural}));
      rewrite_region(loop.regions[0]);
    });
    bind(loop.results, results);
  }

  LinearForms forms_;
  std::vector<bool> invariant_;
};

}  // namespace

void rebase_loops(Module& module) {
  if (Nesting(module.kernel()).whole().has_loop) {
    module.kernel() = LoopRebaser(module).run();
  }
}

}  // namespace cudapy::ir
