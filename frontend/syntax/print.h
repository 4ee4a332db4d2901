#pragma once

#include <string>

#include "frontend/syntax/ast.h"

namespace cudapy::ast {

/// One line for each node: its field in its parent, its kind, its span and its plain fields. Children are
/// indented below it, and fields that are empty, false or absent are left out.
std::string print(const Body& body);

}  // namespace cudapy::ast
