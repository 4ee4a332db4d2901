#include "ir/passes/widen/interior.h"

#include <algorithm>
#include <unordered_map>

#include "ir/analysis/flow.h"
#include "ir/analysis/invariance.h"
#include "ir/fold.h"
#include "ir/rewrite/rewriter.h"

namespace cudapy::ir {
namespace {

// Forms are exact only modulo 2**64. A test passes for a value below `kTestLimit`, and small factors keep the
// values across a box within much less of each other, so none of them can have wrapped.
constexpr std::int64_t kTestLimit = std::int64_t{1} << 62;
constexpr std::int64_t kMaxFactor = std::int64_t{1} << 20;
constexpr std::size_t kMaxBounds = 24;
/// The sample's middle leaves out this fraction at each end of each axis.
constexpr std::int64_t kBorderFraction = 16;

/// What an instruction gives in the interior: a truth, or `operand + multiple * modulus`.
struct Outcome {
  std::optional<bool> truth;
  ValueId operand;
  std::int64_t multiple = 0;
};

class Assumer {
 public:
  Assumer(const Function& kernel, const Sample& sample)
      : kernel_(kernel),
        sample_(sample),
        forms_(kernel, LinearForms::Eager::No),
        words_(evaluate_invariants(kernel, sample.params)),
        truths_(kernel.values.size()) {
    visit_region(Function::kBody);
  }

  const std::unordered_map<std::uint32_t, Outcome>& outcomes() const { return outcomes_; }
  const LinearForms& forms() const { return forms_; }
  const std::vector<HalfSpace>& bounds() const { return bounds_; }

 private:
  void visit_region(RegionId region) {
    for (const InstId id : kernel_[region].insts) {
      const Inst& inst = kernel_[id];
      forms_.visit(inst);
      if (const std::optional<Outcome> outcome = decide(inst)) {
        record(id, inst, *outcome);
      }
      const std::optional<bool> taken = inst.op == Op::If ? truths_[inst.operands[0].index] : std::nullopt;
      for (std::size_t i = 0; i < inst.regions.size(); ++i) {
        if (!taken || *taken == (i == 0)) {
          visit_region(inst.regions[i]);
        }
      }
    }
  }

  void record(InstId id, const Inst& inst, const Outcome& outcome) {
    outcomes_[id.index] = outcome;
    truths_[inst.result().index] = outcome.truth;
    if (outcome.operand) {
      forms_.equate(inst.result(),
                    forms_[outcome.operand].plus(forms_[inst.operands.back()], outcome.multiple));
    }
  }

  std::optional<Outcome> decide(const Inst& inst) {
    if (inst.operands.empty() || inst.results.size() != 1 || !inst.regions.empty()) {
      return std::nullopt;
    }
    if (kernel_.type_of(inst.operands[0]) == Type::Bool) {
      return decide_logic(inst);
    }
    if (inst.operands.size() != 2 || kernel_.type_of(inst.operands[0]) != Type::I64) {
      return std::nullopt;
    }
    const Linear& left = forms_[inst.operands[0]];
    const Linear& right = forms_[inst.operands[1]];
    if (inst.op == Op::Index || (inst.op == Op::Mod && inst.hints.narrow)) {
      for (const std::int64_t multiple : {0, 1, -1}) {
        const Linear moved = left.plus(right, multiple);
        if ((multiple == 0 || inst.op == Op::Mod) && assume({moved, right.plus(moved, -1).plus(-1)})) {
          return Outcome{.operand = inst.operands[0], .multiple = multiple};
        }
      }
      return std::nullopt;
    }
    // Otherwise the difference of the operands might not fit.
    return inst.hints.narrow || inst.hints.natural ? decide_order(inst, right.plus(left, -1)) : std::nullopt;
  }

  std::optional<Outcome> decide_logic(const Inst& inst) const {
    const std::optional<bool> first = truths_[inst.operands.front().index];
    const std::optional<bool> second = truths_[inst.operands.back().index];
    if (inst.op == Op::Select && first) {
      return Outcome{.operand = inst.operands[*first ? 1 : 2]};
    }
    if (inst.op == Op::Not && first) {
      return Outcome{.truth = !*first};
    }
    const bool decisive = inst.op == Op::Or;
    if ((inst.op == Op::And || inst.op == Op::Or) &&
        (first == decisive || second == decisive || (first && second))) {
      return Outcome{.truth = first == decisive || second == decisive ? decisive : !decisive};
    }
    return std::nullopt;
  }

