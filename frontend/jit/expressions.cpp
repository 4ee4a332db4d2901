#include "frontend/jit/expressions.h"

#include <algorithm>

#include "frontend/arrays/broadcasting.h"
#include "frontend/arrays/elements.h"
#include "frontend/jit/postponing.h"
#include "frontend/jit/staleness.h"
#include "frontend/lowering/memory.h"
#include "frontend/lowering/patterns.h"
#include "frontend/lowering/subscripts.h"
#include "frontend/lowering/types.h"
#include "ir/analysis/nesting.h"

namespace cudapy::lowering::jit {
namespace {

/// Far enough below 2**63 that a product of floats can decide.
constexpr double kMostElements = 0x1p62;

bool reads_variables(State& state, const Object& operand) {
  if (operand.is(Kind::Deferred)) {
    return expression_of(state, operand).reads_variables;
  }
  return holds(operand, [&](const Object& part) {
    const auto* function = part.host<std::shared_ptr<const Function>>();
    if (function != nullptr) {
      return state.context.host.function(*function).file.has_value();
    }
    return !part.is(Kind::Number) && !part.is(Kind::Host) && !part.is(Kind::Aggregate) &&
           !part.is(Kind::Array);
  });
}

bool is_opaque(State& state, const Object& operand) {
  if (is_array(operand)) {
    return operand.is(Kind::Deferred) && expression_of(state, operand).opaque;
  }
  return reads_variables(state, operand) || holds(operand, is_array);
}

Object any_element(Context& context, const DType& dtype) {
  const Object element =
      instantiate(context, pattern_of(dtype), [&](ir::Type type) { return unknown(context, type); });
  // The cast makes an int64 NumPy's, as a load does.
  return dtype.is_scalar() ? cast(context, element, dtype) : element;
}

DType element_type(State& state, const Expression& expression) {
  Context& context = state.context;
  std::optional<DType> dtype;
  rehearse(state, [&] {
    const Override in_kernel(state.on_host, false);
    Objects elements;
    for (const Object& operand : expression.operands) {
      elements.push_back(is_array(operand) ? any_element(context, header_of(state, operand).layout.dtype)
                                           : operand);
    }
    dtype = dtype_of(context, expression.compute(elements));
  });
  if (!dtype) {
    context.fail("the elements of this array have no type, since computing one always fails");
  }
  return *dtype;
}

bool is_costly(const ir::Inst& inst) {
  constexpr ir::Op kCostly[] = {ir::Op::Div,  ir::Op::FloorDiv, ir::Op::Mod, ir::Op::Sqrt,
                                ir::Op::Math, ir::Op::For,      ir::Op::Loop};
  return std::ranges::count(kCostly, inst.op) > 0;
}

/// Whether broadcasting is written to use each element of a part several times.
bool is_repeated(const Atoms& part, const Atoms& whole) {
  const auto is_long = [](Atom extent) { return !extent.is(1); };
  return std::ranges::count_if(part, is_long) < std::ranges::count_if(whole, is_long);
}

/// Gives the deferred array, or its memory if that has been decided on.
Object add_expression(State& state, Expression expression) {
  expression.decided = expression.decided || state.decisions.stored.contains(expression.site);
  const bool is_stored = expression.decided;
  const bool may_turn = expression.keeps_order && expression.shape.size() > 1 && !expression.recipe;
  Object deferred = keep_deferred(state, std::move(expression));
  return is_stored ? store_or_postpone(state, deferred, may_turn) : deferred;
}

}  // namespace

Object keep_deferred(State& state, Expression expression) {
  expression.born = state.context.code().function().insts.size();
  state.expressions.push_back(std::move(expression));
  return Object(Kind::Deferred, {}, {Atom::integer(std::ssize(state.expressions) - 1)});
}

Expression& expression_of(State& state, const Object& deferred) {
  return state.expressions[deferred.atoms.front().bits];
}

void consume(State& state, const Object& operand) {
  if (operand.is(Kind::Array)) {
    arrays::require_memory(state.context, operand.view(), "is given to a function of the library");
  }
  if (!operand.is(Kind::Deferred)) {
    return;
  }
  Expression& expression = expression_of(state, operand);
  if (expression.unit != state.context.unit || is_stale(state, expression.born)) {
    state.stored(operand);
  }
  expression.consumed = true;
}

View header_of(State& state, const Object& array) {
  if (array.is(Kind::Array)) {
    return array.view();
  }
  const Expression& expression = expression_of(state, array);
  if (expression.unit != state.context.unit) {
    state.require_stored(array);
  }
  View header = ramp(state.context, expression.shape);
  header.layout = Layout::of(expression.dtype);
  return header;
}

void require_countable(Context& context, const Atoms& shape) {
  Code& code = context.code();
  Atom size = Atom::real(1, ir::Type::F64);
  Atom is_natural = Atom::boolean(true);
  for (const Atom extent : shape) {
    size = code.mul(size, code.convert(extent, ir::Type::F64));
    is_natural = code.both(is_natural, code.at_most(Atom::integer(0), extent));
  }
  const auto require = [&](Atom holds, std::string_view complaint) {
    if (!holds.is(1)) {
      code.effect(ir::Op::Check, {holds}, context.add_site(ErrorKind::Value, message_of(complaint)));
    }
  };
  require(is_natural, "negative dimensions are not allowed");
  if (shape.size() > 1) {
    require(code.less(size, Atom::real(kMostElements, ir::Type::F64)), "the array is too big");
  }
}

Object defer(State& state, Computation compute, Objects operands) {
  Context& context = state.context;
  Expression expression{.compute = std::move(compute),
                        .operands = std::move(operands),
                        .site = mix(context.path, context.node),
                        .unit = context.unit,
                        .checks = context.options.checks};
  for (const Object& operand : expression.operands) {
    consume(state, operand);
    expression.opaque = expression.opaque || is_opaque(state, operand);
    expression.reads_variables = expression.reads_variables || reads_variables(state, operand);
    if (is_array(operand)) {
      expression.shape = arrays::broadcast_shapes(context, expression.shape, header_of(state, operand).shape);
    }
  }
  if (expression.shape.empty()) {
    return expression.compute(elements_at(context, expression.operands, {}));
  }
  const auto has_that_shape = [&](const Object& operand) {
    return is_array(operand) && header_of(state, operand).shape == expression.shape;
  };
  if (state.on_host && expression.shape.size() > 1 &&
      std::ranges::none_of(expression.operands, has_that_shape)) {
    require_countable(context, expression.shape);
  }
  const std::size_t acting = state.acting_elements;
  const std::size_t rehearsed = context.code().function().insts.size();
  expression.dtype = element_type(state, expression);
  expression.keeps_order = state.keeps_order && state.on_host && !expression.opaque;
  const auto insts = std::span(context.code().function().insts).subspan(rehearsed);
  expression.costly = std::ranges::any_of(insts, is_costly);
  expression.may_fail = std::ranges::any_of(insts, ir::may_fail);
  for (const Object& operand : expression.operands) {
    Expression* part = operand.is(Kind::Deferred) ? &expression_of(state, operand) : nullptr;
    expression.keeps_order = expression.keeps_order && (part == nullptr || part->keeps_order);
    if (part == nullptr) {
      continue;
    }
    expression.may_fail = expression.may_fail || part->may_fail;
    expression.has_folds = expression.has_folds || part->has_folds;
    if (!part->costly || !state.on_host || !is_repeated(part->shape, expression.shape)) {
      expression.costly = expression.costly || part->costly;
    } else if (part->has_folds && !part->opaque) {
      part->recipe = Object::none();
    } else {
      state.stored(operand);
    }
  }
  // What stores or prints does so here, once, and after its operands have been computed.
  const bool acts = state.acting_elements != acting;
  for (const Object& operand : acts ? expression.operands : Objects()) {
    state.require_stored(operand);
  }
  expression.decided = acts;
  if (acts) {
    state.decisions.postponed[expression.site] = false;
  }
  return add_expression(state, std::move(expression));
}

Object defer_step(State& state, Object recipe, Atoms shape, DType dtype, const Object& input) {
  Context& context = state.context;
  consume(state, input);
  const bool is_fold = is_array(input);
  return add_expression(state, {.operands = {input},
                                .shape = std::move(shape),
                                .dtype = std::move(dtype),
                                .site = mix(context.path, context.node),
                                .unit = context.unit,
                                .costly = !is_fold,
                                .keeps_order = is_fold,
                                .decided = context.unit->index != 0 || is_opaque(state, input),
                                .recipe = std::move(recipe),
                                .has_folds = is_fold});
}

View ramp(Context& context, const Atoms& shape) {
  return {Layout::of(Scalar::Int64),
          Atom::constant(ir::Type::Ptr, 0),
          {},
          shape,
          contiguous_strides(context, shape)};
}

View view_at(Context& context, View view, const Objects& position) {
  for (const Object& index : position) {
    view = lowering::view_at(context, std::move(view), index.atoms.front());
  }
  return view;
}

Objects elements_at(Context& context, const Objects& operands, const Objects& position) {
  Objects elements = operands;
  for (Object& element : elements) {
    if (element.is(Kind::Array)) {
      const View view = view_at(context, element.view(), position);
      element = is_ramp(view) ? Number::of(view.offset) : load(context, view);
    }
  }
  return elements;
}

}  // namespace cudapy::lowering::jit
