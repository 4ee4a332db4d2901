#include "ir/rewrite/algebra.h"

#include <utility>

#include "ir/fold.h"

namespace cudapy::ir {
namespace {

bool commutes(Op op) {
  switch (op) {
    case Op::Add:
    case Op::Mul:
    case Op::Min:
    case Op::Max:
    case Op::And:
    case Op::Or:
    case Op::Xor:
    case Op::Eq:
    case Op::Ne:
      return true;
    default:
      return false;
  }
}

bool fits_i32(Word bits) { return canonical(Type::I32, bits) == bits; }

/// Whether every value of `from` is a value of `to`.
bool embeds(Type from, Type to) {
  if (from == Type::Bool) {
    return is_integer(to);
  }
  return is_integer(from) && is_integer(to) && bit_width(from) < bit_width(to) &&
         (is_signed(to) || is_unsigned(from));
}

class Identities {
 public:
  Identities(Builder& builder, Inst& inst, Type type)
      : builder_(builder), function_(builder.function()), inst_(inst), type_(type) {}

  ValueId apply() {
    switch (inst_.op) {
      case Op::Select:
        return select();
      case Op::Convert:
        return convert();
      case Op::Not:
        return negation();
      case Op::PtrAdd:
        return is(right(), 0) ? left() : ValueId{};
      default:
        break;
    }
    const Shape shape = info(inst_.op).shape;
    if ((shape != Shape::Binary && shape != Shape::Compare) || is_float(function_.type_of(left()))) {
      return {};
    }
    order_operands();
    if (left() == right()) {
      return with_itself();
    }
    const std::optional<Word> constant = function_.constant(right());
    return constant ? with_constant(*constant) : ValueId{};
  }

 private:
  ValueId left() const { return inst_.operands.front(); }
  ValueId right() const { return inst_.operands.back(); }
  bool is(ValueId value, Word bits) const { return function_.constant(value) == bits; }

  /// Constants go right, and otherwise the older value goes left.
  void order_operands() {
    const auto rank = [&](ValueId value) { return std::pair(function_.constant(value).has_value(), value); };
    if (commutes(inst_.op) && rank(right()) < rank(left())) {
      std::swap(inst_.operands[0], inst_.operands[1]);
    }
  }

  ValueId with_itself() {
    switch (inst_.op) {
      case Op::Min:
      case Op::Max:
      case Op::And:
      case Op::Or:
        return left();
      case Op::Sub:
      case Op::Xor:
      case Op::Ne:
      case Op::Lt:
        return builder_.constant(type_, 0);
      case Op::Eq:
      case Op::Le:
        return builder_.boolean(true);
      default:
        return {};
    }
  }

  ValueId with_constant(Word constant) {
    const Word all_ones = canonical(type_, ~Word{0});
    switch (inst_.op) {
      case Op::Add:
        return add_constant(constant);
      case Op::Sub:
        return add_constant(0 - constant);
      case Op::Mul:
        return constant == 1 ? left() : (constant == 0 ? right() : ValueId{});
      case Op::FloorDiv:
        return constant == 1 ? left() : ValueId{};
      case Op::Mod:
        return constant == 1 ? builder_.constant(type_, 0) : ValueId{};
      case Op::And:
        return constant == all_ones ? left() : (constant == 0 ? right() : ValueId{});
      case Op::Or:
        return constant == 0 ? left() : (constant == all_ones ? right() : ValueId{});
      case Op::Xor:
      case Op::Shl:
      case Op::Shr:
        return constant == 0 ? left() : ValueId{};
      case Op::Ne:
        return constant == 0 ? truth_behind(left()) : ValueId{};
      default:
        return {};
    }
  }

  /// Sums of constants are gathered, so that `(x + 1) - 1` in one thread is `x` in its neighbour.
  ValueId add_constant(Word addend) {
    ValueId base = left();
    Hints hints = inst_.hints;
    if (const Inst* inner = function_.defined_by(base, Op::Add)) {
      if (const std::optional<Word> earlier = function_.constant(inner->operands[1])) {
        base = inner->operands[0];
        addend += *earlier;
        hints.narrow = hints.narrow && inner->hints.narrow;
        hints.natural = hints.natural && inner->hints.natural;
      }
    }
    addend = canonical(type_, addend);
    if (addend == 0) {
      return base;
    }
    hints.narrow = hints.narrow && fits_i32(addend);
    hints.natural = hints.natural && static_cast<std::int64_t>(addend) > 0;
    inst_ = {.op = Op::Add, .hints = hints, .operands = {base, builder_.constant(type_, addend)}};
    return {};
  }

  /// The bool that `value` was converted from, if it was.
  ValueId truth_behind(ValueId value) const {
    const Inst* source = function_.defined_by(value, Op::Convert);
    const ValueId original = source != nullptr ? source->operands[0] : value;
    return function_.type_of(original) == Type::Bool ? original : ValueId{};
  }

  ValueId select() {
    const ValueId condition = inst_.operands[0];
    const ValueId if_true = inst_.operands[1];
    const ValueId if_false = inst_.operands[2];
    if (const std::optional<Word> truth = function_.constant(condition)) {
      return *truth != 0 ? if_true : if_false;
    }
    if (if_true == if_false) {
      return if_true;
    }
    if (type_ != Type::Bool) {
      return {};
    }
    if (is(if_false, 0) || if_false == condition) {
      return builder_.binary(Op::And, condition, if_true);
    }
    if (is(if_true, 1) || if_true == condition) {
      return builder_.binary(Op::Or, condition, if_false);
    }
    if (is(if_true, 0)) {
      return builder_.binary(Op::And, builder_.unary(Op::Not, condition), if_false);
    }
    return is(if_false, 1) ? builder_.binary(Op::Or, builder_.unary(Op::Not, condition), if_true) : ValueId{};
  }

  ValueId convert() {
    if (const Inst* inner = function_.defined_by(left(), Op::Convert);
        inner != nullptr && embeds(function_.type_of(inner->operands[0]), function_.type_of(left()))) {
      inst_.operands[0] = inner->operands[0];
    }
    return function_.type_of(left()) == type_ ? left() : ValueId{};
  }

  ValueId negation() {
    const InstId definition = function_[left()].definition;
    if (!definition) {
      return {};
    }
    const Inst& inner = function_[definition];
    if (inner.op == Op::Not) {
      return inner.operands[0];
    }
    if (info(inner.op).shape == Shape::Compare && !is_float(function_.type_of(inner.operands[0]))) {
      const Op opposite = inner.op == Op::Eq   ? Op::Ne
                          : inner.op == Op::Ne ? Op::Eq
                          : inner.op == Op::Lt ? Op::Le
                                               : Op::Lt;
      inst_ = {.op = opposite, .hints = inner.hints, .operands = {inner.operands[1], inner.operands[0]}};
      order_operands();
    }
    return {};
  }

  Builder& builder_;
  const Function& function_;
  Inst& inst_;
  Type type_;
};

}  // namespace

ValueId apply_identities(Builder& builder, Inst& inst, Type type) {
  return inst.operands.empty() ? ValueId{} : Identities(builder, inst, type).apply();
}

}  // namespace cudapy::ir
