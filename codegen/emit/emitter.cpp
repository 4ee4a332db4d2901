#include "codegen/emit/emitter.h"

#include <string>
#include <unordered_map>
#include <vector>

#include "codegen/emit/arithmetic.h"
#include "codegen/emit/memory.h"
#include "codegen/emit/range.h"
#include "codegen/emit/support.h"
#include "ir/analysis/flow.h"

namespace cudapy::codegen {
namespace {

using ir::Inst;
using ir::Op;
using llvm::Value;
using ValueIds = std::span<const ir::ValueId>;

/// The LLVM functions of a module, declared as calls to them are met. A helper returns a struct: whether the
/// thread has ended, then its results.
class Functions {
 public:
  Functions(Unit& unit, Target& target)
      : unit_(unit), target_(target), declared_(unit.source().functions.size()) {}

  llvm::Function* get(std::size_t index) {
    if (declared_[index] == nullptr) {
      const Builder::InsertPointGuard restore(unit_.builder());
      declared_[index] = unit_.begin_function(type_of(index), "_cudapy_function_" + std::to_string(index));
      pending_.push_back(index);
    }
    return declared_[index];
  }

  /// A function that is declared but still has no body.
  std::optional<std::size_t> next_pending() {
    return defined_ < pending_.size() ? std::optional(pending_[defined_++]) : std::nullopt;
  }

 private:
  llvm::FunctionType* type_of(std::size_t index) const {
    const ir::Function& function = unit_.source().functions[index];
    std::vector<llvm::Type*> params;
    for (const ir::ValueId param : function.params()) {
      params.push_back(value_type(unit_.context(), function.type_of(param)));
    }
    llvm::append_range(params, target_.context_types());
    std::vector<llvm::Type*> results{unit_.builder().getInt1Ty()};
    for (const ir::Type type : function.result_types) {
      results.push_back(value_type(unit_.context(), type));
    }
    llvm::Type* returned =
        index == 0 ? unit_.builder().getVoidTy() : llvm::StructType::get(unit_.context(), results);
    return llvm::FunctionType::get(returned, params, /*isVarArg=*/false);
  }

  Unit& unit_;
  Target& target_;
  std::vector<llvm::Function*> declared_;
  std::vector<std::size_t> pending_;
  std::size_t defined_ = 0;
};

/// A block where paths meet, with a phi for each value that they bring.
struct Join {
  llvm::BasicBlock* block = nullptr;
  llvm::SmallVector<llvm::PHINode*, 4> phis;
};

class FunctionEmitter {
 public:
  FunctionEmitter(Unit& unit, Target& target, Functions& functions, std::size_t index)
      : unit_(unit),
        builder_(unit.builder()),
        target_(target),
        functions_(functions),
        source_(unit.source().functions[index]),
        function_(*functions.get(index)),
        arithmetic_(unit, target, Arithmetic::Lanes::AllActive),
        memory_(unit, target, arithmetic_),
        values_(source_.values.size()) {}

  void run() {
    unit_.resume_function(function_);
    for (llvm::Argument& argument : function_.args()) {
      if (argument.getArgNo() < source_.params().size()) {
        values_[source_.params()[argument.getArgNo()].index] = &argument;
      } else {
        context_.push_back(&argument);
      }
    }
    target_.begin_function(context_);
    source_.walk(ir::Function::kBody, [&](ir::InstId, const Inst& inst) {
      if (inst.op == Op::Address && !allocations_.contains(inst.attribute)) {
        allocations_[inst.attribute] = memory_.allocate(inst.attribute);
      }
    });
    emit_region(ir::Function::kBody);
  }

 private:
  // Values. An i64 is held in the width that it was computed in, and resized for each user.

  llvm::Type* type_for(ir::ValueId id, bool narrow) const {
    const ir::Type type = source_.type_of(id);
    return value_type(unit_.context(), type == ir::Type::I64 && narrow ? ir::Type::I32 : type);
  }

  Value* get(ir::ValueId id, llvm::Type* type, ir::Hints hints = {}) {
    Value* held = values_[id.index];
    if (held->getType() == type) {
      return held;
    }
    return hints.natural && type->isIntegerTy(64) ? builder_.CreateZExt(held, type, "", /*IsNonNeg=*/true)
                                                  : builder_.CreateSExtOrTrunc(held, type);
  }

