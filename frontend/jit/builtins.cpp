#include "frontend/jit/builtins.h"

#include <algorithm>
#include <numeric>

#include "frontend/arrays/functions.h"
#include "frontend/jit/comprehensions.h"
#include "frontend/jit/draws.h"
#include "frontend/jit/expressions.h"
#include "frontend/jit/fusion.h"
#include "frontend/jit/host_builtins.h"
#include "frontend/jit/library.h"
#include "frontend/jit/postponing.h"
#include "frontend/lowering/arithmetic.h"
#include "frontend/lowering/iteration.h"
#include "frontend/lowering/limits.h"
#include "frontend/lowering/memory.h"
#include "frontend/lowering/patterns.h"
#include "frontend/lowering/references.h"
#include "frontend/lowering/types.h"

namespace cudapy::lowering::jit {
namespace {

/// A larger array that a thread makes would be slow, and scarce, in its local memory.
constexpr double kMostLocalBytes = 16 << 10;

State& state_of(const BuiltinCall& call) { return State::of(call.context); }

View allocate_in_thread(const BuiltinCall& call, const Atoms& shape, const DType& dtype) {
  std::vector<std::int64_t> extents;
  auto bytes = static_cast<double>(dtype.size());
  for (const Atom extent : shape) {
    extents.push_back(extent.as_integer());
    bytes *= static_cast<double>(extents.back());
  }
  if (!std::ranges::all_of(shape, &Atom::is_constant) || bytes > kMostLocalBytes) {
    state_of(call).give_up(fmt::format("makes an array, at {}, whose size is not a small constant",
                                       call.context.where(call.context.location)));
  }
  return allocate(call.context, ir::Space::Local, dtype, extents);
}

Object lower_allocate(const BuiltinCall& call) {
  const Atoms shape = arrays::integers_of(call, 0);
  const DType dtype = to_dtype(call.context, call[1]);
  const Atom zeroed = call.truth(2);
  if (dtype.row() != nullptr) {
    call.context.fail("a jit function cannot make a ragged array; make it outside, and pass it in");
  }
  if (!state_of(call).on_host) {
    const View view = allocate_in_thread(call, shape, dtype);
    if (zeroed.is(1)) {
      store(call.context, view, Number::integer(0));
    }
    return view;
  }
  Atoms operands{Atom::integer(dtype.size())};
  operands.insert(operands.end(), shape.begin(), shape.end());
  const Atom pointer = call.code().value(ir::Op::Allocate, ir::Type::Ptr, operands, zeroed.is(0) ? 0 : 1);
  const Layout layout = own_layout(call.context, dtype, mix(call.context.path, call.context.node));
  return View{layout, pointer, {}, shape, contiguous_strides(call.context, shape)};
}

Object lower_elementwise(const BuiltinCall& call) {
  Objects operands = call.rest;
  operands.push_back(call[0]);
  const auto compute = [&state = state_of(call)](const Objects& elements) {
    return call_for_element(state, elements.back(), {elements.begin(), elements.end() - 1});
  };
  return defer(state_of(call), compute, std::move(operands));
}

/// Gives `compute(position, operands)`, and the operands.
Object lower_fuse(const BuiltinCall& call) {
  State& state = state_of(call);
  const Fused fused = fuse(state, call[0], arrays::integers_of(call, 1));
  return Object::tuple({by_position(state, fused.compute), Object::tuple(fused.operands)});
}

Object lower_put(const BuiltinCall& call) {
  store(call.context, view_at(call.context, call.array(0), call[1].items), call[2]);
  return Object::none();
}

/// Takes an array that is dense in C order, or anything but an array.
Object lower_flat(const BuiltinCall& call) {
  if (!call[0].is(Kind::Array)) {
    return call[0];
  }
  View view = call.array(0);
  view.shape = arrays::integers_of(call, 1);
  // A field of records may have steps that are finer than its elements.
  const std::int64_t size = view.layout.dtype.size();
  view.strides = {Atom::integer(size > view.layout.scale ? size / view.layout.scale : 1)};
  return view;
}

/// A field of records steps by whole records, and a copy of it by elements, so the two cannot join. This
/// gives either of them steps that suit both; `original` is the field.
Object lower_rescaled(const BuiltinCall& call) {
  View view = call.array(0);
  const std::int64_t scale = std::gcd(call.array(1).layout.scale, view.layout.dtype.size());
  if (scale == view.layout.scale) {
    return call[0];
  }
  const Atom factor = Atom::integer(std::exchange(view.layout.scale, scale) / scale);
  view.offset = call.code().mul(view.offset, factor);
  for (Atom& stride : view.strides) {
    stride = call.code().mul(stride, factor);
  }
  return view;
}

/// Takes strides in bytes.
Object lower_strided(const BuiltinCall& call) {
  View view = call.array(0);
  view.shape = arrays::integers_of(call, 1);
  view.strides = arrays::integers_of(call, 2);
  for (Atom& stride : view.strides) {
    stride = call.code().binary(ir::Op::FloorDiv, stride, Atom::integer(view.layout.scale));
  }
  return view;
}

Lowering testing(bool (*test)(State&, const Object&)) {
  return [test](const BuiltinCall& call) { return Number::boolean(test(state_of(call), call[0])); };
}

void add_primitives(Table& table) {
  table.function("cudapy._jit.allocate", "shape dtype zeroed", lower_allocate);
  table.function("cudapy._jit.elementwise", "function *", lower_elementwise);
  table.function("cudapy._jit.ramp", "shape", [](const BuiltinCall& call) {
    const Atoms shape = arrays::integers_of(call, 0);
    require_countable(call.context, shape);
    return ramp(call.context, shape);
  });
  table.function("cudapy._jit.fuse", "value shape", lower_fuse);
  table.function("cudapy._jit.step", "recipe shape dtype input", [](const BuiltinCall& call) {
    return defer_step(state_of(call), call[0], arrays::integers_of(call, 1), to_dtype(call.context, call[2]),
                      call[3]);
  });
  table.function("cudapy._jit.steps", "value shape", [](const BuiltinCall& call) {
    return list_steps(state_of(call), call[0], arrays::integers_of(call, 1));
  });
  table.function("cudapy._jit.postponed", "value", [](const BuiltinCall& call) {
    const std::vector<RecentStore> stores = take_postponed(state_of(call), call[0]);
    return stores.empty() ? Object::none() : fuse_with_stores(state_of(call), call[0], stores);
  });
  table.function("cudapy._jit.fill_postponed", "function", [](const BuiltinCall& call) {
    return fill_postponed(state_of(call), [&] { return call_unchecked(call.context, call[0], {}); });
  });
  table.function("cudapy._jit.is_step", "x", testing([](State& state, const Object& x) {
                   return x.is(Kind::Deferred) && expression_of(state, x).recipe.has_value();
                 }));
  table.function("cudapy._jit.put", "array position value", lower_put);
  table.function("cudapy._jit.flat", "operand size", lower_flat);
  table.function("cudapy._jit.rescaled", "array original", lower_rescaled);
  table.function("cudapy._jit.strided", "array shape strides", lower_strided);
  table.prelude("cudapy._jit.byte_range", "arrays", "byte_range");
  table.function("cudapy._jit.is_opaque", "x", testing([](State& state, const Object& x) {
                   return x.is(Kind::Deferred) && expression_of(state, x).opaque;
                 }));
  table.function("cudapy._jit.require_stored", "x",
                 [](const BuiltinCall& call) { return state_of(call).stored(call[0]); });
  table.function("cudapy._jit.reshaped", "array shape", [](const BuiltinCall& call) {
    return call_row(call.context, *find_builtin("_array.reshape"), "_array.reshape",
                    {{state_of(call).stored(call[0]), call[1]}});
  });
  table.function("cudapy._jit.any_element", "dtype", [](const BuiltinCall& call) {
    return instantiate(call.context, pattern_of(to_dtype(call.context, call[0])),
                       [](ir::Type type) { return Atom::constant(type, 0); });
  });
  table.function("cudapy._jit.codes_of", "text", [](const BuiltinCall& call) {
    Objects codes;
    for (const unsigned char code : call.string(0)) {
      codes.emplace_back(Number::integer(code));
    }
    return Object::tuple(std::move(codes));
  });
  table.function("cudapy._jit.item", "sequence position", [](const BuiltinCall& call) {
    return item_at(call.context, call[0], call.integer_as(1, ir::Type::I64));
  });
}

void add_iterables(Table& table) {
  table.function("cudapy._jit.is_generator", "x",
                 testing([](State& /*state*/, const Object& x) { return x.is(Kind::Generator); }));
  table.function("cudapy._jit.goes_over_arrays", "x",
                 testing([](State& /*state*/, const Object& x) { return goes_over_arrays(x); }));
  table.function("cudapy._jit.may_split", "x",
                 testing([](State& state, const Object& x) { return may_split(state, x); }));
  table.function("cudapy._jit.is_one_to_one", "x",
                 testing([](State& /*state*/, const Object& x) { return is_one_to_one(x); }));
  table.function("cudapy._jit.split", "generator function",
                 [](const BuiltinCall& call) { return split_generator(state_of(call), call[0], call[1]); });
  table.function("cudapy._jit.array_of_items", "x",
                 [](const BuiltinCall& call) { return array_of_items(state_of(call), call[0]); });
  table.function("cudapy._jit.item_type", "x",
                 [](const BuiltinCall& call) { return item_type(state_of(call), call[0]); });
}

}  // namespace

const Builtin* find_array_builtin(std::string_view path) {
  static const Table table = [] {
    Table filled;
    add_primitives(filled);
    add_iterables(filled);
    add_host_builtins(filled);
    add_draws(filled);
    filled.offered("jit");
    return filled;
  }();
  const auto found = table.rows().find(path);
  return found == table.rows().end() ? nullptr : &found->second;
}

}  // namespace cudapy::lowering::jit
