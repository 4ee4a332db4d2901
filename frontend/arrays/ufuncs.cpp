#include "frontend/arrays/ufuncs.h"

#include <algorithm>

#include "frontend/arrays/numba_rules.h"
#include "frontend/lowering/arithmetic.h"
#include "frontend/lowering/constants.h"
#include "frontend/lowering/overflow.h"

namespace cudapy::lowering::arrays {
namespace {

/// The type that the operands are converted to.
enum class Typing : std::uint8_t {
  Common,     ///< NumPy's `result_type`.
  NoBool,     ///< The same, but bools are refused.
  BoolAsInt,  ///< The same, but bools become int8.
  Inexact,    ///< The narrowest float that holds each operand.
  Angle,      ///< The same, but bools become float64.
  Divide,     ///< As `Common`, but integers become float64.
  Double,     ///< float64 or complex128.
  Compare,    ///< As `Common`, but integers stay, since they compare exactly.
  Own,        ///< Each keeps its type.
  Choose,     ///< As `Common`, for all but the first.
  First,      ///< The first one's type, for that one alone.
  Scaled,     ///< As `Inexact`, for the first alone.
};

struct Family {
  Typing rule;
  std::size_t arity;
  std::string_view names;  ///< Each between spaces.
};

constexpr Family kFamilies[] = {
    {Typing::Common, 1, " abs absolute invert bitwise_not bitwise_invert floor ceil trunc fix real imag "},
    {Typing::Common, 2,
     " add multiply maximum minimum fmax fmin bitwise_and bitwise_or bitwise_xor gcd lcm "},
    {Typing::Common, 3, " clip "},
    {Typing::NoBool, 1, " negative positive sign "},
    {Typing::NoBool, 2, " subtract "},
    {Typing::BoolAsInt, 1, " square reciprocal conj conjugate "},
    {Typing::BoolAsInt, 2,
     " floor_divide mod remainder fmod power pow left_shift right_shift bitwise_left_shift "
     "bitwise_right_shift "},
    {Typing::Inexact, 1,
     " sqrt cbrt exp exp2 expm1 log log2 log10 log1p sin cos tan arcsin arccos arctan asin acos atan sinh "
     "cosh tanh arcsinh arccosh arctanh asinh acosh atanh degrees radians rad2deg deg2rad rint fabs "
     "spacing "},
    {Typing::Inexact, 2, " arctan2 atan2 hypot copysign nextafter logaddexp logaddexp2 heaviside "},
    {Typing::Divide, 1, " sinc "},
    {Typing::Angle, 1, " angle "},
    {Typing::Divide, 2, " divide true_divide "},
    {Typing::Double, 2, " float_power "},
    {Typing::Compare, 2, " equal not_equal less less_equal greater greater_equal "},
    {Typing::Own, 1, " isnan isinf isfinite signbit logical_not "},
    {Typing::Own, 2, " logical_and logical_or logical_xor isclose "},
    {Typing::Choose, 3, " where "},
    {Typing::First, 2, " round around "},
    {Typing::Scaled, 2, " ldexp "},
};

// In the order of the operators' enumerations.
constexpr std::string_view kBinary[] = {
    "add",        "subtract",    "multiply",   "matmul",      "divide",      "mod",         "power",
    "left_shift", "right_shift", "bitwise_or", "bitwise_xor", "bitwise_and", "floor_divide"};
constexpr std::string_view kUnary[] = {"invert", "logical_not", "positive", "negative"};
constexpr std::string_view kComparisons[] = {"equal",      "not_equal", "less",
                                             "less_equal", "greater",   "greater_equal"};

const Family* find_family(std::string_view name) {
  const std::string word = fmt::format(" {} ", name);
  const auto* found = std::ranges::find_if(
      kFamilies, [&](const Family& family) { return family.names.find(word) != std::string_view::npos; });
  return found == std::end(kFamilies) ? nullptr : found;
}

/// Whether it takes the type of an array. A declared int64 and Numba's literals do, though they widen
/// scalars.
bool is_python_integer(const Object& operand) {
  return operand.is_integral() && size_of(operand.type.scalar) == 8 &&
         !(operand.type.widens && operand.type.wraps);
}

/// One call, with what it needs to know of its operands' types.
class Ufunc {
 public:
  Ufunc(Context& context, std::string_view name, Typing rule, Objects operands)
      : context_(context), name_(name), rule_(rule), operands_(std::move(operands)) {}

