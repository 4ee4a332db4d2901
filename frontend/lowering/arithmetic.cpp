#include "frontend/lowering/arithmetic.h"

#include <limits>

#include "frontend/lowering/aggregates.h"
#include "frontend/lowering/choices.h"
#include "frontend/lowering/constants.h"
#include "frontend/lowering/dialect.h"
#include "frontend/lowering/overflow.h"
#include "frontend/lowering/subscripts.h"

namespace cudapy::lowering {
namespace {

using ast::Operator;
using ir::Op;

/// Higher powers of a float are more accurate from the library.
constexpr double kMostFloatFactors = 4;
constexpr double kMostFastFactors = 64;

/// Whether an operation raises where Python does, or goes on as NumPy's functions do.
enum class Faults : std::uint8_t { Raised, Quiet };

/// The prelude is written to Python's rules, whoever calls it.
const NumberRules& typing_rules(const Context& context) {
  return context.in_prelude() ? kPythonRules : context.rules();
}

bool on_host(const Context& context) {
  const Dialect* const dialect = context.dialect;
  return dialect != nullptr && (dialect->on_host || (dialect->stands_for_host && !context.in_prelude()));
}

Number from_prelude(Context& context, std::string_view name, const Number& left, const Number& right) {
  return call_prelude(context, "operators", name, {left, right}).number();
}

void remark_on_float64(Context& context, NumberType type, const Number& left, const Number& right) {
  if (type.part() != ir::Type::F64 || context.in_prelude() || (left.is_constant() && right.is_constant())) {
    return;
  }
  const auto is_narrow = [](NumberType side) { return !side.is_integral() && side.part() != ir::Type::F64; };
  if (!context.rules().numbers_adapt) {
    context.remark(context.location,
                   "Numba's rules compute this in float64; cp.kernel, or float32(...) around the Python "
                   "numbers and integers, avoids that");
  } else if (type.weak) {
    context.remark(context.location,
                   "Python floats are computed in 64 bits; convert one operand with float32(...) for 32");
  } else if (is_narrow(left.type) || is_narrow(right.type)) {
    context.remark(context.location, fmt::format("{} meets {}, so the result is {}", left.type.name(),
                                                 right.type.name(), type.name()));
  }
}

Number bitwise(Context& context, Op op, const Number& left, const Number& right) {
  const bool keeps =
      left.type == right.type && (left.type.is_bool() || typing_rules(context).unsigned_is_modular);
  const NumberType type = keeps ? left.type : integer_result(context, left, right);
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
  NumberType type = integer_result(context, left, right);
  if (type.scalar != Scalar::UInt32) {
    // The left operand decides the sign.
    const NumberType of_left = integer_result(context, left, left);
    type.scalar = of_left.scalar == Scalar::UInt64 ? Scalar::UInt64 : Scalar::Int64;
    type.lifted = of_left.lifted;
  } else if (op == Op::Shl && right.is_constant() && right.approximation() >= ir::bit_width(ir::Type::U32) &&
             !context.in_prelude()) {
    context.fail("a uint32 shifted left by {0} is always 0; widen it first, as in uint64(x) << {0}",
                 right.text());
  }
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
  const auto times = [&](const Number& left, const Number& right) {
    return base.type.is_integral() ? Number{base.type, context.code().mul(left.real, right.real)}
                                   : arithmetic(context, Operator::Mult, left, right);
  };
  std::optional<Number> product;
  for (; count != 0; count >>= 1U) {
    if ((count & 1U) != 0) {
      product = product ? times(*product, base) : base;
    }
    if (count > 1) {
      base = times(base, base);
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
    return quiet_arithmetic(context, Operator::Div, convert(context, Number::integer(1), base.type), base);
  }
  if (power == 0.5) {
    return call_prelude(context, "operators", "half_power", {base}).number();
  }
  return {base.type, context.code().math(ir::MathFunction::Pow, {base.real, exponent.real})};
}

Number power(Context& context, NumberType type, const Number& base, const Number& exponent, Faults faults) {
  const Number first = convert(context, base, type);
  const Number second = convert(context, exponent, type);
  if (!type.is_integral()) {
    return inexact_power(context, first, second);
  }
  const bool is_checked = faults == Faults::Raised && reports_overflow(context, type);
  if (second.is_constant()) {
    check_power(context, first, is_checked ? second.real.bits : 0);
    return repeated_product(context, first, second.real.bits);
  }
  require_natural(context, exponent,
                  "an integer to a negative power ({}) is no integer; make the base a float");
  if (first.real.is(2)) {
    const Atom most = Atom::integer(ir::is_signed(type.part()) ? 62 : 63, type.part());
    context.check(is_checked ? context.code().at_most(second.real, most) : Atom::boolean(true),
                  ErrorKind::Overflow, "2 ** {} does not fit 64 bits; make the base a float", {second.real});
    return {type, context.code().binary(Op::Shl, Atom::integer(1, type.part()), second.real)};
  }
  const Object multiply = Object::builtin(is_checked ? "cudapy._checked_product" : "operator.mul");
  return convert(
      context, call_prelude(context, "operators", "integer_power", {first, second, multiply}).number(), type);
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
  if (const std::optional<std::strong_ordering> order = exact_order(left, right)) {
    return Atom::boolean(std::is_eq(*order) ? op == Op::Eq || op == Op::Le
                                            : op == Op::Ne || (op != Op::Eq && std::is_lt(*order)));
  }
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

/// Numba gives a uint16 the floats of a uint32.
NumberType inexact_result(const Context& context, NumberType left, NumberType right) {
  const auto operand = [&](NumberType type) {
    const bool widens = !typing_rules(context).numbers_adapt && type.scalar == Scalar::UInt16;
    return widens ? NumberType{Scalar::UInt32} : type;
  };
  return promote(operand(left), operand(right));
}

NumberType result_type(const Context& context, Operator op, const Number& left, const Number& right) {
  const NumberRules& rules = typing_rules(context);
  if (!left.type.is_integral() || !right.type.is_integral()) {
    const bool keeps_base =
        op == Operator::Pow && !rules.numbers_adapt && left.type.is_float() && right.type.is_integral();
    return keeps_base ? left.type : inexact_result(context, left.type, right.type);
  }
  const NumberType type = integer_result(context, left, right);
  const bool is_reciprocal = op == Operator::Pow && right.is_constant() && right.approximation() < 0;
  return op == Operator::Div || is_reciprocal ? promote(type, kFloat) : type;
}

/// Host code raises where Python does. Numba, unlike NumPy, does so for sized numbers too.
void check_divisor(Context& context, Operator op, const Number& left, const Number& right) {
  const auto is_python = [&](NumberType type) {
    return !context.rules().numbers_adapt || (type.is_integral() ? !type.is_sized() : type.weak);
  };
  if (!on_host(context) || context.in_prelude() || context.decoration().numpy_errors ||
      !is_python(left.type) || !is_python(right.type)) {
    return;
  }
  if (op == Operator::Div || op == Operator::FloorDiv || op == Operator::Mod) {
    context.check(is_nonzero(context, right), ErrorKind::ZeroDivision, "division by zero");
  } else if (op == Operator::Pow && !right.type.is_complex() && context.rules().numbers_adapt) {
    const Atom is_natural = context.code().invert(relate(context, Op::Lt, right, Number::integer(0)));
    context.check(context.code().either(is_natural, is_nonzero(context, left)), ErrorKind::ZeroDivision,
                  "zero cannot be raised to a negative power");
  }
}

/// `int()` of a uint64 becomes an int64 where the result may be negative.
Number as_signed(Context& context, const Number& number) {
  if (!number.type.is_count || !context.rules().overflow_raises) {
    return number;
  }
  const Atom most = Atom::integer(std::numeric_limits<std::int64_t>::max(), ir::Type::U64);
  context.check(context.code().at_most(number.real, most), ErrorKind::Overflow,
                "{} is too large for signed arithmetic; leave out int() to compute modulo 2**64",
                {number.real});
  return convert(context, number, kInt);
}

bool is_negative_constant(const Number& number) { return number.is_constant() && number.approximation() < 0; }

Number operate(Context& context, Operator op, const Number& left, const Number& right, Faults faults) {
  const NumberType type = result_type(context, op, left, right);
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
  if (op == Operator::Div && left.type.is_integral() && right.type.is_integral() &&
      context.environment().source->signature.c_style) {
    context.warn("'/' between integers is true division, as in Python 3; use '//' for an integer quotient");
  }
  if (faults == Faults::Raised && !type.is_integral()) {
    check_divisor(context, op, left, right);
  }
  remark_on_float64(context, type, left, right);
  if (op == Operator::Pow) {
    return power(context, type, left, right, faults);
  }
  const bool divides = op == Operator::FloorDiv || op == Operator::Mod;
  if (divides && type.scalar == Scalar::UInt64 && (may_be_negative(left) || may_be_negative(right))) {
    return convert(
        context,
        from_prelude(context, op == Operator::Mod ? "mixed_modulo" : "mixed_floor_divide", left, right),
        type);
  }
  const Number first = convert(context, left, type);
  const Number second = convert(context, right, type);
  return type.is_complex() ? complex_arithmetic(context, op, first, second)
                           : real_arithmetic(context, op, first, second);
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

NumberType own_type(const Context& context, NumberType type) {
  if (!typing_rules(context).numbers_adapt) {
    type.weak = false;
    type.widens = type.is_integral() && size_of(type.scalar) == 8;
  }
  return type;
}

void take_own_types(const Context& context, Object& object) {
  if (object.is(Kind::Number)) {
    object.type = own_type(context, object.type);
  } else if (object.is(Kind::Aggregate) && !typing_rules(context).numbers_adapt) {
    for (Object& item : object.items) {
      take_own_types(context, item);
    }
  }
}

NumberType integer_result(const Context& context, const Number& left, const Number& right) {
  NumberType type = own_type(context, promote(left.type, right.type));
  if (typing_rules(context).unsigned_is_modular) {
    const bool has_uint32 = left.type.scalar == Scalar::UInt32 || right.type.scalar == Scalar::UInt32;
    return has_uint32 && suits_uint32(left) && suits_uint32(right) ? NumberType{Scalar::UInt32} : type;
  }
  const auto is_narrow = [](NumberType side) { return side.lifted || side.scalar != Scalar::UInt64; };
  const bool is_unsigned = ir::is_unsigned(left.real.type) && ir::is_unsigned(right.real.type);
  type.scalar = is_unsigned ? Scalar::UInt64 : Scalar::Int64;
  type.lifted = is_unsigned && is_narrow(left.type) && is_narrow(right.type);
  return type;
}

Number convert(Context& context, const Number& number, NumberType type) {
  if (type.is_bool()) {
    return Number::of(is_nonzero(context, number));
  }
  require_convertible(context, number, type);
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
  const std::optional<Number> exact = exact_result(context, op, left, right);
  if (exact) {
    return *exact;
  }
  const bool may_go_below_zero =
      op == Operator::Sub || (!bit_op(op) && (is_negative_constant(left) || is_negative_constant(right)));
  if (may_go_below_zero && left.type.is_integral() && right.type.is_integral() && !context.in_prelude()) {
    const Number first = as_signed(context, left);
    return operate(context, op, first, as_signed(context, right), Faults::Raised);
  }
  return operate(context, op, left, right, Faults::Raised);
}

Number quiet_arithmetic(Context& context, Operator op, const Number& left, const Number& right) {
  return operate(context, op, left, right, Faults::Quiet);
}

Number arithmetic(Context& context, ast::UnaryOperator op, const Number& operand) {
  if (const std::optional<Number> exact = exact_result(context, op, operand)) {
    return *exact;
  }
  if (op == ast::UnaryOperator::USub && operand.type.is_count && !context.in_prelude()) {
    return arithmetic(context, Operator::Sub, Number::integer(0), operand);
  }
  Code& code = context.code();
  const bool is_integral = operand.type.is_integral();
  const bool is_modular = typing_rules(context).unsigned_is_modular;
  const NumberType type = is_integral ? integer_result(context, operand, operand) : operand.type;
  if (op == ast::UnaryOperator::Invert) {
    if (!is_integral) {
      context.fail("'~' needs an integer or a bool, not {}; use 'not' or '-'", operand.type.name());
    }
    const Number inverse{operand.type, code.invert(operand.real)};
    return is_modular || operand.type.is_bool() ? inverse : convert(context, inverse, type);
  }
  // Numba negates before it widens.
  Number result = is_modular || operand.type.is_bool() ? convert(context, operand, type) : operand;
  if (op == ast::UnaryOperator::USub) {
    result.real = code.unary(Op::Neg, result.real);
    result.imag = code.unary(Op::Neg, result.imag);
  }
  return convert(context, result, type);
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
  const auto type_of = [&](const Term& term) {
    return term.factor ? result_type(context, Operator::Mult, term.value, *term.factor) : term.value.type;
  };
  const NumberType type = inexact_result(context, type_of(left), type_of(right));
  const bool is_difference =
      left.is_product && right.is_product && (op == Operator::Sub || left.is_negated != right.is_negated);
  const bool may_fuse = context.options.fma && type.is_float() && type.part() >= ir::Type::F32 &&
                        !is_difference && !on_host(context);
  const auto fuses = [&](const Term& term) {
    const auto is_long = [](const Number& side) { return side.type.exact != nullptr; };
    return may_fuse && term.factor && type_of(term).scalar == type.scalar && !is_long(term.value) &&
           !is_long(*term.factor);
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
  if (object.is(Kind::Choice) && object.items.front().is_none()) {
    return as_index(context, without_none(context, object), role);
  }
  if (has_no_axes(object)) {
    return as_index(context, as_element(context, object), role);
  }
  if (const std::optional<Object> own = call_method(context, object, "__index__", {});
      own && own->is_integral()) {
    return as_index(context, *own, role);
  }
  if (object.is(Kind::Number)) {
    require_convertible(context, object.number(), kInt);
  }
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
