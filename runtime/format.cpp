#include "runtime/format.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cctype>
#include <cmath>
#include <cstdlib>
#include <cudapy/error.hpp>
#include <optional>

namespace cudapy::runtime {
namespace {

/// `[[fill]align][sign][z][#][0][width][grouping][.precision][type]`
struct Spec {
  std::string_view text;
  std::string_view fill = " ";
  char align = '>';
  char sign = '-';
  bool drops_negative_zero = false;
  bool alternate = false;
  std::size_t width = 0;
  char grouping = 0;
  std::optional<int> precision;
  char type = 0;
};

[[noreturn]] void refuse(std::string_view specification) {
  throw Error(ErrorKind::Value, fmt::format("invalid format specifier '{}' for this value", specification));
}

bool is_one_of(char letter, std::string_view letters) {
  return letters.find(letter) != std::string_view::npos;
}
bool continues_character(char byte) { return (static_cast<unsigned char>(byte) & 0xC0U) == 0x80U; }

char take_one_of(std::string_view& rest, std::string_view letters) {
  if (rest.empty() || !is_one_of(rest.front(), letters)) {
    return 0;
  }
  const char taken = rest.front();
  rest.remove_prefix(1);
  return taken;
}

int take_number(std::string_view& rest) {
  constexpr int kLargest = 100000;
  int number = 0;
  while (const char digit = take_one_of(rest, "0123456789")) {
    number = std::min(number * 10 + (digit - '0'), kLargest);
  }
  return number;
}

Spec parse_spec(std::string_view text) {
  constexpr std::string_view kAlignments = "<>=^";
  Spec spec = {text};
  std::string_view rest = text;
  std::size_t fill_bytes = 1;
  while (fill_bytes < rest.size() && continues_character(rest[fill_bytes])) {
    ++fill_bytes;
  }
  const bool has_fill = fill_bytes < rest.size() && is_one_of(rest[fill_bytes], kAlignments);
  if (has_fill) {
    spec.fill = rest.substr(0, fill_bytes);
    rest.remove_prefix(fill_bytes);
  }
  const char align = take_one_of(rest, kAlignments);
  const char sign = take_one_of(rest, "+- ");
  spec.sign = sign != 0 ? sign : '-';
  spec.drops_negative_zero = take_one_of(rest, "z") != 0;
  spec.alternate = take_one_of(rest, "#") != 0;
  const bool pads_with_zeros = !has_fill && take_one_of(rest, "0") != 0;
  spec.fill = pads_with_zeros ? "0" : spec.fill;
  spec.align = align != 0 ? align : pads_with_zeros ? '=' : '>';
  spec.width = take_number(rest);
  spec.grouping = take_one_of(rest, ",_");
  if (take_one_of(rest, ".") != 0) {
    spec.precision = take_number(rest);
  }
  spec.type = take_one_of(rest, "bcdeEfFgGnoxX%");
  if (!rest.empty()) {
    refuse(text);
  }
  return spec;
}

/// A number before grouping and padding.
struct Parts {
  std::string prefix;  ///< The sign, and `0x` or the like.
  std::string digits;  ///< Those before the point.
  std::string rest;
  std::size_t group_size = 3;
};

std::string sign_of(bool negative, const Spec& spec) {
  return negative ? "-" : spec.sign == '-' ? "" : std::string(1, spec.sign);
}

std::string grouped(const Parts& parts, const Spec& spec) {
  const std::size_t others = parts.prefix.size() + parts.rest.size();
  const bool zero_padded = spec.align == '=' && spec.fill == "0" && !parts.digits.empty();
  std::string reversed;
  for (std::size_t count = 0;
       count < parts.digits.size() || (zero_padded && reversed.size() + others < spec.width); ++count) {
    if (spec.grouping != 0 && count > 0 && count % parts.group_size == 0) {
      reversed += spec.grouping;
    }
    reversed += count < parts.digits.size() ? parts.digits[parts.digits.size() - 1 - count] : '0';
  }
  return {reversed.rbegin(), reversed.rend()};
}

std::string assemble(const Parts& parts, const Spec& spec) {
  const std::string body = grouped(parts, spec) + parts.rest;
  const std::size_t length =
      parts.prefix.size() + body.size() - std::ranges::count_if(body, continues_character);
  const std::size_t missing = spec.width > length ? spec.width - length : 0;
  const auto padding = [&](std::size_t count) {
    std::string text;
    for (std::size_t at = 0; at < count; ++at) {
      text += spec.fill;
    }
    return text;
  };
  if (spec.align == '=') {
    return parts.prefix + padding(missing) + body;
  }
  const std::size_t before = spec.align == '>' ? missing : spec.align == '^' ? missing / 2 : 0;
  return padding(before) + parts.prefix + body + padding(missing - before);
}

/// A float, with the type whose precision its shortest form needs.
struct Real {
  double value = 0;
  ir::Type type = ir::Type::F64;
};

double decode_half(ir::Word bits) {
  const auto exponent = static_cast<int>((bits >> 10U) & 31U);
  const auto fraction = static_cast<double>(bits & 1023U);
  const double magnitude = exponent == 0    ? std::ldexp(fraction, -24)
                           : exponent != 31 ? std::ldexp(fraction + 1024, exponent - 25)
                           : fraction == 0  ? HUGE_VAL
                                            : std::nan("");
  return (bits & 0x8000U) != 0 ? -magnitude : magnitude;
}

/// A specification makes Python convert a narrow float to a double first.
Real decode(ir::Type type, ir::Word bits, const Spec& spec) {
  const auto single = static_cast<std::uint32_t>(type == ir::Type::BF16 ? bits << 16U : bits);
  const double value = type == ir::Type::F64   ? std::bit_cast<double>(bits)
                       : type == ir::Type::F16 ? decode_half(bits)
                                               : std::bit_cast<float>(single);
  return {value, spec.text.empty() ? type : ir::Type::F64};
}

/// `candidate` rounded to the nearest value of the type.
double round_to(ir::Type type, double candidate) {
  const int digits = type == ir::Type::F64 ? 53 : type == ir::Type::F32 ? 24 : type == ir::Type::F16 ? 11 : 8;
  const int lowest = type == ir::Type::F64 ? -1022 : type == ir::Type::F16 ? -14 : -126;
  const int unit = std::max(std::ilogb(candidate), lowest) - digits + 1;
  return std::ldexp(std::nearbyint(std::ldexp(candidate, -unit)), unit);
}

/// Significant digits, and the power of ten of the first.
struct Decimal {
  std::string digits;
  int exponent = 0;
};

Decimal to_decimal(double magnitude, int significant) {
  std::string text = fmt::format("{:.{}e}", magnitude, significant - 1);
  std::erase(text, '.');
  const std::size_t mark = text.find('e');
  return {text.substr(0, mark), std::stoi(text.substr(mark + 1))};
}

Decimal shortest_decimal(const Real& number) {
  constexpr int kAlwaysEnough = 17;
  for (int significant = 1; significant < kAlwaysEnough; ++significant) {
    const Decimal nearest = to_decimal(number.value, significant);
    // A power of two stands for a wider interval above it than below, so the next decimal up may fit too.
    for (const std::string& digits : {nearest.digits, std::to_string(std::stoll(nearest.digits) + 1)}) {
      const std::string text = fmt::format("{}e{}", digits, nearest.exponent - significant + 1);
      if (round_to(number.type, std::strtod(text.c_str(), nullptr)) == number.value) {
        return {digits, nearest.exponent + static_cast<int>(digits.size()) - significant};
      }
    }
  }
  return to_decimal(number.value, kAlwaysEnough);
}

enum class Whole : std::uint8_t { Bare, WithPointZero };

std::string positional(const Decimal& decimal, const Spec& spec, Whole whole) {
  if (decimal.exponent < 0) {
    return "0." + std::string(-decimal.exponent - 1, '0') + decimal.digits;
  }
  const std::size_t point = decimal.exponent + 1;
  if (decimal.digits.size() > point) {
    return decimal.digits.substr(0, point) + "." + decimal.digits.substr(point);
  }
  const char* ending = whole == Whole::WithPointZero ? ".0" : spec.alternate ? "." : "";
  return decimal.digits + std::string(point - decimal.digits.size(), '0') + ending;
}

/// Types `g` and none: positional while the exponent is moderate, else scientific.
std::string general(const Real& number, const Spec& spec, Whole whole) {
  constexpr int kLowestPositional = -4;
  const bool shortest = spec.type == 0 && !spec.precision;
  const int significant = std::max(spec.precision.value_or(6), 1);
  Decimal decimal = shortest ? shortest_decimal(number) : to_decimal(number.value, significant);
  while (!spec.alternate && decimal.digits.size() > 1 && decimal.digits.back() == '0') {
    decimal.digits.pop_back();
  }
  const int shortest_limit = number.type == ir::Type::F64 ? 16 : number.type == ir::Type::F16 ? 3 : 6;
  const int limit = shortest ? shortest_limit : significant - (whole == Whole::WithPointZero ? 1 : 0);
  // NumPy goes by the value, so the float32 just below 0.0001 is `1e-04`.
  const bool tiny =
      shortest ? number.value != 0 && number.value < 1e-4 : decimal.exponent < kLowestPositional;
  if (!tiny && decimal.exponent < limit) {
    return positional(decimal, spec, whole);
  }
  return fmt::format("{}e{:+03}", positional({decimal.digits, 0}, spec, Whole::Bare), decimal.exponent);
}

std::string magnitude_text(const Real& number, const Spec& spec, Whole whole) {
  if (!std::isfinite(number.value)) {
    return std::isnan(number.value) ? "nan" : "inf";
  }
  const int precision = spec.precision.value_or(6);
  if (is_one_of(spec.type, "eE")) {
    return fmt::format(fmt::runtime(spec.alternate ? "{:#.{}e}" : "{:.{}e}"), number.value, precision);
  }
  if (is_one_of(spec.type, "fF%")) {
    return fmt::format("{:.{}f}{}", number.value, precision, spec.alternate && precision == 0 ? "." : "");
  }
  return general(number, spec, spec.type == 0 ? whole : Whole::Bare);
}

Parts real_parts(const Real& number, const Spec& spec, Whole whole) {
  if (is_one_of(spec.type, "bcdoxX")) {
    refuse(spec.text);
  }
  const double scale = spec.type == '%' ? 100 : 1;
  std::string text = magnitude_text({std::fabs(number.value) * scale, number.type}, spec, whole);
  const bool shows_zero = text.substr(0, text.find('e')).find_first_not_of("0.") == std::string::npos;
  const bool negative =
      std::signbit(number.value) && !std::isnan(number.value) && !(spec.drops_negative_zero && shows_zero);
  if (is_one_of(spec.type, "EFG")) {
    std::ranges::transform(text, text.begin(), [](char letter) { return std::toupper(letter); });
  }
  text += spec.type == '%' ? "%" : "";
  const std::size_t end = std::min(text.find_first_not_of("0123456789"), text.size());
  return {sign_of(negative, spec), text.substr(0, end), text.substr(end)};
}

std::string utf8(std::uint64_t code) {
  constexpr std::uint64_t kLastCharacter = 0x10FFFF;
  constexpr std::uint64_t kReplacement = 0xFFFD;
  if (code < 0x80) {
    return {static_cast<char>(code)};
  }
  code = code > kLastCharacter || (code >> 11U) == 0x1B ? kReplacement : code;
  const unsigned following = code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  std::string text = {static_cast<char>((0xFF80U >> following) | (code >> (6 * following)))};
  for (unsigned at = following; at-- > 0;) {
    text += static_cast<char>(0x80U | ((code >> (6 * at)) & 0x3FU));
  }
  return text;
}

Parts integer_parts(bool negative, std::uint64_t magnitude, const Spec& spec) {
  if (is_one_of(spec.type, "eEfFgG%")) {
    const auto value = static_cast<double>(magnitude);
    return real_parts({negative ? -value : value}, spec, Whole::Bare);
  }
  if (spec.precision || spec.drops_negative_zero) {
    refuse(spec.text);
  }
  if (spec.type == 'c') {
    return {.rest = utf8(magnitude)};
  }
  if (!is_one_of(spec.type, "boxX")) {
    return {sign_of(negative, spec), std::to_string(magnitude)};
  }
  return {.prefix = sign_of(negative, spec) + (spec.alternate ? std::string{'0', spec.type} : ""),
          .digits = fmt::format(fmt::runtime(std::string{'{', ':', spec.type, '}'}), magnitude),
          .group_size = 4};
}

}  // namespace

std::string format_scalar(ir::Type type, ir::Word bits, std::string_view specification) {
  if (type == ir::Type::Bool && specification.empty()) {
    return bits != 0 ? "True" : "False";
  }
  const Spec spec = parse_spec(specification);
  if (ir::is_float(type)) {
    return assemble(real_parts(decode(type, bits, spec), spec, Whole::WithPointZero), spec);
  }
  const bool negative = ir::is_signed(type) && static_cast<std::int64_t>(bits) < 0;
  return assemble(integer_parts(negative, negative ? -bits : bits, spec), spec);
}

std::string format_complex(ir::Type part, ir::Word real, ir::Word imaginary, std::string_view specification) {
  const Spec spec = parse_spec(specification);
  if (spec.align == '=' || spec.fill == "0" || spec.type == '%') {
    refuse(specification);
  }
  const auto text_of = [&](ir::Word bits, char sign) {
    Spec alone = spec;
    alone.width = 0;
    alone.sign = sign;
    return assemble(real_parts(decode(part, bits, spec), alone, Whole::Bare), alone);
  };
  if (spec.type == 0 && real == 0) {
    return assemble({.rest = text_of(imaginary, spec.sign) + "j"}, spec);
  }
  const std::string both = text_of(real, spec.sign) + text_of(imaginary, '+') + "j";
  return assemble({.rest = spec.type == 0 ? "(" + both + ")" : both}, spec);
}

}  // namespace cudapy::runtime
