#include "frontend/jit/staleness.h"

#include <algorithm>
#include <ranges>
#include <set>
#include <span>
#include <utility>

namespace cudapy::lowering::jit {
namespace {

using ir::Inst;
using ir::Op;
using ir::ValueId;

/// The instructions from some point on, and which of their pointers may lead to memory from before it.
class RecentCode {
 public:
  RecentCode(Code& code, std::size_t born)
      : function_(code.function()), current_(code.region()), born_(born) {
    gather(ir::Function::kBody);
    std::ranges::reverse(insts_);
  }

  bool is_in_new_loop() const { return is_in_new_loop_; }

  bool writes_old_memory(const State& state) {
    for (std::size_t known = SIZE_MAX; std::exchange(known, old_.size()) != old_.size();) {
      for (const Inst* inst : insts_) {
        pass_on(*inst);
      }
    }
    return std::ranges::any_of(insts_, [&](const Inst* inst) {
      if (is_filling(state, *inst)) {
        return false;
      }
      if (inst->op != Op::Launch) {
        const bool writes = ir::has(inst->op, ir::Effect::Writes) && inst->op != Op::Request;
        return inst->op == Op::Call || (writes && takes_old_pointer(*inst));
      }
      const ir::Kernel& kernel = *state.kernels[inst->attribute];
      for (std::size_t i = 0; i < kernel.uses.size(); ++i) {
        if (kernel.uses[i] == ir::Use::Write && is_old_pointer(inst->operands[kernel.geometry_size() + i])) {
          return true;
        }
      }
      return false;
    });
  }

 private:
  /// Goes backwards, and gives whether the current place is within the region.
  bool gather(ir::RegionId region) {
    bool is_open = region == current_;
    for (const ir::InstId id : std::views::reverse(function_[region].insts)) {
      const Inst& inst = function_[id];
      for (const ir::RegionId inner : inst.regions) {
        if (gather(inner)) {
          is_open = true;
          is_in_new_loop_ |= id.index >= born_ && (inst.op == Op::For || inst.op == Op::Loop);
        }
      }
      if (id.index < born_) {
        break;
      }
      insts_.push_back(&inst);
    }
    return is_open;
  }

  bool is_filling(const State& state, const Inst& inst) const {
    const auto index = static_cast<std::size_t>(&inst - function_.insts.data());
    return state.context.unit->index == 0 && std::ranges::any_of(state.fillings, [&](const auto& range) {
             return range.first <= index && index < range.second;
           });
  }

  bool is_old_pointer(ValueId value) const {
    const ir::InstId definition = function_[value].definition;
    return function_.type_of(value) == ir::Type::Ptr &&
           (!definition || definition.index < born_ || old_.contains(value));
  }

  bool takes_old_pointer(const Inst& inst) const {
    return std::ranges::any_of(inst.operands, [&](ValueId value) { return is_old_pointer(value); });
  }

  void pass_on(const Inst& inst) {
    if (!takes_old_pointer(inst)) {
      return;
    }
    const Inst& receiver = inst.target ? function_[inst.target] : inst;
    old_.insert(receiver.results.begin(), receiver.results.end());
    for (const ir::RegionId region : receiver.regions) {
      old_.insert(function_[region].params.begin(), function_[region].params.end());
    }
  }

  const ir::Function& function_;
  ir::RegionId current_;
  std::size_t born_;
  std::vector<const Inst*> insts_;
  std::set<ValueId> old_;
  bool is_in_new_loop_ = false;
};

/// Follows the instructions from `born` on.
class Stretch {
 public:
  Stretch(Code& code, std::size_t born) : function_(code.function()), current_(code.region()), born_(born) {}

  bool leads_here(ir::RegionId region) const {
    std::span<const ir::InstId> insts = function_[region].insts;
    insts = {std::ranges::find_if(insts, [&](ir::InstId id) { return id.index >= born_; }), insts.end()};
    const auto passes = [&](ir::InstId id) { return is_passed(id, id); };
    if (region == current_) {
      return std::ranges::all_of(insts, passes);
    }
    return !insts.empty() && function_[insts.back()].op == Op::Scope &&
           std::ranges::all_of(insts.first(insts.size() - 1), passes) &&
           leads_here(function_[insts.back()].regions.front());
  }

 private:
  /// `id` lies within `outermost`, and no exit may leave that.
  bool is_passed(ir::InstId id, ir::InstId outermost) const {
    const Inst& inst = function_[id];
    if (inst.op == Op::Break) {
      return inst.target.index >= outermost.index;
    }
    if (inst.op != Op::If && inst.op != Op::Scope) {
      return ir::is_pure(inst.op) || inst.op == Op::Check || inst.op == Op::Index || inst.op == Op::Fail;
    }
    // A region that has no exit yet is waiting to leave a construct that is still open.
    return std::ranges::all_of(inst.regions, [&](ir::RegionId region) {
      const std::vector<ir::InstId>& insts = function_[region].insts;
      return !insts.empty() && ir::info(function_[insts.back()].op).shape == ir::Shape::Exit &&
             std::ranges::all_of(insts, [&](ir::InstId inner) { return is_passed(inner, outermost); });
    });
  }

  const ir::Function& function_;
  ir::RegionId current_;
  std::size_t born_;
};

}  // namespace

bool follows_directly(const State& state, std::size_t born, ir::RegionId region) {
  return Stretch(state.context.code(), born).leads_here(region);
}

bool is_stale(const State& state, std::size_t born) {
  RecentCode recent(state.context.code(), born);
  return recent.is_in_new_loop() || recent.writes_old_memory(state);
}

}  // namespace cudapy::lowering::jit
