// The rules for the `match` statement.
#include "frontend/syntax/grammar.h"

namespace cudapy::syntax {

/// No other line that starts with a name can end in a colon.
bool Grammar::at_match_statement() const {
  if (!at_word("match")) {
    return false;
  }
  std::size_t last = 0;
  while (peek(last + 1).kind != TokenKind::Newline) {
    ++last;
  }
  return peek(last).kind == TokenKind::Colon;
}

// match_statement: "match" star_named_expression (',' star_named_expression)* [','] ':' NEWLINE INDENT
// case_block+ DEDENT
Grammar::Stmt Grammar::match_statement() {
  const ast::Span start = advance().span;
  ast::Match statement{tuple_of(&Grammar::star_named_expression), {}};
  expect(TokenKind::Colon);
  expect(TokenKind::Newline);
  expect(TokenKind::Indent);
  while (!accept(TokenKind::Dedent)) {
    statement.cases.push_back(case_block());
  }
  return make_stmt(start, std::move(statement));
}

// case_block: "case" open_pattern ['if' named_expression] block
ast::MatchCase Grammar::case_block() {
  if (!at_word("case")) {
    fail_expected("'case'");
  }
  advance();
  return {open_pattern(), accept(TokenKind::If) ? named_expression() : nullptr, block()};
}

// open_pattern: pattern | maybe_star_pattern ',' [maybe_star_pattern (',' maybe_star_pattern)* [',']]
Grammar::Pattern Grammar::open_pattern() {
  const ast::Span start = here();
  ast::Patterns items{maybe_star_pattern()};
  if (!at(TokenKind::Comma)) {
    return unstarred(items.front());
  }
  while (accept(TokenKind::Comma) && !at(TokenKind::Colon) && !at(TokenKind::If)) {
    items.push_back(maybe_star_pattern());
  }
  return make_pattern(start, ast::MatchSequence{std::move(items)});
}

Grammar::Pattern Grammar::unstarred(Pattern pattern) const {
  if (pattern->is<ast::MatchStar>()) {
    fail(pattern->span, "a starred pattern must be part of a sequence");
  }
  return pattern;
}

// maybe_star_pattern: '*' NAME | pattern
Grammar::Pattern Grammar::maybe_star_pattern() {
  const ast::Span start = here();
  if (!accept(TokenKind::Star)) {
    return pattern();
  }
  const std::string name = expect_name();
  return make_pattern(start, ast::MatchStar{name == "_" ? "" : name});
}

// pattern: or_pattern ['as' capture_name]
Grammar::Pattern Grammar::pattern() {
  const ast::Span start = here();
  Pattern inner = or_pattern();
  return accept(TokenKind::As) ? make_pattern(start, ast::MatchAs{inner, capture_name()}) : inner;
}

// capture_name: !"_" NAME
std::string Grammar::capture_name() {
  if (at_word("_")) {
    fail(here(), "'_' cannot capture a value; choose another name");
  }
  return expect_name();
}

// or_pattern: closed_pattern ('|' closed_pattern)*
Grammar::Pattern Grammar::or_pattern() {
  const ast::Span start = here();
  ast::Patterns choices{closed_pattern()};
  while (accept(TokenKind::Bar)) {
    choices.push_back(closed_pattern());
  }
  return choices.size() == 1 ? choices.front() : make_pattern(start, ast::MatchOr{choices});
}

// closed_pattern: named_pattern | sequence_pattern | mapping_pattern | 'None' | 'True' | 'False' |
// pattern_literal
Grammar::Pattern Grammar::closed_pattern() {
  const ast::Span start = here();
  switch (peek().kind) {
    case TokenKind::Name:
      return named_pattern();
    case TokenKind::LeftParen:
      return sequence_pattern(TokenKind::RightParen);
    case TokenKind::LeftBracket:
      return sequence_pattern(TokenKind::RightBracket);
    case TokenKind::LeftBrace:
      return mapping_pattern();
    case TokenKind::None:
    case TokenKind::True:
    case TokenKind::False:
      return make_pattern(start, ast::MatchSingleton{*atom()->as<ast::Constant>()});
    default:
      return make_pattern(start, ast::MatchValue{pattern_literal()});
  }
}

// named_pattern: NAME | name_or_attribute [class_pattern]
Grammar::Pattern Grammar::named_pattern() {
  const ast::Span start = here();
  Expr value = name_or_attribute();
  if (accept(TokenKind::LeftParen)) {
    return class_pattern(start, value);
  }
  if (const auto* capture = value->as<ast::Name>()) {
    return make_pattern(start, ast::MatchAs{nullptr, capture->id == "_" ? "" : capture->id});
  }
  return make_pattern(start, ast::MatchValue{value});
}

// name_or_attribute: NAME ('.' NAME)*
Grammar::Expr Grammar::name_or_attribute() {
  Expr value = name();
  while (accept(TokenKind::Dot)) {
    value = make_expr(value->span, ast::Attribute{value, expect_name()});
  }
  return value;
}

// class_pattern: '(' (pattern separator)* (NAME '=' pattern separator)* ')'
Grammar::Pattern Grammar::class_pattern(ast::Span start, Expr cls) {
  ast::MatchClass match{cls, {}, {}, {}};
  while (!accept(TokenKind::RightParen)) {
    if (!match.kwd_attrs.empty() || peek(1).kind == TokenKind::Equal) {
      match.kwd_attrs.push_back(expect_name());
      expect(TokenKind::Equal);
      match.kwd_patterns.push_back(pattern());
    } else {
      match.patterns.push_back(pattern());
    }
    separator(TokenKind::RightParen);
  }
  return make_pattern(start, std::move(match));
}

// sequence_pattern: '(' pattern ')' | opening (maybe_star_pattern separator)* closing
Grammar::Pattern Grammar::sequence_pattern(TokenKind closing) {
  const ast::Span start = advance().span;
  ast::Patterns items;
  while (!accept(closing)) {
    items.push_back(maybe_star_pattern());
    if (items.size() == 1 && closing == TokenKind::RightParen && accept(closing)) {
      return unstarred(items.front());
    }
    separator(closing);
  }
  return make_pattern(start, ast::MatchSequence{std::move(items)});
}

// mapping_pattern: '{' (key ':' pattern separator)* ['**' capture_name [',']] '}'
// key: pattern_literal | NAME ('.' NAME)+
Grammar::Pattern Grammar::mapping_pattern() {
  const ast::Span start = advance().span;
  ast::MatchMapping match;
  while (!at(TokenKind::RightBrace) && !at(TokenKind::DoubleStar)) {
    const bool dotted = at(TokenKind::Name) && peek(1).kind == TokenKind::Dot;
    match.keys.push_back(dotted ? name_or_attribute() : pattern_literal());
    expect(TokenKind::Colon);
    match.patterns.push_back(pattern());
    separator(TokenKind::RightBrace);
  }
  if (accept(TokenKind::DoubleStar)) {
    match.rest = capture_name();
    accept(TokenKind::Comma);
  }
  expect(TokenKind::RightBrace);
  return make_pattern(start, std::move(match));
}

// pattern_literal: strings | 'None' | 'True' | 'False' | ['-'] NUMBER [('+' | '-') NUMBER]
Grammar::Expr Grammar::pattern_literal() {
  if (at(TokenKind::String) || at(TokenKind::FStringStart) || at(TokenKind::None) || at(TokenKind::True) ||
      at(TokenKind::False)) {
    return atom();
  }
  const ast::Span start = here();
  Expr real = accept(TokenKind::Minus)
                  ? make_expr(start, ast::UnaryOp{ast::UnaryOperator::USub, pattern_number()})
                  : pattern_number();
  if (!at(TokenKind::Plus) && !at(TokenKind::Minus)) {
    return real;
  }
  const ast::Operator op = advance().kind == TokenKind::Plus ? ast::Operator::Add : ast::Operator::Sub;
  Expr imaginary = pattern_number();
  if (imaginary->as<ast::Constant>()->as<std::complex<double>>() == nullptr) {
    fail(imaginary->span, "only an imaginary number can be added in a pattern");
  }
  return make_expr(start, ast::BinOp{real, op, imaginary});
}

Grammar::Expr Grammar::pattern_number() {
  if (!at(TokenKind::Number)) {
    fail_expected("a pattern");
  }
  return atom();
}

}  // namespace cudapy::syntax