  Results get_all(ValueIds ids) {
    Results values;
    for (const ir::ValueId id : ids) {
      values.push_back(get(id, type_for(id, false)));
    }
    return values;
  }

  Value* operand(const Inst& inst, std::size_t index) {
    const ir::ValueId id = inst.operands[index];
    return get(id, type_for(id, computes_narrow(inst)), inst.op == Op::For ? ir::Hints{} : inst.hints);
  }

  Results words(ValueIds ids) {
    Results values;
    for (const ir::ValueId id : ids) {
      values.push_back(to_word(builder_, values_[id.index], source_.type_of(id)));
    }
    return values;
  }

  void define(ValueIds ids, Operands values) {
    for (std::size_t i = 0; i < ids.size(); ++i) {
      values_[ids[i].index] = values[i];
    }
  }

  // Instructions.

  void emit_region(ir::RegionId region) {
    for (const ir::InstId id : source_[region].insts) {
      const Inst& inst = source_[id];
      unit_.set_location(inst.location);
      switch (ir::info(inst.op).shape) {
        case ir::Shape::Construct:
          emit_construct(id);
          break;
        case ir::Shape::Exit:
          emit_exit(inst);
          break;
        case ir::Shape::Memory:
          define(inst.results, emit_access(inst));
          break;
        default:
          define(inst.results, ir::is_pure(inst.op) ? Results{emit_pure(inst)} : emit_effect(inst));
      }
    }
  }

  Value* emit_pure(const Inst& inst) {
    if (inst.op == Op::Const) {
      return constant(unit_.context(), source_.type_of(inst.result()), inst.attribute);
    }
    if (inst.op == Op::Address) {
      return allocations_.at(inst.attribute);
    }
    if (ir::info(inst.op).shape == ir::Shape::Query) {
      return target_.query(inst.op, static_cast<int>(inst.attribute),
                           type_for(inst.result(), inst.hints.narrow));
    }
    Results operands;
    for (std::size_t i = 0; i < inst.operands.size(); ++i) {
      operands.push_back(operand(inst, i));
    }
    const bool divides =
        (inst.op == Op::FloorDiv || inst.op == Op::Mod) && !source_.constant(inst.operands[1]);
    return divides && is_gpu() && operands[0]->getType()->isIntegerTy(64)
               ? divide_wide(inst, operands)
               : arithmetic_.compute(source_, inst, operands);
  }

  bool is_gpu() const { return unit_.module().getTargetTriple().isNVPTX(); }

  /// Most numbers are small and positive, and then need neither 64 bits nor a correction for their signs.
  Value* divide_wide(const Inst& inst, Operands operands) {
    Value* left = builder_.CreateTrunc(operands[0], builder_.getInt32Ty());
    Value* right = builder_.CreateTrunc(operands[1], builder_.getInt32Ty());
    Value* upper = builder_.CreateLShr(builder_.CreateOr(operands[0], operands[1]), 32);
    const auto in_32_bits = [&] {
      return builder_.CreateZExt(
          inst.op == Op::Mod ? builder_.CreateURem(left, right) : builder_.CreateUDiv(left, right),
          builder_.getInt64Ty());
    };
    return usually(builder_,
                   builder_.CreateAnd(builder_.CreateIsNull(upper), builder_.CreateIsNotNull(right)),
                   in_32_bits, [&] { return arithmetic_.compute(source_, inst, operands); });
  }

  Results emit_access(const Inst& inst) {
    Value* offset = operand(inst, 1);
    if (inst.hints.natural) {
      offset = builder_.CreateZExt(offset, builder_.getInt64Ty(), "", /*IsNonNeg=*/true);
    }
    Value* address = memory_.address(operand(inst, 0), offset, inst.access);
    return memory_.access(source_, inst, address, get_all(ValueIds(inst.operands).subspan(2)));
  }

  Results emit_effect(const Inst& inst) {
    switch (inst.op) {
      case Op::Index:
        return {emit_index(inst)};
      case Op::Call:
        return emit_call(inst);
      case Op::Check:
        if_rarely(builder_, builder_.CreateNot(operand(inst, 0)),
                  [&] { fail(inst, ValueIds(inst.operands).subspan(1)); });
        return {};
      case Op::Poll:
        end_thread_if(target_.poll());
        return {};
      case Op::Request: {
        Results results = target_.effect(source_, inst, words(inst.operands));
        end_thread_if(results.back());
        results.pop_back();
        return results;
      }
      case Op::Print:
        target_.print(inst.attribute, words(inst.operands));
        return {};
      default:
        return target_.effect(source_, inst, get_all(inst.operands));
    }
  }

