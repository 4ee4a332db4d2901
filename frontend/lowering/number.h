// The types of numbers, and how they promote.
#pragma once

#include <cudapy/dtype.hpp>
#include <string>

#include "frontend/lowering/atom.h"

namespace cudapy::lowering {

struct NumberType {
  Scalar scalar = Scalar::Int64;
  bool weak = false;  ///< Python's own `float` or `complex`, which takes the size of a sized float.
  /// An int64 that is NumPy's and not Python's, and so widens the arrays that it meets. See `sized_type`.
  bool numpy_integer = false;

  bool is_bool() const { return scalar == Scalar::Bool; }
  /// An integer or a bool.
  bool is_integral() const { return scalar <= Scalar::UInt64; }
  bool is_float() const { return !is_integral() && !is_complex(); }
  bool is_complex() const { return scalar >= Scalar::Complex64; }

  /// The type of `int(x)`.
  NumberType python_integer() const { return {scalar == Scalar::UInt64 ? scalar : Scalar::Int64}; }
  /// The type of the real part.
  NumberType real() const;
  /// The narrowest complex type that holds it.
  NumberType complex() const;
  /// The type of a maths function's result: itself, or a Python float for an integer.
  NumberType inexact() const;
  /// The machine type of each part.
  ir::Type part() const;
  std::string name() const;

  friend bool operator==(const NumberType&, const NumberType&) = default;
};

inline constexpr NumberType kBool{Scalar::Bool};
inline constexpr NumberType kInt{Scalar::Int64};
inline constexpr NumberType kFloat{Scalar::Float64, true};
inline constexpr NumberType kComplex{Scalar::Complex128, true};

/// The type of `left + right`.
NumberType promote(NumberType left, NumberType right);
/// The type of a name that holds `left` on one path and `right` on another.
NumberType join(NumberType left, NumberType right);
/// NumPy's promotion of two sized types, which differs from the kernel language's for integers.
NumberType promote_as_numpy(NumberType left, NumberType right);
/// The narrowest float that NumPy takes to hold an integer type.
NumberType float_for(NumberType type);

struct Number {
  NumberType type;
  Atom real;
  Atom imag;  ///< Only of a complex number.

  /// A number of the atom's own sized type.
  static Number of(Atom atom);
  static Number integer(std::int64_t number) { return of(Atom::integer(number)); }
  static Number boolean(bool truth) { return of(Atom::boolean(truth)); }
  static Number python_float(double number) { return {kFloat, Atom::real(number, ir::Type::F64)}; }

  bool is_constant() const { return real.is_constant() && imag.is_constant(); }
  /// The value of a constant's real part.
  double approximation() const;
  /// A real constant as Python would write it.
  std::string text() const;
};

/// False for a constant that `type` would turn into another number altogether: -1 as a uint64.
bool can_hold(NumberType type, const Number& number);

}  // namespace cudapy::lowering
