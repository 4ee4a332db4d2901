#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "frontend/syntax/ast.h"

namespace cudapy::syntax {

enum class TokenKind : std::uint8_t {
#define TOKEN(name, text) name,
#include "frontend/syntax/tokens.def"
};

struct Token {
  TokenKind kind = TokenKind::End;
  ast::Span span;
  std::string_view text;
};

/// The text of a keyword or a symbol; a description of any other token.
std::string_view spelling(TokenKind kind);

/// For messages: "a name", "'+='".
std::string describe(TokenKind kind);

bool is_keyword(TokenKind kind);

/// The keyword that `word` spells, or `Name`.
TokenKind classify_word(std::string_view word);

/// The longest symbol that starts `text`.
std::optional<TokenKind> leading_symbol(std::string_view text);

}  // namespace cudapy::syntax
