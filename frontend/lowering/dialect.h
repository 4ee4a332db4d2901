#pragma once

#include <optional>
#include <string_view>
#include <type_traits>

#include "frontend/lowering/calls.h"
#include "frontend/lowering/context.h"

namespace cudapy::lowering {

/// Gives a meaning to more than the kernel language has. Lowering offers it each of these constructs first,
/// and goes on as usual if it gives nothing, or false.
class Dialect {
 public:
  using Answer = std::optional<Object>;

  virtual ~Dialect() = default;

  virtual Answer unary(ast::UnaryOperator op, const Object& operand) = 0;
  virtual Answer binary(ast::Operator op, const Object& left, const Object& right) = 0;
  virtual Answer update(ast::Operator op, const Object& left, const Object& right) = 0;
  virtual Answer compare(ast::CompareOperator op, const Object& left, const Object& right) = 0;
  virtual Answer get_item(const Object& object, const Object& index) = 0;
  virtual bool set_item(const Object& object, const Object& index, const Object& value) = 0;
  virtual Answer get_attribute(const Object& object, std::string_view name) = 0;
  /// For a path that kernels do not have.
  virtual Answer name_builtin(std::string_view path) = 0;
  virtual Answer call_builtin(std::string_view path, const CallArguments& arguments) = 0;
  /// For a sort of expression that kernels refuse, and for a call whose result is called.
  virtual Answer evaluate(const ast::Expr& expr) = 0;
  /// Whether a loop over this list comprehension goes over the list, and need not compute items as it goes.
  virtual bool makes_list(const ast::Expr& comprehension) = 0;
  /// `target` is the last of an assignment statement's.
  virtual void before_assigning(const ast::Expr& target, const Object& value) = 0;
  /// For a loop, or an assignment, plain or augmented.
  virtual bool run(const ast::Stmt& stmt) = 0;

  /// What a loop or a built-in is to get in the place of `object`.
  virtual Object as_iterable(const Object& object) = 0;
  /// `object`, or if it is `Deferred`, an array that stands in until the function is lowered again.
  virtual Object stored(const Object& object) = 0;

  bool on_host = true;  ///< False while the code of a kernel is being lowered.
  bool stands_for_host =
      false;  ///< A kernel runs this code in the place of host code, by its rules for numbers.
  /// Variables that do not read as zero when unset, since in order they might hold an earlier iteration's
  /// value.
  std::vector<Slot> must_be_set;
};

template <typename Result, typename... Parameters>
Result ask_dialect(Context& context, Result (Dialect::*question)(Parameters...),
                   std::type_identity_t<Parameters>... arguments) {
  return context.dialect != nullptr ? (context.dialect->*question)(arguments...) : Result();
}

}  // namespace cudapy::lowering
