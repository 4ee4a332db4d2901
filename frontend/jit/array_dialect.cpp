#include "frontend/jit/array_dialect.h"

#include <algorithm>

#include "frontend/jit/builtins.h"
#include "frontend/jit/comprehensions.h"
#include "frontend/jit/elementwise_loops.h"
#include "frontend/jit/expressions.h"
#include "frontend/jit/fusion.h"
#include "frontend/jit/host_builtins.h"
#include "frontend/jit/library.h"
#include "frontend/jit/prange.h"
#include "frontend/jit/ufuncs.h"
#include "frontend/jit/widening.h"
#include "frontend/lowering/aggregates.h"
#include "frontend/lowering/attributes.h"
#include "frontend/lowering/expressions.h"
#include "frontend/lowering/lists.h"
#include "frontend/lowering/names.h"
#include "frontend/lowering/operators.h"
#include "frontend/lowering/subscripts.h"

namespace cudapy::lowering::jit {
namespace {

using Paths = std::initializer_list<std::string_view>;

bool is_among(std::string_view word, Paths words) { return std::ranges::count(words, word) > 0; }

bool is_deferred(const Object& object) { return object.is(Kind::Deferred); }

/// Its own operators serve, also beside an array.
bool is_dataclass(const Object& object) {
  const std::optional<Schema> schema = find_schema(object);
  return schema && schema->of_class && !object.is_tuple();
}

bool is_basic_index(const Object& index) { return !holds(index, is_array); }

bool keeps_axes(const Object& index) {
  return index.is(Kind::Slice) || index.is_none() || index.host<value::Ellipsis>() != nullptr;
}

/// Whether that argument of the current call is written as a list comprehension.
bool is_list_argument(const Context& context, std::size_t position) {
  const auto* call = context.node != nullptr ? context.node->as<ast::Call>() : nullptr;
  return call != nullptr && position < call->args.size() && call->args[position]->is<ast::ListComp>();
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

/// A captured list as one of the function's own, if the other operand is such a list.
Object beside(const Lists& lists, const Object& operand, const Object& other) {
  return is_frozen_list(operand) && lists.is_list(other) ? lists.listed(Object::tuple(operand.items))
                                                         : operand;
}

bool has_parts(State& state, const Object& array) {
  const DType dtype = header_of(state, array).layout.dtype;
  return dtype.is_scalar() && NumberType{dtype.scalar()}.is_complex();
}

/// `real` or `imag`. Whatever would give memory to a deferred part gives it to the whole, which it then
/// views.
Object part_of(State& state, const Object& array, std::string_view name) {
  if (!has_parts(state, array)) {
    return name == "real" ? array : call_ufunc(state, name, {{array}});
  }
  if (!is_deferred(array)) {
    return get_attribute(state.context, array, name);
  }
  Object part = call_ufunc(state, name, {{array}});
  if (is_deferred(part) && !state.context.in_prelude() && !expression_of(state, array).decided) {
    expression_of(state, part).site = expression_of(state, array).site;
  }
  return part;
}

}  // namespace

Dialect::Answer ArrayDialect::unary(ast::UnaryOperator op, const Object& operand) {
  if (!is_array(operand) || op == ast::UnaryOperator::Not) {
    return std::nullopt;
  }
  return call_ufunc(*this, ufunc_for(op), {{operand}});
}

Dialect::Answer ArrayDialect::binary(ast::Operator op, const Object& left, const Object& right) {
  if (lists_.grows(left) || lists_.grows(right)) {
    return apply(context, op, lists_.items_of(left), lists_.items_of(right));
  }
  if ((!is_array(left) && !is_array(right)) || is_dataclass(left) || is_dataclass(right)) {
    return std::nullopt;
  }
  if (Answer result = lists_.binary(op, beside(lists_, left, right), beside(lists_, right, left))) {
    return result;
  }
  if (op == ast::Operator::MatMult) {
    return call_library("numpy.matmul", {{left, right}});
  }
  if (op == ast::Operator::Pow && is_array(left)) {
    // NumPy's operator takes these short cuts, which differ from `power` for bools and at -inf.
    const DType dtype = header_of(*this, left).layout.dtype;
    if (right == Object(Number::integer(2))) {
      return call_ufunc(*this, "square", {{left}});
    }
    if (right == Object(Number::python_float(0.5)) && dtype.is_scalar() &&
        !NumberType{dtype.scalar()}.is_integral()) {
      return call_ufunc(*this, "sqrt", {{left}});
    }
  }
  return call_ufunc(*this, ufunc_for(op), {{left, right}});
}

Dialect::Answer ArrayDialect::update(ast::Operator op, const Object& left, const Object& right) {
  if (lists_.resize(op, left, right)) {
    return left;
  }
  if (left.is(Kind::Deferred)) {
    return update(op, stored(left), right);
  }
  if (!is_array(left)) {
    return std::nullopt;
  }
  const Object value = apply(context, op, left, right);
  if (rehearsed_updates != nullptr) {
    return rehearsed_updates->emplace_back(left);
  }
  call("store_result", {left, value, Number::boolean(arrays::follows_numba(context))});
  updated_ = {context.node, left};
  return left;
}

Dialect::Answer ArrayDialect::compare(ast::CompareOperator op, const Object& left, const Object& right) {
  if (op <= ast::CompareOperator::GtE && (lists_.grows(left) || lists_.grows(right))) {
    return lowering::compare(context, op, lists_.items_of(left), lists_.items_of(right));
  }
  if (op > ast::CompareOperator::GtE || (!is_array(left) && !is_array(right)) || left.is_none() ||
      right.is_none()) {
    return std::nullopt;
  }
  if (Answer result = lists_.compare(op, beside(lists_, left, right), beside(lists_, right, left))) {
    return result;
  }
  return call_ufunc(*this, ufunc_for(op), {{left, right}});
}

Dialect::Answer ArrayDialect::get_item(const Object& object, const Object& index) {
  if (is_deferred(object) && std::ranges::all_of(as_items(index), keeps_axes)) {
    const auto select = [&](const Object& array) -> Object {
      return select_view(context, array.view(), index);
    };
    if (Answer part = defer_view(*this, object, select)) {
      return part;
    }
  }
  if (is_deferred(object) || lists_.grows(object) || lists_.grows(index)) {
    return lowering::get_item(context, stored(lists_.items_of(object)), lists_.items_of(index));
  }
  if (on_host && (object.is(Kind::Closure) || object.host<std::shared_ptr<const Function>>() != nullptr)) {
    return Object(Kind::Method, {Object::builtin("cudapy._jit.launch_grid"), Object::tuple({object, index})});
  }
  if (const auto* builtin = object.host<value::Builtin>();
      builtin != nullptr && is_among(builtin->path, {"numpy.r_", "numpy.c_", "numpy.mgrid", "numpy.ogrid"})) {
    return call_library(builtin->path, {{index}});
  }
  if (lists_.is_list(object) && index.is(Kind::Slice)) {
    return lists_.slice(object, index);
  }
  if (lists_.is_list(object) && !index.is_integral()) {
    return lowering::get_item(context, lists_.as_array(object), index);
  }
  if (!object.is(Kind::Array) || is_basic_index(index)) {
    return std::nullopt;
  }
  return call_library("cudapy._jit.select", {{object, index}});
}

bool ArrayDialect::set_item(const Object& object, const Object& index, const Object& value) {
  if (is_deferred(object) || lists_.grows(object) || (is_array(object) && lists_.grows(value))) {
    lowering::set_item(context, stored(lists_.items_of(object)), index, lists_.items_of(value));
    return true;
  }
  if (!object.is(Kind::Array) || object.layout().dtype.row() != nullptr) {
    return false;
  }
  if (!is_basic_index(index)) {
    call("assign_selected", {object, index, value});
    return true;
  }
  if (updated_ == std::pair(context.node, value)) {
    return true;
  }
  if (lists_.is_list(object) && lists_.set_item(object, index, value)) {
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
  if (lists_.grows(object) && is_among(name, {"copy", "sort"})) {
    return get_attribute(lists_.items_of(object), name);
  }
  if (!is_array(object)) {
    return std::nullopt;
  }
  if (lists_.is_list(object) && is_among(name, {"append", "extend", "pop", "clear"})) {
    lists_.let_grow(object);
  }
  if (lists_.is_list(object) && name == "copy") {
    return Object(Kind::Method, {Object::builtin("builtins.list"), object});
  }
  if (lists_.is_list(object) && object.is(Kind::Array)) {
    return lowering::get_attribute(context, lists_.as_array(object), name);
  }
  if (name == "mT") {
    return call_library("numpy.matrix_transpose", {{object}});
  }
  const std::string path = fmt::format("_array.{}", name);
  if (find_array_builtin(path) != nullptr || !ufunc_named(path).empty()) {
    return Object(Kind::Method, {Object::builtin(path), object});
  }
  if (is_deferred(object) && is_among(name, {"shape", "ndim", "size", "dtype", "itemsize", "nbytes"})) {
    return lowering::get_attribute(context, header_of(*this, object), name);
  }
  if (is_deferred(object) && is_among(name, {"real", "imag"})) {
    return part_of(*this, object, name);
  }
  return is_deferred(object) ? Answer(lowering::get_attribute(context, stored(object), name)) : std::nullopt;
}

Dialect::Answer ArrayDialect::name_builtin(std::string_view path) {
  if (const std::optional<Value> member = library_member(path)) {
    return import_value(context, *member);
  }
  if (find_array_builtin(path) != nullptr ||
      is_among(path, {"builtins.list", "cudapy._jit.make_room", "numpy.exceptions", "numpy.lib",
                      "numpy.lib.stride_tricks", "numpy.random"})) {
    return Object::builtin(std::string(path));
  }
  const std::string_view parent = path.substr(0, path.rfind('.'));
  const std::string_view name = path.substr(parent.size() + 1);
  if (path == "numpy.exceptions.AxisError" || path == "numpy.linalg.LinAlgError") {
    return Object::of_host(RaisedClass{std::string(path)});
  }
  if (const std::string method = fmt::format("numpy.ufunc.{}", name);
      !ufunc_named(parent).empty() && find_array_builtin(method) != nullptr) {
    return Object(Kind::Method, {Object::builtin(method), Object::builtin(std::string(parent))});
  }
  if (on_host && path.starts_with("numpy.")) {
    const std::string advice = suggestion(path.substr(path.find('.') + 1), builtin_members("numpy"));
    context.fail("'{}' is not available in jit functions{}", familiar_name(path),
                 advice.empty() ? "; write a loop, or call it outside the function" : advice);
  }
  return std::nullopt;
}

Dialect::Answer ArrayDialect::call_builtin(std::string_view path, const CallArguments& arguments) {
  if (const Callback* callback = find_callback(path)) {
    return callback->run(arguments.positional);
  }
  if (needs_geometry(path) && !has_threads && !context.in_prelude()) {
    context.fail(
        "'{}' has no meaning in a jit function, which has no threads of its own; loop over cp.prange(n), or "
        "make this a kernel with @cp.kernel",
        familiar_name(path));
  }
  const Objects& given = arguments.positional;
  const bool has_array = std::ranges::any_of(given, is_array);
  if (path == "builtins.list" && given.size() <= 1) {
    return lists_.listed(given.empty() ? Object::tuple({}) : given.front());
  }
  if (path == "cudapy._jit.make_room") {
    lists_.make_room(given[0], given[1]);
    return Object::none();
  }
  const bool is_offered = find_array_builtin(path) != nullptr;
  if (const std::string_view ufunc = ufunc_named(path); has_array && !ufunc.empty() && !is_offered) {
    if (given.size() == 1 && is_among(ufunc, {"real", "imag"})) {
      return part_of(*this, given.front(), ufunc);
    }
    if (given.size() == 1 && path.starts_with("_array.conj") && !has_parts(*this, given.front())) {
      return given.front();
    }
    const bool is_search = ufunc == "where" && given.size() == 1;
    return is_search ? call_library("numpy.nonzero", arguments) : call_ufunc(*this, ufunc, arguments);
  }
  if (has_array && path == "cudapy._broadcast") {
    return call_library("cudapy.map", arguments);
  }
  if (is_among(path, {"numpy.reshape", "_array.reshape", "numpy.ravel", "_array.ravel"}) && has_array &&
      is_deferred(given.front()) && !context.in_prelude()) {
    // An operand that has no such view is copied, which costs no more than storing the whole, if it is alone.
    const auto reshape = [&](const Object& array) {
      CallArguments own = arguments;
      own.positional.front() = array;
      return call_library(path, own);
    };
    if (Answer reshaped = reads_one_array(*this, given.front()) ? defer_view(*this, given.front(), reshape)
                                                                : std::nullopt) {
      return reshaped;
    }
  }
  if (find_builtin(path) == nullptr) {
    if (!is_offered) {
      context.fail("'{}' cannot be called like this in a jit function", familiar_name(path));
    }
    return call_library(path, arguments);
  }
  if (is_offered && path.starts_with("builtins.")) {
    return call_python_reduction(path, arguments);
  }
  return is_offered && has_array ? call_library(path, arguments) : call_kernel_builtin(path, arguments);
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

Object ArrayDialect::call_library(std::string_view path, CallArguments arguments) {
  if (!context.in_prelude() && !path.starts_with("_array.") && !path.starts_with("cudapy._jit.")) {
    arguments.positional = lists_.copied(Object::tuple(std::move(arguments.positional))).items;
  }
  const bool is_like =
      path.ends_with("_like") ||
      is_among(path, {"numpy.array", "numpy.asarray", "numpy.copy", "numpy.astype", "_array.astype"});
  const Override order(keeps_order,
                       path.starts_with("cudapy._jit.") ? keeps_order : is_like && !context.in_prelude());
  // The library fills what it allocates, but the user's code might read it first.
  std::string chosen(path);
  if (const std::size_t at = path.find(".empty");
      at != std::string_view::npos && context.options.checks && !context.in_prelude()) {
    chosen.replace(at, std::size(".empty") - 1, ".zeros");
  }
  return call_row(context, *find_array_builtin(chosen), path, arguments);
}

Dialect::Answer ArrayDialect::call_kernel_builtin(std::string_view path, CallArguments arguments) {
  const bool reads_header = is_among(path, {"builtins.len", "builtins.isinstance", "numpy.result_type"});
  const bool is_adapter =
      is_among(path, {"builtins.zip", "builtins.map", "builtins.enumerate", "builtins.reversed"});
  const bool needs_length = is_adapter || path == "builtins.len";
  for (Object& argument : arguments.positional) {
    if (needs_length && on_host && argument.is(Kind::Generator) && goes_over_arrays(argument) &&
        !argument.is_constant()) {
      const std::size_t acting = acting_elements;
      argument = call("as_array", {argument});
      if (is_adapter && acting_elements != acting &&
          !is_list_argument(context, &argument - arguments.positional.data())) {
        context.fail(
            "{}() would compute all the items of this generator first, though they store or print; write a "
            "list comprehension if that is meant, or else a loop",
            familiar_name(path));
      }
    }
    if (reads_header && is_deferred(argument)) {
      argument = header_of(*this, argument);
    } else if (!is_adapter && !path.starts_with("operator.")) {
      argument = stored(argument);
    }
  }
  return call_row(context, *find_builtin(path), path, arguments);
}

Dialect::Answer ArrayDialect::evaluate(const ast::Expr& expr) {
  if (const auto* call = expr.as<ast::Call>()) {
    return on_host ? evaluate_launch(context, *call) : std::nullopt;
  }
  if (!expr.is<ast::List>() && !expr.is<ast::ListComp>()) {
    return std::nullopt;
  }
  return lists_.evaluate(expr);
}

bool ArrayDialect::makes_list(const ast::Expr& comprehension) {
  bool has_numbers = false;
  if (on_host && !context.in_prelude()) {
    rehearse(*this, [&] {
      const Object items = evaluate_iterable(context, comprehension);
      const Objects type = goes_over_arrays(items) ? item_type(*this, items).items : Objects();
      has_numbers = !type.empty() && type[0].host<DType>()->is_scalar() && type[1].atoms.front().is(0);
    });
  }
  return has_numbers;
}

void ArrayDialect::before_assigning(const ast::Expr& target, const Object& value) {
  if (context.in_prelude() || target.is<ast::Subscript>()) {
    return;
  }
  if (reset_by_nan.contains(&target)) {
    forbid_nan(context, value);
  }
  note_widening(*this, target, value);
  lists_.note_assignment(target, value);
  // The variables that a comprehension reads may change while a name holds it, and a bad index fails here.
  visit_parts(value, [&](const Object& part) {
    const Expression* const held = is_deferred(part) ? &expression_of(*this, part) : nullptr;
    if (held != nullptr && held->opaque &&
        (held->reads_variables || held->may_fail || !context.options.checks)) {
      stored(part);
    }
  });
}

bool ArrayDialect::run(const ast::Stmt& stmt) {
  lists_.note(stmt);
  if (on_host && (stmt.is<ast::For>() || stmt.is<ast::While>())) {
    widen_arrays(*this, stmt);
  }
  return stmt.is<ast::For>() && (run_parallel_loop(*this, stmt) || run_elementwise_loop(*this, stmt));
}

Object ArrayDialect::as_iterable(const Object& object) { return lists_.iterated(object); }

Object ArrayDialect::stored(const Object& object) {
  if (!is_deferred(object)) {
    return object;
  }
  Expression& expression = expression_of(*this, object);
  if (expression.decided) {
    context.fail("this array expression cannot be computed here; give its parts names first");
  }
  decisions.stored.insert(expression.site);
  if (!on_host || expression.unit != context.unit) {
    throw Reconsider();
  }
  is_draft = true;
  if (!expression.stand_in) {
    expression.stand_in = header_of(*this, object);
    expression.stand_in->pointer = unknown(context, ir::Type::Ptr);
    expression.stand_in->layout.list = expression.list;
  }
  return *expression.stand_in;
}

}  // namespace cudapy::lowering::jit
