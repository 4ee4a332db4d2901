#pragma once

#include <cstdint>
#include <string_view>

namespace cudapy::ir {

/// Every IR value is one machine scalar. The front end flattens complex numbers, aggregates and array
/// views into these.
enum class Type : std::uint8_t { Bool, I8, I16, I32, I64, U8, U16, U32, U64, F16, BF16, F32, F64, Ptr };

constexpr bool is_signed(Type type) { return type >= Type::I8 && type <= Type::I64; }
constexpr bool is_unsigned(Type type) { return type >= Type::U8 && type <= Type::U64; }
constexpr bool is_integer(Type type) { return is_signed(type) || is_unsigned(type); }
constexpr bool is_float(Type type) { return type >= Type::F16 && type <= Type::F64; }

/// The size in memory. A `Bool` takes one byte, and any non-zero byte loads as true.
constexpr int byte_size(Type type) {
  constexpr int kSizes[] = {1, 1, 2, 4, 8, 1, 2, 4, 8, 2, 2, 4, 8, 8};
  return kSizes[static_cast<int>(type)];
}
constexpr int bit_width(Type type) { return type == Type::Bool ? 1 : 8 * byte_size(type); }

inline constexpr std::string_view kTypeNames[] = {"bool", "i8",  "i16", "i32",  "i64", "u8",  "u16",
                                                  "u32",  "u64", "f16", "bf16", "f32", "f64", "ptr"};
constexpr std::string_view name_of(Type type) { return kTypeNames[static_cast<int>(type)]; }

/// A scalar's bits in canonical form: signed integers sign-extended, all else zero-extended, floats in
/// their own format.
using Word = std::uint64_t;

}  // namespace cudapy::ir
