#include "frontend/lowering/overflow.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "frontend/lowering/aggregates.h"
#include "frontend/lowering/arithmetic.h"

namespace cudapy::lowering {
namespace {

ir::Wide highest(ir::Type type) {
  return (ir::Wide{1} << (ir::bit_width(type) - (ir::is_signed(type) ? 1 : 0))) - 1;
}

ir::Wide lowest(ir::Type type) { return ir::is_signed(type) ? -highest(type) - 1 : 0; }

/// Bounds that the integer's type cannot pass need no test.
Atom lies_within(Context& context, Atom integer, ir::Wide low, ir::Wide high) {
  Code& code = context.code();
  const auto bound = [&](ir::Wide value) {
    return Atom::constant(integer.type, static_cast<ir::Word>(value));
  };
  const Atom above = low > lowest(integer.type) ? code.at_most(bound(low), integer) : Atom::boolean(true);
  return code.both(above,
                   high < highest(integer.type) ? code.at_most(integer, bound(high)) : Atom::boolean(true));
}

/// The largest number whose power is at most `limit`. The exponent is 2 or more.
ir::Wide root(ir::Wide limit, std::uint64_t exponent) {
  const auto exceeds = [&](ir::Wide base) {
    ir::Wide power = 1;
    for (std::uint64_t i = 0; i < std::min<std::uint64_t>(exponent, 65) && power <= limit; ++i) {
      power *= base;
    }
    return power > limit;
  };
  auto found =
      static_cast<ir::Wide>(std::pow(static_cast<double>(limit), 1 / static_cast<double>(exponent))) + 1;
  while (exceeds(found)) {
    --found;
  }
  return found;
}

}  // namespace

Number to_python_integer(Context& context, const Number& number) {
  if (number.type.exact != nullptr) {
    return number;
  }
  if (number.type.is_float() && context.rules().overflow_raises && context.options.checks) {
    Code& code = context.code();
    const Atom wide = code.convert(number.real, std::max(number.real.type, ir::Type::F32));
    const Atom above = code.at_most(Atom::real(-0x1p63, wide.type), wide);
    context.check(
        code.both(above, code.less(wide, Atom::real(0x1p63, wide.type))), ErrorKind::Overflow,
        "cannot convert the float {} to an integer of 64 bits; test it first, or saturate with int64()",
        {number.real});
  }
  Number whole = convert(context, number, number.type.python_integer());
  if (number.type.is_float() && !context.rules().overflow_raises && !context.in_prelude()) {
    // Numba gives what GPUs and x86 do, so programs count on a nan failing their test of a bin's number.
    const Atom least = Atom::integer(std::numeric_limits<std::int64_t>::min());
    whole.real = context.code().select(context.code().equal(number.real, number.real), whole.real, least);
  }
  return whole;
}

bool reports_overflow(const Context& context, NumberType type) {
  return context.options.checks && context.rules().overflow_raises &&
         (type.scalar == Scalar::Int64 || (type.scalar == Scalar::UInt64 && !type.is_sized()));
}

void check_power(Context& context, const Number& base, std::uint64_t exponent) {
  if (exponent < 2 || !reports_overflow(context, base.type)) {
    return;
  }
  const ir::Type type = base.real.type;
  const ir::Wide high = root(highest(type), exponent);
  const ir::Wide low = exponent % 2 == 0 ? -high : -root(-lowest(type), exponent);
  context.check(lies_within(context, base.real, low, high), ErrorKind::Overflow,
                fmt::format("{{}} ** {} does not fit 64 bits; make the base a float", exponent), {base.real});
}

Number checked_product(Context& context, const Number& left, const Number& right) {
  const Number product = arithmetic(context, ast::Operator::Mult, left, right);
  if (!product.is_constant() || product.type.is_sized()) {
    if (reports_overflow(context, product.type)) {
      Code& code = context.code();
      const ir::Type type = product.real.type;
      const Atom first = code.convert(left.real, type);
      const Atom upper = code.binary(ir::Op::MulHigh, first, code.convert(right.real, type));
      const Atom sign = ir::is_signed(type) ? code.binary(ir::Op::Shr, product.real, Atom::integer(63))
                                            : Atom::integer(0, type);
      context.check(code.equal(upper, sign), ErrorKind::Overflow,
                    "the result does not fit 64 bits; compute it with floats");
    }
  }
  return product;
}

void check_fits(Context& context, const Number& number, NumberType type) {
  if (context.options.checks) {
    context.check(
        lies_within(context, number.real, lowest(type.part()), highest(type.part())), ErrorKind::Overflow,
        fmt::format("Python integer {{}} out of bounds for {0}; to wrap it, write {0}(x)", type.name()),
        {number.real});
  }
}

void check_store(Context& context, const Object& value, const DType& dtype) {
  if (!context.rules().overflow_raises || context.under_c_signature()) {
    return;
  }
  if (dtype.is_scalar()) {
    const NumberType type{dtype.scalar()};
    if (value.is_integral() && !value.type.is_bool() && !value.type.is_sized() && type.is_integral() &&
        !type.is_bool()) {
      check_fits(context, value.number(), type);
    }
    // A field that is an array takes a tuple.
    for (const Object& item : value.items) {
      check_store(context, item, dtype);
    }
  } else if (dtype.record() != nullptr && !value.is(Kind::Record) && find_schema(value)) {
    const Objects fields = fields_of(context, value);
    for (std::size_t i = 0; i < std::min(fields.size(), dtype.record()->fields.size()); ++i) {
      check_store(context, fields[i], dtype.record()->fields[i].dtype);
    }
  }
}

}  // namespace cudapy::lowering
