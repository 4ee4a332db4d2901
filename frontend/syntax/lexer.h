#pragma once

#include <cstdint>
#include <vector>

#include "frontend/syntax/ast.h"
#include "frontend/syntax/token.h"

namespace cudapy::syntax {

enum class Input : std::uint8_t {
  File,
  Expression,  ///< Indentation and line breaks mean nothing.
};

/// Splits `tree.source` into tokens, the last of which is `End`, and fills in the tree's lines and comments.
/// Brackets are balanced, and the fields of f-strings are tokens too, as in PEP 701.
std::vector<Token> tokenize(ast::Tree& tree, Input input);

}  // namespace cudapy::syntax