  Elementwise resolve(std::vector<std::pair<std::string, Object>> keywords) {
    const std::size_t positional = operands_.size();
    for (auto& [name, value] : keywords) {
      operands_.push_back(std::exchange(value, {}));
    }
    const NumberType type = NumberType::sized(loop_type().scalar);
    refuse_negative_power(type);
    refuse_long_integers();
    std::vector<bool> converted(operands_.size());
    for (std::size_t i = 0; i < operands_.size(); ++i) {
      converted[i] =
          takes_part(i) && rule_ != Typing::Own && !(rule_ == Typing::Compare && type.is_integral());
      if (converted[i] && operands_[i].is(Kind::Number)) {
        const bool is_low = i < positional ? i == 1 : keywords[i - positional].first.ends_with("min");
        const bool is_bound = name_ == "clip" && i > 0 && type.is_integral() && !type.is_bool();
        operands_[i] = convert_scalar(
            is_bound ? within(operands_[i].number(), type, is_low) : operands_[i].number(), type);
      }
    }
    const bool gives_bool = rule_ == Typing::Own || rule_ == Typing::Compare;
    const auto compute = [=, &context = context_,
                          path = "numpy." + name_](const Objects& elements) -> Object {
      CallArguments arguments{{}, keywords};
      for (std::size_t i = 0; i < elements.size(); ++i) {
        if (i >= positional) {
          arguments.keywords[i - positional].second = elements[i];
        } else {
          arguments.positional.push_back(converted[i] ? convert(context, elements[i].number(), type)
                                                      : elements[i]);
        }
      }
      const Number result = call(context, Object::builtin(path), arguments).number();
      return convert(context, result, gives_bool ? kBool : result.type.is_complex() ? type : type.real());
    };
    return {compute, operands_};
  }

  std::optional<NumberType> numbas_scalar_type() const {
    if (const std::optional<NumberType> inexact = numbas_inexact_type()) {
      return inexact;
    }
    if (rule_ > Typing::BoolAsInt || name_ == "clip" || !are_narrower_than(8)) {
      return std::nullopt;
    }
    const NumberType common = common_type([](NumberType type) { return type; });
    return NumberType::sized(common.is_bool() && rule_ != Typing::Common ? Scalar::Int8 : common.scalar);
  }

 private:
  bool takes_part(std::size_t index) const {
    const bool is_aside = index == 0 ? rule_ == Typing::Choose : rule_ >= Typing::First;
    return !is_aside && !operands_[index].is_none();
  }

  NumberType type_of(const Object& operand) const {
    if (operand.is(Kind::Number)) {
      return operand.type;
    }
    if (!operand.is(Kind::Array) || !operand.layout().dtype.is_scalar()) {
      context_.fail("np.{}() needs numbers or arrays of numbers, not {}", name_, type_name(operand));
    }
    return {operand.layout().dtype.scalar()};
  }

  NumberType common_type(NumberType (*retype)(NumberType)) const {
    NumberType sized = kBool;
    std::optional<NumberType> weak;
    for (std::size_t i = 0; i < operands_.size(); ++i) {
      if (!takes_part(i)) {
        continue;
      }
      const NumberType type = type_of(operands_[i]);
      if (type.weak || is_python_integer(operands_[i])) {
        weak = promote(weak.value_or(kInt), type.weak ? type : kInt);
      } else {
        sized = promote_as_numpy(sized, retype({type.scalar}));
      }
    }
    // Numba would make a float64 of a uint64.
    const bool widens =
        follows_numba(context_) && sized.is_integral() && sized.scalar != Scalar::UInt64 && name_ != "clip";
    const bool weak_decides = weak && (sized.is_bool() || !weak->is_integral());
    if (weak && widens && !weak_decides) {
      return kInt;
    }
    return {weak_decides ? promote(sized, *weak).scalar : sized.scalar};
  }

  bool are_narrower_than(int bytes) const {
    return std::ranges::all_of(
        operands_, [&](const Object& operand) { return size_of(type_of(operand).scalar) < bytes; });
  }

  /// Numba takes the first loop that fits. It has none for float16, and beside a float any integer fits.
  std::optional<NumberType> numbas_inexact_type() const {
    if (rule_ > Typing::Compare || rule_ == Typing::Angle || rule_ == Typing::Double || name_ == "sinc") {
      return std::nullopt;
    }
    std::optional<NumberType> inexact;
    for (const Object& operand : operands_) {
      if (!operand.is_none() && !type_of(operand).is_integral()) {
        const NumberType type{type_of(operand).scalar};
        inexact = promote(inexact.value_or(type), type);
      }
    }
    if (!inexact && (rule_ == Typing::Inexact || rule_ == Typing::Divide)) {
      return NumberType{are_narrower_than(4) ? Scalar::Float32 : Scalar::Float64};
    }
    return inexact;
  }

  NumberType loop_type() const {
    if (const std::optional<NumberType> type =
            follows_numba(context_) ? numbas_inexact_type() : std::nullopt) {
      return *type;
    }
    const NumberType common = common_type([](NumberType type) { return type; });
    switch (rule_) {
      case Typing::NoBool:
        if (common.is_bool()) {
          context_.fail("np.{}() is not defined for arrays of bool; use '^' or '~', or convert with astype()",
                        name_);
        }
        return common;
      case Typing::BoolAsInt:
        return common.is_bool() ? NumberType{Scalar::Int8} : common;
      case Typing::Inexact:
        return common.is_integral() && operands_.size() == 2 && has_only_arrays() ? common_type(float_for)
                                                                                  : float_for(common);
      case Typing::Angle:
        return common.is_bool() ? common.inexact() : float_for(common);
      case Typing::First:
        return common.is_bool() ? float_for(common) : common;
      case Typing::Scaled:
        return float_for(
            is_python_integer(operands_.front()) && !type_of(operands_.back()).is_bool() ? kBool : common);
      case Typing::Divide:
        return {common.inexact().scalar};
      case Typing::Double:
        return promote(common, {Scalar::Float64});
      case Typing::Compare:
        return std::ranges::all_of(operands_,
                                   [&](const Object& operand) { return type_of(operand).is_integral(); })
                   ? kInt
                   : common;
      default:
        return common;
    }
  }

