#include "ir/passes/merge_accesses.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "ir/analysis/accesses.h"
#include "ir/analysis/alignment.h"
#include "ir/analysis/origins.h"
#include "ir/fold.h"

namespace cudapy::ir {
namespace {

/// Fits the offset field of an instruction.
constexpr std::int64_t kMaxDisplacement = std::int64_t{1} << 22;

/// An address, but for a constant.
struct Base {
  ValueId pointer;
  std::int64_t scale;
  std::vector<Linear::Term> terms;
  friend auto operator<=>(const Base&, const Base&) = default;
};

/// The first access at a base, whose offset the later ones use.
struct Anchor {
  ValueId offset;
  Hints hints;
  std::int64_t constant;
};

/// Accesses of one type at one base, with nothing between them that forbids moving them together.
struct Run {
  Base base;
  Type type;
  Op op;
  std::map<std::int64_t, InstId> members;  ///< By their constant, in bytes.
  std::set<std::int64_t> stored;           ///< The elements whose stores may come after a run of loads began.
};

class Merger {
 public:
  explicit Merger(Module& module)
      : module_(module),
        kernel_(module.kernel()),
        forms_(kernel_),
        alignments_(module),
        origins_(module),
        order_(kernel_.insts.size()),
        removed_(kernel_.insts.size()),
        replacements_(kernel_.values.size()) {}

  void run() {
    visit_region(Function::kBody);
    for (Region& region : kernel_.regions) {
      std::erase_if(region.insts, [&](InstId id) { return removed_[id.index]; });
    }
    for (Inst& inst : kernel_.insts) {
      for (ValueId& operand : inst.operands) {
        operand = replacements_[operand.index] ? replacements_[operand.index] : operand;
      }
    }
  }

 private:
  void visit_region(RegionId region) {
    std::vector<std::map<Base, Anchor>::iterator> own_anchors;
    for (const InstId id : kernel_[region].insts) {
      order_[id.index] = ++visited_;
      Inst& inst = kernel_[id];
      if (inst.op == Op::Load || inst.op == Op::Store) {
        const Linear& offset = forms_[inst.operands[1]];
        const Base base{inst.operands[0], inst.access.scale, offset.terms};
        const auto [anchor, is_new] =
            anchors_.try_emplace(base, Anchor{inst.operands[1], inst.hints, offset.constant});
        if (is_new) {
          own_anchors.push_back(anchor);
        }
        visit_access(id, base, anchor->second);
      } else if (!is_pure(inst.op) && inst.op != Op::Index && inst.op != Op::Identify) {
        close_if([](const Run&) { return true; });
        for (const RegionId inner : inst.regions) {
          visit_region(inner);
        }
      }
    }
    for (const auto anchor : own_anchors) {
      anchors_.erase(anchor);
    }
  }

  void visit_access(InstId id, const Base& base, const Anchor& anchor) {
    Inst& inst = kernel_[id];
    const Type type = kernel_.type_of(inst.moved_value());
    const Wide constant = forms_[inst.operands[1]].constant;
    const Wide moved = (constant - anchor.constant) * base.scale + inst.access.displacement;
    const bool joins = -kMaxDisplacement < moved && moved < kMaxDisplacement && type != Type::Ptr &&
                       inst.results.size() + inst.operands.size() == 3;
    const auto place = static_cast<std::int64_t>(constant * base.scale + inst.access.displacement);
    const auto is_own = [&](const Run& run) {
      return joins && run.op == inst.op && run.type == type && run.base == base;
    };
    const auto is_beside = [&](const Run& run) {
      return joins && run.type == type && run.base == base &&
             (place - run.members.begin()->first) % byte_size(type) == 0;
    };
    // Loads move up and stores down, so a load may come before a store of its element, but not after one.
    close_if([&](const Run& run) {
      if (!is_beside(run)) {
        return ((run.op == Op::Store || inst.op == Op::Store) &&
                may_alias(module_, origins_, run.base.pointer, base.pointer)) ||
               (is_own(run) && !run.stored.empty());
      }
      return run.op == Op::Store ? run.members.contains(place)
                                 : inst.op == Op::Load && run.stored.contains(place);
    });
    if (!joins) {
      return;
    }
    inst.operands[1] = anchor.offset;
    inst.hints = anchor.hints;
    inst.access.displacement = static_cast<std::int64_t>(moved);
    const auto own = std::ranges::find_if(runs_, is_own);
    Run& run = own != runs_.end() ? *own : runs_.emplace_back(Run{base, type, inst.op, {}});
    if (const auto [earlier, is_new] = run.members.try_emplace(place, id); !is_new) {
      replacements_[inst.result().index] = kernel_[earlier->second].result();
      removed_[id.index] = true;
    }
    const auto is_loads = [&](const Run& each) { return each.op == Op::Load && is_beside(each); };
    const auto is_stores = [&](const Run& each) { return each.op == Op::Store && is_beside(each); };
    const auto loads = std::ranges::find_if(runs_, is_loads);
    const auto stores = std::ranges::find_if(runs_, is_stores);
    if (loads != runs_.end() && stores != runs_.end()) {
      std::ranges::copy(std::views::keys(stores->members), std::inserter(loads->stored, loads->stored.end()));
    }
  }

  template <typename Predicate>
  void close_if(const Predicate& predicate) {
    std::erase_if(runs_, [&](const Run& run) {
      const bool closes = predicate(run);
      if (closes) {
        close(run);
      }
      return closes;
    });
  }

  void close(const Run& run) {
    const std::int64_t size = byte_size(run.type);
    const std::int64_t alignment = alignments_.of_address(run.base.pointer, run.base.terms, run.base.scale);
    for (std::int64_t width = alignment; width > size; width /= 2) {
      for (const auto& [place, first] : run.members) {
        std::vector<InstId> chunk;
        for (std::int64_t at = 0; at < width && place % width == 0; at += size) {
          const auto found = run.members.find(place + at);
          if (found != run.members.end() && is_single(found->second)) {
            chunk.push_back(found->second);
          }
        }
        if (static_cast<std::int64_t>(chunk.size()) * size == width) {
          join(chunk, width);
        }
      }
    }
  }

  bool is_single(InstId id) const {
    return !removed_[id.index] && kernel_[id].results.size() + kernel_[id].operands.size() == 3;
  }

  /// Loads move up to the first of them, and stores down to the last.
  void join(const std::vector<InstId>& chunk, std::int64_t width) {
    const auto [first, last] = std::ranges::minmax(chunk, {}, [&](InstId id) { return order_[id.index]; });
    Inst joined = kernel_[chunk.front()];
    const InstId home = joined.op == Op::Load ? first : last;
    joined.access.alignment = width;
    joined.results.clear();
    joined.operands.resize(2);
    for (const InstId id : chunk) {
      const Inst& member = kernel_[id];
      removed_[id.index] = id != home;
      if (member.op == Op::Load) {
        joined.results.push_back(member.result());
        kernel_[member.result()].definition = home;
      } else {
        joined.operands.push_back(member.operands.back());
      }
    }
    kernel_[home] = std::move(joined);
  }

  const Module& module_;
  Function& kernel_;
  LinearForms forms_;
  Alignments alignments_;
  OriginTable origins_;
  std::map<Base, Anchor> anchors_;
  std::vector<Run> runs_;
  std::vector<std::size_t> order_;
  std::size_t visited_ = 0;
  std::vector<bool> removed_;
  Values replacements_;
};

}  // namespace

void merge_accesses(Module& module) { Merger(module).run(); }

}  // namespace cudapy::ir
