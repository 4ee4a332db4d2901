#include "ir/derive/partials.h"

#include <cmath>
#include <numbers>

#include "ir/diagnostic.h"
#include "ir/fold.h"

namespace cudapy::ir {
namespace {

using enum MathFunction;
using std::numbers::pi;

constexpr double kErfSlope = 2 * std::numbers::inv_sqrtpi;
constexpr double kNormalPeak = std::numbers::inv_sqrtpi / std::numbers::sqrt2;

/// A float that emits what is computed from it. Its operators are members, and operands are named before
/// they are combined wherever both emit code, so that the order is the same under every compiler.
struct Real {
  Builder& out;
  ValueId value;

  Real like(double number) const { return {out, out.real(number, out.type_of(value))}; }
  Real with(Op op, const Real& other) const { return {out, out.binary(op, value, other.value)}; }
  Real operator+(const Real& other) const { return with(Op::Add, other); }
  Real operator-(const Real& other) const { return with(Op::Sub, other); }
  Real operator*(const Real& other) const { return with(Op::Mul, other); }
  Real operator/(const Real& other) const { return with(Op::Div, other); }
  Real operator+(double number) const { return *this + like(number); }
  Real operator*(double number) const { return *this * like(number); }
  Real operator-() const { return apply(Op::Neg); }

  Real apply(Op op) const { return {out, out.unary(op, value)}; }
  Real apply(MathFunction function) const { return call(function, {value}); }
  Real apply(MathFunction function, const Real& other) const { return call(function, {value, other.value}); }
  Real call(MathFunction function, Values operands) const {
    return {out, out.value(Op::Math, out.type_of(value), std::move(operands), static_cast<int>(function))};
  }
  Real square() const { return *this * *this; }
  /// `number / *this`
  Real under(double number) const { return like(number) / *this; }
  /// `number - *this`
  Real from(double number) const { return like(number) - *this; }
  /// The product, which is 0 if this is.
  Real scaling(const Real& factor) const {
    return {out, out.value(Op::Scale, out.type_of(value), {value, factor.value, like(0).value})};
  }
  ValueId compare(Op op, double number) const { return out.binary(op, value, like(number).value); }
  Real unless(ValueId condition, const Real& instead) const {
    return {out, out.select(condition, instead.value, value)};
  }
};

/// The reflection formula, ten steps of the recurrence, and then the asymptotic series.
Real digamma(const Real& x) {
  constexpr int kSteps = 10;
  constexpr double kSeries[] = {1. / 12, -691. / 32760, 1. / 132, -1. / 240, 1. / 252, -1. / 120, 1. / 12};
  const ValueId reflects = x.compare(Op::Lt, 0.5);
  const Real positive = x.unless(reflects, x.from(1));
  const Real large = positive + kSteps;
  const Real inverse = large.under(1);
  ValueId series = x.like(0).value;
  for (const double coefficient : kSeries) {
    const Real partial = Real{x.out, series} + coefficient;
    series = (partial * inverse.square()).value;
  }
  const Real logarithm = large.apply(Log);
  ValueId total = (logarithm - inverse * 0.5 - Real{x.out, series}).value;
  for (int step = kSteps - 1; step >= 0; --step) {
    total = (Real{x.out, total} - (positive + step).under(1)).value;
  }
  const Real cosine = x.apply(CosPi) * pi;
  const Real direct{x.out, total};
  return direct.unless(reflects, direct - cosine / x.apply(SinPi));
}

/// `1 - x * x`, without cancellation.
Real complement(const Real& x) {
  const Real below = x.from(1);
  return below * (x + 1);
}

class Partial {
 public:
  Partial(Builder& out, const Inst& inst, std::size_t operand, const Primals& primals, Type type)
      : out_(out), inst_(inst), operand_(operand), primals_(primals), type_(type) {}

  Real of(ValueId source) const { return {out_, out_.convert(primals_(source), type_)}; }
  Real x() const { return of(inst_.operands[0]); }
  Real y() const { return of(inst_.operands[1]); }
  Real r() const { return of(inst_.result()); }