  /// The kernel language would make a float of it.
  void refuse_negative_power(NumberType type) const {
    const Object& exponent = operands_.back();
    if (name_.starts_with("pow") && type.is_integral() && exponent.is_integral() && exponent.is_constant() &&
        exponent.number().approximation() < 0) {
      context_.fail(
          "an array of integers cannot be raised to a negative integer power; write the power as a float");
    }
  }

  /// A long integer would make floats of integers, which only a quotient and a comparison survive.
  void refuse_long_integers() const {
    const auto is_whole = [&](const Object& operand) {
      return operand.is_none() || operand.type.exact != nullptr || type_of(operand).is_integral();
    };
    if (rule_ == Typing::Divide || rule_ == Typing::Compare || !std::ranges::all_of(operands_, is_whole)) {
      return;
    }
    for (const Object& operand : operands_) {
      if (operand.type.exact != nullptr) {
        require_convertible(context_, operand.number(), kInt);
      }
    }
  }

  bool has_only_arrays() const {
    return std::ranges::all_of(operands_, [](const Object& operand) { return operand.is(Kind::Array); });
  }

  /// A bound of `clip` may be a Python int beyond the end of the type that it faces.
  Number within(Number bound, NumberType type, bool is_low) const {
    const int bits = ir::bit_width(type.part()) - (ir::is_signed(type.part()) ? 1 : 0);
    if (is_python_integer(bound) && bound.real.type == ir::Type::I64 &&
        (bits < 63 || (bits == 64 && is_low))) {
      const std::int64_t highest = (std::int64_t{1} << (bits % 64)) - 1;
      const std::int64_t end = !is_low ? highest : ir::is_signed(type.part()) ? -highest - 1 : 0;
      bound.real = context_.code().binary(is_low ? ir::Op::Max : ir::Op::Min, bound.real, Atom::integer(end));
    }
    return bound;
  }

  Number convert_scalar(const Number& number, NumberType type) const {
    if (is_python_integer(number) && type.is_integral()) {
      check_fits(context_, number, type);
    }
    return convert(context_, number, type);
  }

  Context& context_;
  std::string name_;
  Typing rule_;
  Objects operands_;
};

}  // namespace

bool follows_numba(const Context& context) { return !context.in_prelude() && !context.rules().numbers_adapt; }

std::string_view ufunc_named(std::string_view path) {
  if (path == "builtins.abs" || path == "operator.abs") {
    return "abs";
  }
  const std::string_view name = path.substr(path.find('.') + 1);
  const bool is_method =
      path.starts_with("_array.") && (name == "clip" || name == "round" || name.starts_with("conj"));
  return (path.starts_with("numpy.") || is_method) && find_family(name) != nullptr ? name : "";
}

Object take_output(Context& context, std::string_view name, CallArguments& arguments) {
  Objects& operands = arguments.positional;
  auto& keywords = arguments.keywords;
  Object out = Object::none();
  if (operands.size() == find_family(name)->arity + 1 &&
      (operands.back().is(Kind::Array) || operands.back().is(Kind::Deferred))) {
    out = std::move(operands.back());
    operands.pop_back();
  }
  if (const auto given = std::ranges::find(keywords, "out", &std::pair<std::string, Object>::first);
      given != keywords.end()) {
    out = std::move(given->second);
    keywords.erase(given);
  }
  if (std::ranges::count(keywords, "dtype", &std::pair<std::string, Object>::first) > 0) {
    context.fail("np.{}() takes no 'dtype' in compiled code; convert its operands with astype()", name);
  }
  return out;
}

Elementwise resolve_ufunc(Context& context, std::string_view name, CallArguments arguments) {
  return Ufunc(context, name, find_family(name)->rule, std::move(arguments.positional))
      .resolve(std::move(arguments.keywords));
}

std::optional<NumberType> numbas_scalar_type(Context& context, std::string_view path,
                                             const CallArguments& arguments) {
  const auto is_number = [](const Object& each) {
    return each.is(Kind::Number) && each.type.exact == nullptr;
  };
  const std::string_view name = follows_numba(context) && path.starts_with("numpy.") ? ufunc_named(path) : "";
  if (name.empty() || !arguments.keywords.empty() || !std::ranges::all_of(arguments.positional, is_number)) {
    return std::nullopt;
  }
  return Ufunc(context, name, find_family(name)->rule, arguments.positional).numbas_scalar_type();
}

std::string_view ufunc_for(ast::Operator op) { return kBinary[static_cast<int>(op)]; }
std::string_view ufunc_for(ast::UnaryOperator op) { return kUnary[static_cast<int>(op)]; }
std::string_view ufunc_for(ast::CompareOperator op) { return kComparisons[static_cast<int>(op)]; }

}  // namespace cudapy::lowering::arrays
