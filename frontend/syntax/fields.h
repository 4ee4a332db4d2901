// Reflection over the syntax tree, from nodes.def. Heights, walks and the printer are all built on it.
#pragma once

#include <string_view>
#include <type_traits>

#include "frontend/syntax/ast.h"

namespace cudapy::ast {

/// Has the `kName` and `kDescription` of a node, and `each(node, visit)`, which calls `visit(name, field)`.
template <typename Type>
struct Fields;

#define FIELD(member) visit(#member, node.member)
#define PART(Type, ...) NODE(Type, "", __VA_ARGS__)
#define NODE(Type, description, ...)                                                      \
  template <>                                                                             \
  struct Fields<Type> {                                                                   \
    static constexpr std::string_view kName = #Type;                                      \
    static constexpr std::string_view kDescription = description;                         \
    template <typename Visit>                                                             \
    static void each([[maybe_unused]] const Type& node, [[maybe_unused]] Visit&& visit) { \
      __VA_ARGS__;                                                                        \
    }                                                                                     \
  };
#include "frontend/syntax/nodes.def"
#undef NODE
#undef PART
#undef FIELD

template <typename Type>
concept HasFields = requires { Fields<Type>::kName; };

template <typename Type>
concept IsNode = std::is_same_v<Type, Expr> || std::is_same_v<Type, Stmt> || std::is_same_v<Type, Pattern>;

/// A pointer or an optional.
template <typename Type>
concept IsNullable = requires(const Type& field) { *field; };

template <typename Type>
concept IsList = std::is_same_v<Type, std::vector<typename Type::value_type>>;

/// Calls `visit` on each nearest `Expr`, `Stmt` and `Pattern` within `field`.
template <typename Field, typename Visit>
void each_child(const Field& field, Visit& visit) {
  if constexpr (IsNode<Field>) {
    visit(field);
  } else if constexpr (HasFields<Field>) {
    Fields<Field>::each(field, [&](const char* /*name*/, const auto& part) { each_child(part, visit); });
  } else if constexpr (IsNullable<Field>) {
    if (field) {
      each_child(*field, visit);
    }
  } else if constexpr (IsList<Field>) {
    for (const auto& item : field) {
      each_child(item, visit);
    }
  }
}

}  // namespace cudapy::ast
