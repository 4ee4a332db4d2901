#include "ir/passes/join_checks.h"

#include <algorithm>
#include <set>
#include <utility>

#include "ir/analysis/congruence.h"
#include "ir/rewrite/rewriter.h"

namespace cudapy::ir {
namespace {

/// Each holds its number in a register until it is made.
constexpr std::size_t kMaxJoined = 8;

bool only_compares_floats(const Function& function, ValueId condition) {
  if (const Inst* both = function.defined_by(condition, Op::And)) {
    return only_compares_floats(function, both->operands[0]) &&
           only_compares_floats(function, both->operands[1]);
  }
  const InstId maker = function[condition].definition;
  return maker && info(function[maker].op).shape == Shape::Compare &&
         is_float(function.type_of(function[maker].operands[0]));
}

bool checks_floats(const Function& function, const Inst& inst) {
  return inst.op == Op::Check && only_compares_floats(function, inst.operands[0]);
}

class CheckJoiner : public Rewriter {
 public:
  explicit CheckJoiner(const Module& module) : Rewriter(module, 0) {}

 private:
  struct Waiting {
    InstId check;
    InstId identity;  ///< The `identify` that it came after, if any.
  };

  void rewrite(InstId id) override {
    const Inst& inst = source()[id];
    const bool needs_held =
        std::ranges::any_of(inst.operands, [&](ValueId value) { return held_values_.contains(value); });
    const bool is_quiet = is_computation(inst) && !may_fail(inst);
    if (!waiting_.empty() && is_quiet && (needs_held || should_follow(inst))) {
      held_.push_back(id);
      held_values_.insert(inst.result());
      return;
    }
    const bool is_index = inst.op == Op::Index && may_fail(inst);
    const bool joins = is_index || checks_floats(source(), inst);
    // A load may rest on a bounds check.
    const bool passes =
        is_quiet || inst.op == Op::Identify ||
        (joins ? is_index == waits_for_indices() : inst.op == Op::Load && !waits_for_indices());
    if (needs_held || !passes || waiting_.size() == kMaxJoined) {
      write_waiting();
      out().set_location(inst.location);
    }
    if (joins) {
      waiting_.push_back({id, identity_});
      held_values_.insert(inst.results.begin(), inst.results.end());
      return;
    }
    // The `identify` that holds elsewhere is not known, so a check there is not moved past another.
    if (inst.op == Op::Identify && !identity_) {
      write_waiting();
    }
    identity_ = inst.op == Op::Identify
                    ? id
                    : (inst.regions.empty() && info(inst.op).shape != Shape::Exit ? identity_ : InstId{});
    copy(id, inst);
  }

  /// A conversion is cheaper once NaN is ruled out, and a divisor may have been proved positive only where
  /// the checks pass.
  bool should_follow(const Inst& inst) const {
    const bool gives_integer = inst.op == Op::Convert && is_float(source().type_of(inst.operands[0])) &&
                               is_integer(source().type_of(inst.result()));
    return gives_integer || inst.op == Op::FloorDiv || inst.op == Op::Mod;
  }

  void write(InstId id) {
    if (id) {
      out().set_location(source()[id].location);
      copy(id, source()[id]);
    }
  }

  bool waits_for_indices() const { return !waiting_.empty() && source()[waiting_[0].check].op == Op::Index; }

  void write_waiting() {
    if (waiting_.empty()) {
      return;
    }
    if (waiting_.size() == 1) {
      write(waiting_[0].identity);
      write(waiting_[0].check);
    } else if (waits_for_indices()) {
      write_indices();
    } else {
      write_float_checks();
    }
    write(identity_);
    waiting_.clear();
    held_values_.clear();
    std::ranges::for_each(std::exchange(held_, {}), [&](InstId id) { write(id); });
  }

  void write_indices() {
    ValueId all = out().boolean(true);
    Values indices;
    Values results;
    for (const Waiting& each : waiting_) {
      const Inst& check = source()[each.check];
      const Type type = check.hints.narrow ? Type::U32 : Type::U64;
      indices.push_back(map(check.operands[0]));
      results.push_back(check.result());
      const ValueId extent = out().convert(map(check.operands[1]), type);
      all = out().binary(Op::And, all, out().binary(Op::Lt, out().convert(indices.back(), type), extent));
    }
    const InstId branch = out().open_if(all);
    out().fill(out().region_of(branch, 0), [&] { out().break_to(branch, indices); });
    out().fill(out().region_of(branch, 1), [&] {
      for (const Waiting& each : waiting_) {
        write(each.identity);
        write(each.check);
      }
      out().break_to(branch, map(results));
    });
    bind(results, add_results_like(branch, results));
    for (const Waiting& each : waiting_) {
      made()[map(source()[each.check].result())].narrow = source()[each.check].hints.narrow;
    }
  }

  void write_float_checks() {
    ValueId all = out().boolean(true);
    for (const Waiting& each : waiting_) {
      all = out().binary(Op::And, all, map(source()[each.check].operands[0]));
    }
    out().when(out().unary(Op::Not, all), [&] {
      for (const Waiting& each : std::span(waiting_).first(waiting_.size() - 1)) {
        write(each.identity);
        write(each.check);
      }
      write(waiting_.back().identity);
      const Inst& last = source()[waiting_.back().check];
      out().set_location(last.location);
      out().effect(Op::Fail, map(std::span(last.operands).subspan(1)), last.attribute);
    });
  }

  std::vector<Waiting> waiting_;
  std::vector<InstId> held_;  ///< Computations that come after the waiting checks.
  std::set<ValueId> held_values_;
  InstId identity_;  ///< The last `identify` since control last branched.
};

}  // namespace

void join_checks(Module& module) {
  if (module.kernel().contains(Function::kBody, may_fail)) {
    module.kernel() = CheckJoiner(module).run();
  }
}

}  // namespace cudapy::ir
