#include "frontend/lowering/arithmetic.h"

#include <limits>

#include "frontend/lowering/calls.h"

namespace cudapy::lowering {
namespace {

using ast::Operator;
using ir::Op;

/// Higher powers of a float are more accurate from the library.
constexpr double kMostFloatFactors = 4;
constexpr double kMostFastFactors = 64;

Number from_prelude(Context& context, std::string_view name, const Number& left, const Number& right) {
  return call_prelude(context, "operators", name, {left, right}).number();
}

void remark_on_float64(Context& context, NumberType type, const Number& left, const Number& right) {
  if (type.part() != ir::Type::F64 || context.in_prelude() || (left.is_constant() && right.is_constant())) {
    return;
  }
  const auto is_narrow = [](NumberType side) { return !side.is_integral() && side.part() != ir::Type::F64; };
  if (type.weak) {
    context.remark(context.location,
                   "Python floats are computed in 64 bits; convert one operand with float32(...) for 32");
  } else if (is_narrow(left.type) || is_narrow(right.type)) {
    context.remark(context.location, fmt::format("{} meets {}, so the result is {}", left.type.name(),
                                                 right.type.name(), type.name()));
  }
}

Number bitwise(Context& context, Op op, const Number& left, const Number& right) {
  const NumberType type = join(left.type, right.type);
  const Atom first = convert(context, left, type).real;
  return {type, context.code().binary(op, first, convert(context, right, type).real)};
}

void require_natural(Context& context, const Number& number, std::string_view complaint) {
  if (ir::is_signed(number.real.type)) {
    const Atom wide = context.code().convert(number.real, ir::Type::I64);
    context.check(context.code().at_most(Atom::integer(0), wide), ErrorKind::Value, complaint, {wide});
  }
}

Number shift(Context& context, Op op, const Number& left, const Number& right) {
  require_natural(context, right, "negative shift count ({})");
  const NumberType type = promote(left.type, right.type.scalar == Scalar::UInt64 ? kInt : right.type);
  const Atom shifted = convert(context, left, type).real;
  return {type, context.code().binary(op, shifted, convert(context, right, type).real)};
}

bool may_be_negative(const Number& integer) {
  return ir::is_signed(integer.real.type) && (!integer.is_constant() || integer.approximation() < 0);
}

Number integer_division(Context& context, Op op, const Number& left, const Number& right) {
  context.check(is_nonzero(context, right), ErrorKind::ZeroDivision,
                op == Op::Mod ? "integer modulo by zero" : "integer division or modulo by zero");
  return {left.type, context.code().binary(op, left.real, right.real)};
}

Number repeated_product(Context& context, Number base, std::uint64_t count) {
  std::optional<Number> product;
  for (; count != 0; count >>= 1U) {
    if ((count & 1U) != 0) {
      product = product ? arithmetic(context, Operator::Mult, *product, base) : base;
    }
    if (count > 1) {
      base = arithmetic(context, Operator::Mult, base, base);
    }
  }
  return product ? *product : convert(context, Number::integer(1), base.type);
}

Number inexact_power(Context& context, const Number& base, const Number& exponent) {
  const bool is_known = exponent.is_constant() && exponent.imag.bits == 0;
  const double power = is_known ? exponent.approximation() : -1;
  const bool is_whole = power >= 0 && power <= kMostFastFactors && power == static_cast<int>(power);
  const bool is_short = power <= kMostFloatFactors || context.options.fastmath;
  if (base.type.is_complex()) {
    return is_whole ? repeated_product(context, base, static_cast<std::uint64_t>(power))
                    : call_prelude(context, "complexes", "power", {base, exponent}).number();
  }
  if (is_whole && is_short && (base.real.type >= ir::Type::F32 || power <= 2)) {
    return repeated_product(context, base, static_cast<std::uint64_t>(power));
  }
  if (is_known && power == -1) {
    return arithmetic(context, Operator::Div, Number::integer(1), base);
  }
  if (power == 0.5) {
    return call_prelude(context, "operators", "half_power", {base}).number();
  }
  return {base.type, context.code().math(ir::MathFunction::Pow, {base.real, exponent.real})};
}

Number power(Context& context, const Number& base, const Number& exponent) {
  NumberType type = promote(base.type, exponent.type);
  if (exponent.is_constant() && exponent.approximation() < 0) {
    type = type.inexact();
  }
  const Number first = convert(context, base, type);
  const Number second = convert(context, exponent, type);
  if (!type.is_integral()) {
    return inexact_power(context, first, second);
  }
  if (second.is_constant()) {
    return repeated_product(context, first, second.real.bits);
  }
  require_natural(context, exponent,
                  "an integer to a negative power ({}) is no integer; make the base a float");
  if (first.real.is(2)) {
    return {type, context.code().binary(Op::Shl, Atom::integer(1, type.part()), second.real)};
  }
  return from_prelude(context, "integer_power", first, second);
}

Number complex_arithmetic(Context& context, Operator op, const Number& left, const Number& right) {
  Code& code = context.code();
  if (op == Operator::Add || op == Operator::Sub) {
    const Op part_op = op == Operator::Add ? Op::Add : Op::Sub;
    return {left.type, code.binary(part_op, left.real, right.real),
            code.binary(part_op, left.imag, right.imag)};
  }
  if (op != Operator::Mult && op != Operator::Div) {
    context.fail("'{}' is not defined for complex numbers; apply it to .real or .imag", ast::spelling(op));
  }
  return call_prelude(context, "complexes", op == Operator::Mult ? "multiply" : "divide", {left, right})
      .number();
}

/// On two numbers of one real type.
Number real_arithmetic(Context& context, Operator op, const Number& left, const Number& right) {
  if (op == Operator::FloorDiv || op == Operator::Mod) {
    if (left.type.is_integral()) {
      return integer_division(context, op == Operator::Mod ? Op::Mod : Op::FloorDiv, left, right);
    }
    return from_prelude(context, op == Operator::Mod ? "float_modulo" : "float_floor_divide", left, right);
  }
  const Op additive = op == Operator::Add ? Op::Add : Op::Sub;
  const Op multiplicative = op == Operator::Mult ? Op::Mul : Op::Div;
  const bool is_additive = op == Operator::Add || op == Operator::Sub;
  return {left.type, context.code().binary(is_additive ? additive : multiplicative, left.real, right.real)};
}

std::optional<Op> bit_op(Operator op) {
  switch (op) {
    case Operator::BitAnd:
      return Op::And;
    case Operator::BitOr:
      return Op::Or;
    case Operator::BitXor:
      return Op::Xor;
    case Operator::LShift:
      return Op::Shl;
    case Operator::RShift:
      return Op::Shr;
    default:
      return std::nullopt;
  }
}

/// `op` is `Eq`, `Ne`, `Lt` or `Le`.
Atom relate(Context& context, Op op, const Number& left, const Number& right) {
  const bool both_bools = left.type.is_bool() && right.type.is_bool() && (op == Op::Eq || op == Op::Ne);
  const NumberType type = both_bools ? kBool : promote(left.type, right.type);
  const Number first = convert(context, left, type);
  const Number second = convert(context, right, type);
  Code& code = context.code();
  Atom result = code.binary(op, first.real, second.real);
  if (type.is_complex()) {
    return code.binary(op == Op::Eq ? Op::And : Op::Or, result, code.binary(op, first.imag, second.imag));
  }
  const bool left_is_signed = ir::is_signed(left.real.type);
  if (type.scalar == Scalar::UInt64 && (left_is_signed || ir::is_signed(right.real.type))) {
    const Atom signed_side = code.convert(left_is_signed ? left.real : right.real, ir::Type::I64);
    const bool if_negative = op == Op::Ne || (op != Op::Eq && left_is_signed);
    result = code.select(code.less(signed_side, Atom::integer(0)), Atom::boolean(if_negative), result);
  }
  return result;
}

NumberType type_of(const Term& term) {
  return term.factor ? promote(term.value.type, term.factor->type) : term.value.type;
}

std::string_view advice_for_index(const Object& object) {
  if (object.is(Kind::Number)) {
    return "; divide with '//', or convert with int()";
  }
  if (object.host<value::Builtin>() != nullptr) {
    return "; take one axis of it, as in threadIdx.x or cuda.grid(1)";
  }
  return object.is_tuple() ? "; take one of its items, as in x.shape[0]" : "";
}

Number value_of(Context& context, const Term& term) {
  return term.factor ? arithmetic(context, Operator::Mult, term.value, *term.factor) : term.value;
}

}  // namespace

NumberType sized_type(const Context& context, Scalar scalar) {
  return {.scalar = scalar, .numpy_integer = scalar == Scalar::Int64 && context.dialect != nullptr};
}

Number convert(Context& context, const Number& number, NumberType type) {
  if (type.is_bool()) {
    return Number::of(is_nonzero(context, number));
  }
  if (number.type.is_complex() && !type.is_complex()) {
    context.fail("cannot convert {} to {}; take its .real, its .imag or abs() of it", number.type.name(),
                 type.name());
  }
  Code& code = context.code();
  Number converted{type, code.convert(number.real, type.part())};
  if (type.is_complex()) {
    converted.imag = code.convert(number.imag, type.part());
  }
  return converted;
}

Atom is_nonzero(Context& context, const Number& number) {
  return number.type.is_bool() ? number.real : relate(context, Op::Ne, number, Number::integer(0));
}

Number arithmetic(Context& context, Operator op, const Number& left, const Number& right) {
  NumberType type = promote(left.type, right.type);
  if (const std::optional<Op> bits = bit_op(op)) {
    if (!type.is_integral()) {
      context.fail("'{}' needs integers or bools, not {} and {}; {}", ast::spelling(op), left.type.name(),
                   right.type.name(),
                   op == Operator::BitXor ? "write a power with '**'"
                                          : "put comparisons in parentheses, or convert with int()");
    }
    return *bits == Op::Shl || *bits == Op::Shr ? shift(context, *bits, left, right)
                                                : bitwise(context, *bits, left, right);
  }
  if (op == Operator::MatMult) {
    context.fail("'@' is not defined for numbers; use '*'");
  }
  if (op == Operator::Div && type.is_integral()) {
    type = kFloat;
    if (context.environment().source->signature.c_style) {
      context.warn("'/' between integers is true division, as in Python 3; use '//' for an integer quotient");
    }
  }
  remark_on_float64(context, type, left, right);
  if (op == Operator::Pow) {
    return power(context, left, right);
  }
  const bool divides = op == Operator::FloorDiv || op == Operator::Mod;
  if (divides && type.scalar == Scalar::UInt64 && (may_be_negative(left) || may_be_negative(right))) {
    return from_prelude(context, op == Operator::Mod ? "mixed_modulo" : "mixed_floor_divide", left, right);
  }
  const Number first = convert(context, left, type);
  const Number second = convert(context, right, type);
  return type.is_complex() ? complex_arithmetic(context, op, first, second)
                           : real_arithmetic(context, op, first, second);
}

Number arithmetic(Context& context, ast::UnaryOperator op, const Number& operand) {
  Code& code = context.code();
  if (op == ast::UnaryOperator::Invert) {
    if (!operand.type.is_integral()) {
      context.fail("'~' needs an integer or a bool, not {}; use 'not' or '-'", operand.type.name());
    }
    return {operand.type, code.invert(operand.real)};
  }
  Number result = convert(context, operand, promote(operand.type, kInt));
  if (op == ast::UnaryOperator::USub) {
    result.real = code.unary(Op::Neg, result.real);
    result.imag = code.unary(Op::Neg, result.imag);
  }
  return result;
}

Atom compare_numbers(Context& context, ast::CompareOperator op, const Number& left, const Number& right) {
  using enum ast::CompareOperator;
  if (op == Eq || op == NotEq) {
    return relate(context, op == Eq ? Op::Eq : Op::Ne, left, right);
  }
  if (left.type.is_complex() || right.type.is_complex()) {
    context.fail("complex numbers have no order, so '{}' cannot compare them; compare abs() or .real",
                 ast::spelling(op));
  }
  const Op relation = op == Lt || op == Gt ? Op::Lt : Op::Le;
  const bool mirrored = op == Gt || op == GtE;
  return relate(context, relation, mirrored ? right : left, mirrored ? left : right);
}

Number sum_terms(Context& context, Operator op, const Term& left, const Term& right) {
  const NumberType type = promote(type_of(left), type_of(right));
  const bool may_fuse = context.options.fma && type.is_float() && type.part() >= ir::Type::F32;
  const auto fuses = [&](const Term& term) {
    return may_fuse && term.factor && type_of(term).scalar == type.scalar;
  };
  if (!fuses(left) && !fuses(right)) {
    const Number first = value_of(context, left);
    return arithmetic(context, op, first, value_of(context, right));
  }
  const Term& product = fuses(left) ? left : right;
  const Number rest = value_of(context, fuses(left) ? right : left);
  remark_on_float64(context, type, product.value, *product.factor);
  Atoms operands{convert(context, product.value, type).real, convert(context, *product.factor, type).real,
                 convert(context, rest, type).real};
  if (op == Operator::Sub) {
    Atom& negated = fuses(left) ? operands.back() : operands.front();
    negated = context.code().unary(Op::Neg, negated);
  }
  return {type, context.code().value(Op::Fma, type.part(), operands)};
}

Atom as_index(Context& context, const Object& object, std::string_view role) {
  if (!object.is_integral()) {
    context.fail("{} must be an integer, not {}{}", role, type_name(object), advice_for_index(object));
  }
  Atom index = object.atoms.front();
  if (index.type == ir::Type::U64) {
    index = context.code().binary(Op::Min, index,
                                  Atom::integer(std::numeric_limits<std::int64_t>::max(), ir::Type::U64));
  }
  return context.code().convert(index, ir::Type::I64);
}

std::int64_t constant_index(Context& context, const Object& object, std::string_view role) {
  const Atom index = as_index(context, object, role);
  if (!index.is_constant()) {
    context.fail(
        "{} must be known at compile time; use a literal, a global, or a parameter annotated Const[int]",
        role);
  }
  return index.as_integer();
}

}  // namespace cudapy::lowering
