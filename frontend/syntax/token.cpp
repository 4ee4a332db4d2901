#include "frontend/syntax/token.h"

#include <algorithm>
#include <array>
#include <vector>

namespace cudapy::syntax {
namespace {

enum class TokenClass : std::uint8_t { Other, Keyword, Symbol };

struct TokenRow {
  TokenKind kind;
  TokenClass of_class;
  std::string_view text;
};

constexpr TokenRow kTokens[] = {
#define TOKEN(name, text) {TokenKind::name, TokenClass::Other, text},
#define KEYWORD(name, text) {TokenKind::name, TokenClass::Keyword, text},
#define SYMBOL(name, text) {TokenKind::name, TokenClass::Symbol, text},
#include "frontend/syntax/tokens.def"
};

const TokenRow& row_of(TokenKind kind) { return kTokens[static_cast<std::size_t>(kind)]; }

/// The keywords and symbols that start with a byte, longest first.
const std::vector<TokenRow>& tokens_starting(char first) {
  static const auto index = [] {
    std::array<std::vector<TokenRow>, 256> rows;
    for (const TokenRow& row : kTokens) {
      if (row.of_class != TokenClass::Other) {
        auto& bucket = rows[static_cast<unsigned char>(row.text.front())];
        const auto shorter = [&](const TokenRow& other) { return other.text.size() < row.text.size(); };
        bucket.insert(std::find_if(bucket.begin(), bucket.end(), shorter), row);
      }
    }
    return rows;
  }();
  return index[static_cast<unsigned char>(first)];
}

}  // namespace

std::string_view spelling(TokenKind kind) { return row_of(kind).text; }

std::string describe(TokenKind kind) {
  const std::string text(spelling(kind));
  return row_of(kind).of_class == TokenClass::Other ? text : "'" + text + "'";
}

bool is_keyword(TokenKind kind) { return row_of(kind).of_class == TokenClass::Keyword; }

TokenKind classify_word(std::string_view word) {
  for (const TokenRow& row : tokens_starting(word.front())) {
    if (row.text == word) {
      return row.kind;
    }
  }
  return TokenKind::Name;
}

std::optional<TokenKind> leading_symbol(std::string_view text) {
  for (const TokenRow& row : tokens_starting(text.front())) {
    if (row.text.size() == 1 || text.starts_with(row.text)) {
      return row.kind;
    }
  }
  return std::nullopt;
}

}  // namespace cudapy::syntax
