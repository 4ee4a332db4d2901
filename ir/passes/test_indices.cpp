#include "ir/passes/test_indices.h"

#include <algorithm>
#include <map>
#include <set>

#include "ir/analysis/linear.h"
#include "ir/rewrite/arrays.h"
#include "ir/rewrite/recompute.h"
#include "ir/rewrite/rewriter.h"

namespace cudapy::ir {
namespace {

/// Of the code that is written twice, in one place and in all.
constexpr std::int64_t kMaxCopySize = 400;
constexpr std::int64_t kMaxCopiedSize = 1200;
constexpr std::size_t kFewestChecks = 3;
constexpr std::int64_t kMaxLead = 1 << 16;

class IndexTester : public Rewriter {
 public:
  IndexTester(const Module& module, Remarks& remarks)
      : Rewriter(module, 0), forms_(source()), remarks_(remarks) {}

 private:
  using Checks = std::vector<InstId>;

  void rewrite(InstId id) override {
    const Inst& inst = source()[id];
    if (written_.erase(id) != 0) {
      return;
    }
    if (tested_.contains(id)) {
      bind(inst.result(), map(inst.operands[0]));
      return;
    }
    const std::span<const InstId> rest =
        is_check(inst) && !is_fallback_ ? rest_from(id) : std::span<const InstId>();
    const Checks checks = find_checks(rest);
    if (checks.size() >= kFewestChecks && size_of(rest) <= std::min(kMaxCopySize, room_)) {
      room_ -= size_of(rest);
      write_both(rest, checks);
    } else {
      copy(id, inst);
    }
  }

  static bool is_check(const Inst& inst) { return inst.op == Op::Index && may_fail(inst); }

  /// Up to the region's exit.
  std::span<const InstId> rest_from(InstId id) const {
    const std::vector<InstId>& insts = source()[nesting().region_of(id)].insts;
    return {std::ranges::find(insts, id), insts.end() - 1};
  }

  std::int64_t size_of(std::span<const InstId> insts) const {
    std::int64_t size = 0;
    for (const InstId id : insts) {
      size += code_size(source()[id]) + (source()[id].regions.empty() ? 0 : nesting()[id].size);
    }
    return size;
  }

  /// Whether its form has only values that are defined before `first`.
  bool is_ready(ValueId value, InstId first) const {
    return std::ranges::all_of(forms_[value].terms, [&](const Linear::Term& term) {
      const InstId maker = source()[term.first].definition;
      return !maker || maker < first;
    });
  }

  /// A check under a condition counts only if its index is also checked with no condition, and so is likely
  /// good.
  Checks find_checks(std::span<const InstId> rest) const {
    Checks checks;
    std::set<Linear> likely;
    const auto suits = [&](InstId id) {
      const Inst& inst = source()[id];
      return is_check(inst) && !tested_.contains(id) && is_ready(inst.operands[0], rest[0]) &&
             is_ready(inst.operands[1], rest[0]);
    };
    for (const InstId id : rest) {
      const Inst& inst = source()[id];
      if (suits(id) && !forms_[inst.operands[0]].terms.empty()) {
        likely.insert(forms_[inst.operands[0]]);
      }
      if (!inst.regions.empty() && nesting()[id].escapes) {
        break;
      }
    }
    const auto consider = [&](InstId id, const Inst& inst) {
      if (suits(id) && likely.contains(forms_[inst.operands[0]])) {
        checks.push_back(id);
      }
    };
    for (const InstId id : rest) {
      // Threads that take different copies could not meet.
      if (has(source()[id].op, Effect::Converges) ||
          (!source()[id].regions.empty() && nesting()[id].converges)) {
        return {};
      }
      consider(id, source()[id]);
      std::ranges::for_each(source()[id].regions, [&](RegionId region) { source().walk(region, consider); });
    }
    return checks;
  }

  /// A parameter's extent is never negative. Another may be, where its check is not reached.
  bool is_natural(ValueId extent) const {
    const std::optional<std::size_t> param = param_index(source(), extent);
    return param && module().params[*param].role == Param::Role::Extent;
  }

