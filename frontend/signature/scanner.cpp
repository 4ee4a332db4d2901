#include "frontend/signature/scanner.h"

#include <fmt/format.h>

#include <algorithm>
#include <string>

#include "ir/diagnostic.h"

namespace cudapy::frontend {
namespace {

bool is_digit(char byte) { return byte >= '0' && byte <= '9'; }

bool is_word_byte(char byte) {
  return is_digit(byte) || byte == '_' || (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z') ||
         static_cast<unsigned char>(byte) >= 0x80;
}

}  // namespace

Scanner::Scanner(std::string_view text, TextOrigin origin) : text_(text), origin_(origin) { scan_from(0); }

void Scanner::scan_from(std::size_t position) {
  const auto skip_blanks = [&](std::size_t from) {
    return std::min(text_.find_first_not_of(" \t\r\n\f", from), text_.size());
  };
  position = skip_blanks(position);
  while (position < text_.size() && text_[position] == '#') {
    position = skip_blanks(text_.find_first_of("\r\n", position));
  }
  std::size_t end = position;
  while (end < text_.size() && is_word_byte(text_[end])) {
    ++end;
  }
  token_ = text_.substr(position, std::max<std::size_t>(end - position, 1));
}

bool Scanner::at_name() const {
  return !at_end() && is_word_byte(token_.front()) && !is_digit(token_.front());
}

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
