#include "frontend/builtins/table.h"

#include <algorithm>

#include "frontend/arrays/numba_rules.h"
#include "frontend/arrays/operations.h"
#include "frontend/builtins/derivatives.h"
#include "frontend/lowering/aggregates.h"
#include "frontend/lowering/arithmetic.h"
#include "frontend/lowering/choices.h"
#include "frontend/lowering/dialect.h"
#include "frontend/lowering/dicts.h"
#include "frontend/lowering/lists.h"
#include "frontend/lowering/names.h"
#include "frontend/lowering/operators.h"
#include "frontend/lowering/overloads.h"
#include "frontend/lowering/subscripts.h"
#include "frontend/prelude/prelude.h"

namespace cudapy::lowering {
namespace {

constexpr std::string_view kOtherPythonBuiltins =
    "ascii breakpoint bytearray bytes callable chr classmethod compile delattr dir eval exec "
    "format frozenset globals hash hex id input issubclass locals memoryview object "
    "oct open property repr setattr staticmethod vars";
constexpr std::string_view kPythonExceptions =
    "ArithmeticError AssertionError AttributeError BaseException BufferError EOFError Exception "
    "FloatingPointError IndexError KeyError LookupError MemoryError NameError NotImplementedError OSError "
    "OverflowError RecursionError RuntimeError StopIteration SystemError TimeoutError TypeError "
    "UnboundLocalError ValueError ZeroDivisionError";
constexpr std::string_view kArrayMakers =
    "array asarray empty zeros ones full arange linspace empty_like zeros_like ones_like full_like "
    "device_array to_device";

std::vector<std::string_view> words_of(std::string_view text) {
  std::vector<std::string_view> words;
  while (!text.empty()) {
    words.push_back(text.substr(0, text.find(' ')));
    text.remove_prefix(std::min(text.size(), words.back().size() + 1));
  }
  return words;
}

/// Moves `text` past the next `end`, and gives what came before that.
std::string_view take_until(std::string_view& text, std::string_view end) {
  const std::string_view taken = text.substr(0, text.find(end));
  text.remove_prefix(std::min(text.size(), taken.size() + end.size()));
  return taken;
}

bool has_word(std::string_view text, std::string_view word) {
  return std::ranges::count(words_of(text), word) > 0;
}

const Table& table() {
  static const Table rows = [] {
    Table filled;
    for (const auto add : {add_python, add_containers, add_special, add_operators, add_maths, add_fixed_types,
                           add_types, add_arrays, add_threads, add_atomics, add_gradients, add_marks}) {
      add(filled);
    }
    return filled;
  }();
  return rows;
}

ParameterList parameter_list(std::string_view text) {
  ParameterList list;
  for (std::string_view word : words_of(text)) {
    if (word.starts_with('*')) {
      list.variadic = list.variadic || word == "*";
      continue;
    }
    list.named.push_back({word.substr(0, word.find('=')), word.ends_with('=')});
    list.positional += list.variadic ? 0 : 1;
  }
  return list;
}

std::string advice_for(std::string_view parent, std::string_view name) {
  if (has_word(kArrayMakers, name)) {
    return "; make the array before the launch and pass it in, or make a small one with np.zeros or np.array";
  }
  if (parent == "cudapy.cuda.libdevice") {
    return "; write it with operators, casts, math and cp.mul_high, or in PTX with cp.asm";
  }
  if (name == "random") {
    return "; use cp.rng.uniform(seed, counter) or cp.rng.normal(seed, counter)";
  }
  if (name == "synchronize") {
    return "; write cuda.syncthreads() to wait for the threads of the block";
  }
  if (name == "shared_array" || name == "local_array") {
    return fmt::format("; write cuda.{}.array(shape, dtype)", name.substr(0, name.find('_')));
  }
  for (const std::string_view home : {"cudapy.cuda", "numpy"}) {
    if (const std::string path = fmt::format("{}.{}", home, name);
        parent == "cudapy" && find_builtin(path) != nullptr) {
      return fmt::format("; write {}", familiar_name(path));
    }
  }
  const std::vector<std::string> members = builtin_members(parent);
  std::string advice = suggestion(name, members);
  if (!advice.empty()) {
    return advice;
  }
  constexpr std::size_t kMostMembersShown = 16;
  if (!members.empty() && members.size() <= kMostMembersShown) {
    return fmt::format("; {} has {}", familiar_name(parent), listing(members));
  }
  return "; write a loop, or call it before the launch";
}

Number checked_number(const BuiltinCall& call, const Object& argument, bool suits, std::string_view wanted) {
  if (!argument.is(Kind::Number) || !suits) {
    std::string_view advice = "convert it first";
    if (argument.is(Kind::Array)) {
      advice = "index the array, as in x[i]";
    } else if (argument.is(Kind::Tile)) {
      advice = "use NumPy's function, as in np.exp(t)";
    } else if (argument.type.is_complex()) {
      advice = "use cmath, or take .real";
    }
    call.context.fail("{}() needs {}, not {}; {}", call.name, wanted, type_name(argument), advice);
  }
  return argument.number();
}

bool chooses_array(const Object& object) {
  return object.is(Kind::Choice) && object.items.back().is(Kind::Array);
}

/// Within tuples, only a choice of arrays counts, since the result would have the type of each.
Object* find_choice(Objects& objects, bool looks_within, bool is_within = false) {
  for (Object& object : objects) {
    if (is_within ? chooses_array(object) : object.is(Kind::Choice)) {
      return &object;
    }
    if (Object* found = looks_within && object.is_tuple() ? find_choice(object.items, true, true) : nullptr) {
      return found;
    }
  }
  return nullptr;
}

/// Nothing unless an argument is a choice. A list takes those as they are.
std::optional<Object> call_for_each_alternative(Context& context, std::string_view path,
                                                const CallArguments& arguments) {
  const auto holds_choice = [](const Object& each) {
    return holds(each, [](const Object& part) { return part.is(Kind::Choice); });
  };
  if (path.starts_with("cudapy._list") ||
      (std::ranges::none_of(arguments.positional, holds_choice) &&
       std::ranges::none_of(arguments.keywords, chooses_array, &Keywords::value_type::second))) {
    return std::nullopt;
  }
  CallArguments chosen = arguments;
  const auto keyword = std::ranges::find_if(chosen.keywords, chooses_array, &Keywords::value_type::second);
  Object* const found = keyword != chosen.keywords.end()
                            ? &keyword->second
                            : find_choice(chosen.positional, path.starts_with("numpy."));
  if (found == nullptr) {
    return std::nullopt;
  }
  return dispatch(context, Object(*found), [&](const Object& each) {
    *found = each;
    return call_builtin(context, path, chosen);
  });
}

Object lower_row(Context& context, const Builtin& row, std::string_view path,
                 const CallArguments& arguments) {
  if (!row.prelude_name.empty()) {
    return call_unchecked(context, Object::of_host(prelude_function(row.prelude_file, row.prelude_name)),
                          arguments);
  }
  const bool is_member = path.starts_with('_');
  BuiltinCall call{context, is_member ? std::string(path.substr(path.find('.') + 1)) : familiar_name(path)};
  if (!row.lower) {
    const std::vector<std::string> members = builtin_members(path);
    context.fail("'{}' cannot be called in a kernel; {}", call.name,
                 call.name == "str" ? "use an f-string"
                 : members.empty()  ? "use it with isinstance()"
                                    : fmt::format("use a member, such as .{}", members.front()));
  }
  CallArguments given = arguments;
  if (row.parameters.ends_with("**")) {
    call.keywords = std::exchange(given.keywords, {});
  }
  MatchedArguments matched = match_arguments(context, call.name, parameter_list(row.parameters), given);
  for (std::optional<Object>& argument : matched.named) {
    call.arguments.push_back(argument ? std::move(*argument) : Object::none());
  }
  call.rest = std::move(matched.rest);
  const std::size_t first_inst = context.code().function().insts.size();
  Object result = row.lower(call);
  arrays::note_waits(context, first_inst);
  return result;
}

/// With a `key`, the order would decide between equals.
bool ignores_order(std::string_view path, const CallArguments& arguments) {
  return path.starts_with("builtins.") &&
         has_word("all any max min sorted sum", path.substr(path.find('.') + 1)) &&
         std::ranges::count(arguments.keywords, "key", &Keywords::value_type::first) == 0;
}

/// Whether the built-in takes numbers, for which arrays with no axes may stand.
bool takes_numbers(std::string_view path) {
  constexpr std::string_view kOfPython = "bool complex divmod float int max min pow round";
  return path.starts_with("math.") || path.starts_with("cmath.") || path.starts_with("scipy.") ||
         (path.starts_with("builtins.") && has_word(kOfPython, path.substr(path.find('.') + 1)));
}

}  // namespace

Number BuiltinCall::number(std::size_t index) const {
  return checked_number(*this, arguments[index], true, "a number");
}

Number BuiltinCall::real(std::size_t index) const {
  return checked_number(*this, arguments[index], !arguments[index].type.is_complex(), "a real number");
}

Number BuiltinCall::integer(std::size_t index) const {
  return checked_number(*this, arguments[index], arguments[index].is_integral(), "an integer");
}

View BuiltinCall::array(std::size_t index) const {
  if (!arguments[index].is(Kind::Array)) {
    context.fail("{}() needs an array, not {}; pass the array and the index separately", name,
                 type_name(arguments[index]));
  }
  return arguments[index].view();
}

const std::string& BuiltinCall::string(std::size_t index) const {
  const auto* text = arguments[index].host<std::string>();
  if (text == nullptr) {
    context.fail("{}() needs a string that is known at compile time, not {}", name,
                 type_name(arguments[index]));
  }
  return *text;
}

Atom BuiltinCall::integer_as(std::size_t index, ir::Type type) const {
  return code().convert(integer(index).real, type);
}

Atom BuiltinCall::truth(std::size_t index) const { return lowering::truth(context, arguments[index]); }

Object BuiltinCall::forward(std::string_view file, std::string_view function) const {
  return call_prelude(context, file, function, arguments);
}

void Table::add(std::string_view paths, const Builtin& row) {
  for (std::string_view path : words_of(paths)) {
    rows_.insert_or_assign(std::string(path), row);
    while (path.find('.') != std::string_view::npos) {
      path = path.substr(0, path.rfind('.'));
      if (!rows_.try_emplace(std::string(path)).second) {
        break;
      }
    }
  }
}

void Table::function(std::string_view paths, std::string_view parameters, Lowering lower) {
  add(paths, {BuiltinKind::Function, parameters, std::move(lower)});
}

void Table::value(std::string_view paths, Lowering lower) {
  add(paths, {BuiltinKind::Value, "", std::move(lower)});
}

void Table::constant(std::string_view paths, const Object& object) {
  value(paths, [object](const BuiltinCall& /*call*/) { return object; });
}

void Table::property(std::string_view paths, Lowering lower) {
  add(paths, {BuiltinKind::Value, "self", std::move(lower)});
}

void Table::type(std::string_view paths, Scalar scalar) {
  add(paths,
      {BuiltinKind::Type, "", [scalar](const BuiltinCall& /*call*/) { return Object::dtype(scalar); }});
}

void Table::prelude(std::string_view paths, std::string_view file, std::string_view name) {
  add(paths, {.kind = BuiltinKind::Function, .prelude_file = file, .prelude_name = name});
}

// The text is only searched, so that a file is not parsed until one of its functions is called.
void Table::offered(std::string_view module) {
  const std::string offer = fmt::format("\n@{}.offers(", module);
  for (const auto& [file, whole] : prelude_texts()) {
    std::string_view text = whole;
    for (take_until(text, offer); !text.empty(); take_until(text, offer)) {
      std::string_view strings = take_until(text, "\ndef ");
      const std::string_view name = take_until(text, "(");
      for (take_until(strings, "\""); !strings.empty(); take_until(strings, "\"")) {
        prelude(take_until(strings, "\""), file, name);
      }
    }
  }
}

void Table::marker(std::string_view paths) { add(paths, {.kind = BuiltinKind::Function}); }

const Builtin* find_builtin(std::string_view path) {
  const auto found = table().rows().find(path);
  return found == table().rows().end() ? nullptr : &found->second;
}

bool is_python_builtin(std::string_view name) {
  return has_word(kOtherPythonBuiltins, name) || has_word(kPythonExceptions, name) ||
         find_builtin(fmt::format("builtins.{}", name)) != nullptr;
}

Object evaluate_builtin(Context& context, const std::string& path) {
  if (const Builtin* row = find_builtin(path)) {
    const bool is_known_now = row->kind == BuiltinKind::Value || row->kind == BuiltinKind::Type;
    return is_known_now ? call_builtin(context, path, {}) : Object::builtin(path);
  }
  if (has_overloads(context, path)) {
    return Object::builtin(path);
  }
  if (auto result = arrays::try_name(context, path)) {
    return std::move(*result);
  }
  if (auto result = ask_dialect(context, &Dialect::name_builtin, path)) {
    return std::move(*result);
  }
  const std::size_t dot = path.rfind('.');
  const std::string_view parent = std::string_view(path).substr(0, dot);
  const std::string name = path.substr(dot + 1);
  if (parent == "builtins" && has_word(kPythonExceptions, name)) {
    return Object::of_host(RaisedClass{name});
  }
  context.fail("'{}' is not available in kernels{}", familiar_name(path), advice_for(parent, name));
}

Object call_builtin(Context& context, std::string_view path, const CallArguments& arguments) {
  std::ranges::for_each(arguments.positional, require_read);
  if (auto result = call_for_each_alternative(context, path, arguments)) {
    return std::move(*result);
  }
  if (const Objects& given = arguments.positional;
      !given.empty() && is_container(given.front(), "Set") && ignores_order(path, arguments)) {
    CallArguments items = arguments;
    items.positional.front() = get_field(context, given.front(), 0);
    return call_builtin(context, path, items);
  }
  const bool reads_lists =
      path.starts_with("numpy.") || path.starts_with("_array.") || path.starts_with("cudapy.cuda.");
  if (reads_lists && holds(Object::tuple(arguments.positional), is_list)) {
    if (const Object items = lists_as_tuples(context, Object::tuple(arguments.positional));
        items.items != arguments.positional) {
      return call_builtin(context, path, {items.items, arguments.keywords});
    }
  }
  if (std::ranges::any_of(arguments.positional, has_no_axes) && takes_numbers(path)) {
    CallArguments numbers = arguments;
    for (Object& argument : numbers.positional) {
      argument = as_element(context, argument);
    }
    return call_builtin(context, path, numbers);
  }
  if (auto result = arrays::try_call(context, path, arguments)) {
    return std::move(*result);
  }
  if (auto result = ask_dialect(context, &Dialect::call_builtin, path, arguments)) {
    return std::move(*result);
  }
  const Builtin* row = find_builtin(path);
  if (row == nullptr) {
    context.fail("'{}' cannot be called like this in a kernel", familiar_name(path));
  }
  return call_row(context, *row, path, arguments);
}

Object call_row(Context& context, const Builtin& row, std::string_view path, const CallArguments& arguments) {
  const std::optional<NumberType> type = arrays::numbas_scalar_type(context, path, arguments);
  if (!type) {
    return lower_row(context, row, path, arguments);
  }
  CallArguments converted;
  for (const Object& argument : arguments.positional) {
    converted.positional.emplace_back(convert(context, argument.number(), *type));
  }
  const Number result = lower_row(context, row, path, converted).number();
  return result.type.is_bool() ? result
                               : convert(context, result, result.type.is_complex() ? *type : type->real());
}

}  // namespace cudapy::lowering

namespace cudapy {

std::optional<BuiltinKind> builtin_kind(std::string_view path) {
  const lowering::Builtin* row = path.starts_with('_') ? nullptr : lowering::find_builtin(path);
  return row != nullptr ? std::optional(row->kind) : std::nullopt;
}

std::vector<std::string> builtin_members(std::string_view path) {
  const std::string prefix = std::string(path) + '.';
  const auto& rows = lowering::table().rows();
  std::vector<std::string> members;
  for (auto row = rows.lower_bound(prefix); row != rows.end() && row->first.starts_with(prefix); ++row) {
    std::string name = row->first.substr(prefix.size());
    if (!name.starts_with('_') && name.find('.') == std::string::npos) {
      members.push_back(std::move(name));
    }
  }
  return members;
}

}  // namespace cudapy
