#include "ir/derive/rounds.h"

#include <algorithm>
#include <ranges>

#include "ir/analysis/origins.h"
#include "ir/derive/activity.h"
#include "ir/derive/warp_sums.h"
#include "ir/params.h"
#include "ir/passes/prune.h"
#include "ir/rewrite/rewriter.h"

namespace cudapy::ir {
namespace {

/// Each takes a register or two.
constexpr std::size_t kMostWaiting = 16;

/// Plain updates wait as long as the code runs straight on. Those of one element then become one, and the
/// loads of several come before their stores, so that a thread waits for memory only once.
class RoundWriter : public Rewriter {
 public:
  RoundWriter(const Module& module, const UpdateRound& round)
      : Rewriter(module, 0), round_(round), origins_(module) {}

 private:
  struct Update {
    std::uint32_t group = 0;
    ValueId pointer;
    ValueId offset;
    Access access;
    ValueId value;
    bool adds = false;  ///< Else it stores the value.
    bool clears = false;
  };

  void rewrite_body() override {
    const Values& params = source().params();
    for (const auto [twin, original] : round_.twins) {
      for (std::size_t part = twin; part < array_at(module(), twin).end(); ++part) {
        bind(params[part], map(params[original + part - twin]));
      }
    }
    rewrite_region(Function::kBody);
  }

  void rewrite(InstId id) override {
    const Inst& inst = source()[id];
    if (round_.plain.contains(id) && inst.attribute_as<AtomicOp>() == AtomicOp::Add) {
      add(id, inst);
      return;
    }
    if (is_disturbed_by(inst)) {
      flush();
    }
    if (round_.plain.contains(id) || round_.skipped.contains(id)) {
      const Update update = update_of(inst);
      const ValueId old = out().load(out().type_of(update.value), update.pointer, update.offset, inst.access);
      bind(inst.results, {&old, 1});
      if (round_.plain.contains(id) && !round_.last.contains(id)) {
        waiting_.push_back(update);
      }
      return;
    }
    if (inst.op == Op::Atomic && inst.access.alignment < byte_size(source().type_of(inst.result()))) {
      throw refusal(module(), inst.location,
                    "in reverse mode through a field that is not aligned, and that several threads may read; "
                    "make the dtype with align=True");
    }
    if (round_.sums_within_warps && inst.op == Op::Atomic && inst.attribute_as<AtomicOp>() == AtomicOp::Add &&
        nesting().whole().has_loop && source().type_of(inst.result()) >= Type::F32) {
      add_unless_zero(inst);
    } else {
      copy(id, inst);
    }
  }

  /// A warp skips terms that change nothing, which only -0 is sure to. So a zero gets that sign.
  void add_unless_zero(Inst addition) {
    const ValueId result = addition.result();
    const Type type = source().type_of(result);
    addition.operands = map(addition.operands);
    addition.operands[2] =
        out().unary(Op::Neg, out().binary(Op::Sub, out().constant(type, 0), addition.operands[2]));
    bind(result, out().value(std::move(addition), type));
  }

  /// For an access that may reach several groups, it is one that stands for all.
  std::uint32_t group_of(const Inst& access) const {
    const Origins& from = origins_.of(access.operands[0]);
    return from.loaded || from.params.size() != 1 || round_.groups.empty() ? kAnyGroup
                                                                           : round_.groups[from.params[0]];
  }
  static bool may_overlap(std::uint32_t one, std::uint32_t other) {
    return one == other || one == kAnyGroup || other == kAnyGroup;
  }

  bool is_disturbed_by(const Inst& inst) const {
    if (info(inst.op).shape != Shape::Memory) {
      return !is_pure(inst.op) && inst.op != Op::Index && inst.op != Op::Check;
    }
    const Origins& from = origins_.of(inst.operands[0]);
    return (from.loaded || !from.params.empty()) && std::ranges::any_of(waiting_, [&](const Update& each) {
             return may_overlap(each.group, group_of(inst));
           });
  }

  Update update_of(const Inst& write) const {
    const bool adds = write.op == Op::Atomic && write.attribute_as<AtomicOp>() == AtomicOp::Add;
    return {group_of(write),
            map(write.operands[0]),
            map(write.operands[1]),
            write.access,
            map(write.operands[2]),
            adds,
            !adds};
  }

  /// An adjoint has no use for what an addition gives.
  void add(InstId id, const Inst& inst) {
    Update update = update_of(inst);
    update.adds = !round_.first.contains(id);
    for (Update& earlier : waiting_ | std::views::reverse) {
      if (earlier.pointer == update.pointer && earlier.offset == update.offset &&
          earlier.access == update.access && out().type_of(earlier.value) == out().type_of(update.value)) {
        earlier.value = out().binary(Op::Add, earlier.value, update.value);
        earlier.clears = false;
        return;
      }
      if (!earlier.adds && may_overlap(earlier.group, update.group)) {
        break;
      }
    }
    if (waiting_.size() >= kMostWaiting) {
      flush();
    }
    waiting_.push_back(update);
  }

  void flush() {
    const auto is_alone_before = [&](auto place, auto others) {
      return std::ranges::none_of(
          others, [&](const Update& other) { return may_overlap(other.group, place->group); });
    };
    for (auto each = waiting_.begin(); each != waiting_.end(); ++each) {
      if (is_alone_before(each, std::span(waiting_.begin(), each))) {
        settle(*each);
      }
    }
    // A GPU is slow to store where a load is still under way.
    std::vector<Update> clearings;
    for (auto each = waiting_.begin(); each != waiting_.end(); ++each) {
      if (each->clears && is_alone_before(each, std::span(each + 1, waiting_.end()))) {
        clearings.push_back(*each);
      } else {
        store(*each);
      }
    }
    std::ranges::for_each(clearings, [&](Update& each) { store(each); });
    waiting_.clear();
  }

  /// Makes a store of an addition.
  void settle(Update& update) {
    if (std::exchange(update.adds, false)) {
      const ValueId old =
          out().load(out().type_of(update.value), update.pointer, update.offset, update.access);
      update.value = out().binary(Op::Add, old, update.value);
    }
  }

  void store(Update& update) {
    settle(update);
    out().store(update.pointer, update.offset, update.value, update.access);
  }

  static constexpr std::uint32_t kAnyGroup = UINT32_MAX;

  const UpdateRound& round_;
  const OriginTable origins_;
  std::vector<Update> waiting_;
};

}  // namespace

Module apply_round(const Module& adjoint, const UpdateRound& round) {
  Module module = adjoint;
  module.kernel() = RoundWriter(adjoint, round).run();
  prune(module);
  if (!round.gatherings.empty()) {
    gather_sums(module, round.gatherings);
  }
  if (round.sums_within_warps) {
    sum_within_warps(module);
  }
  return module;
}

}  // namespace cudapy::ir
