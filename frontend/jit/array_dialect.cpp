#include "frontend/jit/array_dialect.h"

#include <algorithm>

#include "frontend/jit/builtins.h"
#include "frontend/jit/comprehensions.h"
#include "frontend/jit/expressions.h"
#include "frontend/jit/prange.h"
#include "frontend/jit/ufuncs.h"
#include "frontend/lowering/attributes.h"
#include "frontend/lowering/expressions.h"
#include "frontend/lowering/names.h"
#include "frontend/lowering/subscripts.h"

namespace cudapy::lowering::jit {
namespace {

using Paths = std::initializer_list<std::string_view>;

bool is_among(std::string_view word, Paths words) { return std::ranges::count(words, word) > 0; }

bool is_deferred(const Object& object) { return object.is(Kind::Deferred); }

bool is_basic_index(const Object& index) { return !holds(index, is_array); }

Object as_list(Object array) {
  array.is_list = true;
  return array;
}

/// The ufunc that a built-in is, given arrays; else empty.
std::string_view ufunc_named(std::string_view path) {
  if (is_among(path, {"builtins.abs", "operator.abs"})) {
    return "abs";
  }
  const std::string_view name = path.substr(path.find('.') + 1);
  const bool is_method =
      path.starts_with("_array.") && is_among(name, {"clip", "round", "conj", "conjugate"});
  return (path.starts_with("numpy.") || is_method) && is_ufunc(name) ? name : "";
}

/// Whether the built-in speaks of a thread's place in a launch, or of the threads around it.
bool needs_geometry(std::string_view path) {
  constexpr std::string_view kPrefixes[] = {"threadIdx.", "blockIdx.", "blockDim.", "gridDim.", "warp.",
                                            "block.",     "shared.",   "cg.",       "sync",     "lane"};
  const std::string_view module = path.starts_with("cudapy.cuda.") ? "cudapy.cuda." : "cudapy.";
  if (!path.starts_with(module)) {
    return false;
  }
  const std::string_view name = path.substr(module.size());
  return is_among(name, {"idx", "idy", "idz", "grid", "gridsize", "activemask"}) || name.ends_with("_sync") ||
         std::ranges::any_of(kPrefixes, [&](std::string_view prefix) { return name.starts_with(prefix); });
}

}  // namespace

Dialect::Answer ArrayDialect::unary(ast::UnaryOperator op, const Object& operand) {
  if (!is_array(operand) || op == ast::UnaryOperator::Not) {
    return std::nullopt;
  }
  return call_ufunc(*this, ufunc_for(op), {{operand}});
}

Dialect::Answer ArrayDialect::binary(ast::Operator op, const Object& left, const Object& right) {
  if (!is_array(left) && !is_array(right)) {
    return std::nullopt;
  }
  if (op == ast::Operator::Mult && (is_list(left) ? right : left).is_integral() &&
      (is_list(left) || is_list(right))) {
    return as_list(call("repeated", is_list(left) ? Objects{left, right} : Objects{right, left}));
  }
  refuse_list_operator(ast::spelling(op), left, right);
  if (op == ast::Operator::MatMult) {
    return call_library("numpy.matmul", {{left, right}});
  }
  return call_ufunc(*this, ufunc_for(op), {{left, right}});
}

Dialect::Answer ArrayDialect::update(ast::Operator op, const Object& left, const Object& right) {
  if (!is_array(left)) {
    return std::nullopt;
  }
  require_stored(left);
  refuse_list_operator(fmt::format("{}=", ast::spelling(op)), left, is_list(left) ? left : right);
  call("store_result", {left, *binary(op, left, right)});
  updated_ = {context.node, left};
  return left;
}

Dialect::Answer ArrayDialect::compare(ast::CompareOperator op, const Object& left, const Object& right) {
  if (op > ast::CompareOperator::GtE || (!is_array(left) && !is_array(right)) || left.is_none() ||
      right.is_none()) {
    return std::nullopt;
  }
  refuse_list_operator(ast::spelling(op), left, right);
  return call_ufunc(*this, ufunc_for(op), {{left, right}});
}

Dialect::Answer ArrayDialect::get_item(const Object& object, const Object& index) {
  require_stored(object);
  if (index.is(Kind::Slice) && is_list(object)) {
    return as_list(call_library("numpy.copy", {{select_view(context, object.view(), index)}}));
  }
  if (!object.is(Kind::Array) || is_basic_index(index)) {
    return std::nullopt;
  }
  return call_library("cudapy._jit.select", {{object, index}});
}

bool ArrayDialect::set_item(const Object& object, const Object& index, const Object& value) {
  require_stored(object);
  if (!object.is(Kind::Array) || object.layout().dtype.row() != nullptr) {
    return false;
  }
  if (is_list(object)) {
    refuse_lossy_item(object, value);
  }
  if (!is_basic_index(index)) {
    call("assign_selected", {object, index, value});
    return true;
  }
  if (updated_ == std::pair(context.node, value)) {
    return true;
  }
  const bool is_iterable = !is_array(value) && goes_over_arrays(value);
  // A kernel's own assignment can copy between arrays that overlap, and takes tuples.
  if (names_element(object.view(), index) || value.is_tuple() ||
      (!on_host && !is_deferred(value) && !is_iterable)) {
    return false;
  }
  const View target = select_view(context, object.view(), index);
  call("assign", {target, is_iterable ? call("as_array", {value}) : value});
  return true;
}

Dialect::Answer ArrayDialect::get_attribute(const Object& object, std::string_view name) {
  if (!is_array(object)) {
    return std::nullopt;
  }
  // The library's own rows are those that may write to their arguments.
  const std::string path = name == "sort" ? "cudapy._jit.sort" : fmt::format("_array.{}", name);
  if (find_array_builtin(path) != nullptr || !ufunc_named(path).empty()) {
    return Object(Kind::Method, {Object::builtin(path), object});
  }
  if (is_deferred(object) && is_among(name, {"shape", "ndim", "size", "dtype", "itemsize", "nbytes"})) {
    return lowering::get_attribute(context, header_of(*this, object), name);
  }
  if (is_deferred(object) && is_among(name, {"real", "imag"})) {
    return call_ufunc(*this, name, {{object}});
  }
  require_stored(object);
  return std::nullopt;
}

bool ArrayDialect::has_builtin(std::string_view path) {
  const bool is_known = find_array_builtin(path) != nullptr;
  if (!is_known && on_host && path.starts_with("numpy.") && path != "numpy.random") {
    const std::string advice = suggestion(path.substr(path.find('.') + 1), builtin_members("numpy"));
    context.fail("'{}' is not available in jit functions{}", familiar_name(path),
                 advice.empty() ? "; write a loop, or call it outside the function" : advice);
  }
  return is_known;
}

Dialect::Answer ArrayDialect::call_builtin(std::string_view path, const CallArguments& arguments) {
  if (const Callback* callback = find_callback(path)) {
    return callback->run(arguments.positional);
  }
  if (needs_geometry(path) && !context.in_prelude()) {
    context.fail(
        "'{}' has no meaning in a jit function, which has no threads of its own; loop over cp.prange(n), or "
        "make this a kernel with @cp.kernel",
        familiar_name(path));
  }
  const Objects& given = arguments.positional;
  const bool has_array = std::ranges::any_of(given, is_array);
  if (const std::string_view ufunc = ufunc_named(path); has_array && !ufunc.empty()) {
    const bool has_parts =
        given.front().is(Kind::Array) && NumberType{given.front().layout().dtype.scalar()}.is_complex();
    if (has_parts && is_among(ufunc, {"real", "imag"})) {
      return lowering::get_attribute(context, given.front(), ufunc);
    }
    const bool is_search = ufunc == "where" && given.size() == 1;
    return is_search ? call_library("numpy.nonzero", arguments) : call_ufunc(*this, ufunc, arguments);
  }
  if (has_array && path == "cudapy._broadcast") {
    return call_library("cudapy.map", arguments);
  }
  if (find_array_builtin(path) == nullptr) {
    return call_kernel_builtin(path, arguments);
  }
  if (find_builtin(path) == nullptr || path.starts_with("_array.")) {
    Object result = call_library(path, arguments);
    result.is_list = path == "builtins.list";
    return result;
  }
  return call_python_reduction(path, arguments);
}

/// A thread runs its own as they are, unless they have expressions to fuse.
Dialect::Answer ArrayDialect::call_python_reduction(std::string_view path, const CallArguments& arguments) {
  const Objects& given = arguments.positional;
  const bool is_sum = path == "builtins.sum";
  if (given.empty() || context.in_prelude() ||
      (!is_sum && (given.size() > 1 || !arguments.keywords.empty())) ||
      (!on_host && !holds(given.front(), is_deferred))) {
    return call_kernel_builtin(path, arguments);
  }
  const bool stops_early = is_among(path, {"builtins.any", "builtins.all"});
  const bool splits = given.front().is(Kind::Generator) && !stops_early && may_split(*this, given.front()) &&
                      (is_sum || is_one_to_one(given.front()));
  return is_array(given.front()) || splits ? call_library(path, arguments)
                                           : call_kernel_builtin(path, arguments);
}

Object ArrayDialect::call_library(std::string_view path, const CallArguments& arguments) {
  std::optional<HarmlessCode> harmless;
  if (!path.starts_with("cudapy._jit.") ||
      is_among(path, {"cudapy._jit.stored", "cudapy._jit.as_array", "cudapy._jit.select"})) {
    harmless.emplace(*this);
  }
  return call_row(context, *find_array_builtin(path), path, arguments);
}

Dialect::Answer ArrayDialect::call_kernel_builtin(std::string_view path, CallArguments arguments) {
  const bool reads_header = is_among(path, {"builtins.len", "builtins.isinstance", "numpy.result_type"});
  const bool is_adapter =
      is_among(path, {"builtins.zip", "builtins.map", "builtins.enumerate", "builtins.reversed"});
  const bool needs_length = is_adapter || path == "builtins.len";
  for (Object& argument : arguments.positional) {
    if (needs_length && on_host && argument.is(Kind::Generator) && goes_over_arrays(argument) &&
        !argument.is_constant()) {
      argument = call("as_array", {argument});
    }
    if (reads_header && is_deferred(argument)) {
      argument = header_of(*this, argument);
    } else if (!is_adapter && !path.starts_with("operator.")) {
      require_stored(argument);
    }
  }
  return call_row(context, *find_builtin(path), path, arguments);
}

Dialect::Answer ArrayDialect::evaluate(const ast::Expr& expr) {
  if (!expr.is<ast::List>() && !expr.is<ast::ListComp>()) {
    return std::nullopt;
  }
  if (expr.is<ast::List>() && expr.as<ast::List>()->elts.empty()) {
    context.fail(
        "a list cannot grow in a jit function; use a comprehension, or fill an array from np.empty(n)");
  }
  return as_list(call("as_array", {evaluate_iterable(context, expr)}));
}

void ArrayDialect::before_assigning(const ast::Expr& target, const Object& value) {
  if (context.in_prelude() || target.is<ast::Subscript>()) {
    return;
  }
  // The variables that a comprehension reads may change while a name holds it.
  visit_parts(value, [&](const Object& part) {
    if (is_deferred(part) && expression_of(*this, part).opaque) {
      require_stored(part);
    }
  });
}

bool ArrayDialect::run(const ast::Stmt& stmt) {
  return stmt.is<ast::For>() ? run_parallel_loop(*this, stmt) : run_contended_update(*this, stmt);
}

void ArrayDialect::require_stored(const Object& object) {
  if (!is_deferred(object)) {
    return;
  }
  if (!decisions.stored.insert(expression_of(*this, object).site).second) {
    context.fail("this array expression cannot be computed here; give its parts names first");
  }
  throw Reconsider();
}

bool ArrayDialect::is_list(const Object& object) const { return object.is_list && !context.in_prelude(); }

void ArrayDialect::refuse_lossy_item(const Object& list, const Object& item) const {
  const DType& dtype = list.layout().dtype;
  const NumberType type{dtype.scalar()};
  if (dtype.is_scalar() && type.is_integral() && item.is(Kind::Number) && !item.type.is_bool() &&
      (type.is_bool() || !item.is_integral())) {
    context.fail(
        "this list holds {}, so it cannot keep {}; start it with items of the type that it gets, as in "
        "[0.0] * n",
        type.name(), item.type.name());
  }
}

void ArrayDialect::refuse_list_operator(std::string_view op, const Object& left, const Object& right) const {
  const auto is_true_array = [&](const Object& side) { return is_array(side) && !is_list(side); };
  if (!is_true_array(left) && !is_true_array(right)) {
    context.fail("'{}' cannot take a list in a jit function; wrap it in np.array(), or use np.concatenate()",
                 op);
  }
}

}  // namespace cudapy::lowering::jit
