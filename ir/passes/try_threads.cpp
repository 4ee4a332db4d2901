#include "ir/passes/try_threads.h"

#include <set>

#include "ir/analysis/block_values.h"
#include "ir/rewrite/rewriter.h"

namespace cudapy::ir {
namespace {

/// Some milliseconds.
constexpr std::int64_t kMaxWork = 500'000;

std::set<InstId> find_needless_indices(const Function& kernel, const Dim3& block) {
  std::set<InstId> needless;
  std::int64_t work = 0;
  BlockValues values(kernel, block, work);
  values.walk(Nesting(kernel), kMaxWork, [&](InstId id, const Threads& present) {
    const Inst& inst = kernel[id];
    const std::optional<Word> extent =
        inst.op == Op::Index ? kernel.constant(inst.operands[1]) : std::nullopt;
    if (!extent || static_cast<std::int64_t>(*extent) < 0) {
      return;
    }
    const Column& index = values.of(inst.operands[0]);
    bool is_inside = !index.empty();
    for (std::int64_t thread = 0; thread < block.volume() && is_inside; ++thread) {
      is_inside = !present[thread] || at(index, thread) < *extent;
    }
    if (is_inside) {
      needless.insert(id);
    }
  });
  return needless;
}

class IndexRemover : public Rewriter {
 public:
  IndexRemover(const Module& module, const std::set<InstId>& needless, Remarks& remarks)
      : Rewriter(module, 0), needless_(needless), remarks_(remarks) {}

 private:
  void rewrite(InstId id) override {
    const Inst& inst = source()[id];
    if (!needless_.contains(id)) {
      copy(id, inst);
      return;
    }
    if (may_fail(inst)) {
      remarks_.push_back(
          {inst.location, "a bounds check is dropped, since each thread of a block passes it"});
    }
    bind(inst.result(), map(inst.operands[0]));
  }

  const std::set<InstId>& needless_;
  Remarks& remarks_;
};

}  // namespace

void try_threads(Module& module, Remarks& remarks) {
  if (!module.schedule.block) {
    return;
  }
  if (const std::set<InstId> needless = find_needless_indices(module.kernel(), *module.schedule.block);
      !needless.empty()) {
    module.kernel() = IndexRemover(module, needless, remarks).run();
  }
}

}  // namespace cudapy::ir
