#include "ir/derive/warp_sums.h"

#include <set>

#include "ir/analysis/dependence.h"
#include "ir/analysis/tallies.h"
#include "ir/analysis/traits.h"
#include "ir/rewrite/rewriter.h"
#include "ir/rewrite/threads.h"

namespace cudapy::ir {
namespace {

constexpr std::int64_t kHalfWarp = kWarpSize / 2;

class WarpSummer : public Rewriter {
 public:
  explicit WarpSummer(const Module& module)
      : Rewriter(module, 0), dependence_(source(), nesting(), follows_x) {
    source().walk(Function::kBody, [&](InstId, const Inst& inst) {
      used_.insert(inst.operands.begin(), inst.operands.end());
    });
  }

 private:
  void rewrite(InstId id) override {
    const Inst& inst = source()[id];
    const bool adds = inst.op == Op::Atomic && inst.attribute_as<AtomicOp>() == AtomicOp::Add &&
                      source().type_of(inst.result()) >= Type::F32 && !used_.contains(inst.result());
    const ValueId key =
        adds && dependence_.of({inst.operands[0], inst.operands[1]}) == 0 ? key_of(inst) : ValueId();
    if (key) {
      add_together(inst, key);
    } else {
      copy(id, inst);
    }
  }

  /// The distance into the array, if there is just one.
  ValueId key_of(const Inst& atomic) {
    ValueId key = out().binary(Op::Mul, map(atomic.operands[1]), out().integer(atomic.access.scale));
    ValueId base = atomic.operands[0];
    while (const Inst* moved = source().defined_by(base, Op::PtrAdd)) {
      key = out().binary(Op::Add, key, map(moved->operands[1]));
      base = moved->operands[0];
    }
    if (source().defined_by(base, Op::Address) != nullptr) {
      return out().convert(key, Type::U32);
    }
    return source()[base].definition ? ValueId() : key;
  }

  void add_together(Inst atomic, ValueId key) {
    const ValueId all = out().integer(-1, Type::U32);
    const ValueId lane = out().query(Op::LaneId);
    const ValueId leader = out().binary(Op::And, lane, out().integer(kHalfWarp));
    const ValueId is_whole = out().binary(Op::Eq, out().value(Op::ActiveMask, Type::U32, {}), all);
    const ValueId agree = out().choose(
        is_whole,
        [&] {
          const ValueId leaders = shuffle(out(), ShuffleMode::Index, all, key, leader);
          return vote(out(), VoteMode::All, all, out().binary(Op::Eq, key, leaders));
        },
        out().boolean(false));
    atomic.operands = map(atomic.operands);
    atomic.operands[2] = out().choose(
        agree,
        [&] {
          ValueId sum = atomic.operands[2];
          for (std::int64_t step = 1; step < kHalfWarp; step *= 2) {
            sum = out().binary(Op::Add, sum, shuffle(out(), ShuffleMode::Xor, all, sum, out().integer(step)));
          }
          return sum;
        },
        atomic.operands[2]);
    const ValueId leads = out().binary(Op::Eq, lane, leader);
    const Type type = out().type_of(atomic.operands[2]);
    out().when(out().binary(Op::Or, leads, out().unary(Op::Not, agree)),
               [&] { out().value(std::move(atomic), type); });
  }

  Dependence dependence_;
  std::set<ValueId> used_;
};

}  // namespace

void sum_within_warps(Module& module) {
  const Traits traits = find_traits(module);
  if (traits.uses_barriers || traits.uses_warps || traits.uses_shared) {
    module.kernel() = WarpSummer(module).run();
  }
}

}  // namespace cudapy::ir
