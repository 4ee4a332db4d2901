#include "ir/passes/divide.h"

#include "ir/analysis/invariance.h"
#include "ir/rewrite/rewriter.h"

namespace cudapy::ir {
namespace {

bool is_suitable(const Function& kernel, const std::vector<bool>& invariant, const Inst& inst) {
  return (inst.op == Op::FloorDiv || inst.op == Op::Mod) && inst.hints.regular &&
         invariant[inst.operands[1].index] && !invariant[inst.operands[0].index] &&
         !kernel.constant(inst.operands[1]);
}

class Divider : public Rewriter {
 public:
  Divider(const Module& module, const std::vector<bool>& invariant)
      : Rewriter(module, 0), invariant_(invariant) {}

 private:
  void rewrite(InstId id) override {
    const Inst& inst = source()[id];
    if (!is_suitable(source(), invariant_, inst)) {
      copy(id, inst);
      return;
    }
    const Type type = inst.hints.narrow ? Type::U32 : Type::U64;
    const Type signed_type = inst.hints.narrow ? Type::I32 : Type::I64;
    const ValueId divisor = map(inst.operands[1]);
    const ValueId dividend = out().convert(map(inst.operands[0]), signed_type);
    // The floor of a negative quotient is the complement of the quotient of the complement.
    const ValueId sign = inst.hints.natural
                             ? out().integer(0, signed_type)
                             : op(Op::Shr, dividend, out().integer(bit_width(type) - 1, signed_type));
    const ValueId natural = out().convert(op(Op::Xor, dividend, sign), type);
    const ValueId magnitude =
        inst.hints.narrow ? quotient_32(natural, divisor) : quotient_64(natural, divisor);
    ValueId result = op(Op::Xor, out().convert(magnitude, signed_type), sign);
    if (inst.op == Op::Mod) {
      result = op(Op::Sub, dividend, op(Op::Mul, result, out().convert(divisor, signed_type)));
    }
    bind(inst.result(),
         out().value({.op = Op::Convert, .hints = {.narrow = inst.hints.narrow}, .operands = {result}},
                     Type::I64));
  }

  ValueId op(Op which, ValueId left, ValueId right) { return out().binary(which, left, right); }

  /// With `s = ceil(log2(d))` and `m = 2**(31 + s) // d + 1`, `n // d` is `n * m >> (31 + s)` for `n <
  /// 2**31`.
  ValueId quotient_32(ValueId dividend, ValueId divisor) {
    const ValueId one = out().integer(1);
    const ValueId shift =
        op(Op::Sub, out().integer(64), out().unary(Op::LeadingZeros, op(Op::Sub, divisor, one)));
    const ValueId power = op(Op::Shl, one, op(Op::Add, shift, out().integer(31)));
    const ValueId multiplier = out().convert(op(Op::Add, op(Op::FloorDiv, power, divisor), one), Type::U32);
    return op(Op::Shr, op(Op::MulHigh, op(Op::Add, dividend, dividend), multiplier),
              out().convert(shift, Type::U32));
  }

  /// The estimate from `(2**64 - 1) // d` is short by at most one.
  ValueId quotient_64(ValueId dividend, ValueId signed_divisor) {
    const ValueId divisor = out().convert(signed_divisor, Type::U64);
    const ValueId estimate =
        op(Op::MulHigh, dividend, op(Op::FloorDiv, out().integer(-1, Type::U64), divisor));
    const ValueId rest = op(Op::Sub, dividend, op(Op::Mul, estimate, divisor));
    return op(Op::Add, estimate, out().convert(op(Op::Le, divisor, rest), Type::U64));
  }

  const std::vector<bool>& invariant_;
};

}  // namespace

void divide_by_multiplying(Module& module) {
  const std::vector<bool> invariant = find_invariants(module.kernel());
  const auto suits = [&](const Inst& inst) { return is_suitable(module.kernel(), invariant, inst); };
  if (module.kernel().contains(Function::kBody, suits)) {
    module.kernel() = Divider(module, invariant).run();
  }
}

}  // namespace cudapy::ir
