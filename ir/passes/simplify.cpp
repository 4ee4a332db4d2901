#include "ir/passes/simplify.h"

#include <algorithm>

#include "ir/rewrite/rewriter.h"

namespace cudapy::ir {
namespace {

constexpr std::int64_t kMaxFlattenedSize = 32;

bool is_flat(const Function& function, InstId id);

bool is_cheap(const Function& function, InstId id) {
  const Inst& inst = function[id];
  switch (inst.op) {
    case Op::If:
      return is_flat(function, id);
    case Op::Div:
    case Op::Sqrt:
    case Op::Math:
      return false;
    case Op::FloorDiv:
    case Op::Mod:
      return function.constant(inst.operands[1]).has_value();
    default:
      return is_pure(inst.op);
  }
}

bool is_flat(const Function& function, InstId id) {
  return std::ranges::all_of(function[id].regions, [&](RegionId arm) {
    const std::vector<InstId>& insts = function[arm].insts;
    return function.exit_of(arm).target == id &&
           std::all_of(insts.begin(), insts.end() - 1,
                       [&](InstId inner) { return is_cheap(function, inner); });
  });
}

class Canonicalizer : public Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  void rewrite(InstId id) override {
    const Inst& inst = source()[id];
    if (inst.op == Op::If && only_chooses(source(), nesting(), id)) {
      flatten(inst);
    } else if (const ValueId query = spelled_query(inst)) {
      bind(inst.result(), query);
    } else {
      copy(id, inst);
    }
  }

  void flatten(const Inst& branch) {
    for (const RegionId arm : branch.regions) {
      const std::span<const InstId> insts = source()[arm].insts;
      rewrite_all(insts.first(insts.size() - 1));
    }
    const Values if_true = map(source().exit_of(branch.regions[0]).operands);
    const Values if_false = map(source().exit_of(branch.regions[1]).operands);
    for (std::size_t i = 0; i < branch.results.size(); ++i) {
      bind(branch.results[i], out().select(map(branch.operands[0]), if_true[i], if_false[i]));
    }
  }

  /// The axis of `value`, if it is the product of the queries `op` and `blockdim` on one axis.
  std::optional<std::int64_t> axis_times_block(const Inst* product, Op op) const {
    for (int side = 0; product != nullptr && side < 2; ++side) {
      const Inst* query = source().defined_by(product->operands[side], op);
      const Inst* block = source().defined_by(product->operands[1 - side], Op::BlockDim);
      if (query != nullptr && block != nullptr && query->attribute == block->attribute) {
        return query->attribute;
      }
    }
    return std::nullopt;
  }

  // A kernel that reads `griddim` is launched in whole blocks, so both spellings give the same number.
  ValueId spelled_query(const Inst& inst) {
    if (inst.op == Op::Mul) {
      const std::optional<std::int64_t> axis = axis_times_block(&inst, Op::GridDim);
      return axis ? out().query(Op::GlobalSize, static_cast<int>(*axis)) : ValueId{};
    }
    for (int side = 0; inst.op == Op::Add && side < 2; ++side) {
      const Inst* thread = source().defined_by(inst.operands[side], Op::ThreadIdx);
      const Inst* product = source().defined_by(inst.operands[1 - side], Op::Mul);
      if (thread != nullptr && axis_times_block(product, Op::BlockIdx) == thread->attribute) {
        return out().query(Op::GlobalIdx, static_cast<int>(thread->attribute));
      }
    }
    return {};
  }
};

}  // namespace

bool only_chooses(const Function& function, const Nesting& nesting, InstId branch) {
  return nesting[branch].size <= kMaxFlattenedSize && is_flat(function, branch);
}

void simplify(Module& module) { rewrite_functions<Rewriter>(module); }

void canonicalize(Module& module) { rewrite_functions<Canonicalizer>(module); }

}  // namespace cudapy::ir
