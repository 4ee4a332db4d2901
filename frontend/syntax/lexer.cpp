#include "frontend/syntax/lexer.h"

#include <algorithm>
#include <cstdint>
#include <string>

#include "frontend/syntax/literals.h"
#include "frontend/syntax/source_limits.h"
#include "frontend/syntax/unicode.h"
#include "ir/diagnostic.h"

namespace cudapy::syntax {
namespace {

constexpr bool is_line_end(char byte) { return byte == '\n' || byte == '\r'; }
constexpr bool is_blank(char byte) { return byte == ' ' || byte == '\t' || byte == '\f'; }
constexpr bool is_quote(char byte) { return byte == '"' || byte == '\''; }

class Lexer {
 public:
  explicit Lexer(ast::Tree& tree) : tree_(tree), text_(tree.source->text) {
    tree_.line_starts = {0};
    tokens_.reserve(text_.size() / 6);
  }

  std::vector<Token> run() && {
    while (!at_end()) {
      logical_line();
    }
    for (; indents_.size() > 1; indents_.pop_back()) {
      emit(TokenKind::Dedent, mark());
    }
    emit(TokenKind::End, mark());
    return std::move(tokens_);
  }

 private:
  struct Mark {
    std::size_t position;
    int line;
    int offset;
  };

  /// Measured with tabs as 8 columns and as 1. Indentation is ambiguous if the two disagree on an order.
  struct Indent {
    int wide = 0;
    int narrow = 0;
  };

  struct Quotes {
    Mark start;
    std::string_view closing;
    StringPrefix prefix;
  };

  enum class FStringPart : std::uint8_t { Body, FormatSpec };

  bool at_end() const { return position_ >= text_.size(); }
  char peek(std::size_t ahead = 0) const {
    return position_ + ahead < text_.size() ? text_[position_ + ahead] : '\0';
  }
  std::string_view rest() const { return text_.substr(position_); }
  std::string_view since(Mark start) const {
    return text_.substr(start.position, position_ - start.position);
  }

  Mark mark() const {
    return {position_, static_cast<int>(tree_.line_starts.size()),
            static_cast<int>(position_ - tree_.line_starts.back())};
  }

  ast::Span span_from(Mark start) const {
    const Mark end = mark();
    return {start.line, start.offset, end.line, end.offset};
  }

  void emit(TokenKind kind, Mark start) { tokens_.push_back({kind, span_from(start), since(start)}); }

  [[noreturn]] void fail(Mark where, std::string_view message) const {
    throw ir::compile_error(*tree_.source, where.line, where.offset, message);
  }

  /// Steps over one byte, or over a whole line ending.
  void step() {
    const char byte = text_[position_++];
    if (is_line_end(byte)) {
      position_ += byte == '\r' && peek() == '\n' ? 1 : 0;
      tree_.line_starts.push_back(position_);
    }
  }

  void skip_to_line_end() {
    while (!at_end() && !is_line_end(text_[position_])) {
      ++position_;
    }
  }

  void logical_line() {
    const Indent indent = measure_indent();
    if (peek() == '#') {
      comment(mark().offset);
    }
    if (!at_end() && !is_line_end(peek())) {
      apply_indent(indent);
      first_of_line_ = tokens_.size();
      for (skip_space(); !at_end() && !is_line_end(peek()); skip_space()) {
        token();
      }
      require_closed_brackets();
      emit(TokenKind::Newline, mark());
    }
    if (!at_end()) {
      step();
    }
  }

  Indent measure_indent() {
    Indent indent;
    for (;; ++position_) {
      if (peek() == '\\') {
        skip_space();
      }
      if (!is_blank(peek())) {
        return indent;
      }
      if (peek() == '\f') {
        indent = {};
      } else {
        indent = {peek() == '\t' ? (indent.wide / 8 + 1) * 8 : indent.wide + 1, indent.narrow + 1};
      }
    }
  }

  void apply_indent(Indent indent) {
    constexpr std::string_view kMixed = "inconsistent use of tabs and spaces in indentation; use only spaces";
    if (indent.wide > indents_.back().wide) {
      if (indent.narrow <= indents_.back().narrow) {
        fail(mark(), kMixed);
      }
      if (indents_.size() > kMaxIndentLevels) {
        fail(mark(), "more than " + std::to_string(kMaxIndentLevels) +
                         " levels of indentation; move the inner blocks into a function");
      }
      indents_.push_back(indent);
      emit(TokenKind::Indent, mark());
      return;
    }
    for (; indent.wide < indents_.back().wide; indents_.pop_back()) {
      emit(TokenKind::Dedent, mark());
    }
    if (indent.wide != indents_.back().wide) {
      fail(mark(), "this line's indentation matches no outer block");
    }
    if (indent.narrow != indents_.back().narrow) {
      fail(mark(), kMixed);
    }
  }

