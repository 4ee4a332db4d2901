#include "frontend/arrays/functions.h"

#include <algorithm>

#include "frontend/arrays/bounds.h"
#include "frontend/arrays/broadcasting.h"
#include "frontend/arrays/choices.h"
#include "frontend/arrays/formulas.h"
#include "frontend/arrays/registers.h"
#include "frontend/lowering/arithmetic.h"
#include "frontend/lowering/iteration.h"
#include "frontend/lowering/junction.h"
#include "frontend/lowering/limits.h"
#include "frontend/lowering/lists.h"
#include "frontend/lowering/memory.h"
#include "frontend/lowering/overflow.h"
#include "frontend/lowering/subscripts.h"
#include "frontend/lowering/types.h"

namespace cudapy::lowering::arrays {
namespace {

/// The numbers in nested sequences, and the shape that they make.
class Stack {
 public:
  Stack(Context& context, const Object& object) : context_(context) { add(object, 0); }

  Atoms shape;
  Objects numbers;

 private:
  void add(const Object& object, std::size_t depth) {
    if (has_no_axes(object)) {
      add(load(context_, object.view()), depth);
    } else if (object.is(Kind::Number)) {
      require_even(depth == shape.size());
      numbers.push_back(object);
    } else {
      const Objects items = items_of(context_, object);
      if (depth == shape.size() && numbers.empty()) {
        shape.push_back(Atom::integer(std::ssize(items)));
      }
      require_even(depth < shape.size() && shape[depth].is(std::ssize(items)));
      for (const Object& item : items) {
        add(item, depth + 1);
      }
    }
  }

  void require_even(bool is_even) const {
    if (!is_even) {
      context_.fail("the items of this array have different shapes; give every row the same length");
    }
  }

