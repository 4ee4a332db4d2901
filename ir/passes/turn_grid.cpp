#include "ir/passes/turn_grid.h"

#include "ir/rewrite/rewriter.h"

namespace cudapy::ir {
namespace {

class GridTurner : public Rewriter {
 public:
  explicit GridTurner(const Module& module) : Rewriter(module, 0) {}

 private:
  void rewrite_body() override {
    out().effect(Op::Identify, {global_index(0, {}), global_index(1, {})});
    Rewriter::rewrite_body();
  }

  void rewrite(InstId id) override {
    Inst inst = source()[id];
    if (inst.op == Op::GlobalIdx && inst.attribute < 2) {
      bind(inst.result(), global_index(inst.attribute, inst.hints));
      return;
    }
    if ((inst.op == Op::BlockIdx || inst.op == Op::GridDim) && inst.attribute < 2) {
      inst.attribute = 1 - inst.attribute;
    }
    copy(id, inst);
  }

  ValueId global_index(std::int64_t axis, Hints hints) const {
    const auto query = [&](Op op, std::int64_t along) {
      return out().value({.op = op, .hints = hints, .attribute = along}, Type::I64);
    };
    const ValueId block = query(Op::BlockIdx, 1 - axis);
    const ValueId first = out().hinted(Op::Mul, block, query(Op::BlockDim, axis), hints);
    return out().hinted(Op::Add, first, query(Op::ThreadIdx, axis), hints);
  }
};

}  // namespace

void turn_grid(Module& module) { module.kernel() = GridTurner(module).run(); }

}  // namespace cudapy::ir
