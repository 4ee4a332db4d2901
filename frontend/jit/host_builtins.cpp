#include "frontend/jit/host_builtins.h"

#include <algorithm>

#include "frontend/arrays/functions.h"
#include "frontend/jit/builtins.h"
#include "frontend/jit/expressions.h"
#include "frontend/jit/launch.h"
#include "frontend/lowering/arithmetic.h"
#include "frontend/lowering/expressions.h"
#include "frontend/lowering/memory.h"
#include "frontend/lowering/names.h"
#include "frontend/lowering/types.h"

namespace cudapy::lowering::jit {
namespace {

using ir::Service;

State& state_of(const BuiltinCall& call) { return State::of(call.context); }

/// With every array in it in memory.
Object all_stored(State& state, Object object) {
  for (Object& item : object.items) {
    item = all_stored(state, std::move(item));
  }
  return state.stored(object);
}

/// Those that its decorator gave it, if any.
std::optional<KernelOptions> options_of(Context& context, const Object& function) {
  const auto* host = function.host<std::shared_ptr<const Function>>();
  return host != nullptr ? (*host)->definition(context.host.guards()).options : std::nullopt;
}

Object launch_kernel(const BuiltinCall& call, LaunchKind kind, const Atoms& geometry) {
  State& state = state_of(call);
  const Object& function = call[0].items.front();
  const Object arguments = all_stored(state, Object::tuple(call.rest));
  KernelOptions options = options_of(call.context, function).value_or(call.context.options);
  options.tuning = options.tuning == Tuning::Auto ? call.context.options.tuning : options.tuning;
  const Override own_options(call.context.options, options);
  const Override with_threads(state.has_threads, true);
  launch(state, kind, geometry, function, arguments.items);
  return Object::none();
}

/// Three counts, from one or a tuple.
Atoms counts_of(Context& context, const Object& given) {
  Atoms counts;
  for (const Object& count : as_items(given)) {
    counts.push_back(as_index(context, count, "a count of blocks or threads"));
  }
  if (counts.size() > 3) {
    context.fail("a launch has at most 3 axes");
  }
  counts.resize(3, Atom::integer(1));
  return counts;
}

Lowering launcher(LaunchKind kind) {
  return [kind](const BuiltinCall& call) {
    launch(state_of(call), kind, arrays::integers_of(call, 0), call[1], call.rest);
    return Object::none();
  };
}

/// Takes the function and the subscript of `function[grid, block, stream, shared_bytes]`.
Object lower_launch_grid(const BuiltinCall& call) {
  Context& context = call.context;
  const Objects settings = as_items(call[0].items.back());
  if (settings.size() < 2 || settings.size() > 4) {
    context.fail("a launch takes [blocks, threads] or [blocks, threads, 0, shared_bytes]");
  }
  if (settings.size() > 2 && !settings[2].is_none() && settings[2] != Object(Number::integer(0))) {
    context.fail("a jit function launches on the stream of its own call; give 0 as the stream");
  }
  Atoms geometry = counts_of(context, settings[0]);
  const Atoms block = counts_of(context, settings[1]);
  geometry.insert(geometry.end(), block.begin(), block.end());
  geometry.push_back(settings.size() > 3 ? as_index(context, settings[3], "shared_bytes") : Atom::integer(0));
  return launch_kernel(call, LaunchKind::Grid, geometry);
}

/// Whether host code should compute that many elements itself, from those arrays.
Object lower_prefers_host(const BuiltinCall& call) {
  Atoms operands{call.integer_as(0, ir::Type::I64)};
  visit_parts(Object::tuple(call.rest), [&](const Object& part) {
    if (part.is(Kind::Array) && !is_ramp(part.view())) {
      operands.push_back(call.code().bitcast(part.view().pointer, ir::Type::I64));
    }
  });
  return Number::of(state_of(call).request(Service::PrefersHost, ir::Type::Bool, operands));
}

/// The same for any thread. Host code asks only where it may repeat, so that an operation that runs once is
/// not compiled twice.
Object lower_stays_here(const BuiltinCall& call) {
  const State& state = state_of(call);
  const bool asks = state.on_host && !state.is_sketch() && may_repeat(call.context);
  return asks ? lower_prefers_host(call) : Number::boolean(!state.on_host);
}

Lowering asking(Service service, ir::Type answer = ir::Type::I64) {
  return [=](const BuiltinCall& call) { return Number::of(state_of(call).request(service, answer)); };
}

/// The element of an array of no axes that nothing will write again.
Object lower_result(const BuiltinCall& call) {
  View cell = call.array(0);
  if (state_of(call).on_host) {
    cell.pointer = state_of(call).request(Service::Settle, ir::Type::Ptr, {cell.pointer});
  }
  Object value = load_value(call.context, cell);
  if (call.context.unit->index == 0) {
    state_of(call).results.emplace_back(value, call[0]);
  }
  return value;
}

/// The array that `jit.result` took this number from, or None.
Object lower_cell_of(const BuiltinCall& call) {
  const auto& results = state_of(call).results;
  const auto found = std::ranges::find(results, call[0], &std::pair<Object, Object>::first);
  return found != results.end() ? found->second : Object::none();
}

/// A call from Python. Each argument has a keyword or None, and is a constant in a tuple of one, or else is
/// the next of the values.
Object lower_apply(const BuiltinCall& call) {
  CallArguments arguments;
  auto value = call[3].items.begin();
  for (std::size_t i = 0; i < call[1].items.size(); ++i) {
    const Objects& constant = call[2].items[i].items;
    const Object& argument = constant.empty() ? *value++ : constant.front();
    if (const auto* name = call[1].items[i].host<std::string>()) {
      arguments.keywords.emplace_back(*name, argument);
    } else {
      arguments.positional.push_back(argument);
    }
  }
  const Object function = import_value(call.context, value::Builtin{call.string(0)});
  return state_of(call).call("stores.kept_on_device", {lowering::call(call.context, function, arguments)});
}

/// Calls a function of NumPy's, and gives its results, each of which has a model: a dtype and a rank.
Object lower_delegate(const BuiltinCall& call) {
  Context& context = call.context;
  State& state = state_of(call);
  if (!state.on_host) {
    state.give_up(fmt::format("calls {}()", familiar_name(call.string(0))));
  }
  Object arguments = all_stored(state, Object::tuple(call.rest));
  for (Object& argument : arguments.items) {
    // Each gets memory that nothing else uses, so that its cotangent need not be added to another.
    argument = state.is_traced && argument.is(Kind::Array) ? state.call("stored", {argument}) : argument;
  }
  frontend::Delegation delegation{call.string(0), argument_type_of(context, arguments)};
  Atoms leaves{Atom::integer(std::ssize(state.delegations))};
  append_leaves(context, arguments, leaves);
  state.request(Service::Delegate, leaves);
  std::int64_t position = 0;
  const auto answer = [&](ir::Type type) {
    return state.request(Service::Answer, type, {Atom::integer(position++)});
  };
  Objects results;
  for (const Object& model : call[1].items) {
    View result{Layout::of(to_dtype(context, model.items[0])), answer(ir::Type::Ptr)};
    result.shape.resize(constant_index(context, model.items[1], "a rank"));
    std::ranges::generate(result.shape, [&] { return answer(ir::Type::I64); });
    result.strides = contiguous_strides(context, result.shape);
    delegation.results.push_back(argument_type_of(context, results.emplace_back(result)));
  }
  state.delegations.push_back(std::move(delegation));
  return Object::tuple(std::move(results));
}

}  // namespace

bool may_repeat(const Context& context) {
  if (State::of(context).is_traced) {
    return false;
  }
  for (const Frame* frame = context.frame; frame != nullptr; frame = frame->caller) {
    if (frame->on_continue != nullptr || (frame->arguments == nullptr && frame->caller != nullptr)) {
      return true;
    }
  }
  return !context.unit->is_entry;
}

void add_host_builtins(Table& table) {
  table.function("cudapy._jit.launch", "threads function *", launcher(LaunchKind::Plain));
  table.function("cudapy._jit.launch_assignment", "threads function *", launcher(LaunchKind::Assignment));
  table.function("cudapy._jit.launch_grid", "configured *", lower_launch_grid);
  table.function("cudapy._jit.unchecked", "function *", [](const BuiltinCall& call) {
    const Override unchecked(call.context.options.checks, false);
    return call_unchecked(call.context, call[0], {call.rest});
  });
  table.function("cudapy._jit.prefers_host", "size *", lower_prefers_host);
  table.function("cudapy._jit.stays_here", "size *", lower_stays_here);
  table.function("cudapy._jit.threads_to_fill", "", asking(Service::ThreadsToFill));
  table.function("cudapy._jit.row_threads", "", asking(Service::RowThreads));
  table.function("cudapy._jit.processors", "", asking(Service::Processors));
  table.function("cudapy._jit.like_gpu", "", [](const BuiltinCall& call) {
    const State& state = state_of(call);
    return state.is_sketch() ? Number::boolean(false)
                             : Number::of(state.request(Service::LikeGpu, ir::Type::Bool));
  });
  table.function("cudapy._jit.keeps_order", "", [](const BuiltinCall& call) {
    return Number::boolean(state_of(call).keeps_order && state_of(call).on_host);
  });
  table.function("cudapy._jit.may_repeat", "",
                 [](const BuiltinCall& call) { return Number::boolean(may_repeat(call.context)); });
  table.function("cudapy._jit.counter", "needed", [](const BuiltinCall& call) {
    const Atom length = call.code().convert(call.truth(0), ir::Type::I64);
    const Atom pointer = state_of(call).request(Service::Counter, ir::Type::Ptr, {length});
    return View{Layout::of(Scalar::UInt32), pointer, {}, {length}, {Atom::integer(1)}};
  });
  table.function("cudapy._jit.on_host", "",
                 [](const BuiltinCall& call) { return Number::boolean(state_of(call).on_host); });
  table.function("cudapy._jit.is_traced", "",
                 [](const BuiltinCall& call) { return Number::boolean(state_of(call).is_traced); });
  table.function("cudapy._jit.is_numbas", "", [](const BuiltinCall& call) {
    return Number::boolean(call.context.options.rules == Rules::Numba);
  });
  table.function("cudapy._jit.result", "cell", lower_result);
  table.function("cudapy._jit.cell_of", "number", lower_cell_of);
  table.function("cudapy._jit.apply", "path names constants values", lower_apply);
  table.function("cudapy._jit.launch_threads", "configured *", [](const BuiltinCall& call) {
    return launch_kernel(call, LaunchKind::Plain, counts_of(call.context, call[0].items.back()));
  });
  table.function("cudapy._jit.delegate", "name models *", lower_delegate);
  table.function("cudapy._jit.can_delegate", "", asking(Service::CanDelegate, ir::Type::Bool));
}

Dialect::Answer evaluate_launch(Context& context, const ast::Call& call) {
  if (!call.func->is<ast::Name>() && !call.func->is<ast::Attribute>()) {
    return std::nullopt;
  }
  const Object function = evaluate(context, *call.func);
  if (!options_of(context, function) || call.args.empty()) {
    return std::nullopt;
  }
  if (!call.keywords.empty()) {
    context.fail(
        "a jit function launches as k(n)(...), or with shared bytes as k[blocks, threads, 0, bytes](...)");
  }
  Objects counts;
  for (const ast::Expr* count : call.args) {
    counts.push_back(evaluate(context, *count));
  }
  const Object threads = counts.size() == 1 ? counts.front() : Object::tuple(counts);
  return Object(Kind::Method,
                {Object::builtin("cudapy._jit.launch_threads"), Object::tuple({function, threads})});
}

void append_leaves(Context& context, const Object& value, Atoms& leaves) {
  if (!value.is(Kind::Array)) {
    leaves.insert(leaves.end(), value.atoms.begin(), value.atoms.end());
    for (const Object& item : value.items) {
      append_leaves(context, item, leaves);
    }
    return;
  }
  const View view = value.view();
  leaves.push_back(address_of(context, view));
  leaves.insert(leaves.end(), view.shape.begin(), view.shape.end());
  for (const Atom stride : view.strides) {
    leaves.push_back(context.code().mul(stride, Atom::integer(view.layout.scale)));
  }
}

}  // namespace cudapy::lowering::jit
