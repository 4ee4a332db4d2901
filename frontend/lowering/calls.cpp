#include "frontend/lowering/calls.h"

#include <algorithm>

#include "frontend/builtins/table.h"
#include "frontend/lowering/aggregates.h"
#include "frontend/lowering/arithmetic.h"
#include "frontend/lowering/attributes.h"
#include "frontend/lowering/choices.h"
#include "frontend/lowering/cursors.h"
#include "frontend/lowering/dicts.h"
#include "frontend/lowering/expressions.h"
#include "frontend/lowering/generators.h"
#include "frontend/lowering/junction.h"
#include "frontend/lowering/limits.h"
#include "frontend/lowering/lists.h"
#include "frontend/lowering/names.h"
#include "frontend/lowering/outlining.h"
#include "frontend/lowering/overloads.h"
#include "frontend/lowering/references.h"
#include "frontend/lowering/statements.h"
#include "frontend/lowering/subscripts.h"
#include "frontend/lowering/types.h"
#include "frontend/prelude/prelude.h"

namespace cudapy::lowering {
namespace {

using frontend::DeclaredType;

ParameterList parameter_list(const ast::Arguments& arguments) {
  ParameterList list{.positional_only = arguments.posonlyargs.size(),
                     .positional = arguments.posonlyargs.size() + arguments.args.size(),
                     .variadic = arguments.vararg.has_value(),
                     .takes_any_keyword = arguments.kwarg.has_value()};
  for (const auto* group : {&arguments.posonlyargs, &arguments.args, &arguments.kwonlyargs}) {
    for (const ast::Arg& parameter : *group) {
      list.named.push_back({parameter.name, parameter.default_value != nullptr});
    }
  }
  return list;
}

Object host_default(Context& context, const Routine& routine, const ast::Arg& parameter) {
  if (const auto value = routine.source->function->default_of(parameter.name, context.host.guards())) {
    return import_value(context, *value);
  }
  // A default sees the function's free names, but not its parameters.
  static const std::vector<ast::Comprehension> no_clauses;
  const Scope& without_locals = context.host.scope(*parameter.default_value, no_clauses);
  const Activation outside(context, {{&without_locals}, routine.source}, nullptr);
  return evaluate(context, *parameter.default_value);
}

DeclaredType annotated_type(Context& context, const HostFunction& source, const ast::Expr* annotation) {
  if (annotation == nullptr || !source.file) {
    return {};
  }
  return frontend::declared_type(*source.syntax.tree, *annotation, source.function->free_names(),
                                 context.host.guards());
}

std::string_view advice_for_call(const Object& callee) {
  if (callee.is(Kind::Array) || callee.is_tuple()) {
    return "index it with square brackets";
  }
  if (callee.is(Kind::Number)) {
    return "it is a number, so leave out the parentheses";
  }
  return callee.host<value::Opaque>() != nullptr
             ? "call it before the launch and pass its result in (cp.rng has random numbers for each thread)"
             : "call Python functions, types or classes";
}

bool is_host_function(const Routine& routine) { return routine.code.scope == routine.source->scope; }

Object admit_argument(Context& context, const Routine& routine, std::size_t index, const ast::Arg& parameter,
                      const Object& argument) {
  const auto& declared = routine.source->signature.parameters;
  const bool is_in_signature = is_host_function(routine) && index < declared.size();
  const DeclaredType type =
      is_in_signature ? declared[index].type : annotated_type(context, *routine.source, parameter.annotation);
  if (type.kind == DeclaredType::Kind::Open) {
    return argument;
  }
  const std::string subject =
      fmt::format("the parameter '{}' of '{}'", parameter.name, routine.code.scope->name());
  const bool wants_integer = type.kind == DeclaredType::Kind::Scalar && !type.weak &&
                             type.dtype->is_scalar() && NumberType{type.dtype->scalar()}.is_integral();
  const bool truncates = decoration_of(context, routine, context.frame).rules == Rules::Numba;
  if (wants_integer && argument.is(Kind::Number) && !argument.is_integral() && !truncates) {
    context.fail("{} is declared as {}, but is given {}; convert it with int()", subject, type.name(),
                 type_name(argument));
  }
  return convert_declared(context, argument, type, subject);
}

Object admit_result(Context& context, const Object& result) {
  const Environment& environment = context.environment();
  const Scope& scope = *environment.scope;
  const DeclaredType type = &scope == environment.source->scope
                                ? environment.source->signature.result
                                : annotated_type(context, *environment.source,
                                                 scope.def() != nullptr ? scope.def()->returns : nullptr);
  if (type.kind == DeclaredType::Kind::Open || result.is(Kind::Conflict)) {
    return result;
  }
  return convert_declared(context, result, type, fmt::format("the result of '{}'", scope.name()));
}

void run_body(Context& context, const Scope& scope) {
  if (scope.def() == nullptr) {
    const Visit at(context, scope.expression());
    return_from(context, evaluate_or_none(context, scope.expression()));
    return;
  }
  const ast::Body& body = scope.def()->body;
  if (scope.def()->is_async) {
    context.fail("'{}' is an 'async' function, which a kernel cannot run; use a plain 'def'", scope.name());
  }
  run_block(context, body);
  if (context.code().reachable()) {
    const Visit at(context, body.back()->span);
    return_from(context, Object::none());
  }
}

Object run_call(Context& context, Activation& activation) {
  const Scope& scope = *context.environment().scope;
  const auto body = [&](Junction& on_return) {
    activation.frame().on_return = &on_return;
    run_body(context, scope);
    return Object();
  };
  Object result = run_scope(context, {}, body, fmt::format("the result of '{}'", scope.name()));
  drop_references(context, *activation.frame().environment);
  return result;
}

Object call_routine(Context& context, const Routine& routine, const CallArguments& arguments,
                    const Objects& defaults) {
  const Objects parameters = bind_parameters(context, routine, arguments, defaults);
  if (routine.code.scope->yields()) {
    return suspend_call(context, routine, parameters);
  }
  if (std::optional<Object> result = try_outlined_call(context, routine, parameters)) {
    return std::move(*result);
  }
  const std::int64_t size_before = context.size;
  Object result = run_inline(context, routine, parameters);
  std::int64_t& size = context.experience[routine.code.scope].inlined_size;
  size = std::max(size, context.size - size_before);
  return result;
}

Object call_dtype(Context& context, const DType& dtype, const CallArguments& arguments) {
  if (arguments.positional.size() != 1 || !arguments.keywords.empty()) {
    context.fail("{}() converts exactly one value", dtype.name());
  }
  if (const Object& given = arguments.positional.front(); given.is(Kind::Choice)) {
    return dispatch(context, given, [&](const Object& each) { return call_dtype(context, dtype, {{each}}); });
  }
  const Object value = as_element(context, arguments.positional.front());
  if (value.is(Kind::Array) || value.is(Kind::Deferred) || value.is(Kind::Tile) ||
      (dtype.is_scalar() && (value.is_tuple() || is_list(value)))) {
    return call_builtin(context, "numpy.asarray", {{value, Object::dtype(dtype)}});
  }
  return cast(context, value, dtype);
}

Object call_partial(Context& context, const Object& partial, const CallArguments& arguments) {
  CallArguments all{partial.items[1].items, keywords_of(context, partial.items[2])};
  std::erase_if(all.keywords, [&](const auto& bound) {
    return std::ranges::count(arguments.keywords, bound.first, &Keywords::value_type::first) > 0;
  });
  all.positional.insert(all.positional.end(), arguments.positional.begin(), arguments.positional.end());
  all.keywords.insert(all.keywords.end(), arguments.keywords.begin(), arguments.keywords.end());
  return call_unchecked(context, partial.items.front(), all);
}

void match_keyword(Context& context, std::string_view callee, const ParameterList& parameters,
                   const std::pair<std::string, Object>& keyword, MatchedArguments& matched) {
  const auto first = parameters.named.begin() + static_cast<std::ptrdiff_t>(parameters.positional_only);
  const auto found =
      std::ranges::find(first, parameters.named.end(), keyword.first, &ParameterList::Parameter::name);
  if (found == parameters.named.end() && parameters.takes_any_keyword) {
    if (std::ranges::count(matched.other_keywords, keyword.first, &Keywords::value_type::first) > 0) {
      context.fail("{}() is given two values for '{}'; drop one", callee, keyword.first);
    }
    matched.other_keywords.push_back(keyword);
    return;
  }
  if (found == parameters.named.end()) {
    std::vector<std::string> names;
    std::for_each(first, found, [&](const auto& parameter) { names.emplace_back(parameter.name); });
    context.fail("{}() has no parameter '{}' in a kernel; it takes {}", callee, keyword.first,
                 names.empty() ? "no keywords" : listing(names));
  }
  std::optional<Object>& argument = matched.named[found - parameters.named.begin()];
  if (argument) {
    context.fail("{}() is given two values for '{}'; drop one", callee, keyword.first);
  }
  argument = keyword.second;
}

}  // namespace

const KernelOptions& decoration_of(const Context& context, const Routine& routine, const Frame* caller) {
  if (routine.code.environment != nullptr) {
    return *routine.code.environment->decoration;
  }
  if (routine.source->options) {
    return *routine.source->options;
  }
  return caller != nullptr ? *caller->environment->decoration : context.options;
}

Activation::Activation(Context& context, const Routine& routine, const Objects* parameters)
    : path_(context.path, mix(mix(context.path, context.node), routine.code.scope)),
      frame_{.caller = context.frame,
             .call_site = context.location,
             .depth = context.frame != nullptr ? context.frame->depth + 1 : 0,
             .arguments = parameters},
      current_(context.frame, &frame_) {
  const Scope& scope = *routine.code.scope;
  const Slot base = context.variables.allocate(scope.size(), context.path);
  frame_.environment =
      &context.environments.emplace_back(Environment{&scope, base, routine.code.environment, routine.source,
                                                     &decoration_of(context, routine, frame_.caller)});
  for (std::size_t i = 0; parameters != nullptr && i < parameters->size(); ++i) {
    Object argument = (*parameters)[i];
    take_own_types(context, argument);
    bind_variable(context, base + i, std::move(argument));
  }
  if (frame_.depth > kMaxCallDepth) {
    context.fail(
        "calls nest more than {} deep; if this is recursion, give each call the same types of arguments",
        kMaxCallDepth);
  }
}

MatchedArguments match_arguments(Context& context, std::string_view callee, const ParameterList& parameters,
                                 const CallArguments& arguments) {
  const Objects& positional = arguments.positional;
  if (positional.size() > parameters.positional && !parameters.variadic) {
    context.fail("{}() takes at most {} positional argument{}, but is given {}", callee,
                 parameters.positional, parameters.positional == 1 ? "" : "s", positional.size());
  }
  const auto split =
      positional.begin() + static_cast<std::ptrdiff_t>(std::min(positional.size(), parameters.positional));
  MatchedArguments matched{{positional.begin(), split}, {split, positional.end()}};
  matched.named.resize(parameters.named.size());
  for (const auto& keyword : arguments.keywords) {
    match_keyword(context, callee, parameters, keyword, matched);
  }
  for (std::size_t i = 0; i < parameters.named.size(); ++i) {
    if (!matched.named[i] && !parameters.named[i].optional) {
      std::string names;
      for (const auto& parameter : parameters.named) {
        names += fmt::format("{}{}", names.empty() ? "" : ", ", parameter.name);
      }
      context.fail("{0}() is missing its argument '{1}'; call it as {0}({2})", callee,
                   parameters.named[i].name, names);
    }
  }
  return matched;
}

Objects bind_parameters(Context& context, const Routine& routine, const CallArguments& arguments,
                        const Objects& defaults) {
  const Scope& scope = *routine.code.scope;
  const ast::Arguments& declared = *scope.parameters();
  MatchedArguments matched = match_arguments(context, scope.name(), parameter_list(declared), arguments);
  Objects parameters;
  auto given = matched.named.begin();
  for (const ast::Arg* parameter : declared.all()) {
    const std::size_t index = parameters.size();
    if (declared.vararg && parameter == &*declared.vararg) {
      parameters.push_back(make_tuple(context, matched.rest));
      continue;
    }
    if (declared.kwarg && parameter == &*declared.kwarg) {
      parameters.push_back(make_dict(shareable(context, CallArguments{{}, matched.other_keywords}).keywords));
      continue;
    }
    std::optional<Object>& argument = *given++;
    if (!argument) {
      argument = is_host_function(routine) ? host_default(context, routine, *parameter) : defaults[index];
    }
    parameters.push_back(admit_argument(context, routine, index, *parameter, *argument));
  }
  return parameters;
}

Object run_inline(Context& context, const Routine& routine, const Objects& parameters) {
  const Override fresh_iteration(context.iteration, 0);
  Activation activation(context, routine, &parameters);
  check_recursion_depth(context);
  return run_call(context, activation);
}

void run_generator(Context& context, const Routine& routine, const Objects& parameters,
                   const Consumer& consumer) {
  Activation activation(context, routine, &parameters);
  activation.frame().consumer = &consumer;
  run_call(context, activation);
}

void run_kernel(Context& context, const Routine& routine, const Objects& parameters) {
  const Activation activation(context, routine, &parameters);
  follow([&] { run_body(context, *routine.code.scope); });
}

void return_from(Context& context, const Object& result) {
  if (context.frame->on_return != nullptr) {
    context.frame->on_return->arrive(admit_result(context, result));
    return;
  }
  if (!result.is_none()) {
    context.fail(
        "a kernel cannot return a value; store it in an array that is passed in, as in out[i] = value");
  }
  context.code().leave(ir::Op::Return);
}

Object call_unchecked(Context& context, const Object& callee, const CallArguments& arguments) {
  if (const auto* builtin = callee.host<value::Builtin>()) {
    std::optional<Object> result = try_overloads_of(context, builtin->path, arguments);
    return result ? std::move(*result) : call_builtin(context, builtin->path, arguments);
  }
  if (const auto* function = callee.host<std::shared_ptr<const Function>>()) {
    const auto call_plainly = [&](const std::shared_ptr<const Function>& written,
                                  const CallArguments& given) {
      const HostFunction& source = context.host.function(written);
      return call_routine(context, {{source.scope}, &source}, given, {});
    };
    std::optional<Object> result = try_overloaded_call(context, **function, arguments, call_plainly);
    return result ? std::move(*result) : call_plainly(*function, arguments);
  }
  if (callee.is(Kind::Closure)) {
    return call_routine(context, {callee.capture(), callee.capture().environment->source}, arguments,
                        callee.items);
  }
  if (const auto* dtype = callee.host<DType>()) {
    return call_dtype(context, *dtype, arguments);
  }
  if (const auto* of_class = callee.host<std::shared_ptr<const Class>>()) {
    return construct(context, *of_class, context.in_prelude() ? arguments : shareable(context, arguments));
  }
  if (callee.is(Kind::Partial)) {
    return call_partial(context, callee, arguments);
  }
  if (const auto* name = callee.is(Kind::Method) ? callee.items.front().host<std::string>() : nullptr) {
    return with_attribute(context, callee.items.back(), *name,
                          [&](const Object& method) { return call_unchecked(context, method, arguments); });
  }
  if (callee.is(Kind::Choice)) {
    return dispatch(context, callee,
                    [&](const Object& each) { return call_unchecked(context, each, arguments); });
  }
  if (const auto* names = callee.host<std::shared_ptr<const Namespace>>()) {
    if (const std::optional<Value> constructor = (*names)->constructor()) {
      return call_unchecked(context, import_value(context, *constructor), arguments);
    }
  }
  const std::shared_ptr<const Class> of_class = class_of(callee);
  const bool is_callable = of_class && context.host.member(of_class, "__call__");
  if (!callee.is(Kind::Method) && !is_callable) {
    context.fail("{} cannot be called in a kernel; {}", type_name(callee), advice_for_call(callee));
  }
  CallArguments with_self = arguments;
  with_self.positional.insert(with_self.positional.begin(), is_callable ? callee : callee.items.back());
  const Object function = is_callable
                              ? import_value(context, context.host.member(of_class, "__call__")->value)
                              : callee.items.front();
  return call_unchecked(context, function, with_self);
}

Object call(Context& context, const Object& callee, const CallArguments& arguments) {
  return usable(context, call_unchecked(context, callee, arguments));
}

Object make_partial(const Object& callee, const CallArguments& bound) {
  return Object(Kind::Partial, {callee, Object::tuple(bound.positional), make_dict(bound.keywords)});
}

Object call_prelude(Context& context, std::string_view file, std::string_view name, Objects arguments) {
  return call(context, Object::of_host(prelude_function(file, name)), {std::move(arguments)});
}

}  // namespace cudapy::lowering