  Value* emit_index(const Inst& inst) {
    Value* index = operand(inst, 0);
    Value* extent = operand(inst, 1);
    const auto report = [&] { fail(inst, inst.operands); };
    // In 32 bits a GPU wraps with one instruction, which costs less than parting and joining its threads.
    if (inst.hints.narrow && !inst.hints.natural && is_gpu()) {
      Value* wrapped =
          builder_.CreateBinaryIntrinsic(llvm::Intrinsic::umin, index, builder_.CreateAdd(index, extent));
      if (inst.attribute != ir::kNoSite) {
        if_rarely(builder_, builder_.CreateICmpUGE(wrapped, extent), report);
      }
      return wrapped;
    }
    if (inst.attribute == ir::kNoSite) {
      return inst.hints.natural ? index
                                : builder_.CreateSelect(builder_.CreateIsNeg(index),
                                                        builder_.CreateAdd(index, extent), index);
    }
    if (inst.hints.natural) {
      if_rarely(builder_, builder_.CreateICmpUGE(index, extent), report);
      return index;
    }
    const auto from_end = [&] {
      Value* wrapped = builder_.CreateAdd(index, extent);
      if_rarely(builder_, builder_.CreateICmpUGE(wrapped, extent), report);
      return wrapped;
    };
    return usually(builder_, builder_.CreateICmpULT(index, extent), [&] { return index; }, from_end);
  }

  Results emit_call(const Inst& inst) {
    end_thread_if(target_.spend(builder_.getInt64(1)));
    Results arguments = get_all(inst.operands);
    arguments.append(context_);
    Value* returned = builder_.CreateCall(functions_.get(inst.attribute), arguments);
    end_thread_if(builder_.CreateExtractValue(returned, 0));
    Results results;
    for (unsigned i = 0; i < inst.results.size(); ++i) {
      results.push_back(builder_.CreateExtractValue(returned, i + 1));
    }
    return results;
  }

  // Leaving the function.

  void emit_return(Value* ended, Operands results) {
    if (function_.getReturnType()->isVoidTy()) {
      builder_.CreateRetVoid();
      return;
    }
    Value* returned =
        builder_.CreateInsertValue(llvm::Constant::getNullValue(function_.getReturnType()), ended, 0);
    for (unsigned i = 0; i < results.size(); ++i) {
      returned = builder_.CreateInsertValue(returned, results[i], i + 1);
    }
    builder_.CreateRet(returned);
  }

  void end_thread_if(Value* condition) {
    if (condition != nullptr) {
      if_rarely(builder_, condition, [&] { emit_return(builder_.getTrue(), {}); });
    }
  }

  void fail(const Inst& inst, ValueIds values) {
    target_.report_failure(inst.attribute, words(values));
    emit_return(builder_.getTrue(), {});
  }

  // Control flow.

  Join make_join(ValueIds values, const llvm::Twine& name) {
    Join join{new_block(builder_, name), {}};
    for (const ir::ValueId id : values) {
      join.phis.push_back(llvm::PHINode::Create(type_for(id, source_[id].narrow), 2, "", join.block));
    }
    return join;
  }

  /// Records what the current block brings to `join`, before it branches there.
  void bring(const Join& join, ValueIds values) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      join.phis[i]->addIncoming(get(values[i], join.phis[i]->getType()), builder_.GetInsertBlock());
    }
  }

  void jump(const Join& join, ValueIds values) {
    bring(join, values);
    builder_.CreateBr(join.block);
  }

  void enter(const Join& join, ValueIds values) {
    join.block->moveAfter(&function_.back());
    builder_.SetInsertPoint(join.block);
    define(values, Results(join.phis.begin(), join.phis.end()));
  }

  void emit_exit(const Inst& inst) {
    switch (inst.op) {
      case Op::Break:
        jump(ends_.at(inst.target.index), inst.operands);
        break;
      case Op::Continue:
        jump(latches_.at(inst.target.index), inst.operands);
        break;
      case Op::Return:
        target_.observe_return(inst);
        emit_return(builder_.getFalse(), get_all(inst.operands));
        break;
      default:
        fail(inst, inst.operands);
    }
  }

