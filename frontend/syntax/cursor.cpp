#include "frontend/syntax/cursor.h"

#include "frontend/syntax/unicode.h"
#include "ir/diagnostic.h"

namespace cudapy::syntax {
namespace {

/// Advice for the slips of those who come from C or Python 2.
std::string_view advice(const Token& previous, const Token& found, const Token& next) {
  const bool doubled = previous.kind == found.kind && previous.span.end_offset == found.span.offset;
  if (doubled && found.kind == TokenKind::Ampersand) {
    return "; write 'and' for '&&'";
  }
  if (doubled && found.kind == TokenKind::Bar) {
    return "; write 'or' for '||'";
  }
  if (found.kind == TokenKind::Bang) {
    return "; write 'not' for '!'";
  }
  if (previous.text == "print") {
    return "; print is a function, so write print(...)";
  }
  if (previous.kind == TokenKind::Else && found.kind == TokenKind::If) {
    return "; write 'elif' for 'else if'";
  }
  if (found.kind == TokenKind::Equal && next.kind != TokenKind::Equal &&
      previous.kind != TokenKind::Newline) {
    return "; to compare, write '=='";
  }
  return {};
}

}  // namespace

const Token& Cursor::expect(TokenKind kind) {
  if (!at(kind)) {
    fail_expected(describe(kind));
  }
  return advance();
}

std::string Cursor::expect_name() {
  if (is_keyword(peek().kind)) {
    fail(here(), "invalid syntax: " + describe(peek().kind) + " is a keyword, and cannot be used as a name");
  }
  return normalize_name(expect(TokenKind::Name).text);
}

ast::Span Cursor::span_from(ast::Span start) const {
  std::size_t last = std::min(position_, tokens_.size()) - 1;
  while (tokens_[last].kind == TokenKind::Newline || tokens_[last].kind == TokenKind::Dedent) {
    --last;
  }
  return {start.line, start.offset, tokens_[last].span.end_line, tokens_[last].span.end_offset};
}

std::string Cursor::text_between(const Token& first, const Token& last) {
  std::string text;
  for (const Token* token = &first; token != &last; ++token) {
    text += token != &first ? token->text : "";
    bool in_comment = false;
    for (const char byte : std::string_view(token->text.data() + token->text.size(), token[1].text.data())) {
      in_comment = byte == '#' || (in_comment && byte != '\n' && byte != '\r');
      text.append(in_comment ? 0 : 1, byte);
    }
  }
  return text;
}

void Cursor::fail(ast::Span where, std::string_view message) const {
  throw ir::compile_error(*tree_.source, where.line, where.offset, message);
}

void Cursor::fail_expected(std::string_view what) const {
  const Token& found = peek();
  if (found.kind == TokenKind::Indent) {
    fail(here(), "unexpected indent");
  }
  std::string message = "invalid syntax: expected " + std::string(what) + ", but found ";
  message += found.kind == TokenKind::Name ? "'" + std::string(found.text) + "'" : describe(found.kind);
  if (position_ > 0) {
    message += advice(tokens_[position_ - 1], found, peek(1));
  }
  fail(here(), message);
}

void Cursor::require_height(ast::Span where, int height) const {
  if (height > ast::kMaxHeight) {
    fail(where, "this code is nested more than " + std::to_string(ast::kMaxHeight) +
                    " levels deep, counting each operator of a chain and each 'elif'; split it up");
  }
}

}  // namespace cudapy::syntax
