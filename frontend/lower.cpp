#include "frontend/lower.h"

#include <algorithm>

#include "frontend/lowering/aggregates.h"
#include "frontend/lowering/assemble.h"
#include "frontend/lowering/junction.h"
#include "frontend/lowering/names.h"
#include "frontend/lowering/types.h"

namespace cudapy::frontend {
namespace {

using namespace lowering;

View declare_array(Context& context, const ArgumentType& type, const std::string& name) {
  describe_array(context.module, name, type.dtype, type.rank);
  View view{Layout::of(type.dtype), context.code().add_param(ir::Type::Ptr)};
  view.layout.origin = context.module.params.size();
  for (Atoms* axes : {&view.shape, &view.strides}) {
    for (int axis = 0; axis < type.rank; ++axis) {
      axes->push_back(context.code().add_param(ir::Type::I64));
    }
  }
  return view;
}

/// Adds the kernel's parameters for one argument.
Object declare(Context& context, const ArgumentType& type, const std::string& name) {
  switch (type.kind) {
    case ArgumentType::Kind::Array:
      return declare_array(context, type, name);
    case ArgumentType::Kind::Record:
      return Object::record(declare_array(context, type, name));
    case ArgumentType::Kind::Constant:
      return import_value(context, type.constant);
    case ArgumentType::Kind::Aggregate: {
      const std::vector<std::string> fields = field_names(context, {type.of_class});
      Objects items;
      for (std::size_t i = 0; i < type.items.size(); ++i) {
        const std::string part = i < fields.size() ? "." + fields[i] : fmt::format("[{}]", i);
        items.push_back(declare(context, type.items[i], name + part));
      }
      return Object::aggregate({type.of_class}, std::move(items));
    }
    default:
      return instantiate(context, generalise(Number{{type.dtype.scalar(), type.weak}}), [&](ir::Type) {
        context.module.params.push_back({.name = name});
        return context.code().add_param(NumberType{type.dtype.scalar()}.part());
      });
  }
}

/// Starts the kernel's unit, at the function's first line.
Routine begin(Context& context, const std::shared_ptr<const Function>& function) {
  const HostFunction& source = context.host.function(function);
  context.unit = &context.units.emplace_back(std::string(source.scope->name()), 0);
  context.location = {source.file.value_or(0), static_cast<std::uint32_t>(source.syntax.span.line),
                      static_cast<std::uint32_t>(source.syntax.span.offset)};
  return {{source.scope}, &source};
}

Objects declare_all(Context& context, const Routine& routine, std::span<const ArgumentType> types) {
  const std::vector<const ast::Arg*> named = routine.code.scope->parameters()->positional();
  const std::optional<ast::Arg>& rest = routine.code.scope->parameters()->vararg;
  CallArguments arguments;
  for (std::size_t i = 0; i < types.size(); ++i) {
    const std::string name =
        i < named.size() ? named[i]->name : fmt::format("{}[{}]", rest ? rest->name : "", i - named.size());
    arguments.positional.push_back(declare(context, types[i], name));
  }
  return bind_parameters(context, routine, arguments);
}

/// Keeps the first of the remarks that say the same of one line.
Remarks without_repeats(const Remarks& remarks) {
  std::set<std::tuple<std::uint32_t, std::uint32_t, std::string_view>> seen;
  Remarks kept;
  for (const auto& remark : remarks) {
    if (seen.emplace(remark.first.file, remark.first.line, remark.second).second) {
      kept.push_back(remark);
    }
  }
  return kept;
}

}  // namespace

LoweredKernel lower_kernel(const std::shared_ptr<const Function>& function,
                           std::span<const ArgumentType> arguments, const KernelOptions& options) {
  Context context(options);
  const Routine routine = begin(context, function);
  run_kernel(context, routine, declare_all(context, routine, arguments));
  return {.module = assemble(context),
          .tables = context.host.tables(),
          .guards = std::move(context.host.guards()),
          .warnings = std::move(context.warnings),
          .remarks = without_repeats(context.remarks)};
}

ArgumentType infer_result(const std::shared_ptr<const Function>& function,
                          std::span<const ArgumentType> arguments, Guards& guards) {
  Context context({});
  const Routine routine = begin(context, function);
  Object result = run_inline(context, routine, declare_all(context, routine, arguments));
  result = context.code().reachable() ? usable(context, std::move(result)) : Object::none();
  guards.insert(guards.end(), context.host.guards().begin(), context.host.guards().end());
  return context.code().reachable() ? argument_type_of(context, result)
                                    : ArgumentType{.kind = ArgumentType::Kind::Constant};
}

}  // namespace cudapy::frontend
