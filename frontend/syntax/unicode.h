// UTF-8, and the parts of Unicode that Python's names and string escapes need.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace cudapy::syntax {

constexpr bool is_ascii(char byte) { return static_cast<unsigned char>(byte) < 0x80; }
constexpr bool is_digit(char byte) { return byte >= '0' && byte <= '9'; }
constexpr char to_lower(char byte) {
  return byte >= 'A' && byte <= 'Z' ? static_cast<char>(byte + 32) : byte;
}
constexpr bool is_letter(char byte) { return to_lower(byte) >= 'a' && to_lower(byte) <= 'z'; }
/// Whether a name may hold this byte. Characters beyond ASCII need `invalid_name_offset` too.
constexpr bool is_name_byte(char byte) {
  return is_letter(byte) || is_digit(byte) || byte == '_' || !is_ascii(byte);
}

/// Removes the first character from `text`, which is not empty. Nothing is removed if it is malformed.
std::optional<char32_t> take_character(std::string_view& text);

/// Absent unless `text` is exactly one character.
std::optional<char32_t> only_character(std::string_view text);

void append_character(std::string& text, char32_t character);

/// The offset of the first byte that is not well-formed UTF-8.
std::optional<std::size_t> invalid_utf8_offset(std::string_view text);

/// The offset of the first character beyond ASCII that may not stand at its place in a name.
std::optional<std::size_t> invalid_name_offset(std::string_view name);

/// The NFKC form, under which Python binds a name.
std::string normalize_name(std::string_view name);

/// The character that `\N{name}` stands for. Aliases, ideographs and Hangul syllables are not known.
std::optional<char32_t> character_named(std::string_view name);

}  // namespace cudapy::syntax
