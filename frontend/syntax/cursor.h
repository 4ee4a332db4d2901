// What every rule of the grammar stands on: a position among the tokens, syntax errors, and making nodes.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "frontend/syntax/fields.h"
#include "frontend/syntax/lexer.h"

namespace cudapy::syntax {

class Cursor {
 public:
  explicit Cursor(ast::Tree& tree) : tree_(tree), tokens_(tokenize(tree)) {}

 protected:
  /// Counts one level of a rule that can call itself with no bracket or indent between.
  class Nesting {
   public:
    explicit Nesting(Cursor& cursor) : cursor_(cursor) {
      cursor_.require_height(cursor_.here(), ++cursor_.depth_);
    }
    Nesting(const Nesting&) = delete;
    Nesting& operator=(const Nesting&) = delete;
    ~Nesting() { --cursor_.depth_; }

   private:
    Cursor& cursor_;
  };

  const Token& peek(std::size_t ahead = 0) const {
    return tokens_[std::min(position_ + ahead, tokens_.size() - 1)];
  }
  ast::Span here() const { return peek().span; }
  bool at(TokenKind kind) const { return peek().kind == kind; }
  /// For the soft keywords.
  bool at_word(std::string_view word) const { return at(TokenKind::Name) && peek().text == word; }

  const Token& advance() {
    const Token& token = peek();
    ++position_;
    return token;
  }

  bool accept(TokenKind kind) {
    const bool found = at(kind);
    position_ += found ? 1 : 0;
    return found;
  }

  const Token& expect(TokenKind kind);
  std::string expect_name();

  /// From `start` to the last token read, not counting line ends and dedents.
  ast::Span span_from(ast::Span start) const;

  /// What is written between two of the tokens, less its comments.
  static std::string text_between(const Token& first, const Token& last);

  [[noreturn]] void fail(ast::Span where, std::string_view message) const;
  [[noreturn]] void fail_expected(std::string_view what) const;

  template <typename Kind>
  const ast::Expr* make_expr(ast::Span start, Kind kind) {
    return make(tree_.exprs, span_from(start), std::move(kind));
  }
  template <typename Kind>
  const ast::Stmt* make_stmt(ast::Span start, Kind kind) {
    return make(tree_.stmts, span_from(start), std::move(kind));
  }
  template <typename Kind>
  const ast::Pattern* make_pattern(ast::Span start, Kind kind) {
    return make(tree_.patterns, span_from(start), std::move(kind));
  }

 private:
  struct Tallest {
    int height = 0;

    void operator()(const auto& child) { height = std::max(height, child.height); }
  };

  template <typename Node, typename Kind>
  const Node* make(std::deque<Node>& nodes, ast::Span span, Kind kind) {
    Tallest tallest;
    ast::each_child(kind, tallest);
    require_height(span, tallest.height + 1);
    Node& node = nodes.emplace_back();
    node.span = span;
    node.height = tallest.height + 1;
    node.node.template emplace<Kind>(std::move(kind));
    return &node;
  }

  void require_height(ast::Span where, int height) const;

  ast::Tree& tree_;
  std::vector<Token> tokens_;
  std::size_t position_ = 0;
  int depth_ = 0;
};

}  // namespace cudapy::syntax
