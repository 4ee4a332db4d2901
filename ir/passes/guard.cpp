#include "ir/passes/guard.h"

#include "ir/passes/apply_facts.h"
#include "ir/rewrite/rewriter.h"

namespace cudapy::ir {
namespace {

class Guard : public Rewriter {
 public:
  Guard(const Module& module, const Layout& layout) : Rewriter(module, 0), layout_(layout) {}

 private:
  void rewrite_body() override {
    const Hints hints{.narrow = layout_.narrow_threads, .natural = true};
    ValueId outside = out().boolean(false);
    for (int axis = 0; axis < 3; ++axis) {
      if (layout_.overshoots[axis]) {
        const ValueId index =
            out().value({.op = Op::GlobalIdx, .hints = hints, .attribute = axis}, Type::I64);
        const ValueId count = thread_count(made().params(), axis);
        outside = out().binary(Op::Or, outside, out().hinted(Op::Le, count, index, hints));
      }
    }
    out().when(outside, [&] { out().effect(Op::Return); });
    Rewriter::rewrite_body();
  }

  const Layout& layout_;
};

}  // namespace

void guard_threads(Module& module, const Layout& layout) {
  if (layout.overshoots != std::array<bool, 3>{}) {
    module.kernel() = Guard(module, layout).run();
  }
}

}  // namespace cudapy::ir
