#include "codegen/host/host_target.h"

#include <algorithm>
#include <utility>

#include "codegen/emit/support.h"
#include "codegen/host/loops/vector_loop.h"
#include "codegen/host/math.h"
#include "codegen/host/resumable.h"
#include "ir/analysis/waiting.h"
#include "ir/core_copies.h"
#include "ir/ptx_modules.h"

namespace cudapy::codegen::host {

using ir::Op;
using llvm::Value;

std::unordered_set<const ir::Inst*> find_spinning_loops(const ir::Module& module) {
  const auto spins = [](const ir::Inst& inst) {
    return (ir::has(inst.op, ir::Effect::Communicates) && !ir::has(inst.op, ir::Effect::Converges)) ||
           inst.op == Op::Call;
  };
  std::unordered_set<const ir::Inst*> loops;
  for (const ir::Function& function : module.functions) {
    for (const ir::InstId loop : ir::find_waiting_loops(module, function)) {
      if (function.contains(function[loop].regions[0], spins)) {
        loops.insert(&function[loop]);
      }
    }
  }
  return loops;
}

HostTarget::HostTarget(Unit& unit, const ir::Target& target, int lanes)
    : unit_(unit),
      builder_(unit.builder()),
      device_(target),
      lanes_(lanes),
      shared_(unit.source()),
      origins_(unit.source()),
      spinning_loops_(find_spinning_loops(unit.source())) {
  for (const ir::Inst* inst : number_instructions(unit.source())) {
    numbers_.emplace(inst, static_cast<std::int32_t>(numbers_.size()));
  }
  if (target.sanitize) {
    watches_ = plan_watches(unit.source(), origins_);
  }
}

Value* HostTarget::launch_word(std::size_t offset, int index) {
  Value* word = Fields(builder_, strand().pointer(offsetof(Strand, launch))).word(offset, index);
  llvm::cast<llvm::LoadInst>(word)->setMetadata(llvm::LLVMContext::MD_invariant_load,
                                                llvm::MDNode::get(unit_.context(), {}));
  return word;
}

Value* HostTarget::query_word(Op op, int axis) {
  const std::optional<Dim3>& block = unit_.source().schedule.block;
  switch (op) {
    case Op::ThreadIdx:
      return strand().word(offsetof(Strand, thread), axis);
    case Op::BlockIdx:
      return strand().word(offsetof(Strand, block), axis);
    case Op::GlobalIdx:
      return strand().word(offsetof(Strand, global), axis);
    case Op::BlockDim:
      return block ? builder_.getInt64((*block)[axis]) : launch_word(offsetof(LaunchFrame, block), axis);
    case Op::GridDim:
      return launch_word(offsetof(LaunchFrame, grid), axis);
    case Op::GlobalSize:
      return builder_.CreateMul(query_word(Op::GridDim, axis), query_word(Op::BlockDim, axis));
    case Op::LaneId: {
      Value* linear = query_word(Op::ThreadIdx, 2);
      for (const int inner : {1, 0}) {
        linear = builder_.CreateMul(linear, query_word(Op::BlockDim, inner));
        linear = builder_.CreateAdd(linear, query_word(Op::ThreadIdx, inner));
      }
      return builder_.CreateAnd(linear, kWarpSize - 1);
    }
    default:
      return launch_word(offsetof(LaunchFrame, dynamic_shared_bytes));
  }
}

Value* HostTarget::query(Op op, int axis, llvm::Type* type) {
  return builder_.CreateTrunc(query_word(op, axis), type, "", /*IsNUW=*/true, /*IsNSW=*/true);
}

Value* HostTarget::shared_address(std::size_t allocation) {
  return builder_.CreatePtrAdd(strand().pointer(offsetof(Strand, shared)),
                               builder_.getInt64(shared_.offsets[allocation]));
}

Value* HostTarget::math(ir::MathFunction function, Operands operands) {
  return emit_math(unit_, function, operands);
}

void HostTarget::report_failure(std::int64_t site, Operands words) {
  report_lane_failure(site, words, builder_.getInt64(0));
}

void HostTarget::report_lane_failure(std::int64_t site, Operands words, Value* lane) {
  // The marked lifetime lets all the records of a function share one stack slot.
  llvm::Type* type = llvm::ArrayType::get(builder_.getInt64Ty(), sizeof(FailureRecord) / sizeof(ir::Word));
  Value* slot = stack_slot(builder_, type);
  builder_.CreateLifetimeStart(slot);
  const Fields record(builder_, slot);
  record.store(builder_.getInt64(site), offsetof(FailureRecord, site));
  for (int axis = 0; axis < 3; ++axis) {
    Value* first =
        std::cmp_less(axis, logical_thread_.size()) ? logical_thread_[axis] : query_word(Op::GlobalIdx, axis);
    record.store(axis == 0 ? builder_.CreateAdd(first, lane) : first, offsetof(FailureRecord, thread), axis);
  }
  for (std::size_t i = 0; i < words.size(); ++i) {
    record.store(words[i], offsetof(FailureRecord, values), i);
  }
  call_external(unit_, kFail.name, builder_.getVoidTy(), {owner(), slot})->addFnAttr(llvm::Attribute::Cold);
  builder_.CreateLifetimeEnd(slot);
  strand().store(builder_.getInt32(1), offsetof(Strand, aborted));
}

void HostTarget::print(std::int64_t site, Operands words) {
  Value* slot = stack_slot(builder_, llvm::ArrayType::get(builder_.getInt64Ty(), words.size()));
  for (std::size_t i = 0; i < words.size(); ++i) {
    Fields(builder_, slot).store(words[i], 0, i);
  }
  call_external(unit_, kPrint.name, builder_.getVoidTy(), {owner(), builder_.getInt64(site), slot});
}

Results HostTarget::effect(const ir::Function& function, const ir::Inst& inst, Operands operands) {
  switch (inst.op) {
    case Op::Asm:
      if (ir::is_ptx_module(unit_.source().snippets[inst.attribute].text)) {
        return {};
      }
      throw ir::compile_error(unit_.source(), inst.location,
                              "asm() and linked functions are PTX, which runs only on a GPU; launch this "
                              "kernel on a GPU, or write the operation in Python");
    case Op::Request:
      return request(function, inst, operands);
    case Op::Identify:
      logical_thread_.assign(operands.begin(), operands.end());
      return {};
    case Op::Sleep:
      return {};
    case Op::Fence:
      fence(inst, builder_.getTrue());
      return {};
    case Op::Renew:
      renew(inst, builder_.getTrue());
      return {};
    case Op::Barrier:
    case Op::GridBarrier:
      suspend(numbers_.at(&inst));
      return {};
    case Op::BarrierReduce:
      return {barrier(inst, operands[0], [&](Value* holds) { return holds; })};
    default:
      return ir::is_tile_instruction(inst.op) ? emulate(function, inst, operands)
                                              : warp_operation(function, inst, operands);
  }
}

Results HostTarget::emulate(const ir::Function& function, const ir::Inst& inst, Operands operands) {
  const std::size_t count = std::max(operands.size(), inst.results.size());
  Value* slot = stack_slot(builder_, llvm::ArrayType::get(builder_.getInt64Ty(), count));
  const Fields words(builder_, slot);
  for (std::size_t i = 0; i < operands.size(); ++i) {
    words.store(to_word(builder_, operands[i], function.type_of(inst.operands[i])), 0, i);
  }
  strand().store(builder_.getInt32(ir::has(inst.op, ir::Effect::Converges) ? -1 : 0), offsetof(Strand, mask));
  strand().store(slot, offsetof(Strand, value));
  suspend(numbers_.at(&inst));
  Results results;
  for (const ir::ValueId result : inst.results) {
    results.push_back(from_word(builder_, words.word(0, results.size()), function.type_of(result)));
  }
  return results;
}

Results HostTarget::request(const ir::Function& function, const ir::Inst& inst, Operands words) {
  Value* slot = stack_slot(builder_, llvm::ArrayType::get(builder_.getInt64Ty(), words.size() + 1));
  const Fields fields(builder_, slot);
  for (std::size_t i = 0; i < words.size(); ++i) {
    fields.store(words[i], 0, i);
  }
  Value* is_over = builder_.CreateIsNotNull(
      call_external(unit_, kRequest.name, builder_.getInt32Ty(),
                    {owner(), builder_.getInt64(inst.attribute), slot, builder_.getInt64(words.size())}));
  if_rarely(builder_, is_over, [&] { strand().store(builder_.getInt32(1), offsetof(Strand, aborted)); });
  Results results;
  if (!inst.results.empty()) {
    const ir::Type type = function.type_of(inst.result());
    results.push_back(type == ir::Type::Ptr ? fields.pointer(0) : from_word(builder_, fields.word(0), type));
  }
  results.push_back(is_over);
  return results;
}

void HostTarget::tell_sanitizer(std::string_view hook, const ir::Inst& inst, Operands details, Value* mask) {
  Results arguments{strand_, builder_.getInt64(numbers_.at(&inst))};
  llvm::append_range(arguments, details);
  arguments.push_back(builder_.CreateZExt(mask, builder_.getInt32Ty()));
  call_external(unit_, hook, builder_.getVoidTy(), arguments);
}

void HostTarget::fence(const ir::Inst& inst, Value* mask) {
  if (device_.sanitize) {
    tell_sanitizer(kFence.name, inst, {}, mask);
    return;
  }
  // A block never leaves its operating-system thread.
  const bool in_block = inst.attribute_as<ir::FenceScope>() == ir::FenceScope::Block;
  builder_.CreateFence(llvm::AtomicOrdering::SequentiallyConsistent,
                       in_block ? llvm::SyncScope::SingleThread : llvm::SyncScope::System);
}

void HostTarget::renew(const ir::Inst& inst, Value* mask) {
  if (device_.sanitize) {
    tell_sanitizer(kRenew.name, inst, {}, mask);
  }
}

Value* HostTarget::barrier(const ir::Inst& inst, Value* condition, llvm::function_ref<Value*(Value*)> count) {
  const auto reduction = inst.attribute_as<ir::BarrierReduction>();
  Value* counted = count(reduction == ir::BarrierReduction::And ? builder_.CreateNot(condition) : condition);
  strand().store(builder_.CreateZExt(counted, builder_.getInt64Ty()), offsetof(Strand, value));
  suspend(numbers_.at(&inst));
  Value* sum = strand().word(offsetof(Strand, value));
  if (reduction != ir::BarrierReduction::Count) {
    sum = reduction == ir::BarrierReduction::And ? builder_.CreateIsNull(sum) : builder_.CreateIsNotNull(sum);
  }
  return builder_.CreateZExtOrTrunc(sum, builder_.getInt32Ty());
}

Results HostTarget::warp_operation(const ir::Function& function, const ir::Inst& inst, Operands operands) {
  if (!operands.empty()) {
    strand().store(operands[0], offsetof(Strand, mask));
  }
  if (operands.size() > 1) {
    strand().store(to_word(builder_, operands[1], function.type_of(inst.operands[1])),
                   offsetof(Strand, value));
  }
  if (operands.size() > 2) {
    strand().store(operands[2], offsetof(Strand, lane));
  }
  suspend(numbers_.at(&inst));
  if (inst.results.empty()) {
    return {};
  }
  return {from_word(builder_, strand().word(offsetof(Strand, value)), function.type_of(inst.result()))};
}

void HostTarget::suspend(std::int32_t stop) {
  strand().store(builder_.getInt32(stop), offsetof(Strand, stop));
  mark_suspension(unit_);
  suspends_ = true;
}

Value* HostTarget::spend(Value* steps) {
  Value* left = builder_.CreateSub(strand().word(offsetof(Strand, budget)), steps);
  strand().store(left, offsetof(Strand, budget));
  const auto checkpoint = [&] {
    strand().store(builder_.getInt64(kBudget), offsetof(Strand, budget));
    llvm::CallInst* over = call_external(unit_, kCheckpoint.name, builder_.getInt32Ty(), {owner()});
    over->setOnlyAccessesInaccessibleMemory();
    over->addFnAttr(llvm::Attribute::Cold);
    Value* is_over = builder_.CreateIsNotNull(over);
    if_rarely(builder_, is_over, [&] { strand().store(builder_.getInt32(1), offsetof(Strand, aborted)); });
    return is_over;
  };
  return usually(builder_, builder_.CreateIsNotNeg(left), [&] { return builder_.getFalse(); }, checkpoint);
}

std::unique_ptr<Shortcut> HostTarget::find_shortcut(const ir::Function& function, ir::InstId loop) {
  // The sanitizer must see each access, and a kernel that sleeps may be polling.
  if (device_.sanitize || unit_.traits().sleeps) {
    return nullptr;
  }
  std::optional<LoopPlan> plan = plan_loop(unit_.source(), function, loop).plan;
  return plan ? make_vector_loop(unit_, *this, std::move(*plan)) : nullptr;
}

void HostTarget::before_repeating(const ir::Inst& loop) {
  if (spinning_loops_.contains(&loop)) {
    suspend(Strand::kYielded);
  }
}

void HostTarget::observe(const ir::Function& /*function*/, const ir::Inst& access, Value* address) {
  if (lanes_ == 1 && watches(access)) {
    observe_spaced(access, address, 0, builder_.getTrue());
  }
}

void HostTarget::when_watched(const ir::Inst& access, llvm::function_ref<void(std::string_view)> tell) {
  const Watch watch = watches_.at(&access);
  if (watch == Watch::Always) {
    tell(kAccess.name);
    return;
  }
  const bool is_shared = watch == Watch::WhileSharedIsUnset;
  Value* is_set = strand().load(
      builder_.getInt32Ty(), is_shared ? offsetof(Strand, shared_is_set) : offsetof(Strand, locals_are_set));
  if_rarely(builder_, builder_.CreateIsNull(is_set), [&] { tell(kQuietAccess.name); });
}

void HostTarget::observe_spaced(const ir::Inst& access, Value* first, std::int64_t step, Value* mask) {
  when_watched(access, [&](std::string_view hook) {
    Value* none = llvm::ConstantPointerNull::get(builder_.getPtrTy());
    tell_sanitizer(hook, access, {none, first, builder_.getInt64(step)}, mask);
  });
}

void HostTarget::observe_scattered(const ir::Inst& access, llvm::function_ref<Value*()> addresses,
                                   Value* mask) {
  when_watched(access, [&](std::string_view hook) {
    Value* all = addresses();
    Value* slot = stack_slot(builder_, all->getType());
    builder_.CreateLifetimeStart(slot);
    builder_.CreateStore(all, slot);
    Value* none = llvm::ConstantPointerNull::get(builder_.getPtrTy());
    tell_sanitizer(hook, access, {slot, none, builder_.getInt64(0)}, mask);
    builder_.CreateLifetimeEnd(slot);
  });
}

void HostTarget::observe_return(const ir::Inst& exit) {
  if (device_.sanitize && &exit == &unit_.source().kernel().exit_of(ir::Function::kBody)) {
    strand().store(builder_.getInt32(1), offsetof(Strand, ran_off_end));
  }
}

void HostTarget::observe_local(std::size_t allocation, Value* address) {
  if (lanes_ == 1) {
    observe_local_copies(allocation, address, 1);
  }
}

void HostTarget::observe_local_copies(std::size_t allocation, Value* address, std::int64_t grain) {
  if (device_.sanitize) {
    call_external(unit_, kLocal.name, builder_.getVoidTy(),
                  {strand_, builder_.getInt64(allocation), address, builder_.getInt64(grain)});
  }
}

void HostTarget::observe_meeting(const ir::Inst& inst, Value* named, Value* mask) {
  if (device_.sanitize) {
    tell_sanitizer(kGangMeeting.name, inst, named, mask);
  }
}

void HostTarget::observe_presence(Value* mask) {
  if (device_.sanitize) {
    strand().store(builder_.CreateZExt(mask, builder_.getInt32Ty()), offsetof(Strand, present));
  }
}

Value* HostTarget::is_uncontended(const ir::Function& function, ir::ValueId pointer, Value* /*address*/) {
  const ir::Origins& origins = origins_.of(pointer, &function - unit_.source().functions.data());
  const bool are_own = std::ranges::all_of(origins.params, [&](std::uint32_t param) {
    return unit_.source().params[param].name == ir::kCoreCopies;
  });
  return unit_.builder().getInt1(are_own && !origins.loaded &&
                                 !(origins.params.empty() && origins.allocations.empty()));
}

}  // namespace cudapy::codegen::host