  /// `gap` is the right operand less the left.
  std::optional<Outcome> decide_order(const Inst& inst, const Linear& gap) {
    const auto rises_by = [&](std::int64_t least) { return assume({gap.plus(-least)}); };
    const auto falls_by = [&](std::int64_t least) { return assume({Linear::number(-least).plus(gap, -1)}); };
    switch (inst.op) {
      case Op::Lt:
      case Op::Le: {
        const std::int64_t strict = inst.op == Op::Lt ? 1 : 0;
        const bool holds = rises_by(strict);
        return holds || falls_by(1 - strict) ? std::optional(Outcome{.truth = holds}) : std::nullopt;
      }
      case Op::Eq:
      case Op::Ne:
        return rises_by(1) || falls_by(1) ? std::optional(Outcome{.truth = inst.op == Op::Ne}) : std::nullopt;
      case Op::Min:
      case Op::Max: {
        const bool left_is_less = rises_by(0);
        const ValueId chosen = inst.operands[left_is_less == (inst.op == Op::Min) ? 0 : 1];
        return left_is_less || falls_by(0) ? std::optional(Outcome{.operand = chosen}) : std::nullopt;
      }
      default:
        return std::nullopt;
    }
  }

  /// Assumes that none of the forms is negative, if that holds across the sample's middle.
  bool assume(std::initializer_list<Linear> forms) {
    std::vector<HalfSpace> wanted;
    for (const Linear& form : forms) {
      const std::optional<HalfSpace> space = half_space(form);
      if (!space || (space->factors[0] == 0 && space->factors[1] == 0) || least_in_middle(*space) < 0) {
        return false;
      }
      wanted.push_back(*space);
    }
    if (bounds_.size() >= kMaxBounds) {
      return false;
    }
    for (const HalfSpace& space : wanted) {
      add_bound(space);
    }
    return true;
  }

  void add_bound(const HalfSpace& space) {
    const auto parallel = std::ranges::find_if(bounds_, [&](const HalfSpace& other) {
      return other.factors == space.factors && other.rest.terms == space.rest.terms;
    });
    if (parallel == bounds_.end()) {
      bounds_.push_back(space);
    } else {
      parallel->rest.constant = std::min(parallel->rest.constant, space.rest.constant);
    }
  }

  /// The counter's least or greatest value.
  std::optional<Linear> extreme(const Inst& loop, bool greatest) const {
    const Linear& start = forms_[loop.operands[0]];
    const Linear& stop = forms_[loop.operands[1]];
    const Linear& step = forms_[loop.operands[2]];
    const bool falls = step.terms.empty() && step.constant < 0;
    if (!loop.hints.narrow || (!falls && !loop.hints.regular)) {
      return std::nullopt;
    }
    if (greatest == falls) {
      return start;
    }
    const Linear span = stop.plus(start, -1).plus(falls ? 1 : -1);
    const bool exact = span.terms.empty() && step.terms.empty() && step.constant != 0;
    return start.plus(exact ? Linear::number(span.constant / step.constant * step.constant) : span);
  }

  /// Puts each counter at the end that makes the form least. Later values are replaced first, since the
  /// bounds of a loop hold only earlier ones.
  std::optional<HalfSpace> half_space(Linear form) const {
    HalfSpace space;
    while (!form.terms.empty()) {
      const auto [value, factor] = form.terms.back();
      form.terms.pop_back();
      const Inst* loop = kernel_.defined_by(value, Op::For);
      const Inst* index = kernel_.defined_by(value, Op::GlobalIdx);
      const bool is_counter = loop != nullptr && counter_of(kernel_, *loop) == value;
      const std::optional<Linear> end = is_counter ? extreme(*loop, factor < 0) : std::nullopt;
      if (words_[value.index]) {
        space.rest = space.rest.plus(Linear::of(value), factor);
      } else if (factor <= -kMaxFactor || factor >= kMaxFactor || (index == nullptr && !end)) {
        return std::nullopt;
      } else if (end) {
        form = form.plus(*end, factor);
      } else {
        space.factors[index->attribute] += factor;
      }
    }
    space.rest.constant = form.constant;
    const bool small = form.constant > -kTestLimit / 4 && form.constant < kTestLimit / 4;
    return small ? std::optional(space) : std::nullopt;
  }

