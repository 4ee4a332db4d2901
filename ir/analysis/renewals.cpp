#include "ir/analysis/renewals.h"

#include <algorithm>
#include <map>
#include <vector>

#include "ir/analysis/flow.h"
#include "ir/analysis/origins.h"

namespace cudapy::ir {
namespace {

/// Time counts the steps of the walk.
class RenewalWalk {
 public:
  RenewalWalk(const Module& module, std::size_t function, const OriginTable& origins)
      : function_(module.functions[function]),
        index_(function),
        origins_(origins),
        born_(function_.values.size()) {
    follow(Function::kBody, {});
  }

  const Inst* found() const { return found_; }

 private:
  struct Renewal {
    int time = 0;
    const Inst* inst = nullptr;
  };
  /// For each allocation, the latest on any path to a place.
  using Renewals = std::map<std::int64_t, Renewal>;

  static void merge(Renewals& into, const Renewals& other) {
    for (const auto& [allocation, renewal] : other) {
      into[allocation] = std::ranges::max(into[allocation], renewal, {}, &Renewal::time);
    }
  }

  void note(const Inst& inst, Renewals& renewals) {
    if (inst.op == Op::Renew) {
      renewals[inst.attribute] = {++now_, &inst};
    }
  }

  void define(const Values& values) {
    for (const ValueId value : values) {
      born_[value.index] = now_;
    }
  }

  void use(ValueId value, const Renewals& renewals) {
    for (const std::uint32_t allocation : origins_.of(value, index_).allocations) {
      const auto renewal = renewals.find(allocation);
      if (found_ == nullptr && renewal != renewals.end() && renewal->second.time > born_[value.index]) {
        found_ = renewal->second.inst;
      }
    }
  }

  void follow(RegionId region, Renewals renewals) {
    define(function_[region].params);
    for (const InstId id : function_[region].insts) {
      const Inst& inst = function_[id];
      std::ranges::for_each(inst.operands, [&](ValueId operand) { use(operand, renewals); });
      note(inst, renewals);
      if (inst.target) {
        merge(at_end_[inst.target], renewals);
      }
      if (is_loop(inst.op)) {
        function_.walk(inst.regions[0], [&](InstId, const Inst& inner) { note(inner, renewals); });
        at_end_[id] = renewals;
      }
      if (!inst.regions.empty()) {
        std::ranges::for_each(inst.regions, [&](RegionId inner) { follow(inner, renewals); });
        renewals = std::move(at_end_[id]);
      }
      define(inst.results);
    }
  }

  const Function& function_;
  std::size_t index_;
  const OriginTable& origins_;
  std::vector<int> born_;
  std::map<InstId, Renewals> at_end_;
  int now_ = 0;
  const Inst* found_ = nullptr;
};

}  // namespace

std::optional<Inst> find_renewal_in_use(const Module& module) {
  const OriginTable origins(module);
  for (std::size_t function = 0; function < module.functions.size(); ++function) {
    if (const Inst* found = RenewalWalk(module, function, origins).found()) {
      return *found;
    }
  }
  return std::nullopt;
}

bool renews_in_a_loop(const Module& module) {
  const auto renews = [](const Inst& inst) { return inst.op == Op::Renew; };
  return !module.allocations.empty() && std::ranges::any_of(module.functions, [&](const Function& function) {
    return function.contains(Function::kBody, [&](const Inst& loop) {
      return is_loop(loop.op) && function.contains(loop.regions[0], renews);
    });
  });
}

}  // namespace cudapy::ir
