#include "frontend/syntax/unicode.h"

#include <algorithm>
#include <cstdlib>
#include <span>

namespace cudapy::syntax {
namespace {

struct CodeRange {
  char32_t first;
  char32_t last;
};
struct CombiningMark {
  char32_t code;
  int order;
};
struct Decomposition {
  char32_t code;
  const char32_t* parts;
};
struct Composition {
  char32_t first;
  char32_t second;
  char32_t code;
};

#include "unicode_tables.inc"

bool contains(std::span<const CodeRange> ranges, char32_t code) {
  const auto before = [&](const CodeRange& range) { return range.last < code; };
  const auto found = std::partition_point(ranges.begin(), ranges.end(), before);
  return found != ranges.end() && found->first <= code;
}

template <typename Row>
const Row* find_row(std::span<const Row> rows, char32_t code) {
  const auto found =
      std::partition_point(rows.begin(), rows.end(), [&](const Row& row) { return row.code < code; });
  return found != rows.end() && found->code == code ? &*found : nullptr;
}

int combining_order(char32_t code) {
  const auto* mark = find_row<CombiningMark>(kCombiningMarks, code);
  return mark != nullptr ? mark->order : 0;
}

/// Hangul syllables compose by arithmetic, and so are in no table.
std::optional<char32_t> compose_hangul(char32_t first, char32_t second) {
  constexpr char32_t kSyllable = 0xAC00;
  constexpr char32_t kLead = 0x1100;
  constexpr char32_t kVowel = 0x1161;
  constexpr char32_t kTail = 0x11A7;
  constexpr char32_t kLeads = 19;
  constexpr char32_t kVowels = 21;
  constexpr char32_t kTails = 28;
  if (first - kLead < kLeads && second - kVowel < kVowels) {
    return kSyllable + ((first - kLead) * kVowels + (second - kVowel)) * kTails;
  }
  const bool open_syllable =
      first - kSyllable < kLeads * kVowels * kTails && (first - kSyllable) % kTails == 0;
  if (open_syllable && second > kTail && second - kTail < kTails) {
    return first + (second - kTail);
  }
  return std::nullopt;
}

std::optional<char32_t> compose_pair(char32_t first, char32_t second) {
  for (const Composition& row : kCompositions) {
    if (row.first == first && row.second == second) {
      return row.code;
    }
  }
  return compose_hangul(first, second);
}

std::u32string decompose(std::string_view name) {
  std::u32string codes;
  while (!name.empty()) {
    const std::optional<char32_t> code = take_character(name);
    if (!code) {
      break;
    }
    if (const auto* row = find_row<Decomposition>(kDecompositions, *code)) {
      codes += row->parts;
    } else {
      codes += *code;
    }
  }
  const auto is_mark = [](char32_t code) { return combining_order(code) != 0; };
  for (auto run = codes.begin(); run != codes.end();) {
    const auto first = std::find_if(run, codes.end(), is_mark);
    run = std::find_if_not(first, codes.end(), is_mark);
    std::stable_sort(first, run,
                     [](char32_t a, char32_t b) { return combining_order(a) < combining_order(b); });
  }
  return codes;
}

std::u32string compose(const std::u32string& codes) {
  std::u32string composed;
  std::size_t base = 0;
  for (const char32_t code : codes) {
    const int order = combining_order(code);
    const bool reaches_base =
        !composed.empty() && (base + 1 == composed.size() || combining_order(composed.back()) < order);
    if (const auto pair = reaches_base ? compose_pair(composed[base], code) : std::nullopt) {
      composed[base] = *pair;
      continue;
    }
    if (order == 0) {
      base = composed.size();
    }
    composed += code;
  }
  return composed;
}

}  // namespace

std::optional<char32_t> take_character(std::string_view& text) {
  constexpr char32_t kLeast[] = {0, 0, 0x80, 0x800, 0x10000};
  const auto lead = static_cast<unsigned char>(text.front());
  const std::size_t size = lead < 0x80 ? 1 : lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  if ((lead & 0xC0U) == 0x80U || lead >= 0xF8 || text.size() < size) {
    return std::nullopt;
  }
  char32_t code = size == 1 ? lead : lead & (0x7FU >> size);
  for (const char byte : text.substr(1, size - 1)) {
    if ((static_cast<unsigned char>(byte) & 0xC0U) != 0x80U) {
      return std::nullopt;
    }
    code = code << 6U | (static_cast<unsigned char>(byte) & 0x3FU);
  }
  if (code < kLeast[size] || code > 0x10FFFF || (code >= 0xD800 && code < 0xE000)) {
    return std::nullopt;
  }
  text.remove_prefix(size);
  return code;
}

std::optional<char32_t> only_character(std::string_view text) {
  const std::optional<char32_t> character = text.empty() ? std::nullopt : take_character(text);
  return text.empty() ? character : std::nullopt;
}

void append_character(std::string& text, char32_t character) {
  constexpr unsigned kLeadBits[] = {0, 0xC0, 0xE0, 0xF0};
  unsigned following = character < 0x80 ? 0 : character < 0x800 ? 1 : character < 0x10000 ? 2 : 3;
  text += static_cast<char>(kLeadBits[following] | character >> (6 * following));
  while (following-- > 0) {
    text += static_cast<char>(0x80U | (character >> (6 * following) & 0x3FU));
  }
}

std::optional<std::size_t> invalid_utf8_offset(std::string_view text) {
  std::string_view rest = text;
  while (!rest.empty()) {
    if (is_ascii(rest.front())) {
      rest.remove_prefix(1);
    } else if (!take_character(rest)) {
      return text.size() - rest.size();
    }
  }
  return std::nullopt;
}

std::optional<std::size_t> invalid_name_offset(std::string_view name) {
  std::string_view rest = name;
  while (!rest.empty()) {
    const std::size_t offset = name.size() - rest.size();
    const std::optional<char32_t> code = take_character(rest);
    if (!code ||
        (*code >= 0x80 && !(offset == 0 ? contains(kNameStarts, *code) : contains(kNameParts, *code)))) {
      return offset;
    }
  }
  return std::nullopt;
}

std::string normalize_name(std::string_view name) {
  if (std::all_of(name.begin(), name.end(), is_ascii)) {
    return std::string(name);
  }
  std::string normal;
  for (const char32_t code : compose(decompose(name))) {
    append_character(normal, code);
  }
  return normal;
}

std::optional<char32_t> character_named(std::string_view name) {
  std::string key = ";";
  for (const char byte : name) {
    key += is_letter(byte) ? static_cast<char>(to_lower(byte) - 'a' + 'A') : byte;
  }
  key += '=';
  const std::string_view names(kCharacterNames, sizeof kCharacterNames - 1);
  const std::size_t found = names.find(key);
  if (found == std::string_view::npos) {
    return std::nullopt;
  }
  return static_cast<char32_t>(std::strtoul(&kCharacterNames[found + key.size()], nullptr, 16));
}

}  // namespace cudapy::syntax
