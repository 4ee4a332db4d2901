// NumPy's element-wise functions on arrays. What each does to numbers is the kernel language's; here are the
// types that NumPy would compute in.
#pragma once

#include "frontend/jit/state.h"

namespace cudapy::lowering::jit {

/// `name` is within `numpy`.
bool is_ufunc(std::string_view name);
/// Takes `out` too, by position or by keyword.
Object call_ufunc(State& state, std::string_view name, const CallArguments& arguments);

std::string_view ufunc_for(ast::Operator op);
std::string_view ufunc_for(ast::UnaryOperator op);
/// For the six relational operators.
std::string_view ufunc_for(ast::CompareOperator op);

}  // namespace cudapy::lowering::jit
