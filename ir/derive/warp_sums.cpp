#include "ir/derive/warp_sums.h"

#include <set>

#include "ir/analysis/accesses.h"
#include "ir/analysis/tallies.h"
#include "ir/analysis/traits.h"
#include "ir/passes/atomics/joint_sums.h"
#include "ir/rewrite/rewriter.h"
#include "ir/rewrite/threads.h"

namespace cudapy::ir {
namespace {

constexpr std::int64_t kHalfWarp = kWarpSize / 2;
constexpr std::size_t kMostTogether = 8;

/// Additions of one type to one sort of memory, with only arithmetic between them, wait for each other.
class WarpSummer : public Rewriter {
 public:
  explicit WarpSummer(const Module& module)
      : Rewriter(module, 0), dependence_(source(), nesting(), follows_x), forms_(source()) {
    source().walk(Function::kBody, [&](InstId, const Inst& inst) {
      used_.insert(inst.operands.begin(), inst.operands.end());
    });
  }

 private:
  void rewrite(InstId id) override {
    const Inst& inst = source()[id];
    if (!is_summed(inst)) {
      if (!is_pure(inst.op) && inst.op != Op::Index) {
        flush();
      }
      copy(id, inst);
      return;
    }
    if (!waiting_.empty() &&
        (waiting_.size() == kMostTogether || sort_of(inst) != sort_of(*waiting_.front()))) {
      flush();
    }
    waiting_.push_back(&inst);
  }

  ValueId base_of(const Inst& atomic) const { return place_of(source(), forms_, atomic).base; }
  bool is_shared(const Inst& atomic) const {
    return source().defined_by(base_of(atomic), Op::Address) != nullptr;
  }
  std::pair<Type, bool> sort_of(const Inst& atomic) const {
    return {source().type_of(atomic.result()), is_shared(atomic)};
  }

  bool is_summed(const Inst& inst) const {
    return inst.op == Op::Atomic && inst.attribute_as<AtomicOp>() == AtomicOp::Add &&
           source().type_of(inst.result()) >= Type::F32 && !used_.contains(inst.result()) &&
           dependence_.of({inst.operands[0], inst.operands[1]}) == 0 &&
           (is_shared(inst) || !source()[base_of(inst)].definition);
  }

  ValueId op(Op which, ValueId left, ValueId right) { return out().binary(which, left, right); }
  ValueId all_lanes() { return out().integer(-1, Type::U32); }

  /// In bytes, from the start of its array.
  ValueId distance_of(const Inst& atomic) {
    ValueId distance = op(Op::Mul, map(atomic.operands[1]), out().integer(atomic.access.scale));
    for (ValueId base = atomic.operands[0]; const Inst* moved = source().defined_by(base, Op::PtrAdd);
         base = moved->operands[0]) {
      distance = op(Op::Add, distance, map(moved->operands[1]));
    }
    return op(Op::Add, distance, out().integer(atomic.access.displacement));
  }

  /// Whether each lane has the same addresses as the lane `leader`.
  ValueId agree_with(ValueId leader) {
    ValueId agrees = out().boolean(true);
    std::set<std::vector<Linear::Term>> compared;
    for (const Inst* atomic : waiting_) {
      if (compared.insert(place_of(source(), forms_, *atomic).bytes.terms).second) {
        const ValueId key = out().convert(distance_of(*atomic), is_shared(*atomic) ? Type::U32 : Type::I64);
        agrees = op(Op::And, agrees,
                    op(Op::Eq, key, shuffle(out(), ShuffleMode::Index, all_lanes(), key, leader)));
      }
    }
    return vote(out(), VoteMode::All, all_lanes(), agrees);
  }

  void flush() {
    if (waiting_.empty()) {
      return;
    }
    std::vector<Inst> additions;
    for (const Inst* atomic : waiting_) {
      additions.push_back({.op = Op::Atomic,
                           .attribute = atomic->attribute,
                           .access = atomic->access,
                           .operands = map(atomic->operands)});
    }
    const ValueId spans_warp =
        op(Op::Eq, op(Op::Mod, out().query(Op::BlockDim), out().integer(kWarpSize)), out().integer(0));
    const ValueId leader = out().select(spans_warp, out().integer(0),
                                        op(Op::And, out().query(Op::LaneId), out().integer(kHalfWarp)));
    const ValueId is_whole = op(Op::Eq, out().value(Op::ActiveMask, Type::U32, {}), all_lanes());
    const InstId branch =
        out().open_if(out().choose(is_whole, [&] { return agree_with(leader); }, out().boolean(false)));
    out().fill(out().region_of(branch, 0), [&] {
      add_jointly(out(), additions, spans_warp);
      out().break_to(branch);
    });
    out().fill(out().region_of(branch, 1), [&] {
      for (const Inst& addition : additions) {
        out().value(addition, out().type_of(addition.operands[2]));
      }
      out().break_to(branch);
    });
    waiting_.clear();
  }

  Dependence dependence_;
  LinearForms forms_;
  std::set<ValueId> used_;
  std::vector<const Inst*> waiting_;
};

}  // namespace

void sum_within_warps(Module& module) {
  const Traits traits = find_traits(module);
  if (traits.uses_barriers || traits.uses_warps || traits.uses_shared) {
    module.kernel() = WarpSummer(module).run();
  }
}

}  // namespace cudapy::ir