  /// The partial, of an op for which it is more than a sign or a choice.
  Real factor() const {
    switch (inst_.op) {
      case Op::Mul:
      case Op::Fma:
      case Op::Scale:
        return of(inst_.operands[1 - operand_]);
      case Op::Div: {
        const Real inverse = y().under(1);
        return operand_ == 0 ? inverse : -(r() * inverse);
      }
      case Op::Sqrt:
        return r().under(1) * 0.5;
      case Op::Abs: {
        const Real slope = sign(x());
        const Real zero = slope.like(0);
        return slope.unless(x().compare(Op::Eq, 0), zero);
      }
      case Op::CopySign: {  // A zero lies on the side that its sign says.
        const Real first = sign(x());
        return first * sign(r());
      }
      default:
        return inst_.operands.size() == 1 ? unary() : binary();
    }
  }

 private:
  static Real sign(const Real& x) { return x.like(1).with(Op::CopySign, x); }

  Real unary() const {
    switch (inst_.attribute_as<MathFunction>()) {
      case Exp:
        return r();
      case Exp2:
        return r() * std::numbers::ln2;
      case Exp10:
        return r() * std::numbers::ln10;
      case Expm1:
        return x().apply(Exp);
      case Log:
        return x().under(1);
      case Log2:
        return x().under(std::numbers::log2e);
      case Log10:
        return x().under(std::numbers::log10e);
      case Log1p:
        return (x() + 1).under(1);
      case Cbrt:
        return r().square().under(1. / 3);
      case Rcbrt:
        return r().square().square() * (-1. / 3);
      case Rsqrt: {
        const Real root = r();
        return root.square() * root * -0.5;
      }
      case Sin:
        return x().apply(Cos);
      case Cos:
        return -x().apply(Sin);
      case Tan:
        return r().square() + 1;
      case SinPi:
        return x().apply(CosPi) * pi;
      case CosPi:
        return x().apply(SinPi) * -pi;
      case Asin:
        return complement(x()).apply(Op::Sqrt).under(1);
      case Acos:
        return complement(x()).apply(Op::Sqrt).under(-1);
      case Atan:
        return (x().square() + 1).under(1);
      case Sinh:
        return x().apply(Cosh);
      case Cosh:
        return x().apply(Sinh);
      case Tanh: {
        // From the result, the tails would be lost to rounding.
        const Real decay = (x().apply(Op::Abs) * -2).apply(Exp);
        const Real scaled = decay * 4;
        return scaled / (decay + 1).square();
      }
      case Asinh: {
        const Real argument = x();
        return argument.apply(Hypot, argument.like(1)).under(1);
      }
      case Acosh: {
        const Real below = (x() + -1).apply(Op::Sqrt);
        return (below * (x() + 1).apply(Op::Sqrt)).under(1);
      }
      case Atanh:
        return complement(x()).under(1);
      default:
        return special();
    }
  }

  Real special() const {
    const auto function = inst_.attribute_as<MathFunction>();
    switch (function) {
      case Erf:
      case Erfc:
        return (-x().square()).apply(Exp) * (function == Erf ? kErfSlope : -kErfSlope);
      case Erfcx:
        return scaled_erfc_slope();
      case Erfinv:
      case Erfcinv:
        return r().square().apply(Exp) * (function == Erfinv ? 1 / kErfSlope : -1 / kErfSlope);
      case NormCdf:
        return (x().square() * -0.5).apply(Exp) * kNormalPeak;
      case NormCdfInv:
        return (r().square() * 0.5).apply(Exp) * (1 / kNormalPeak);
      case Gamma: {
        const Real value = r();
        return value * digamma(x());
      }
      case Lgamma:
        return digamma(x());
      case J0:
      case Y0:
        return -x().apply(function == J0 ? J1 : Y1);
      case J1:
      case Y1: {
        const Real argument = x();
        const Real quotient = r() / argument;
        const Real slope = argument.apply(function == J1 ? J0 : Y0) - quotient;
        const Real at_zero = argument.like(function == J1 ? 0.5 : HUGE_VAL);
        return slope.unless(argument.compare(Op::Eq, 0), at_zero);
      }
      default:
        internal_error("a library function has no derivative");
    }
  }

  /// Far out, the two terms of the exact formula cancel, and the asymptotic series takes over.
  Real scaled_erfc_slope() const {
    const Real argument = x();
    const Real near = argument * r() * 2 + -kErfSlope;
    const Real small = argument.square().under(0.5);
    ValueId series = argument.like(1).value;
    for (int odd = 15; odd > 1; odd -= 2) {
      series = (small * odd * Real{out_, series}).from(1).value;
    }
    const Real far = small * Real{out_, series} * -kErfSlope;
    return far.unless(argument.compare(Op::Lt, type_ == Type::F64 ? 16 : 5), near);
  }

