#include "ir/derive/warp_sums.h"

#include <algorithm>
#include <bit>
#include <set>

#include "ir/analysis/accesses.h"
#include "ir/analysis/tallies.h"
#include "ir/analysis/traits.h"
#include "ir/rewrite/rewriter.h"
#include "ir/rewrite/threads.h"

namespace cudapy::ir {
namespace {

constexpr std::int64_t kHalfWarp = kWarpSize / 2;
constexpr std::size_t kMostTogether = 8;

/// Additions of one type to one sort of memory, with only arithmetic between them, wait for each other. Their
/// sums then share shuffles, and end in different lanes, which all add at once.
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
    const ValueId lane = out().query(Op::LaneId);
    const ValueId is_whole = op(Op::Eq, out().value(Op::ActiveMask, Type::U32, {}), all_lanes());
    const ValueId agree = out().choose(
        is_whole, [&] { return agree_with(op(Op::And, lane, out().integer(kHalfWarp))); },
        out().boolean(false));
    const InstId branch = out().open_if(agree);
    out().fill(out().region_of(branch, 0), [&] {
      add_together(lane);
      out().break_to(branch);
    });
    out().fill(out().region_of(branch, 1), [&] {
      for (const Inst* atomic : waiting_) {
        add(*atomic, map(atomic->operands), atomic->access);
      }
      out().break_to(branch);
    });
    waiting_.clear();
  }

  void add(const Inst& model, Values operands, Access access) {
    out().value(
        {.op = Op::Atomic, .attribute = model.attribute, .access = access, .operands = std::move(operands)},
        source().type_of(model.result()));
  }

  /// At each step a lane keeps half of the sums, and gives the others to a lane that keeps those.
  void add_together(ValueId lane) {
    const Inst& model = *waiting_.front();
    const Type type = source().type_of(model.result());
    Values sums;
    std::ranges::transform(waiting_, std::back_inserter(sums),
                           [&](const Inst* atomic) { return map(atomic->operands[2]); });
    sums.resize(std::bit_ceil(sums.size()), out().constant(type, 0));
    const std::int64_t lanes_for_each = kHalfWarp / std::ssize(sums);
    const auto from_lane = [&](ValueId value, std::int64_t step) {
      return shuffle(out(), ShuffleMode::Xor, all_lanes(), value, out().integer(step));
    };
    for (std::int64_t step = kHalfWarp / 2; step > 0; step /= 2) {
      const ValueId is_upper = op(Op::Ne, op(Op::And, lane, out().integer(step)), out().integer(0));
      const std::size_t half = sums.size() / 2;
      for (std::size_t i = 0; i < std::max<std::size_t>(half, 1); ++i) {
        const ValueId kept = out().select(is_upper, sums[i + half], sums[i]);
        sums[i] = op(Op::Add, kept, from_lane(out().select(is_upper, sums[i], sums[i + half]), step));
      }
      sums.resize(std::max<std::size_t>(half, 1));
    }
    const ValueId is_one = agree_with(out().integer(0));
    const ValueId sum = out().select(is_one, op(Op::Add, sums[0], from_lane(sums[0], kHalfWarp)), sums[0]);
    const ValueId place = out().select(is_one, lane, op(Op::And, lane, out().integer(kHalfWarp - 1)));

    ValueId base = map(base_of(model));
    ValueId distance = distance_of(model);
    ValueId has_sum = op(Op::Eq, place, out().integer(0));
    for (std::int64_t i = 1; i < std::ssize(waiting_); ++i) {
      const ValueId has_this = op(Op::Eq, place, out().integer(i * lanes_for_each));
      base = out().select(has_this, map(base_of(*waiting_[i])), base);
      distance = out().select(has_this, distance_of(*waiting_[i]), distance);
      has_sum = op(Op::Or, has_sum, has_this);
    }
    out().when(has_sum, [&] {
      if (waiting_.size() == 1) {
        add(model, {map(model.operands[0]), map(model.operands[1]), sum}, model.access);
      } else {
        add(model, {out().value(Op::PtrAdd, Type::Ptr, {base, distance}), out().integer(0), sum},
            Access::of_element(type));
      }
    });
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
