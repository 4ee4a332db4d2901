#pragma once

#include <vector>

#include "frontend/syntax/ast.h"
#include "frontend/syntax/token.h"

namespace cudapy::syntax {

/// Splits `tree.source` into tokens, the last of which is `End`, and fills in the tree's lines and comments.
/// Brackets are balanced, and the fields of f-strings are tokens too, as in PEP 701.
std::vector<Token> tokenize(ast::Tree& tree);

}  // namespace cudapy::syntax