  Real binary() const {
    const Real first = x();
    switch (inst_.attribute_as<MathFunction>()) {
      case Pow: {
        if (operand_ == 1) {
          const Real power = r();
          return power.scaling(first.apply(Log));
        }
        const Real exponent = y();
        return exponent.scaling(first.apply(Pow, exponent + -1));
      }
      case Hypot: {
        const Real side = of(inst_.operands[operand_]);
        const Real length = r();
        const Real zero = side.like(0);
        const Real cosine = side / length;
        return cosine.unless(length.compare(Op::Eq, 0), zero);
      }
      case Atan2: {
        const Real second = y();
        const Real length = first.apply(Hypot, second);
        return (operand_ == 0 ? second : -first) / length / length;
      }
      default: {  // A remainder, by its divisor.
        const Real taken = r() - first;
        return (taken / y()).apply(Op::Rint);
      }
    }
  }

  Builder& out_;
  const Inst& inst_;
  std::size_t operand_;
  const Primals& primals_;
  Type type_;
};

bool is_math(const Inst& inst, MathFunction function) {
  return inst.op == Op::Math && inst.attribute_as<MathFunction>() == function;
}

bool has_unit_slope(const Inst& inst, std::size_t operand) {
  switch (inst.op) {
    case Op::Add:
    case Op::Convert:
    case Op::Tangent:
    case Op::Attach:
      return true;
    case Op::Sub:
      return operand == 0;
    case Op::Fma:
    case Op::Scale:
      return operand == 2;
    default:
      return operand == 0 && (is_math(inst, Fmod) || is_math(inst, Remainder) || is_math(inst, NextAfter));
  }
}

}  // namespace

bool has_partial(const Inst& inst, std::size_t operand) {
  switch (inst.op) {
    case Op::Floor:
    case Op::Ceil:
    case Op::Trunc:
    case Op::Rint:
    case Op::Stop:
    case Op::Hold:
      return false;
    case Op::CopySign:
      return operand == 0;
    case Op::Attach:
      return operand == 1;
    default:
      return !is_math(inst, Logb) && !(is_math(inst, NextAfter) && operand == 1);
  }
}

ValueId add_terms(Builder& out, ValueId first, ValueId second) {
  if (first && second) {
    return out.binary(Op::Add, first, second);
  }
  return first ? first : second;
}

ValueId add_partial(Builder& out, const Inst& inst, std::size_t operand, const Primals& primals, ValueId seed,
                    ValueId sum) {
  const Type type = out.type_of(seed);
  const Partial partial(out, inst, operand, primals, type);
  const auto add_if = [&](ValueId condition, bool truth) {
    const ValueId zero = out.constant(type, 0);
    return add_terms(out, sum, out.select(condition, truth ? seed : zero, truth ? zero : seed));
  };
  if (has_unit_slope(inst, operand)) {
    return add_terms(out, sum, seed);
  }
  if (inst.op == Op::Sub || inst.op == Op::Neg) {
    return sum ? out.binary(Op::Sub, sum, seed) : out.unary(Op::Neg, seed);
  }
  if (inst.op == Op::Select) {
    return add_if(primals(inst.operands[0]), operand == 1);
  }
  if (is_math(inst, Fmin) || is_math(inst, Fmax)) {
    const ValueId result = partial.r().value;
    return add_if(out.binary(Op::Eq, result, partial.x().value), operand == 0);
  }
  ValueId factor = partial.factor().value;
  const std::optional<Word> constant = out.function().constant(factor);
  if (constant && std::isfinite(decode_float(type, *constant)) && decode_float(type, *constant) != 0) {
    return sum ? out.value(Op::Fma, type, {seed, factor, sum}) : out.binary(Op::Mul, seed, factor);
  }
  // What a seed of 0 has kept out stays out at the next order.
  if (inst.op == Op::Scale && operand == 1) {
    std::swap(seed, factor);
  }
  return out.value(Op::Scale, type, {seed, factor, sum ? sum : out.constant(type, 0)});
}

Values needs_of_partial(const Function& code, const Inst& inst, std::size_t operand) {
  Function rehearsal;
  Builder out(rehearsal);
  Values needs;
  const auto note = [&](ValueId value) {
    needs.push_back(value);
    return out.add_param(Function::kBody, code.type_of(value));
  };
  add_partial(out, inst, operand, note, out.add_param(Function::kBody, Type::F64), {});
  return needs;
}

}  // namespace cudapy::ir
