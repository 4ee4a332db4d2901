#include "frontend/signature/type_names.h"

#include <algorithm>
#include <span>

namespace cudapy::frontend {
namespace {

using enum Scalar;

struct Spelling {
  std::string_view name;
  Scalar scalar;
};

constexpr Spelling kCNames[] = {
    {"bool", Bool},
    {"char", Int8},
    {"signed char", Int8},
    {"unsigned char", UInt8},
    {"short", Int16},
    {"short int", Int16},
    {"unsigned short", UInt16},
    {"unsigned short int", UInt16},
    {"int", Int32},
    {"signed", Int32},
    {"signed int", Int32},
    {"unsigned", UInt32},
    {"unsigned int", UInt32},
    {"long", Int64},
    {"long int", Int64},
    {"long long", Int64},
    {"long long int", Int64},
    {"unsigned long", UInt64},
    {"unsigned long int", UInt64},
    {"unsigned long long", UInt64},
    {"unsigned long long int", UInt64},
    {"float", Float32},
    {"double", Float64},
};

constexpr Spelling kAliases[] = {
    {"b1", Bool},          {"boolean", Bool},       {"bool_", Bool},    {"i1", Int8},
    {"i2", Int16},         {"i4", Int32},           {"i8", Int64},      {"u1", UInt8},
    {"u2", UInt16},        {"u4", UInt32},          {"u8", UInt64},     {"f2", Float16},
    {"f4", Float32},       {"f8", Float64},         {"c8", Complex64},  {"c16", Complex128},
    {"byte", UInt8},       {"uchar", UInt8},        {"ushort", UInt16}, {"intc", Int32},
    {"uintc", UInt32},     {"int_", Int64},         {"uint", UInt64},   {"intp", Int64},
    {"uintp", UInt64},     {"long_", Int64},        {"ulong", UInt64},  {"longlong", Int64},
    {"ulonglong", UInt64}, {"ssize_t", Int64},      {"size_t", UInt64}, {"half", Float16},
    {"single", Float32},   {"complex", Complex128},
};

std::optional<Scalar> find_in(std::span<const Spelling> spellings, std::string_view name) {
  const auto found = std::ranges::find(spellings, name, &Spelling::name);
  return found == spellings.end() ? std::nullopt : std::optional(found->scalar);
}

}  // namespace

bool is_c_type_word(std::string_view word) { return c_scalar(word).has_value(); }

std::optional<Scalar> c_scalar(std::string_view words) { return find_in(kCNames, words); }

std::optional<Scalar> sized_scalar(std::string_view name) {
  if (const auto aliased = find_in(kAliases, name)) {
    return aliased;
  }
  return scalar_named(name.ends_with("_t") ? name.substr(0, name.size() - 2) : name);
}

}  // namespace cudapy::frontend
