// The rules for operators, from the loosest to the tightest.
#include "frontend/syntax/grammar.h"

namespace cudapy::syntax {
namespace {

struct BinaryRow {
  TokenKind token;
  TokenKind augmented;
  ast::Operator op;
  int precedence;  ///< 0 for `**`, which has a rule of its own.
};

constexpr BinaryRow kBinaryOperators[] = {
    {TokenKind::Plus, TokenKind::PlusEqual, ast::Operator::Add, 5},
    {TokenKind::Minus, TokenKind::MinusEqual, ast::Operator::Sub, 5},
    {TokenKind::Star, TokenKind::StarEqual, ast::Operator::Mult, 6},
    {TokenKind::Slash, TokenKind::SlashEqual, ast::Operator::Div, 6},
    {TokenKind::DoubleSlash, TokenKind::DoubleSlashEqual, ast::Operator::FloorDiv, 6},
    {TokenKind::Percent, TokenKind::PercentEqual, ast::Operator::Mod, 6},
    {TokenKind::At, TokenKind::AtEqual, ast::Operator::MatMult, 6},
    {TokenKind::LeftShift, TokenKind::LeftShiftEqual, ast::Operator::LShift, 4},
    {TokenKind::RightShift, TokenKind::RightShiftEqual, ast::Operator::RShift, 4},
    {TokenKind::Ampersand, TokenKind::AmpersandEqual, ast::Operator::BitAnd, 3},
    {TokenKind::Caret, TokenKind::CaretEqual, ast::Operator::BitXor, 2},
    {TokenKind::Bar, TokenKind::BarEqual, ast::Operator::BitOr, 1},
    {TokenKind::DoubleStar, TokenKind::DoubleStarEqual, ast::Operator::Pow, 0},
};

constexpr std::pair<TokenKind, ast::CompareOperator> kCompareOperators[] = {
    {TokenKind::EqualEqual, ast::CompareOperator::Eq}, {TokenKind::NotEqual, ast::CompareOperator::NotEq},
    {TokenKind::Less, ast::CompareOperator::Lt},       {TokenKind::LessEqual, ast::CompareOperator::LtE},
    {TokenKind::Greater, ast::CompareOperator::Gt},    {TokenKind::GreaterEqual, ast::CompareOperator::GtE},
    {TokenKind::In, ast::CompareOperator::In},
};

constexpr std::pair<TokenKind, ast::UnaryOperator> kUnaryOperators[] = {
    {TokenKind::Minus, ast::UnaryOperator::USub},
    {TokenKind::Plus, ast::UnaryOperator::UAdd},
    {TokenKind::Tilde, ast::UnaryOperator::Invert},
};

constexpr TokenKind kExpressionStarts[] = {
    TokenKind::Name,      TokenKind::Number,      TokenKind::String,    TokenKind::FStringStart,
    TokenKind::LeftParen, TokenKind::LeftBracket, TokenKind::LeftBrace, TokenKind::Minus,
    TokenKind::Plus,      TokenKind::Tilde,       TokenKind::Star,      TokenKind::Not,
    TokenKind::None,      TokenKind::True,        TokenKind::False,     TokenKind::Ellipsis,
    TokenKind::Lambda,    TokenKind::Await,
};

const BinaryRow* binary_row(TokenKind token) {
  for (const BinaryRow& row : kBinaryOperators) {
    if (row.token == token) {
      return &row;
    }
  }
  return nullptr;
}

}  // namespace

bool Grammar::at_expression() const {
  return std::find(std::begin(kExpressionStarts), std::end(kExpressionStarts), peek().kind) !=
         std::end(kExpressionStarts);
}

// item (',' item)* [',']
Grammar::Expr Grammar::tuple_of(ExprRule item) {
  const ast::Span start = here();
  Expr first = (this->*item)();
  if (!at(TokenKind::Comma)) {
    return first;
  }
  ast::Exprs items{first};
  while (accept(TokenKind::Comma) && at_expression()) {
    items.push_back((this->*item)());
  }
  return make_expr(start, ast::Tuple{std::move(items)});
}

// assigned_value: yield_expression | star_expressions
Grammar::Expr Grammar::assigned_value() {
  return at(TokenKind::Yield) ? yield_expression() : star_expressions();
}

// yield_expression: 'yield' 'from' expression | 'yield' [star_expressions]
Grammar::Expr Grammar::yield_expression() {
  const ast::Span start = advance().span;
  if (accept(TokenKind::From)) {
    return make_expr(start, ast::YieldFrom{expression()});
  }
  return make_expr(start, ast::Yield{at_expression() ? star_expressions() : nullptr});
}

// star_expressions: star_expression (',' star_expression)* [',']
Grammar::Expr Grammar::star_expressions() { return tuple_of(&Grammar::star_expression); }

// star_expression: '*' bitwise_or | expression
Grammar::Expr Grammar::star_expression() {
  return at(TokenKind::Star) ? starred(&Grammar::bitwise_or) : expression();
}

// star_named_expression: '*' bitwise_or | named_expression
Grammar::Expr Grammar::star_named_expression() {
  return at(TokenKind::Star) ? starred(&Grammar::bitwise_or) : named_expression();
}

// '*' operand
Grammar::Expr Grammar::starred(ExprRule operand) {
  const ast::Span start = advance().span;
  return make_expr(start, ast::Starred{(this->*operand)()});
}

// star_targets: star_target (',' star_target)* [',']
Grammar::Expr Grammar::star_targets() { return tuple_of(&Grammar::star_target); }

// star_target: ['*'] primary
Grammar::Expr Grammar::star_target() {
  Expr target = at(TokenKind::Star) ? starred(&Grammar::primary) : primary();
  check_target(*target, TargetUse::Assign);
  return target;
}

// named_expression: NAME ':=' expression | expression
Grammar::Expr Grammar::named_expression() {
  if (!at(TokenKind::Name) || peek(1).kind != TokenKind::ColonEqual) {
    return expression();
  }
  Expr target = name();
  advance();
  return make_expr(target->span, ast::NamedExpr{target, expression()});
}

// expression: disjunction ['if' disjunction 'else' expression] | lambda
Grammar::Expr Grammar::expression() {
  const Nesting nesting(*this);
  if (at(TokenKind::Lambda)) {
    return lambda();
  }
  const ast::Span start = here();
  Expr body = disjunction();
  if (!accept(TokenKind::If)) {
    return body;
  }
  Expr test = disjunction();
  expect(TokenKind::Else);
  return make_expr(start, ast::IfExp{test, body, expression()});
}

// lambda: 'lambda' parameters ':' expression
Grammar::Expr Grammar::lambda() {
  const ast::Span start = advance().span;
  return make_expr(start, ast::Lambda{parameters(TokenKind::Colon), expression()});
}

// disjunction: conjunction ('or' conjunction)*
Grammar::Expr Grammar::disjunction() { return bool_chain(ast::BoolOperator::Or, &Grammar::conjunction); }

// conjunction: inversion ('and' inversion)*
Grammar::Expr Grammar::conjunction() { return bool_chain(ast::BoolOperator::And, &Grammar::inversion); }

Grammar::Expr Grammar::bool_chain(ast::BoolOperator op, ExprRule operand) {
  const TokenKind keyword = op == ast::BoolOperator::And ? TokenKind::And : TokenKind::Or;
  const ast::Span start = here();
  Expr first = (this->*operand)();
  if (!at(keyword)) {
    return first;
  }
  ast::Exprs values{first};
  while (accept(keyword)) {
    values.push_back((this->*operand)());
  }
  return make_expr(start, ast::BoolOp{op, std::move(values)});
}

// inversion: 'not' inversion | comparison
Grammar::Expr Grammar::inversion() {
  if (!at(TokenKind::Not)) {
    return comparison();
  }
  const Nesting nesting(*this);
  const ast::Span start = advance().span;
  return make_expr(start, ast::UnaryOp{ast::UnaryOperator::Not, inversion()});
}

// comparison: bitwise_or (compare_operator bitwise_or)*
Grammar::Expr Grammar::comparison() {
  const ast::Span start = here();
  ast::Compare chain{bitwise_or(), {}, {}};
  while (const std::optional<ast::CompareOperator> op = compare_operator()) {
    chain.ops.push_back(*op);
    chain.comparators.push_back(bitwise_or());
  }
  if (chain.ops.empty()) {
    return chain.left;
  }
  return make_expr(start, std::move(chain));
}

// compare_operator: '==' | '!=' | '<' | '<=' | '>' | '>=' | ['not'] 'in' | 'is' ['not']
std::optional<ast::CompareOperator> Grammar::compare_operator() {
  for (const auto& [token, op] : kCompareOperators) {
    if (accept(token)) {
      return op;
    }
  }
  if (accept(TokenKind::Is)) {
    return accept(TokenKind::Not) ? ast::CompareOperator::IsNot : ast::CompareOperator::Is;
  }
  if (accept(TokenKind::Not)) {
    expect(TokenKind::In);
    return ast::CompareOperator::NotIn;
  }
  return std::nullopt;
}

// augmented_operator: '+=' | '-=' | ...
std::optional<ast::Operator> Grammar::augmented_operator() {
  for (const BinaryRow& row : kBinaryOperators) {
    if (accept(row.augmented)) {
      return row.op;
    }
  }
  return std::nullopt;
}

// bitwise_or: factor (binary_operator factor)*, grouped from the left by precedence
Grammar::Expr Grammar::bitwise_or() { return binary(1); }

Grammar::Expr Grammar::binary(int least_precedence) {
  const ast::Span start = here();
  Expr left = factor();
  while (true) {
    const BinaryRow* row = binary_row(peek().kind);
    if (row == nullptr || row->precedence < least_precedence) {
      return left;
    }
    advance();
    left = make_expr(start, ast::BinOp{left, row->op, binary(row->precedence + 1)});
  }
}

// factor: ('+' | '-' | '~') factor | power
Grammar::Expr Grammar::factor() {
  for (const auto& [token, op] : kUnaryOperators) {
    if (at(token)) {
      const Nesting nesting(*this);
      const ast::Span start = advance().span;
      return make_expr(start, ast::UnaryOp{op, factor()});
    }
  }
  return power();
}

// power: ['await'] primary ['**' factor]
Grammar::Expr Grammar::power() {
  const ast::Span start = here();
  Expr base = accept(TokenKind::Await) ? make_expr(start, ast::Await{primary()}) : primary();
  if (!accept(TokenKind::DoubleStar)) {
    return base;
  }
  const Nesting nesting(*this);
  return make_expr(start, ast::BinOp{base, ast::Operator::Pow, factor()});
}

// primary: atom ('.' NAME | call_arguments | '[' slices ']')*
Grammar::Expr Grammar::primary() {
  const ast::Span start = here();
  Expr value = atom();
  while (true) {
    if (accept(TokenKind::Dot)) {
      value = make_expr(start, ast::Attribute{value, expect_name()});
    } else if (at(TokenKind::LeftParen)) {
      CallArguments arguments = call_arguments();
      value =
          make_expr(start, ast::Call{value, std::move(arguments.positional), std::move(arguments.keywords)});
    } else if (accept(TokenKind::LeftBracket)) {
      Expr index = slices();
      expect(TokenKind::RightBracket);
      value = make_expr(start, ast::Subscript{value, index});
    } else {
      return value;
    }
  }
}

// slices: slice (',' slice)* [',']
Grammar::Expr Grammar::slices() {
  const ast::Span start = here();
  Expr first = slice();
  if (!at(TokenKind::Comma) && !first->is<ast::Starred>()) {
    return first;
  }
  ast::Exprs items{first};
  while (accept(TokenKind::Comma) && !at(TokenKind::RightBracket)) {
    items.push_back(slice());
  }
  return make_expr(start, ast::Tuple{std::move(items)});
}

// slice: [expression] ':' [expression] [':' [expression]] | named_expression | '*' expression
Grammar::Expr Grammar::slice() {
  if (at(TokenKind::Star)) {
    return starred(&Grammar::expression);
  }
  if (peek(1).kind == TokenKind::ColonEqual) {
    return named_expression();
  }
  const ast::Span start = here();
  Expr lower = at(TokenKind::Colon) ? nullptr : expression();
  if (!accept(TokenKind::Colon)) {
    return lower;
  }
  Expr upper = at_expression() ? expression() : nullptr;
  Expr step = accept(TokenKind::Colon) && at_expression() ? expression() : nullptr;
  return make_expr(start, ast::Slice{lower, upper, step});
}

}  // namespace cudapy::syntax