  void emit_construct(ir::InstId id) {
    const Inst& inst = source_[id];
    const Join& end = ends_[id.index] = make_join(inst.results, "end");
    switch (inst.op) {
      case Op::If:
        emit_if(inst);
        break;
      case Op::For:
        emit_for(id, end);
        break;
      case Op::Loop:
        emit_loop(id);
        break;
      default:
        emit_region(inst.regions[0]);
    }
    enter(end, inst.results);
  }

  void emit_if(const Inst& inst) {
    const Join arms[] = {make_join({}, "then"), make_join({}, "else")};
    builder_.CreateCondBr(operand(inst, 0), arms[0].block, arms[1].block);
    for (int arm = 0; arm < 2; ++arm) {
      enter(arms[arm], {});
      emit_region(inst.regions[arm]);
    }
  }

  /// Emits the body, and goes on where its `continue`s meet, with the carried values set to what they bring.
  void emit_iteration(ir::InstId id) {
    const Inst& inst = source_[id];
    const ValueIds carried = ir::carried_values(source_, inst);
    const Join& latch = latches_[id.index] = make_join(carried, "next");
    emit_region(inst.regions[0]);
    enter(latch, carried);
    unit_.set_location(inst.location);
    if (metering(inst) == Metering::EachIteration) {
      end_thread_if(target_.spend(builder_.getInt64(1)));
    }
  }

  void emit_loop(ir::InstId id) {
    const ValueIds carried = ir::carried_values(source_, source_[id]);
    const Join head = make_join(carried, "loop");
    jump(head, source_[id].operands);
    enter(head, carried);
    emit_iteration(id);
    target_.before_repeating(source_[id]);
    jump(head, carried);
  }

  Metering metering(const Inst& loop) const {
    return target_.is_metered() ? metering_of(source_, loop) : Metering::None;
  }

  /// The top of a loop that counts.
  struct Head {
    Join join;
    llvm::PHINode* counter;
  };

  Head enter_head(const Inst& loop, Value* start, ValueIds initial) {
    const ValueIds carried = ir::carried_values(source_, loop);
    Head head{make_join(carried, "for"), nullptr};
    head.counter = llvm::PHINode::Create(start->getType(), 2, "counter", head.join.block);
    head.counter->addIncoming(start, builder_.GetInsertBlock());
    jump(head.join, initial);
    enter(head.join, carried);
    return head;
  }

  /// Goes back to `head` if `condition` holds, and else on in a new block.
  void repeat_if(Value* condition, const Head& head, Value* next, ValueIds carried) {
    head.counter->addIncoming(next, builder_.GetInsertBlock());
    bring(head.join, carried);
    llvm::BasicBlock* after = new_block(builder_);
    builder_.CreateCondBr(condition, head.join.block, after);
    builder_.SetInsertPoint(after);
  }

  struct Stretch {
    Value* start;
    Value* length;
  };

  /// Goes to `end` if the shortcut finishes the loop, and else gives what the loop itself should run next.
  Stretch take_shortcut(Shortcut& shortcut, const Inst& loop, const Range& whole, Value* start,
                        const Join& end) {
    const ValueIds carried = ir::carried_values(source_, loop);
    const auto read = [&](ir::ValueId id) {
      const ir::InstId maker = source_[id].definition;
      const bool stands_alone = maker && ir::is_pure(source_[maker].op) && source_[maker].operands.empty();
      return builder_.CreateSExt(stands_alone ? emit_pure(source_[maker]) : values_[id.index],
                                 type_for(id, false));
    };
    Results state{builder_.CreateSExt(start, builder_.getInt64Ty())};
    state.append(get_all(carried));
    Value* distance =
        builder_.CreateZExt(whole.at_most(integer_like(start, kStrip), start), builder_.getInt64Ty());
    const Shortcut::Progress progress = shortcut.run(state, distance, read);
    define(carried, progress.carried);
    end_thread_if(target_.spend(progress.covered));

    Value* next = whole.advance(start, builder_.CreateTrunc(progress.covered, start->getType()));
    llvm::BasicBlock* rest = new_block(builder_);
    bring(end, carried);
    builder_.CreateCondBr(whole.includes(next), rest, end.block);
    builder_.SetInsertPoint(rest);
    return {next, builder_.CreateTrunc(progress.pause, start->getType())};
  }

