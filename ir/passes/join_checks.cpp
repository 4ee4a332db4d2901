#include "ir/passes/join_checks.h"

#include <algorithm>
#include <set>
#include <utility>

#include "ir/analysis/congruence.h"
#include "ir/rewrite/rewriter.h"

namespace cudapy::ir {
namespace {

/// Each holds its float in a register until it is made.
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
    if (!waiting_.empty() && is_quiet && (needs_held || gives_integer(inst))) {
      held_.push_back(id);
      held_values_.insert(inst.result());
      return;
    }
    const bool joins = checks_floats(source(), inst);
    const bool passes = is_quiet || joins || inst.op == Op::Load || inst.op == Op::Identify;
    if (needs_held || !passes || waiting_.size() == kMaxJoined) {
      write_waiting();
      out().set_location(inst.location);
    }
    if (joins) {
      waiting_.push_back({id, identity_});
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

  /// Such a conversion is cheaper after its check, which rules out NaN.
  bool gives_integer(const Inst& inst) const {
    return inst.op == Op::Convert && is_float(source().type_of(inst.operands[0])) &&
           is_integer(source().type_of(inst.result()));
  }

  void write(InstId id) {
    if (id) {
      out().set_location(source()[id].location);
      copy(id, source()[id]);
    }
  }

  void write_waiting() {
    if (waiting_.empty()) {
      return;
    }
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
    write(identity_);
    waiting_.clear();
    held_values_.clear();
    std::ranges::for_each(std::exchange(held_, {}), [&](InstId id) { write(id); });
  }

  std::vector<Waiting> waiting_;
  std::vector<InstId> held_;  ///< Computations that come after the waiting checks.
  std::set<ValueId> held_values_;
  InstId identity_;  ///< The last `identify` since control last branched.
};

}  // namespace

void join_checks(Module& module) {
  const Function& kernel = module.kernel();
  if (kernel.contains(Function::kBody, [&](const Inst& inst) { return checks_floats(kernel, inst); })) {
    module.kernel() = CheckJoiner(module).run();
  }
}

}  // namespace cudapy::ir
