#include "ir/derive/reverse_plan.h"

#include <algorithm>

#include "ir/analysis/flow.h"
#include "ir/derive/inlining.h"
#include "ir/derive/partials.h"
#include "ir/derive/single_exits.h"

namespace cudapy::ir {
namespace {

constexpr int kDeepestSaved = 6;

bool is_barrier(Op op) {
  return op == Op::Barrier || op == Op::BarrierReduce || op == Op::GridBarrier || op == Op::WarpBarrier;
}

bool is_unpredictable(const Inst& inst) { return is_atomic(inst.op) || inst.op == Op::Asm; }

bool may_call_unpredictably(const Module& module, const Inst& call) {
  return std::ranges::any_of(reachable_functions(module, call.attribute), [&](std::int64_t function) {
    return module.functions[function].contains(Function::kBody, is_unpredictable);
  });
}

}  // namespace

ReversePlan::ReversePlan(const Primal& primal, Entry entry)
    : primal_(primal),
      code_(primal.code),
      entry_(entry),
      has_work_(code_.insts.size()),
      is_recomputed_(code_.insts.size()),
      sweep_(primal) {
  code_.walk(Function::kBody, [&](InstId id, const Inst& inst) {
    if (acts_in_reverse(inst) || primal.overwritten.contains(id)) {
      for (; id && !has_work(id); id = primal.nesting.parent(id)) {
        has_work_[id.index] = true;
      }
    }
  });
  Needs needs;
  collect(statements_of(code_, Function::kBody), needs);
  Needs none;
  frames_[{}].saved = resolve({}, false, std::move(needs), none);
  for (const ValueId result : code_.exit_of(Function::kBody).operands) {
    sweep_.need(result);
  }
  for (const auto& [loop, frame] : frames_) {
    for (const ValueId saved : frame.replay ? Values() : frame.saved) {
      sweep_.need(saved);
    }
  }
  complete(sweep_);
  refuse_unfaithful_sweep();
}

bool ReversePlan::acts_in_reverse(const Inst& inst) const {
  const Activity& activity = primal_.activity;
  const auto is_active_float = [&](ValueId value) {
    return is_float(code_.type_of(value)) && activity.is_active(value);
  };
  switch (inst.op) {
    case Op::Store:
      return activity.changes_shadow(inst);
    case Op::Atomic:
      return activity.is_active(inst.operands[0]) && is_active_float(inst.operands[2]);
    case Op::Renew:
      return activity.memory_is_active(activity.memories().of_allocation(inst.attribute));
    default:
      return is_barrier(inst.op) || std::ranges::any_of(inst.results, is_active_float);
  }
}

bool ReversePlan::collect(std::span<const InstId> insts, Needs& needs) {
  bool has_stack = false;
  for (const InstId id : insts) {
    const Inst& inst = code_[id];
    if (!has_work(id)) {
      continue;
    }
    if (is_loop(inst.op)) {
      has_stack |= collect_loop(id, needs);
    } else if (inst.op == Op::If) {
      needs.insert(inst.operands[0]);
      for (const RegionId arm : inst.regions) {
        has_stack |= collect(statements_of(code_, arm), needs);
      }
    } else {
      collect_plain(inst, needs);
      if (primal_.overwritten.contains(id)) {
        needs.insert({inst.moved_value(), primal_.overwritten.at(id)});
      }
    }
  }
  return has_stack;
}

void ReversePlan::collect_plain(const Inst& inst, Needs& needs) const {
  if (info(inst.op).shape == Shape::Memory) {
    needs.insert({inst.operands[0], inst.operands[1]});
  } else if (inst.op == Op::Shuffle) {
    needs.insert({inst.operands[0], inst.operands[2]});
  } else if (inst.op == Op::WarpBarrier) {
    needs.insert(inst.operands[0]);
  } else if (is_pure(inst.op)) {
    for (std::size_t position = 0; position < inst.operands.size(); ++position) {
      if (primal_.activity.is_active(inst.operands[position]) && has_partial(inst, position)) {
        std::ranges::copy(needs_of_partial(code_, inst, position), std::inserter(needs, needs.end()));
      }
    }
  }
}

bool ReversePlan::collect_loop(InstId loop, Needs& outer) {
  const LoopParts parts(code_, loop);
  outer.insert(parts.bounds.begin(), parts.bounds.end());
  // What a call gives may be differentiated again, which the slopes' tests for 0 would spoil.
  if (std::optional<SlopePlan> plan =
          entry_ == Entry::Launch ? plan_slopes(primal_, loop, has_work_) : std::nullopt) {
    outer.insert(plan->slice.inputs().begin(), plan->slice.inputs().end());
    note_repeats(plan->slice.insts());
    frames_[loop].slopes = std::move(plan);
    return false;
  }
  if (parts.stop) {
    outer.insert(parts.results.front());
  }
  Needs needs;
  bool has_stack = collect(parts.body, needs);
  Slice whole(primal_, loop, Slice::Reach::Loop);
  for (const ValueId value : needs) {
    whole.need(value);
  }
  has_stack |=
      !std::ranges::all_of(whole.insts(), [&](InstId id) { return primal_.is_repeatable(id, loop); });

  Frame& frame = frames_[loop];
  frame.saved = resolve(loop, has_stack, std::move(needs), outer);
  if (has_stack) {
    if (!frame.saved.empty()) {
      stacked_.push_back(loop);
    }
    return true;
  }
  Replay& replay = frame.replay.emplace(
      Replay{{primal_, loop, Slice::Reach::Iteration}, {primal_, loop, Slice::Reach::Loop}});
  for (const ValueId saved : frame.saved) {
    replay.iteration.need(saved);
  }
  for (const ValueId carried : parts.carried.subspan(1)) {
    if (replay.iteration.has(carried)) {
      replay.advance.need(carried);
    }
  }
  for (const Slice* slice : {&replay.iteration, &replay.advance}) {
    outer.insert(slice->inputs().begin(), slice->inputs().end());
    note_repeats(slice->insts());
  }
  return false;
}

Values ReversePlan::resolve(InstId loop, bool has_stack, Needs needs, Needs& outer) {
  const Values counts =
      loop ? Values{LoopParts(code_, loop).counter, LoopParts(code_, loop).ordinal} : Values();
  Values saved;
  for (Values pending(needs.begin(), needs.end()); !pending.empty();) {
    const ValueId value = pending.back();
    pending.pop_back();
    const InstId maker = code_[value].definition;
    if (!maker || std::ranges::count(counts, value) != 0) {
      continue;
    }
    if (primal_.loop_of(value) != loop) {
      outer.insert(value);
    } else if (is_worth_recomputing(maker, loop, has_stack)) {
      is_recomputed_[maker.index] = true;
      note_repeats({&maker, 1});
      std::ranges::copy_if(code_[maker].operands, std::back_inserter(pending),
                           [&](ValueId operand) { return needs.insert(operand).second; });
    } else {
      saved.push_back(value);
    }
  }
  return saved;
}

/// Without a stack, saving takes only a register. Integers are computed again even so, since checks and
/// addresses are understood by their formulas. A saved value is handed out of each `if` around it, which in a
/// long chain of guards would take code as the square of its length.
bool ReversePlan::is_worth_recomputing(InstId id, InstId loop, bool has_stack) const {
  const Inst& inst = code_[id];
  if (!inst.regions.empty() || !primal_.is_repeatable(id, loop)) {
    return false;
  }
  int depth = 0;
  for (InstId around = primal_.nesting.parent(id); around != loop && depth <= kDeepestSaved;
       around = primal_.nesting.parent(around)) {
    ++depth;
  }
  return has_stack || depth > kDeepestSaved ||
         (inst.op != Op::Load && std::ranges::none_of(inst.operands, [&](ValueId operand) {
            return is_float(code_.type_of(operand));
          }));
}

/// The sweep must leave memory as the loads that are repeated found it.
void ReversePlan::note_repeats(std::span<const InstId> insts) {
  for (const InstId id : insts) {
    for (const InstId write : code_[id].op == Op::Load ? primal_.writes_before(id) : std::vector<InstId>()) {
      sweep_.need(write);
    }
  }
}

/// Adds what ends a thread, since later code counts on it, and the barriers that order the sweep's writes.
void ReversePlan::complete(Slice& sweep) const {
  for (const InstId id : statements_of(code_, Function::kBody)) {
    const auto add_ending = [&](InstId inner, const Inst& inst) {
      const bool has_effect = entry_ == Entry::Call && (inst.op == Op::Print || inst.op == Op::Index);
      if (inst.op == Op::Check || inst.op == Op::Fail || inst.op == Op::Return || has_effect) {
        sweep.need(inner);
      }
    };
    add_ending(id, code_[id]);
    for (const RegionId region : code_[id].regions) {
      code_.walk(region, add_ending);
    }
  }
  const bool writes_publicly = std::ranges::any_of(sweep.insts(), [&](InstId id) {
    return has(code_[id].op, Effect::Writes) && std::ranges::any_of(code_[id].operands, [&](ValueId operand) {
             return code_.type_of(operand) == Type::Ptr && primal_.activity.memories().may_be_public(operand);
           });
  });
  code_.walk(Function::kBody, [&](InstId id, const Inst& inst) {
    if (writes_publicly && is_barrier(inst.op)) {
      sweep.need(id);
    }
  });
}

Slice ReversePlan::counting_sweep() const {
  Slice sweep(primal_);
  for (const InstId loop : stacked_) {
    sweep.need(loop);
    sweep.need(code_[primal_.outermost_loop(loop)].result());
  }
  complete(sweep);
  return sweep;
}

void ReversePlan::refuse_unfaithful_sweep() const {
  const Module& module = primal_.module;
  code_.walk(Function::kBody, [&](InstId id, const Inst& inst) {
    const auto refuse = [&](std::string_view what) { throw refusal(module, inst.location, what); };
    if ((is_atomic(inst.op) && sweep_.has(inst.result())) ||
        (inst.op == Op::Call && sweep_.has(id) && may_call_unpredictably(module, inst))) {
      refuse(
          "in reverse mode where the result of an atomic operation decides what happens, since it may differ "
          "when the launch is retraced; store that result in an earlier launch, and read it here");
    }
    if (inst.op == Op::Asm && sweep_.has(id)) {
      refuse(
          "in reverse mode where inline PTX decides what happens, since it may differ when the launch is "
          "retraced; store its result in an earlier launch, and read it here");
    }
    if (sweep_.has(id) && has(inst.op, Effect::Writes) && info(inst.op).shape == Shape::Memory &&
        primal_.activity.memories().origins(inst.operands[0]).loaded) {
      refuse("in reverse mode where a row of a ragged array is written and read back; use a plain array");
    }
    if (waits(id, inst) && primal_.shares_memory()) {
      refuse(
          "in reverse mode where threads hand each other memory by a lock or a fence; use atomic additions, "
          "a "
          "barrier, or separate launches");
    }
  });
}

/// Whether a thread may order itself after another with it, other than at a barrier.
bool ReversePlan::waits(InstId id, const Inst& inst) const {
  if (inst.op != Op::Loop) {
    return inst.op == Op::Fence || inst.op == Op::Sleep;
  }
  Slice exit(primal_, id, Slice::Reach::Loop);
  exit.need(LoopParts(code_, id).stop);
  return std::ranges::any_of(exit.insts(), [&](InstId inner) { return is_unpredictable(code_[inner]); });
}

}  // namespace cudapy::ir
