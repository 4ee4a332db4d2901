#include "frontend/lower.h"

#include <algorithm>

#include "frontend/lowering/assemble.h"
#include "frontend/lowering/entry.h"
#include "frontend/lowering/junction.h"
#include "frontend/lowering/types.h"

namespace cudapy::frontend {
namespace {

using namespace lowering;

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