  Wide least_in_middle(const HalfSpace& space) const {
    Word sum = space.rest.constant;
    for (const auto& [value, factor] : space.rest.terms) {
      sum += words_[value.index].value_or(0) * static_cast<Word>(factor);
    }
    Wide least = number_of(Type::I64, sum);
    for (int axis = 0; axis < 3; ++axis) {
      const std::int64_t border = sample_.threads[axis] / kBorderFraction;
      least +=
          Wide{space.factors[axis]} * (space.factors[axis] > 0 ? border : sample_.threads[axis] - 1 - border);
    }
    return least < kTestLimit / 2 ? least : -1;
  }

  const Function& kernel_;
  const Sample& sample_;
  LinearForms forms_;
  std::vector<std::optional<Word>> words_;
  std::vector<std::optional<bool>> truths_;
  std::unordered_map<std::uint32_t, Outcome> outcomes_;
  std::vector<HalfSpace> bounds_;
};

class InteriorWriter : public Rewriter {
 public:
  InteriorWriter(const Module& module, NumberingBuilder& out, const Assumer& assumer)
      : Rewriter(module, out), assumer_(assumer) {}

 private:
  void rewrite(InstId id) override {
    const Inst& inst = source()[id];
    const auto found = assumer_.outcomes().find(id.index);
    if (found == assumer_.outcomes().end()) {
      copy(id, inst);
    } else if (const Outcome& outcome = found->second; outcome.truth) {
      bind(inst.result(), out().boolean(*outcome.truth));
    } else {
      bind(inst.result(), outcome.multiple == 0 ? map(outcome.operand) : unwrapped(inst, outcome.multiple));
    }
  }

  /// `(x + n - 1) % n` becomes `x - 1`, which neighbouring threads can share.
  ValueId unwrapped(const Inst& modulo, std::int64_t multiple) {
    const Linear& form = assumer_.forms()[modulo.result()];
    const Inst* index =
        form.terms.size() == 1 ? source().defined_by(form.terms[0].first, Op::GlobalIdx) : nullptr;
    if (index != nullptr && form.terms[0].second == 1) {
      return out().hinted(Op::Add, map(index->result()), out().integer(form.constant),
                          {.narrow = index->hints.narrow});
    }
    return out().hinted(multiple > 0 ? Op::Add : Op::Sub, map(modulo.operands[0]), map(modulo.operands[1]),
                        {.narrow = true});
  }

  const Assumer& assumer_;
};

/// Computes launch invariants again, with no hints, since these hold only where the original stood.
class InvariantCopier {
 public:
  InvariantCopier(NumberingBuilder& out, const Function& source) : out_(out), source_(source) {
    for (std::size_t i = 0; i < source.params().size(); ++i) {
      copies_[source.params()[i].index] = out.function().params()[i];
    }
  }

  ValueId copy(ValueId value) {
    if (!copies_.contains(value.index)) {
      const Inst& inst = source_[source_[value].definition];
      Values operands;
      for (const ValueId operand : inst.operands) {
        operands.push_back(copy(operand));
      }
      copies_[value.index] = out_.value(inst.op, source_.type_of(value), operands, inst.attribute);
    }
    return copies_[value.index];
  }

 private:
  NumberingBuilder& out_;
  const Function& source_;
  std::unordered_map<std::uint32_t, ValueId> copies_;
};

}  // namespace

Interior find_interior(const Module& module, const Sample& sample) {
  const Assumer assumer(module.kernel(), sample);
  Interior interior{.kernel = {.name = module.kernel().name}, .bounds = assumer.bounds()};
  NumberingBuilder out(interior.kernel);
  InteriorWriter(module, out, assumer).emit(copy_params(module, 0, out));
  out.effect(Op::Return);
  return interior;
}

ValueId emit_interior_test(NumberingBuilder& out, const Function& source,
                           const std::vector<HalfSpace>& bounds, const ThreadBox& box) {
  InvariantCopier invariants(out, source);
  // No value has a high bit set if their union has none.
  ValueId bits = out.integer(0);
  for (const HalfSpace& space : bounds) {
    ValueId sum = out.integer(space.rest.constant);
    const auto add = [&](ValueId value, std::int64_t factor) {
      sum = out.binary(Op::Add, sum, out.binary(Op::Mul, value, out.integer(factor)));
    };
    for (const auto& [value, factor] : space.rest.terms) {
      add(invariants.copy(value), factor);
    }
    for (int axis = 0; axis < 3; ++axis) {
      add(box[axis][space.factors[axis] > 0 ? 0 : 1], space.factors[axis]);
    }
    bits = out.binary(Op::Or, bits, sum);
  }
  return out.binary(Op::Lt, out.convert(bits, Type::U64), out.integer(kTestLimit, Type::U64));
}

}  // namespace cudapy::ir
