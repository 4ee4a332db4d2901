#include "frontend/signature/scanner.h"

#include <fmt/format.h>

#include <algorithm>
#include <string>

#include "frontend/syntax/unicode.h"
#include "ir/diagnostic.h"

namespace cudapy::frontend {
namespace {

/// Text that was pasted from a web page or a PDF often has Unicode's other spaces.
bool is_blank(char32_t character) {
  constexpr std::u32string_view kBlanks = U" \t\r\n\f\u00A0\u202F\u205F\u3000\uFEFF";
  return kBlanks.find(character) != std::u32string_view::npos || (character >= 0x2000 && character <= 0x200B);
}

/// Removes the first character, or one byte if that is malformed.
char32_t take_first(std::string_view& text) {
  const std::optional<char32_t> character = syntax::take_character(text);
  text.remove_prefix(character ? 0 : 1);
  return character.value_or(0);
}

std::string_view without_blanks_and_comments(std::string_view text) {
  for (std::string_view rest = text; !rest.empty(); text = rest) {
    const char32_t character = take_first(rest);
    if (character == '#') {
      rest.remove_prefix(std::min(rest.find_first_of("\r\n"), rest.size()));
    } else if (!is_blank(character)) {
      break;
    }
  }
  return text;
}

/// The length of the name or number that starts `text`.
std::size_t word_size(std::string_view text) {
  const std::string_view word(text.begin(), std::ranges::find_if_not(text, syntax::is_name_byte));
  return syntax::invalid_name_offset(word).value_or(word.size());
}

}  // namespace

Scanner::Scanner(std::string_view text, TextOrigin origin) : text_(text), origin_(origin) { scan_from(0); }

void Scanner::scan_from(std::size_t position) {
  const std::string_view text = without_blanks_and_comments(text_.substr(position));
  std::string_view rest = text.substr(word_size(text));
  if (!text.empty() && rest.size() == text.size()) {
    take_first(rest);
  }
  token_ = text.substr(0, text.size() - rest.size());
}

bool Scanner::at_name() const { return word_size(token_) > 0 && !syntax::is_digit(token_.front()); }

std::string_view Scanner::take() {
  const std::string_view taken = token_;
  scan_from(position() + taken.size());
  return taken;
}

bool Scanner::accept(std::string_view token) {
  if (token_ != token) {
    return false;
  }
  take();
  return true;
}

void Scanner::expect(std::string_view token) {
  if (!accept(token)) {
    fail_expected(fmt::format("'{}'", token));
  }
}

void Scanner::skip_brackets() {
  int depth = 0;
  do {
    const std::string_view token = take();
    depth += token == "[" || token == "(" ? 1 : 0;
    depth -= token == "]" || token == ")" ? 1 : 0;
  } while (depth > 0 && !at_end());
}

void Scanner::fail(std::string_view message) const {
  const std::string_view before = text_.substr(0, position());
  const std::size_t last_break = before.rfind('\n');
  const int line = origin_.line + static_cast<int>(std::ranges::count(before, '\n'));
  const int offset = last_break == std::string_view::npos ? origin_.offset + static_cast<int>(before.size())
                                                          : static_cast<int>(before.size() - last_break - 1);
  if (origin_.file != nullptr) {
    throw ir::compile_error(*origin_.file, line, offset, message);
  }
  throw ir::compile_error(SourceFile{"<signature>", std::string(text_)}, line, offset, message);
}

void Scanner::fail_expected(std::string_view wanted) const {
  fail(fmt::format(
      "expected {}, but {}; a signature reads like 'void (float a, float* x)' or 'void(f4, f4[:])'", wanted,
      at_end() ? "the text ends" : fmt::format("found '{}'", token_)));
}

}  // namespace cudapy::frontend
