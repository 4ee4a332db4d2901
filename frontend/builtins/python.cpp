// Python's own built-in functions.
#include <algorithm>

#include "frontend/arrays/numba_rules.h"
#include "frontend/builtins/table.h"
#include "frontend/lowering/aggregates.h"
#include "frontend/lowering/arithmetic.h"
#include "frontend/lowering/attributes.h"
#include "frontend/lowering/cursors.h"
#include "frontend/lowering/eager_lists.h"
#include "frontend/lowering/iteration.h"
#include "frontend/lowering/lists.h"
#include "frontend/lowering/operators.h"
#include "frontend/lowering/overflow.h"
#include "frontend/lowering/text.h"
#include "frontend/syntax/unicode.h"

namespace cudapy::lowering {
namespace {

Object lower_len(const BuiltinCall& call) {
  if (std::optional<Object> length = call_method(call.context, call[0], "__len__", {})) {
    return std::move(*length);
  }
  const auto* written = call.context.node != nullptr ? call.context.node->as<ast::Call>() : nullptr;
  if (call[0].is(Kind::Generator) && written != nullptr && !written->args.empty() &&
      written->args.front()->is<ast::ListComp>()) {
    return call.forward("sequences", "count");
  }
  return Number::of(
      length_of(call.context, call[0].is(Kind::Host) ? as_sequence(call.context, call[0]) : call[0]));
}

Object lower_range(const BuiltinCall& call) {
  if (call.rest.empty() || call.rest.size() > 3) {
    call.context.fail("range() takes one to three arguments: range(stop) or range(start, stop, step)");
  }
  Atoms bounds{Atom::integer(0), {}, Atom::integer(1)};
  for (std::size_t i = 0; i < call.rest.size(); ++i) {
    bounds[call.rest.size() == 1 ? 1 : i] = as_index(call.context, call.rest[i], "an argument of range()");
  }
  call.context.check(call.code().differ(bounds[2], Atom::integer(0)), ErrorKind::Value,
                     "range() arg 3 must not be zero");
  return Object(Kind::Range, {}, std::move(bounds));
}

bool is_computed_by_position(const BuiltinCall& call, const Object& generator) {
  return call.context.dialect == nullptr && !holds(generator, is_lazy_list) && has_positions(generator);
}

/// Whether it is a generator that gives its items only to a loop of its own.
bool must_lead(const BuiltinCall& call, const Object& iterable) {
  if (!iterable.is(Kind::Generator) || is_lazy_list(iterable)) {
    return false;
  }
  return call.context.dialect != nullptr
             ? holds(iterable, [](const Object& part) { return part.is(Kind::Suspended); })
             : !is_computed_by_position(call, iterable);
}

/// Something whose items can be reached by position.
Object sequence(const BuiltinCall& call, const Object& given) {
  Object iterable = as_sequence(call.context, given);
  if (!iterable.is(Kind::Generator) || is_computed_by_position(call, iterable)) {
    return iterable;
  }
  if (call.context.dialect != nullptr) {
    return make_tuple(call.context, items_of(call.context, iterable));
  }
  const std::optional<Objects> items = known_items(call.context, iterable);
  return items ? make_tuple(call.context, *items) : list_from(call.context, iterable);
}

Object lower_enumerate(const BuiltinCall& call) {
  const Atom start =
      call[1].is_none() ? Atom::integer(0) : as_index(call.context, call[1], "the first count");
  const Object iterable = as_sequence(call.context, call[0]);
  return must_lead(call, iterable)
             ? call_prelude(call.context, "iterators", "enumerate_lazily", {iterable, Number::of(start)})
             : Object(Kind::Enumerate, {sequence(call, iterable)}, {start});
}

Object lower_zip(const BuiltinCall& call) {
  Context& context = call.context;
  Object zipped(Kind::Zip);
  std::vector<std::int64_t> leaders;
  for (const Object& given : call.rest) {
    const Object iterable = as_sequence(context, given);
    // Python asks it for one more item than a shorter part behind it has.
    const bool is_overrun = &given != &call.rest.back() && iterable.is(Kind::Generator) &&
                            !is_lazy_list(iterable) && has_effects(context, iterable);
    const bool leads = is_overrun || must_lead(call, iterable);
    if (leads) {
      leaders.push_back(std::ssize(zipped.items));
    }
    zipped.items.push_back(leads ? iterable : sequence(call, iterable));
  }
  if (!leaders.empty()) {
    const Object parts = Object::tuple(zipped.items);
    const Number strict = Number::of(call.truth(0));
    const auto is_range = [](const Object& part) { return part.is(Kind::Range); };
    // The parts before the leader would be read after it.
    const bool is_in_order =
        std::ranges::all_of(std::span(parts.items).first(leaders.front()), is_range) ||
        (context.dialect == nullptr && !has_effects(context, parts.items[leaders.front()]));
    return leaders.size() == 1 && is_in_order
               ? call_prelude(context, "iterators", "zip_lazily",
                              {parts, Number::integer(leaders.front()), strict})
               : call_prelude(context, "iterators", "zip_in_steps", {parts, strict});
  }
  for (std::size_t i = 1; call.truth(0).is(1) && i < zipped.items.size(); ++i) {
    const Atoms lengths{length_of(call.context, zipped.items.front()),
                        length_of(call.context, zipped.items[i])};
    call.context.check(call.code().equal(lengths[0], lengths[1]), ErrorKind::Value,
                       "zip() arguments have the lengths {} and {}", lengths);
  }
  return zipped;
}

Object lower_unroll(const BuiltinCall& call) {
  Object unrolled(Kind::Unrolled, {sequence(call, call[0])});
  if (!length_of(call.context, unrolled).is_constant()) {
    call.context.fail(
        "unroll() needs a length that is known at compile time; use literals, globals or "
        "parameters annotated Const[int], or drop unroll()");
  }
  return unrolled;
}

Object lower_tuple(const BuiltinCall& call) {
  return make_tuple(call.context, call[0].is_none() ? Objects() : items_of(call.context, call[0]));
}

Object lower_slice(const BuiltinCall& call) {
  const Objects& given = call.rest;
  if (given.empty() || given.size() > 3) {
    call.context.fail("slice() takes one to three arguments: slice(stop) or slice(start, stop, step)");
  }
  Objects parts(3, Object::none());
  std::ranges::copy(given, parts.begin() + (given.size() == 1 ? 1 : 0));
  return Object(Kind::Slice, std::move(parts));
}

/// `min` or `max` of two. The later value wins only if it is strictly `better`, as in Python.
Object better_of(const BuiltinCall& call, ast::CompareOperator better, const Object& best,
                 const Object& next) {
  Context& context = call.context;
  const bool is_min = better == ast::CompareOperator::Lt;
  if (best.is_integral() && next.is_integral() && !(best.type.is_bool() && next.type.is_bool())) {
    const Number joined = join(best.number(), next.number());
    const NumberType type = joined.type;
    // An unsigned difference that has wrapped is large, though the int64 that stands for it is negative.
    const bool may_have_wrapped =
        is_min && type.scalar == Scalar::Int64 && (best.type.lifted || next.type.lifted);
    if (!may_have_wrapped && (type.scalar != Scalar::UInt64 || best.type.scalar == next.type.scalar)) {
      const Atom first = convert(context, best.number(), type).real;
      const Atom second = convert(context, next.number(), type).real;
      Atom chosen = call.code().binary(is_min ? ir::Op::Min : ir::Op::Max, first, second);
      chosen.held_by = chosen.is_constant() ? 0 : joined.real.held_by;
      return Number{type, chosen};
    }
    if (is_min && !(can_hold(type, best.number()) && can_hold(type, next.number()))) {
      context.fail("min() of a uint64 and a negative number has no type; convert with int64() first");
    }
  }
  const Atom is_better = truth(context, compare(context, better, next, best));
  if (is_better.is_constant() && (best.type.exact != nullptr || next.type.exact != nullptr)) {
    return is_better.is(1) ? next : best;
  }
  std::optional<Object> chosen = select(context, is_better, next, best);
  if (!chosen) {
    context.fail("{}() cannot choose between {} and {}; give them one type", call.name, type_name(best),
                 type_name(next));
  }
  return std::move(*chosen);
}

/// In Numba's kernels, but not on its CPU side, `min` and `max` of two floats ignore a nan.
bool ignores_nan(const BuiltinCall& call) {
  const auto is_float = [](const Object& each) { return each.is(Kind::Number) && each.type.is_float(); };
  return arrays::in_numbas_kernel(call.context) && call.keywords.empty() && call.rest.size() == 2 &&
         std::ranges::all_of(call.rest, is_float);
}

Lowering extreme(ast::CompareOperator better, std::string_view as_function) {
  return [=](const BuiltinCall& call) {
    if (call.rest.empty()) {
      call.context.fail("{}() needs several values, or one sequence of them", call.name);
    }
    if (ignores_nan(call)) {
      return call_builtin(call.context, better == ast::CompareOperator::Lt ? "numpy.fmin" : "numpy.fmax",
                          {call.rest});
    }
    const auto options =
        match_arguments(call.context, call.name, {{{"key", true}, {"default", true}}}, {{}, call.keywords})
            .named;
    const Object key = options[0].value_or(Object::none());
    const Object values = call.rest.size() == 1 ? call.rest.front() : Object::tuple(call.rest);
    if (!values.is_tuple() || values.items.empty() || !key.is_none()) {
      const Object if_empty = Object::tuple(options[1] ? Objects{*options[1]} : Objects());
      return call_prelude(call.context, "sequences", "extreme",
                          {values, Object::builtin(std::string(as_function)), key, if_empty});
    }
    Object best = values.items.front();
    for (const Object& next : std::span(values.items).subspan(1)) {
      best = better_of(call, better, best, next);
    }
    return best;
  };
}

/// Numba's `int`, `float` and `complex` keep the size of a number that is of their kind already.
bool is_numbas(const BuiltinCall& call) { return !own_type(call.context, kFloat).weak; }

Object lower_int(const BuiltinCall& call) {
  if (std::optional<Object> result = call_method(call.context, call[0], "__int__", {})) {
    return std::move(*result);
  }
  const bool stays = is_numbas(call) && call[0].is_integral() && !call[0].type.is_bool();
  return stays ? call[0] : to_python_integer(call.context, call.number(0));
}

Object lower_float(const BuiltinCall& call) {
  if (std::optional<Object> result = call_method(call.context, call[0], "__float__", {})) {
    return std::move(*result);
  }
  const auto* text = call[0].host<std::string>();
  if (text == nullptr) {
    const bool stays = is_numbas(call) && call.number(0).type.scalar == Scalar::Float32;
    return stays ? call[0] : convert(call.context, call.number(0), kFloat);
  }
  char* end = nullptr;
  const double number = std::strtod(text->c_str(), &end);
  if (text->empty() || *end != '\0' || text->find_first_of("xX(") != std::string::npos) {
    call.context.fail("float() cannot read '{}'; write a number, 'inf' or 'nan'", *text);
  }
  return Number::python_float(number);
}

Object lower_complex(const BuiltinCall& call) {
  const auto is_single = [](const Object& part) {
    return part.is_none() || part.type.scalar == Scalar::Float32;
  };
  const bool stays = is_numbas(call) && is_single(call[0]) && is_single(call[1]);
  const NumberType type = stays ? NumberType{Scalar::Complex64} : kComplex;
  Number result = convert(call.context, call.number(0), type);
  if (!call[1].is_none()) {
    const Number second = convert(call.context, call.number(1), type);
    result.real = call[1].type.is_complex() ? call.code().sub(result.real, second.imag) : result.real;
    result.imag = call[0].type.is_complex() ? call.code().add(result.imag, second.real) : second.real;
  }
  return result;
}

Object lower_round(const BuiltinCall& call) {
  const Number number = call.real(0);
  if (!call[1].is_none()) {
    call.integer(1);
    if (!call.context.rules().numbers_adapt && call.context.dialect == nullptr) {
      return call.forward("maths", "round_in_float64");
    }
    return call.forward("maths", number.type.weak ? "round_decimal" : "round_scaled");
  }
  const bool is_whole = number.type.is_integral() || number.type.exact != nullptr;
  const Number whole = is_whole ? number : Number{number.type, call.code().unary(ir::Op::Rint, number.real)};
  return to_python_integer(call.context, whole);
}

Object lower_print(const BuiltinCall& call) {
  if (!call[3].is_none()) {
    call.context.fail("print() in a kernel writes only to standard output; drop 'file='");
  }
  Text text;
  for (const Object& value : call.rest) {
    if (&value != call.rest.data()) {
      text.append(call.context, call[0].is_none() ? Object::string(" ") : call[0]);
    }
    text.append(call.context, value);
  }
  text.append(call.context, call[1].is_none() ? Object::string("\n") : call[1]);
  call.code().effect(ir::Op::Print, text.values, call.context.add_site(ErrorKind::Value, text.message));
  return Object::none();
}

Object lower_ord(const BuiltinCall& call) {
  const std::optional<char32_t> character = syntax::only_character(call.string(0));
  if (!character) {
    call.context.fail("ord() needs a string of one character, not '{}'; call it for each character",
                      call.string(0));
  }
  return Number::integer(*character);
}

/// Nothing if the instance, or the captured object, lacks it. Only a class has members in our own name.
std::optional<Object> try_attribute(const BuiltinCall& call) {
  const bool has_all_in_sight = call[0].is(Kind::Instance) || call.string(1).starts_with("_cudapy_") ||
                                find_schema(call[0]).value_or(Schema()).is_plain() ||
                                call[0].host<std::shared_ptr<const Namespace>>() != nullptr;
  return has_all_in_sight ? find_attribute(call.context, call[0], call.string(1))
                          : get_attribute(call.context, call[0], call.string(1));
}

Object lower_getattr(const BuiltinCall& call) {
  return call.rest.empty() ? get_attribute(call.context, call[0], call.string(1))
                           : try_attribute(call).value_or(call.rest.front());
}

/// As Python does, it takes the class that holds the current function, and that function's first argument.
Object lower_super(const BuiltinCall& call) {
  Context& context = call.context;
  const Objects* arguments = context.frame->arguments;
  const auto& holder = context.host.lookup(context.environment().source->function->free_names(), "__class__");
  Objects given = call.rest;
  if (given.empty() && holder && arguments != nullptr && !arguments->empty()) {
    given = {Object::of_host(*holder), arguments->front()};
  }
  const std::shared_ptr<const Class> of_class = given.size() == 2 ? class_of(given.back()) : nullptr;
  if (const auto& order = of_class ? context.host.member(of_class, "__mro__") : std::nullopt) {
    for (std::int64_t skipped = 1; const Value& base : order->value.as<value::Aggregate>()->items) {
      if (Object::of_host(base) == given.front()) {
        return Object(Kind::Super, {given.back()}, {Atom::integer(skipped)});
      }
      ++skipped;
    }
  }
  context.fail("super() works only in a method of an instance; call the base's function by name");
}

}  // namespace

void add_python(Table& table) {
  table.function("builtins.len", "obj", lower_len);
  table.function("builtins.range builtins.xrange cudapy.prange", "*", lower_range);
  table.function("builtins.enumerate", "iterable start=", lower_enumerate);
  table.function("builtins.zip", "* strict=", lower_zip);
  table.function("builtins.reversed", "sequence",
                 [](const BuiltinCall& call) { return Object(Kind::Reversed, {sequence(call, call[0])}); });
  table.function("cudapy.unroll cudapy.literal_unroll", "iterable", lower_unroll);
  table.function("cudapy._in_numbas_kernel", "function *", [](const BuiltinCall& call) {
    return arrays::call_in_numbas_kernel(call.context, call[0], call.rest);
  });
  table.function("builtins.tuple", "iterable=", lower_tuple);
  table.function("builtins.slice", "*", lower_slice);
  table.function("builtins.min", "* **", extreme(ast::CompareOperator::Lt, "operator.lt"));
  table.function("builtins.max", "* **", extreme(ast::CompareOperator::Gt, "operator.gt"));
  table.prelude("builtins.sum", "sequences", "sum");
  table.prelude("builtins.any", "sequences", "any");
  table.prelude("builtins.all", "sequences", "all");
  table.prelude("builtins.map", "sequences", "map");
  table.prelude("builtins.divmod", "operators", "divmod");
  table.function("builtins.pow", "base exp mod=", [](const BuiltinCall& call) {
    return call[2].is_none() ? apply(call.context, ast::Operator::Pow, call[0], call[1])
                             : call.forward("operators", "power_modulo");
  });
  table.function("builtins.round", "number ndigits=", lower_round);
  table.function("builtins.bool", "x=", [](const BuiltinCall& call) { return Number::of(call.truth(0)); });
  table.function("builtins.int", "x", lower_int);
  table.function("builtins.float", "x", lower_float);
  table.function("builtins.complex", "real imag=", lower_complex);
  table.function("builtins.ord", "c", lower_ord);
  table.function("builtins.print", "* sep= end= flush= file=", lower_print);
  table.function("builtins.getattr", "object name *", lower_getattr);
  table.function("builtins.hasattr", "object name",
                 [](const BuiltinCall& call) { return Number::boolean(try_attribute(call).has_value()); });
  table.function("builtins.super", "*", lower_super);
  table.function("cudapy._do_nothing", "", [](const BuiltinCall& /*call*/) { return Object::none(); });
  table.function("functools.partial", "function * **", [](const BuiltinCall& call) {
    return make_partial(call[0], shareable(call.context, CallArguments{call.rest, call.keywords}));
  });
  table.prelude("itertools.product", "sequences", "product");
  table.offered("python");
  table.function("cudapy._item_at", "sequence position", [](const BuiltinCall& call) {
    return item_at(call.context, call[0], as_index(call.context, call[1], "a position"));
  });
  table.function("cudapy._first_place", "iterable",
                 [](const BuiltinCall& call) { return first_place(call.context, call[0]); });
  table.function("cudapy._advance", "cursor",
                 [](const BuiltinCall& call) { return advance_cursor(call.context, call[0]); });
  table.prelude("numpy.ndenumerate", "sequences", "ndenumerate");
  table.prelude("numpy.ndindex", "sequences", "ndindex");
  // A jit function applies it to each element, if any of the arguments are arrays.
  table.function("cudapy._broadcast", "function *",
                 [](const BuiltinCall& call) { return lowering::call(call.context, call[0], {call.rest}); });
  table.function("cudapy._refuse", "message",
                 [](const BuiltinCall& call) -> Object { call.context.fail("{}", call.string(0)); });
  table.marker("builtins.str builtins.NotImplemented");
  table.constant("builtins.Ellipsis", Object::of_host(value::Ellipsis{}));
}

}  // namespace cudapy::lowering
