#include "frontend/lowering/number.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <optional>

namespace cudapy::lowering {
namespace {

// The real scalars and the machine types are listed in the same order.
static_assert(static_cast<int>(Scalar::UInt8) == static_cast<int>(ir::Type::U8));
static_assert(static_cast<int>(Scalar::Float64) == static_cast<int>(ir::Type::F64));

std::optional<Scalar> precision_of(NumberType type) {
  return type.is_integral() || type.weak ? std::nullopt : std::optional(type.real().scalar);
}

NumberType promote_precisions(std::optional<Scalar> left, std::optional<Scalar> right) {
  if (!left || !right) {
    return left || right ? NumberType{left ? *left : *right} : kFloat;
  }
  return {*left == *right ? *left : std::max({*left, *right, Scalar::Float32})};
}

}  // namespace

NumberType NumberType::real() const {
  if (!is_complex()) {
    return *this;
  }
  return {scalar == Scalar::Complex64 ? Scalar::Float32 : Scalar::Float64, weak};
}

NumberType NumberType::complex() const {
  const NumberType base = inexact().real();
  return {base.scalar == Scalar::Float64 ? Scalar::Complex128 : Scalar::Complex64, base.weak};
}

NumberType NumberType::inexact() const { return is_integral() ? kFloat : *this; }

ir::Type NumberType::part() const { return static_cast<ir::Type>(real().scalar); }

std::string NumberType::name() const {
  if (weak) {
    return is_complex() ? "complex" : "float";
  }
  return std::string(name_of(scalar));
}

NumberType promote(NumberType left, NumberType right) {
  if (left.is_integral() && right.is_integral()) {
    if (left.scalar == Scalar::UInt64 || right.scalar == Scalar::UInt64) {
      return {Scalar::UInt64};
    }
    return {.scalar = Scalar::Int64, .numpy_integer = left.numpy_integer || right.numpy_integer};
  }
  const NumberType real = promote_precisions(precision_of(left), precision_of(right));
  return left.is_complex() || right.is_complex() ? real.complex() : real;
}

NumberType join(NumberType left, NumberType right) { return left == right ? left : promote(left, right); }

NumberType float_for(NumberType type) {
  if (!type.is_integral()) {
    return type;
  }
  const int bytes = size_of(type.scalar);
  return {bytes == 1 ? Scalar::Float16 : (bytes == 2 ? Scalar::Float32 : Scalar::Float64)};
}

NumberType promote_as_numpy(NumberType left, NumberType right) {
  if (left.is_bool() || right.is_bool()) {
    return left.is_bool() ? right : left;
  }
  if (!left.is_integral() || !right.is_integral()) {
    return promote(float_for(left), float_for(right));
  }
  const auto [first, second] = std::minmax(left.scalar, right.scalar);
  if (ir::is_signed(left.part()) == ir::is_signed(right.part())) {
    return {second};
  }
  if (second == Scalar::UInt64) {
    return {Scalar::Float64};
  }
  const int wider_signed =
      static_cast<int>(second) - static_cast<int>(Scalar::UInt8) + static_cast<int>(Scalar::Int16);
  return {std::max(first, static_cast<Scalar>(wider_signed))};
}

Number Number::of(Atom atom) { return {{static_cast<Scalar>(atom.type)}, atom}; }

double Number::approximation() const {
  return type.is_integral() ? static_cast<double>(ir::number_of(real.type, real.bits))
                            : ir::decode_float(real.type, real.bits);
}

std::string Number::text() const {
  if (!type.is_integral()) {
    return fmt::format("{}", approximation());
  }
  return ir::is_signed(real.type) ? std::to_string(real.as_integer()) : std::to_string(real.bits);
}

bool can_hold(NumberType type, const Number& number) {
  if (!number.is_constant() || type == number.type) {
    return true;
  }
  const double exact = number.approximation();
  if (type.is_integral()) {
    return type.scalar != Scalar::UInt64 || exact >= 0;
  }
  return !std::isfinite(exact) ||
         std::isfinite(ir::decode_float(type.part(), ir::encode_float(type.part(), exact)));
}

}  // namespace cudapy::lowering