  /// Reads a comment, and keeps it if it has its line to itself.
  void comment(std::size_t offset) {
    const std::string_view before = text_.substr(position_ - offset, offset);
    ++position_;
    const Mark start = mark();
    skip_to_line_end();
    if (std::all_of(before.begin(), before.end(), is_blank)) {
      tree_.comments.emplace_hint(tree_.comments.end(), start.line,
                                  ast::Comment{span_from(start), std::string(since(start))});
    }
  }

  /// Skips blanks, comments and the line breaks that do not end a statement.
  void skip_space() {
    while (true) {
      const char byte = peek();
      if (is_blank(byte)) {
        ++position_;
      } else if (byte == '#') {
        comment(mark().offset);
      } else if (byte == '\\') {
        line_continuation();
      } else if (is_line_end(byte) && !brackets_.empty()) {
        step();
      } else {
        return;
      }
    }
  }

  void line_continuation() {
    const Mark start = mark();
    if (!is_line_end(peek(1))) {
      fail(start, "a '\\' outside a string must be the last character of its line");
    }
    ++position_;
    step();
    if (at_end()) {
      fail(start, "the text ends after this '\\'");
    }
  }

  void require_closed_brackets() const {
    if (!brackets_.empty()) {
      fail(brackets_.back(), std::string("'") + text_[brackets_.back().position] + "' was never closed");
    }
  }

  void token() {
    const char byte = peek();
    if (is_digit(byte) || (byte == '.' && is_digit(peek(1)))) {
      number();
    } else if (is_name_byte(byte)) {
      word();
    } else if (is_quote(byte)) {
      string(mark(), {});
    } else if ((byte == '%' || byte == '!' || byte == '?') && starts_magic()) {
      magic();
    } else {
      symbol();
    }
  }

  /// IPython's forms: `%time f()`, `!ls`, `?f`, `f?` and `files = !ls`.
  bool starts_magic() const {
    if (!brackets_.empty()) {
      return false;
    }
    if (tokens_.size() == first_of_line_) {
      return peek(1) != '=' && (peek() != '%' || !is_blank(peek(1)));
    }
    if (peek() != '?') {
      return tokens_.back().kind == TokenKind::Equal && is_letter(peek(1));
    }
    const char after = peek(peek(1) == '?' ? 2 : 1);
    const auto in_path = [](const Token& token) {
      return token.kind == TokenKind::Name || token.kind == TokenKind::Dot;
    };
    return (after == '\0' || is_line_end(after)) &&
           std::all_of(tokens_.begin() + static_cast<std::ptrdiff_t>(first_of_line_), tokens_.end(), in_path);
  }

  void magic() {
    Mark start = mark();
    if (tokens_.size() > first_of_line_) {
      const Token& first = tokens_[first_of_line_];
      start = {static_cast<std::size_t>(first.text.data() - text_.data()), first.span.line,
               first.span.offset};
      tokens_.resize(first_of_line_);
    }
    for (skip_to_line_end(); !at_end() && text_[position_ - 1] == '\\'; skip_to_line_end()) {
      step();
    }
    emit(TokenKind::Magic, start);
  }

  void number() {
    const Mark start = mark();
    const NumberExtent extent = scan_number(rest());
    if (!extent.error.empty()) {
      fail(start, extent.error);
    }
    position_ += extent.size;
    emit(TokenKind::Number, start);
  }

  void word() {
    const Mark start = mark();
    bool ascii = true;
    for (; is_name_byte(peek()); ++position_) {
      ascii = ascii && is_ascii(peek());
    }
    if (const auto prefix = is_quote(peek()) ? string_prefix(since(start)) : std::nullopt) {
      string(start, *prefix);
      return;
    }
    if (const auto offset = ascii ? std::nullopt : invalid_name_offset(since(start))) {
      position_ = start.position + *offset;
      invalid_character();
    }
    emit(classify_word(since(start)), start);
  }

  [[noreturn]] void invalid_character() const {
    std::string_view after = rest();
    const char32_t code = take_character(after).value_or(0);
    std::string number;
    for (char32_t left = code; left != 0 || number.size() < 4; left >>= 4U) {
      number.insert(number.begin(), "0123456789ABCDEF"[left & 15U]);
    }
    const std::string shown(rest().substr(0, rest().size() - after.size()));
    fail(mark(), "invalid character " + (code > ' ' ? "'" + shown + "' " : "") + "(U+" + number + ")");
  }

  void symbol() {
    const std::optional<TokenKind> kind = leading_symbol(rest());
    if (!kind) {
      invalid_character();
    }
    symbol(*kind);
  }