  /// Tests the lowest of indices that differ by small constants, against what leaves room for the others.
  ValueId family_passes(const Checks& family, Recomputer& recompute) {
    const auto form_of = [&](InstId id) -> const Linear& { return forms_[source()[id].operands[0]]; };
    const Linear& lowest =
        form_of(std::ranges::min(family, {}, [&](InstId id) { return form_of(id).constant; }));
    // A check that is not reached may have lost bits, but can then only lower the limit.
    const bool narrow = std::ranges::all_of(family, [&](InstId id) { return source()[id].hints.narrow; });
    const Type with_sign = narrow ? Type::I32 : Type::I64;
    const Type without = narrow ? Type::U32 : Type::U64;
    ValueId limit;
    for (const InstId id : family) {
      const ValueId extent = source()[id].operands[1];
      ValueId room = out().convert(recompute(forms_[extent]), with_sign);
      if (form_of(id) != lowest || !is_natural(extent)) {
        const ValueId lead = out().integer(form_of(id).constant - lowest.constant, with_sign);
        room = out().binary(Op::Sub, out().binary(Op::Max, room, lead), lead);
      }
      room = out().convert(room, without);
      limit = limit ? out().binary(Op::Min, limit, room) : room;
    }
    return out().binary(Op::Lt, out().convert(recompute(lowest), without), limit);
  }

  ValueId all_pass(const Checks& checks) {
    std::map<Linear, Checks> families;
    for (const InstId id : checks) {
      Linear form = forms_[source()[id].operands[0]];
      form.constant = -kMaxLead < form.constant && form.constant < kMaxLead ? 0 : form.constant;
      families[form].push_back(id);
    }
    Recomputer recompute(out(), source(), [&](ValueId value) { return map(value); });
    ValueId all = out().boolean(true);
    for (const auto& [form, family] : families) {
      all = out().binary(Op::And, all, family_passes(family, recompute));
    }
    return all;
  }

  void write_both(std::span<const InstId> rest, const Checks& checks) {
    remarks_.push_back({source()[rest[0]].location,
                        "one test stands for " + std::to_string(checks.size()) + " bounds checks"});
    Values passed_on = source().exit_of(nesting().region_of(rest[0])).operands;
    std::erase_if(passed_on,
                  [&](ValueId value) { return std::ranges::count(rest, source()[value].definition) == 0; });
    const InstId branch = out().open_if(all_pass(checks));
    const auto write_arm = [&](int arm) {
      out().fill(out().region_of(branch, arm), [&] {
        rewrite_all(rest);
        if (!out().closed()) {
          out().break_to(branch, map(passed_on));
        }
        std::ranges::for_each(rest, [&](InstId id) { written_.erase(id); });
      });
    };
    tested_.insert(checks.begin(), checks.end());
    write_arm(0);
    std::ranges::for_each(checks, [&](InstId id) { tested_.erase(id); });
    is_fallback_ = true;
    write_arm(1);
    is_fallback_ = false;
    bind(passed_on, add_results_like(branch, passed_on));
    for (const ValueId value : passed_on) {
      const Inst& maker = source()[source()[value].definition];
      made()[map(value)].narrow |=
          is_computation(maker) && maker.hints.narrow && source().type_of(value) == Type::I64;
    }
    written_.insert(rest.begin() + 1, rest.end());
  }

  LinearForms forms_;
  Remarks& remarks_;
  std::set<InstId> tested_;
  std::set<InstId> written_;  ///< What the region's own walk has yet to pass over.
  bool is_fallback_ = false;
  std::int64_t room_ = kMaxCopiedSize;
};

}  // namespace

void test_indices(Module& module, Remarks& remarks) {
  if (module.functions.size() == 1 && module.kernel().contains(Function::kBody, may_fail)) {
    module.kernel() = IndexTester(module, remarks).run();
  }
}

}  // namespace cudapy::ir
