#include "lists.h"

#include <charconv>
#include <optional>

#include "request.h"

namespace cudapy::dump {
namespace {

template <typename Number>
std::optional<Number> parse_number(std::string_view text) {
  Number number{};
  const char* const end = text.data() + text.size();
  const auto [stop, problem] = std::from_chars(std::to_address(text.begin()), end, number);
  return problem == std::errc() && stop == end ? std::optional(number) : std::nullopt;
}

}  // namespace

std::vector<Entry> split_list(std::string_view list) {
  std::vector<Entry> entries(1);
  int depth = 0;
  for (const char letter : list) {
    Entry& entry = entries.back();
    depth += letter == '(' || letter == '[' ? 1 : letter == ')' || letter == ']' ? -1 : 0;
    if (letter == '=' && entry.name.empty()) {
      std::swap(entry.name, entry.text);
    } else if (depth > 0 || (letter != ',' && letter != ';' && letter != ' ')) {
      entry.text += letter;
    } else if (!entry.text.empty()) {
      entries.emplace_back();
    }
  }
  if (entries.back().name.empty() && entries.back().text.empty()) {
    entries.pop_back();
  }
  return entries;
}

Dims parse_shape(std::string_view text, std::string_view option) {
  constexpr std::string_view kSeparators = "x,()[] ";
  Dims shape;
  for (std::size_t start = text.find_first_not_of(kSeparators); start != std::string_view::npos;) {
    const std::size_t end = text.find_first_of(kSeparators, start);
    const auto extent = parse_number<std::int64_t>(text.substr(start, end - start));
    if (!extent || *extent < 0) {
      throw UsageError(std::string(option) + " takes whole numbers, as in 512x64, not '" + std::string(text) +
                       "'");
    }
    shape.push_back(*extent);
    start = text.find_first_not_of(kSeparators, end);
  }
  return shape;
}

Dim3 parse_extent(std::string_view text, std::string_view option) {
  const Dims numbers = parse_shape(text, option);
  if (numbers.empty() || numbers.size() > 3) {
    throw UsageError(std::string(option) + " takes 1 to 3 numbers, not '" + std::string(text) + "'");
  }
  Dim3 extent;
  for (int axis = 0; const std::int64_t number : numbers) {
    extent[axis++] = number;
  }
  return extent;
}

Value parse_value(std::string_view text) {
  if (text == "True" || text == "False") {
    return text == "True";
  }
  if (text == "None") {
    return value::None{};
  }
  if (const auto integer = parse_number<std::int64_t>(text)) {
    return *integer;
  }
  if (const auto large = parse_number<std::uint64_t>(text)) {
    return value::Sized{Scalar::UInt64, {*large, 0}};
  }
  if (const auto real = parse_number<double>(text)) {
    return *real;
  }
  throw UsageError("--values takes numbers, True, False and None, not '" + std::string(text) + "'");
}

}  // namespace cudapy::dump