  void symbol(TokenKind kind) {
    const Mark start = mark();
    const char byte = peek();
    if (byte == '(' || byte == '[' || byte == '{') {
      open_bracket();
    } else if (byte == ')' || byte == ']' || byte == '}') {
      close_bracket();
    }
    position_ += spelling(kind).size();
    emit(kind, start);
  }

  void open_bracket() {
    if (brackets_.size() == kMaxOpenBrackets) {
      fail(mark(), "more than " + std::to_string(kMaxOpenBrackets) +
                       " nested brackets; give the inner parts names of their own");
    }
    brackets_.push_back(mark());
  }

  void close_bracket() {
    if (brackets_.empty()) {
      fail(mark(), std::string("unmatched '") + peek() + "'");
    }
    const char opening = text_[brackets_.back().position];
    if (peek() != (opening == '(' ? ')' : opening == '[' ? ']' : '}')) {
      fail(mark(), std::string("'") + peek() + "' does not match the '" + opening + "' on line " +
                       std::to_string(brackets_.back().line));
    }
    brackets_.pop_back();
  }

  void string(Mark start, StringPrefix prefix) {
    const bool triple = peek(1) == peek() && peek(2) == peek();
    const Quotes quotes{start, rest().substr(0, triple ? 3 : 1), prefix};
    position_ += quotes.closing.size();
    if (prefix.formatted) {
      emit(TokenKind::FStringStart, start);
      fstring_part(quotes, FStringPart::Body);
      start = mark();
    } else {
      while (!at_closing(quotes)) {
        string_character(quotes);
      }
    }
    position_ += quotes.closing.size();
    emit(prefix.formatted ? TokenKind::FStringEnd : TokenKind::String, start);
  }

  bool at_closing(const Quotes& quotes) const {
    return peek() == quotes.closing.front() && rest().starts_with(quotes.closing);
  }

  /// Steps over a character of a string, or over an escape.
  void string_character(const Quotes& quotes) {
    if (at_end() || (is_line_end(peek()) && quotes.closing.size() == 1)) {
      fail(quotes.start, "this string is never closed");
    }
    const bool escape = peek() == '\\';
    step();
    if (!escape || at_end() || (quotes.prefix.formatted && (peek() == '{' || peek() == '}'))) {
      return;
    }
    if (quotes.prefix.formatted && !quotes.prefix.raw && rest().starts_with("N{")) {
      position_ += 2;
      while (is_name_byte(peek()) || peek() == ' ' || peek() == '-') {
        ++position_;
      }
      position_ += peek() == '}' ? 1 : 0;
    } else {
      step();
    }
  }

  /// Reads text and fields, up to the closing quotes or the brace that ends a format specification.
  void fstring_part(const Quotes& quotes, FStringPart part) {
    while (true) {
      const Mark start = mark();
      fstring_text(quotes, part);
      if (position_ > start.position) {
        emit(TokenKind::FStringMiddle, start);
      }
      if (peek() != '{') {
        break;
      }
      fstring_field(quotes);
    }
    if (part == FStringPart::Body && peek() == '}') {
      fail(mark(), "a single '}' is not allowed in an f-string; write '}}'");
    }
  }

  void fstring_text(const Quotes& quotes, FStringPart part) {
    while (!at_closing(quotes)) {
      if (peek() == '{' || peek() == '}') {
        if (part == FStringPart::FormatSpec || peek(1) != peek()) {
          return;
        }
        position_ += 2;
      } else if (part == FStringPart::FormatSpec && is_line_end(peek()) && quotes.closing.size() == 1) {
        return;
      } else {
        string_character(quotes);
      }
    }
  }

  void fstring_field(const Quotes& quotes) {
    symbol(TokenKind::LeftBrace);
    const std::size_t depth = brackets_.size();
    for (skip_space(); brackets_.size() > depth || (peek() != '}' && peek() != ':'); skip_space()) {
      if (at_end()) {
        require_closed_brackets();
      }
      token();
    }
    if (peek() == ':') {
      symbol(TokenKind::Colon);
      fstring_part(quotes, FStringPart::FormatSpec);
      skip_space();
    }
    if (peek() != '}') {
      require_closed_brackets();
    }
    symbol(TokenKind::RightBrace);
  }

  ast::Tree& tree_;
  std::string_view text_;
  std::size_t position_ = 0;
  std::size_t first_of_line_ = 0;
  std::vector<Token> tokens_;
  std::vector<Mark> brackets_;
  std::vector<Indent> indents_ = std::vector<Indent>(1);
};

}  // namespace

std::vector<Token> tokenize(ast::Tree& tree) { return Lexer(tree).run(); }

}  // namespace cudapy::syntax