  void emit_for(ir::InstId id, const Join& end) {
    const Inst& inst = source_[id];
    const ValueIds carried = ir::carried_values(source_, inst);
    Value* start = operand(inst, 0);
    Value* stop = operand(inst, 1);
    Value* step = operand(inst, 2);
    const Range whole(builder_, inst.hints, stop, step);
    llvm::BasicBlock* entered = new_block(builder_);
    bring(end, ir::initial_values(inst));
    builder_.CreateCondBr(whole.includes(start), entered, end.block);
    builder_.SetInsertPoint(entered);

    const std::unique_ptr<Shortcut> shortcut = target_.find_shortcut(source_, id);
    if (shortcut) {
      // A short run has a loop of its own, which pays for neither strips nor metering.
      const Join ways[] = {make_join({}, "short"), make_join({}, "long")};
      builder_.CreateCondBr(
          builder_.CreateICmpULT(whole.distance(start), integer_like(start, shortcut->least_distance())),
          ways[0].block, ways[1].block);
      enter(ways[0], {});
      emit_counting(id, whole, start, step, ir::initial_values(inst));
      jump(end, carried);
      enter(ways[1], {});
    }
    std::optional<Head> strip;
    if (shortcut || metering(inst) == Metering::InStrips) {
      strip = enter_head(inst, start, ir::initial_values(inst));
      const Stretch stretch = shortcut ? take_shortcut(*shortcut, inst, whole, strip->counter, end)
                                       : Stretch{strip->counter, integer_like(start, kStrip)};
      start = stretch.start;
      stop = whole.advance(start, whole.at_most(stretch.length, start));
    }
    const Range range(builder_, inst.hints, stop, step);
    if (strip || metering(inst) == Metering::OnEntry) {
      end_thread_if(target_.spend(builder_.CreateZExt(range.distance(start), builder_.getInt64Ty())));
    }
    const auto [last, next] =
        emit_counting(id, range, start, step, strip ? carried : ir::initial_values(inst));
    if (strip) {
      repeat_if(whole.goes_on(last, next), *strip, next, carried);
    }
    jump(end, carried);
  }

  /// Runs the body over a range that is not empty. Gives the last counter, and the one that would follow.
  std::pair<Value*, Value*> emit_counting(ir::InstId id, const Range& range, Value* start, Value* step,
                                          ValueIds initial) {
    const Inst& inst = source_[id];
    const Head head = enter_head(inst, start, initial);
    values_[ir::counter_of(source_, inst).index] = head.counter;
    emit_iteration(id);
    const bool no_overflow = inst.hints.narrow;
    Value* next = builder_.CreateAdd(head.counter, step, "", no_overflow && inst.hints.natural, no_overflow);
    // LLVM counts the trips of a strip, and so unrolls it, only from a test for equality.
    const auto* pace = llvm::dyn_cast<llvm::ConstantInt>(step);
    const bool meets_stop = target_.is_metered() && pace != nullptr && pace->getValue().abs().isOne();
    repeat_if(meets_stop ? builder_.CreateICmpNE(next, range.stop()) : range.goes_on(head.counter, next),
              head, next, ir::carried_values(source_, inst));
    return {head.counter, next};
  }

  Unit& unit_;
  Builder& builder_;
  Target& target_;
  Functions& functions_;
  const ir::Function& source_;
  llvm::Function& function_;
  Arithmetic arithmetic_;
  Memory memory_;
  Results context_;
  std::vector<Value*> values_;
  std::unordered_map<std::int64_t, Value*> allocations_;
  std::unordered_map<std::uint32_t, Join> ends_;     ///< Where each construct's `break`s go.
  std::unordered_map<std::uint32_t, Join> latches_;  ///< Where each loop's `continue`s go.
};

}  // namespace

llvm::Function* emit_kernel(Unit& unit, Target& target) {
  Functions functions(unit, target);
  llvm::Function* kernel = functions.get(0);
  describe_pointer_params(unit, *kernel);
  while (const std::optional<std::size_t> index = functions.next_pending()) {
    FunctionEmitter(unit, target, functions, *index).run();
  }
  return kernel;
}

}  // namespace cudapy::codegen
