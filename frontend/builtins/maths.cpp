// `math`, `cmath`, NumPy's maths functions, and the names of CUDA's library.
#include <algorithm>
#include <limits>
#include <numbers>

#include "frontend/arrays/numba_rules.h"
#include "frontend/builtins/table.h"
#include "frontend/lowering/arithmetic.h"
#include "frontend/lowering/names.h"
#include "frontend/lowering/operators.h"
#include "frontend/lowering/overflow.h"

namespace cudapy::lowering {
namespace {

using ir::MathFunction;
using ir::Op;

constexpr std::string_view kParameters[] = {"", "x", "x y", "x y z"};
constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

/// The arguments, converted to their common float type.
struct Floats {
  NumberType type = kFloat;
  Atoms atoms;

  explicit Floats(const BuiltinCall& call) {
    for (std::size_t i = 0; i < call.arguments.size(); ++i) {
      type = promote(type, call.real(i).type);
    }
    // `math` reads an integer of any type as a Python float.
    const auto is_sized_float = [](const Object& argument) {
      return argument.type.is_float() && !argument.type.weak;
    };
    if (!call.name.starts_with("np.") && std::ranges::none_of(call.arguments, is_sized_float)) {
      type = kFloat;
    }
    for (const Object& argument : call.arguments) {
      atoms.push_back(convert(call.context, argument.number(), type).real);
    }
  }
};

Lowering library(MathFunction function) {
  return [function](const BuiltinCall& call) {
    const Floats x(call);
    return Number{x.type, call.code().math(function, x.atoms)};
  };
}

Lowering instruction(Op op) {
  return [op](const BuiltinCall& call) {
    const Floats x(call);
    return Number{x.type, call.code().value(op, x.type.part(), x.atoms)};
  };
}

/// A function of the prelude that takes floats of one type.
Lowering on_floats(std::string_view name) {
  return [name](const BuiltinCall& call) {
    const Floats x(call);
    Objects arguments;
    for (const Atom atom : x.atoms) {
      arguments.emplace_back(Number{x.type, atom});
    }
    return call_prelude(call.context, "maths", name, std::move(arguments));
  };
}

Lowering converting(Lowering lower, NumberType (*retype)(NumberType)) {
  return [lower = std::move(lower), retype](const BuiltinCall& call) {
    BuiltinCall converted = call;
    for (std::size_t i = 0; i < call.arguments.size(); ++i) {
      converted.arguments[i] = convert(call.context, call.number(i), retype(call[i].type));
    }
    return lower(converted);
  };
}

Lowering in_float32(Lowering lower) {
  return converting(std::move(lower), [](NumberType /*type*/) { return NumberType{Scalar::Float32}; });
}

Lowering on_complex(std::string_view name) {
  return converting([name](const BuiltinCall& call) { return call.forward("complexes", name); },
                    [](NumberType type) { return type.complex(); });
}

Lowering real_or_complex(Lowering on_real, std::string_view name) {
  return [on_real = std::move(on_real), name](const BuiltinCall& call) {
    return call[0].type.is_complex() ? call.forward("complexes", name) : on_real(call);
  };
}

/// NumPy's rounding functions leave an integer as it is.
Lowering keeping_integers(Op op) {
  return [op](const BuiltinCall& call) { return call[0].is_integral() ? call[0] : instruction(op)(call); };
}

Lowering to_integer(Op op) {
  return [op](const BuiltinCall& call) -> Object {
    Object whole = call[0].type.exact != nullptr ? call[0] : keeping_integers(op)(call);
    if (whole.type.is_float() && whole.type.exact == nullptr && arrays::rounds_to_floats(call.context)) {
      return whole;
    }
    return to_python_integer(call.context, whole.number());
  };
}

Object lower_next_after(const BuiltinCall& call) {
  const bool is_narrow = Floats(call).type.part() < ir::Type::F32;
  return is_narrow ? on_floats("next_after_16")(call) : library(MathFunction::NextAfter)(call);
}

Object lower_log(const BuiltinCall& call) {
  const auto log_of = [&](const Object& x) {
    return library(MathFunction::Log)({call.context, call.name, {x}}).number();
  };
  if (call[1].is_none()) {
    return log_of(call[0]);
  }
  const Number dividend = log_of(call[0]);
  return quiet_arithmetic(call.context, ast::Operator::Div, dividend, log_of(call[1]));
}

/// `math.name` and `libdevice.name`, and the same with an `f` for float32.
void add_c_function(Table& table, std::string_view name, int arity, const Lowering& lower) {
  table.function(fmt::format("math.{0} cudapy.cuda.libdevice.{0}", name), kParameters[arity], lower);
  table.function(fmt::format("math.{0}f cudapy.cuda.libdevice.{0}f", name), kParameters[arity],
                 in_float32(lower));
}

void add_c_library(Table& table) {
  for (const ir::MathInfo& row : ir::all_math_functions()) {
    add_c_function(table, row.name, row.arity, library(row.function));
  }
  add_c_function(table, "sqrt", 1, instruction(Op::Sqrt));
  add_c_function(table, "fabs", 1, instruction(Op::Abs));
  add_c_function(table, "copysign", 2, instruction(Op::CopySign));
  add_c_function(table, "fma", 3, instruction(Op::Fma));
  add_c_function(table, "rint", 1, instruction(Op::Rint));
  add_c_function(table, "nearbyint", 1, instruction(Op::Rint));
  add_c_function(table, "floor", 1, instruction(Op::Floor));
  add_c_function(table, "ceil", 1, instruction(Op::Ceil));
  add_c_function(table, "trunc", 1, instruction(Op::Trunc));
  add_c_function(table, "nextafter", 2, lower_next_after);
  add_c_function(table, "round", 1, on_floats("round_away"));
  add_c_function(table, "fdim", 2, on_floats("fdim"));
  add_c_function(table, "sincos", 1, on_floats("sincos"));
  add_c_function(table, "modf", 1, on_floats("modf"));
  add_c_function(table, "frexp", 1, on_floats("frexp"));
  add_c_function(table, "saturate", 1, on_floats("saturate"));
  for (const MathFunction function :
       {MathFunction::Sin, MathFunction::Cos, MathFunction::Tan, MathFunction::Exp, MathFunction::Exp10,
        MathFunction::Log, MathFunction::Log2, MathFunction::Log10, MathFunction::Pow}) {
    table.function(fmt::format("cudapy.cuda.libdevice.fast_{}f", ir::info(function).name),
                   kParameters[ir::info(function).arity], in_float32(library(function)));
  }
  table.prelude("math.ldexp numpy.ldexp cudapy.cuda.libdevice.ldexp", "maths", "ldexp");
  table.prelude("math.ldexpf cudapy.cuda.libdevice.ldexpf", "maths", "ldexpf");
  table.function("cudapy.cuda.fma", "x y z", instruction(Op::Fma));
}

/// Where Python's `math` differs from C's, or has more.
void add_math(Table& table) {
  table.function("math.floor", "x", to_integer(Op::Floor));
  table.function("math.ceil", "x", to_integer(Op::Ceil));
  table.function("math.trunc", "x", to_integer(Op::Trunc));
  table.function("math.log", "x base=", lower_log);
  table.function("math.gamma", "x", library(MathFunction::Gamma));
  table.function("math.degrees numpy.degrees numpy.rad2deg", "x", on_floats("degrees"));
  table.function("math.radians numpy.radians numpy.deg2rad", "x", on_floats("radians"));
  table.function("math.ulp", "x", on_floats("ulp"));
  table.function("_number.is_integer", "x", on_floats("is_integer"));
  for (const std::string_view name : {"isnan", "isinf", "isfinite"}) {
    table.function(fmt::format("math.{0} cmath.{0} numpy.{0}", name), "x",
                   real_or_complex(on_floats(name), name));
  }
  for (const std::string_view name :
       {"hypot", "dist", "isqrt", "factorial", "comb", "perm", "prod", "sumprod"}) {
    table.prelude(fmt::format("math.{}", name), "maths", name);
  }
  table.prelude("math.isclose cmath.isclose", "maths", "isclose");
  table.prelude("math.gcd numpy.gcd", "maths", "gcd");
  table.prelude("math.lcm", "maths", "lcm");
  table.prelude("numpy.lcm", "maths", "wrapping_lcm");
  table.function("cudapy._checked_product", "a b", [](const BuiltinCall& call) {
    return call[0].is_integral() && call[1].is_integral()
               ? checked_product(call.context, call.number(0), call.number(1))
               : apply(call.context, ast::Operator::Mult, call[0], call[1]);
  });
}

/// A function of real and of complex numbers, which NumPy may know by a second name.
void add_analytic(Table& table, std::string_view name, const Lowering& on_real) {
  table.function(fmt::format("cmath.{}", name), "z", on_complex(name));
  table.function(fmt::format("numpy.{}", name), "x", real_or_complex(on_real, name));
  if (name.starts_with('a')) {
    table.function(fmt::format("numpy.arc{}", name.substr(1)), "x", real_or_complex(on_real, name));
  }
}

void add_cmath(Table& table) {
  using enum MathFunction;
  for (const MathFunction function : {Exp, Exp2, Expm1, Log, Log2, Log10, Log1p, Sin, Cos, Tan, Asin, Acos,
                                      Atan, Sinh, Cosh, Tanh, Asinh, Acosh, Atanh}) {
    add_analytic(table, ir::info(function).name, library(function));
  }
  add_analytic(table, "sqrt", instruction(Op::Sqrt));
  table.prelude("cmath.log", "complexes", "log_to_base");
  table.function("cmath.phase numpy.angle", "z", on_complex("phase"));
  table.function("cmath.polar", "z", on_complex("polar"));
  table.prelude("cmath.rect", "complexes", "rect");
  table.function("cudapy._complex", "real imag", [](const BuiltinCall& call) {
    const Floats parts(call);
    const NumberType type = parts.type.complex();
    return Number{type, call.code().convert(parts.atoms[0], type.part()),
                  call.code().convert(parts.atoms[1], type.part())};
  });
}

void add_numpy(Table& table) {
  table.function("numpy.cbrt cudapy.cuda.cbrt", "x", library(MathFunction::Cbrt));
  table.function("numpy.arctan2 numpy.atan2", "y x", library(MathFunction::Atan2));
  table.function("numpy.hypot", "x y", library(MathFunction::Hypot));
  table.function("numpy.nextafter", "x y", lower_next_after);
  table.function("numpy.fabs", "x", instruction(Op::Abs));
  table.function("numpy.copysign", "x y", instruction(Op::CopySign));
  table.function("numpy.rint", "x", real_or_complex(instruction(Op::Rint), "rint"));
  table.function("numpy.floor", "x", keeping_integers(Op::Floor));
  table.function("numpy.ceil", "x", keeping_integers(Op::Ceil));
  table.function("numpy.trunc numpy.fix", "x", keeping_integers(Op::Trunc));
  for (const std::string_view name : {"modf", "frexp", "signbit", "spacing", "sinc"}) {
    table.function(fmt::format("numpy.{}", name), "x", on_floats(name));
  }
  for (const std::string_view name : {"logaddexp", "logaddexp2", "heaviside"}) {
    table.function(fmt::format("numpy.{}", name), "x y", on_floats(name));
  }
  for (const std::string_view name : {"maximum", "minimum", "fmax", "fmin", "fmod", "clip", "sign", "square",
                                      "reciprocal", "float_power", "isclose", "real", "imag"}) {
    table.prelude(fmt::format("numpy.{}", name), "ufuncs", name);
  }
  table.prelude("numpy.round numpy.around", "ufuncs", "around");
  table.prelude("numpy.conj numpy.conjugate _number.conjugate _number.conj", "ufuncs", "conjugate");
  table.function("cudapy._round_scaled", "x digits",
                 [](const BuiltinCall& call) { return call.forward("maths", "round_scaled"); });
}

Number imaginary(double part) {
  return {kComplex, Atom::real(0, ir::Type::F64), Atom::real(part, ir::Type::F64)};
}

void add_constants(Table& table) {
  table.constant("math.pi cmath.pi numpy.pi", Number::python_float(std::numbers::pi));
  table.constant("math.e cmath.e numpy.e", Number::python_float(std::numbers::e));
  table.constant("math.tau cmath.tau", Number::python_float(2 * std::numbers::pi));
  table.constant("math.inf cmath.inf numpy.inf", Number::python_float(kInfinity));
  table.constant("math.nan cmath.nan numpy.nan", Number::python_float(kNan));
  table.constant("numpy.euler_gamma", Number::python_float(std::numbers::egamma));
  table.constant("cmath.infj", imaginary(kInfinity));
  table.constant("cmath.nanj", imaginary(kNan));
  table.constant("numpy.True_", Number::boolean(true));
  table.constant("numpy.False_", Number::boolean(false));
}

}  // namespace

void add_maths(Table& table) {
  // A later row replaces an earlier one of the same path.
  add_c_library(table);
  add_math(table);
  add_cmath(table);
  add_numpy(table);
  add_constants(table);
}

}  // namespace cudapy::lowering