  Context& context_;
};

Object position_tuple(const Atoms& position) {
  Objects items;
  std::ranges::transform(position, std::back_inserter(items), &Number::of);
  return Object::tuple(std::move(items));
}

Object lower_tabulate(const BuiltinCall& call) {
  const auto rule = [&context = call.context, function = call[1]](const Atoms& position, Objects operands) {
    operands.insert(operands.begin(), position_tuple(position));
    return lowering::call(context, function, {std::move(operands)});
  };
  return tabulate(call.context, integers_of(call, 0), rule, call.rest);
}

/// The state lies in a slot, so that loops carry it.
Object lower_fold(const BuiltinCall& call) {
  Context& context = call.context;
  const Slot slot = context.variables.allocate(1, current_site(context));
  context.variables.set(slot, {call[2], context.location});
  for_positions(context, integers_of(call, 0), [&](const Atoms& position) {
    const Object state = usable(context, context.variables[slot].object);
    context.variables.set(
        slot, {lowering::call(context, call[1], {{state, position_tuple(position)}}), context.location});
  });
  return usable(context, context.variables[slot].object);
}

Object lower_at(const BuiltinCall& call) {
  const View array = call.array(0);
  const Atoms position = integers_of(call, 1);
  return position.size() == array.rank() ? element_at(call.context, array, position, array.shape)
                                         : Object(place_at(call.context, array, position));
}

Object lower_axis(const BuiltinCall& call) {
  const std::int64_t axis = constant_index(call.context, call[0], "an axis");
  const std::int64_t rank = constant_index(call.context, call[1], "a rank");
  if (axis < -rank || axis >= rank) {
    call.context.fail("axis {} is out of bounds for an array of {} dimension{}", axis, rank,
                      rank == 1 ? "" : "s");
  }
  return Number::integer(axis < 0 ? axis + rank : axis);
}

Object lower_broadcast_to(const BuiltinCall& call) {
  const Atoms shape = integers_of(call, 1);
  require_broadcast(call.context, call.array(0).shape, shape);
  View view = broadcast(call.code(), call.array(0), shape);
  view.layout.writable = false;
  return view;
}

Object lower_broadcast_shapes(const BuiltinCall& call) {
  Atoms shape;
  for (const Object& item : call.rest) {
    shape = broadcast_shapes(call.context, shape, integers_of({call.context, call.name, {item}}, 0));
  }
  return position_tuple(shape);
}

Object lower_diagonal(const BuiltinCall& call) {
  View view = call.array(0);
  if (view.rank() != 2) {
    call.context.fail("a diagonal needs a matrix, not {}; index it first", type_name(call[0]));
  }
  view.shape = {call.code().binary(ir::Op::Min, view.shape[0], view.shape[1])};
  view.strides = {call.code().add(view.strides[0], view.strides[1])};
  return view;
}

Object lower_stacked(const BuiltinCall& call) {
  Context& context = call.context;
  Object given = call[0];
  if (given.is(Kind::Range) && !given.is_constant()) {
    const Objects bounds = position_tuple(given.atoms).items;
    return call_builtin(context, "numpy.arange", {{bounds[0], bounds[1], bounds[2], call[1]}});
  }
  if (is_lazy_list(given) && context.dialect == nullptr) {
    const std::optional<Objects> items = known_items(context, given);
    given = items ? Object::tuple(*items) : lists_as_tuples(context, list_from(context, given));
    if (given.is(Kind::Array)) {
      return call_builtin(context, "numpy.array", {{given, call[1]}});
    }
  }
  return call[1].is_none() ? stacked(context, given)
                           : stacked(context, given, to_dtype(context, call[1]).scalar());
}

Object lower_stored(const BuiltinCall& call) {
  if (call[0].is(Kind::Array) && is_formula(call[0].view())) {
    require_memory(call.context, call[0].view(), "must hold its elements");
  }
  return call[0];
}

/// Tells whether a shape is constant, once `ask` has tried to make it so.
Lowering asking_for(void (*ask)(const Context&, const Atoms&)) {
  return [ask](const BuiltinCall& call) {
    const Atoms shape = integers_of(call, 0);
    ask(call.context, shape);
    return Number::boolean(std::ranges::all_of(shape, &Atom::is_constant));
  };
}

void add_primitives(Table& table) {
  table.function("cudapy._small.tabulate", "shape function *", lower_tabulate);
  table.function("cudapy._small.fold", "shape step state", lower_fold);
  table.function("cudapy._small.at", "array position", lower_at);
  table.function("cudapy._small.axis", "axis rank", lower_axis);
  table.function("cudapy._small.diagonal", "array", lower_diagonal);
  table.function("cudapy._small.stored", "array", lower_stored);
  table.function("cudapy._small.in_memory", "array", [](const BuiltinCall& call) {
    require_memory(call.context, call.array(0), "has a length that depends on its elements");
    return call[0];
  });
  table.function("cudapy._small.has_bounds", "shape", [](const BuiltinCall& call) {
    return Number::boolean(likely_bounds(call.context, integers_of(call, 0)).has_value());
  });
  table.function("cudapy._small.prefer_constants", "shape", asking_for(prefer_constants));
  table.function("cudapy._small.seek_constants", "shape", asking_for(seek_constants));
  table.function("cudapy._small.is_constant", "value",
                 [](const BuiltinCall& call) { return Number::boolean(call[0].is_constant()); });
  table.function("cudapy._small.is_small", "shape", [](const BuiltinCall& call) {
    return Number::boolean(small_size(integers_of(call, 0)).has_value());
  });
  table.function("cudapy._small.stacked", "object dtype=", lower_stacked);
  table.function("cudapy._small.multiply_add", "x y z", [](const BuiltinCall& call) {
    return sum_terms(call.context, ast::Operator::Add, {call.number(0), call.number(1)}, {call.number(2)});
  });
  table.function("numpy.broadcast_to", "array shape", lower_broadcast_to);
  table.function("numpy.broadcast_shapes", "*", lower_broadcast_shapes);
  table.constant("numpy.linalg.LinAlgError", Object::of_host(RaisedClass{"numpy.linalg.LinAlgError"}));
}

}  // namespace

Atoms integers_of(const BuiltinCall& call, std::size_t index) {
  Atoms integers;
  for (const Object& item : as_items(call[index])) {
    integers.push_back(as_index(call.context, item, "an array's extent"));
  }
  if (integers.size() > kMaxRank) {
    call.context.fail("an array may have at most {} dimensions", kMaxRank);
  }
  return integers;
}

const Builtin* find_function(std::string_view path) {
  static const Table table = [] {
    Table filled;
    add_primitives(filled);
    filled.offered("small");
    return filled;
  }();
  const auto found = table.rows().find(path);
  return found == table.rows().end() ? nullptr : &found->second;
}

Object stacked(Context& context, const Object& object, std::optional<Scalar> type) {
  const Stack stack(context, object);
  NumberType common = stack.numbers.empty() ? kFloat : kBool;
  for (const Object& number : stack.numbers) {
    common = promote_as_numpy(common, {number.type.scalar});
    check_store(context, number, type.value_or(number.type.scalar));
  }
  const Scalar chosen = type.value_or(common.scalar);
  return stack.shape.empty() ? cast(context, stack.numbers.front(), chosen)
                             : Object(array_of(context, chosen, stack.shape, stack.numbers));
}

}  // namespace cudapy::lowering::arrays
