#include "codegen/host/loops/vector_loop.h"

#include <cstdlib>
#include <numeric>

#include "codegen/emit/arithmetic.h"
#include "codegen/emit/memory.h"
#include "codegen/emit/range.h"
#include "codegen/emit/support.h"
#include "codegen/host/loops/carries.h"
#include "codegen/host/simd/lanes.h"

namespace cudapy::codegen::host {
namespace {

using ir::Inst;
using ir::InstId;
using ir::Op;
using ir::ValueId;
using llvm::Value;
namespace intrinsic = llvm::Intrinsic;

/// After this many groups in a row, the loop is worth trying again at once.
constexpr int kGoodRun = 4;
constexpr std::int64_t kLineBytes = 64;
constexpr std::int64_t kLongRun = 1024;

class VectorLoop final : public Shortcut {
 public:
  VectorLoop(Unit& unit, Target& target, LoopPlan plan)
      : builder_(unit.builder()),
        plan_(std::move(plan)),
        loop_(plan_.loop),
        code_(loop_.code),
        lanes_(builder_, plan_.lanes),
        arithmetic_(unit, target, Arithmetic::Lanes::SomeIdle),
        memory_(unit, target, arithmetic_),
        values_(code_.values.size()),
        paces_(code_.values.size(), number(0)),
        pause_(slot_holding(number(plan_.lanes / 2))) {}

  std::int64_t least_distance() const override { return plan_.lanes * std::abs(plan_.step); }

  Progress run(Operands state, Value* distance, Reader read) override {
    for (std::size_t i = 0; i < state.size(); ++i) {
      values_[code_.params()[i].index] = state[i];
    }
    for (std::size_t i = 0; i < loop_.inputs.size(); ++i) {
      values_[loop_.input_params()[i].index] = read(loop_.inputs[i]);
    }
    done_ = slot_holding(number(0));
    lead_ = slot_holding(number(0));
    for (const ValueId carried : loop_.carried()) {
      results_.push_back(slot_holding(held(carried)));
    }
    llvm::BasicBlock* end = way_out_ = new_block(builder_, "scalar");
    count_ = builder_.CreateUDiv(distance, number(std::abs(plan_.step)));
    prepare();
    run_groups();
    builder_.CreateBr(end);
    builder_.SetInsertPoint(end);
    return progress();
  }

 private:
  Value* number(std::int64_t value) const { return builder_.getInt64(value); }
  Value* held(ValueId value) const { return values_[value.index]; }
  Value* pace(ValueId value) const { return paces_[value.index]; }
  Value* contents(llvm::AllocaInst* slot) { return builder_.CreateLoad(slot->getAllocatedType(), slot); }

  llvm::AllocaInst* slot_holding(Value* value) {
    llvm::AllocaInst* slot = stack_slot(builder_, value->getType());
    builder_.CreateStore(value, slot);
    return slot;
  }

  /// Leaves the rest to the scalar loop unless the condition holds, in every lane if it is a vector.
  void require(Value* condition) {
    Value* all = condition->getType()->isVectorTy() ? builder_.CreateAndReduce(condition) : condition;
    branch_rarely(builder_, builder_.CreateNot(all), way_out_);
  }

  void limit_count(Value* most) { count_ = builder_.CreateBinaryIntrinsic(intrinsic::umin, count_, most); }

  /// Of a value that is uniform or affine.
  Value* after(Value* iterations, ValueId value) {
    return plan_.form_of(value) == Form::Uniform
               ? held(value)
               : builder_.CreateAdd(held(value), builder_.CreateMul(iterations, pace(value)));
  }

  Value* address_after(Value* iterations, const Inst& access) {
    return memory_.address(held(access.operands[0]), after(iterations, access.operands[1]), access.access);
  }

  ir::Type type_moved(const Inst& access) const { return code_.type_of(access.moved_value()); }

  /// A scalar access. Where the guard is false, it goes to spare memory.
  Results access_one(const Inst& inst, Value* address, Value* guard, Operands stored) {
    if (guard != nullptr) {
      address = builder_.CreateSelect(guard, address, spare_);
    }
    Inst plain = inst;
    plain.access.alignment = static_cast<std::int64_t>(alignment_of(inst).value());
    return memory_.access(code_, plain, address, stored);
  }

  llvm::Align alignment_of(const Inst& access) const {
    return llvm::Align(std::min<std::int64_t>(access.access.alignment, ir::byte_size(type_moved(access))));
  }

  /// Emits an instruction on scalars, which `get` gives.
  void emit_scalar(InstId id, llvm::function_ref<Value*(ValueId)> get) {
    const Inst& inst = code_[id];
    Results operands;
    for (const ValueId operand : inst.operands) {
      operands.push_back(get(operand));
    }
    if (inst.op == Op::Const) {
      values_[inst.result().index] =
          constant(builder_.getContext(), code_.type_of(inst.result()), inst.attribute);
    } else if (ir::is_pure(inst.op)) {
      values_[inst.result().index] = arithmetic_.compute(code_, inst, operands);
    } else {
      const ValueId guard = loop_.guard_of(id);
      const Results loaded = access_one(inst, memory_.address(operands[0], operands[1], inst.access),
                                        guard ? get(guard) : nullptr, Operands(operands).drop_front(2));
      if (inst.op == Op::Load) {
        values_[inst.result().index] = loaded.front();
      }
    }
  }

  // Before the loop.

  void prepare() {
    require(builder_.CreateICmpUGE(count_, number(plan_.lanes)));
    spare_ = slot_holding(number(0));
    paces_[loop_.counter().index] = number(plan_.step);
    for (std::size_t i = 0; i < plan_.carries.size(); ++i) {
      paces_[loop_.carried()[i].index] = number(increment_of(loop_, i).value_or(0));
    }
    for (const InstId id : loop_.insts()) {
      if (plan_.stage_of(id) <= Form::Affine) {
        prepare(id);
      }
    }
    for (const auto& [first, second] : plan_.hazards) {
      stop_short_of(code_[first], code_[second]);
      stop_short_of(code_[second], code_[first]);
    }
    count_ = builder_.CreateAnd(count_, number(-plan_.lanes));
    require(builder_.CreateIsNotNull(count_));

    Value* apart = builder_.getTrue();
    for (const auto& [first, second] : plan_.hazards) {
      apart = builder_.CreateAnd(are_apart(code_[first], code_[second]), apart);
    }
    // An overlap will last, so the scalar loop keeps the rest.
    builder_.CreateStore(builder_.CreateSelect(apart, contents(pause_), number(kStrip)), pause_);
    require(apart);
    start_on_a_line();
  }

  /// A vector that lies across two cache lines costs two accesses, and a store the most. So before a long
  /// run, the scalar loop takes the few iterations up to the next line.
  void start_on_a_line() {
    const Inst* chosen = nullptr;
    for (const InstId id : loop_.insts()) {
      const Inst& inst = code_[id];
      if (ir::info(inst.op).shape == ir::Shape::Memory && plan_.direction_of(inst) > 0 &&
          (chosen == nullptr || (inst.op == Op::Store && chosen->op != Op::Store))) {
        chosen = &inst;
      }
    }
    const std::int64_t size = chosen != nullptr ? ir::byte_size(type_moved(*chosen)) : 0;
    if (size < 4 || plan_.lanes * size < kLineBytes) {
      return;
    }
    Value* bytes = builder_.CreateAnd(builder_.CreateNeg(start_of(*chosen)), number(kLineBytes - 1));
    Value* lead = builder_.CreateSelect(builder_.CreateICmpUGE(count_, number(kLongRun)),
                                        builder_.CreateUDiv(bytes, number(size)), number(0));
    builder_.CreateStore(lead, lead_);
    require(builder_.CreateIsNull(lead));
  }

  void prepare(InstId id) {
    const Inst& inst = code_[id];
    if (inst.op == Op::Check) {
      require(held(inst.operands[0]));
    } else if (inst.op == Op::Index) {
      stay_in_range(held(inst.operands[0]), *plan_.paces[inst.operands[0].index], held(inst.operands[1]));
    } else {
      emit_scalar(id, [&](ValueId value) { return held(value); });
      if (plan_.stage_of(id) == Form::Affine) {
        paces_[inst.result().index] = prepare_pace(inst);
      }
    }
  }

  void stay_in_range(Value* first, std::int64_t step, Value* extent) {
    require(builder_.CreateICmpULT(first, extent));
    if (step != 0) {
      Value* room = step > 0 ? builder_.CreateSub(builder_.CreateSub(extent, number(1)), first) : first;
      limit_count(builder_.CreateAdd(builder_.CreateUDiv(room, number(std::abs(step))), number(1)));
    }
  }

  Value* is_within(Value* value, int bits) {
    return builder_.CreateICmpULT(builder_.CreateAdd(value, number(std::int64_t{1} << bits)),
                                  number(std::int64_t{2} << bits));
  }

  Value* prepare_pace(const Inst& inst) {
    constexpr int kFarFromWrapping = 61;
    ValueId moving = inst.operands.front();
    ValueId other = inst.operands.back();
    if (inst.op == Op::Add || inst.op == Op::Sub) {
      return arithmetic_.on_integers(inst.op, ir::Type::I64, {}, {pace(moving), pace(other)});
    }
    if (inst.op == Op::Neg) {
      return builder_.CreateNeg(pace(moving));
    }
    if (plan_.form_of(moving) == Form::Uniform) {
      std::swap(moving, other);
    }
    if (inst.op == Op::Mul && plan_.paces[inst.result().index] && !code_.constant(other)) {
      require(builder_.CreateICmpEQ(held(other), number(1)));
      values_[inst.result().index] = held(moving);
      return pace(moving);
    }
    if (inst.op == Op::Mul) {
      return builder_.CreateMul(pace(moving), held(other));
    }
    require(is_within(held(moving), kFarFromWrapping));
    require(inst.op == Op::Mod ? builder_.CreateICmpSGT(held(other), number(0))
                               : builder_.CreateICmpEQ(held(inst.result()), held(moving)));
    if (inst.op != Op::Max) {
      limit_count(builder_.CreateSub(held(other), held(inst.result())));
    }
    return number(1);
  }

  Value* start_of(const Inst& access) {
    return builder_.CreatePtrToInt(address_after(number(0), access), builder_.getInt64Ty());
  }

  /// Ends the groups before one access moves onto the element that the other stays at, as in `a[j] -= a[k]`.
  void stop_short_of(const Inst& staying, const Inst& moving) {
    const int direction = plan_.direction_of(moving);
    if (plan_.form_of(staying.operands[1]) != Form::Uniform || direction == 0) {
      return;
    }
    const int size = ir::byte_size(type_moved(moving));
    const int own_size = ir::byte_size(type_moved(staying));
    Value* ahead =
        builder_.CreateMul(builder_.CreateSub(start_of(staying), start_of(moving)), number(direction));
    ahead = builder_.CreateAdd(ahead, number(direction > 0 ? 0 : size - own_size));
    // One that lies behind gives a huge count.
    limit_count(builder_.CreateUDiv(ahead, number(size)));
  }

  /// Whether the accesses do in groups what they do in turn. A group makes all its loads before any store.
  Value* are_apart(const Inst& first, const Inst& second) {
    const std::int64_t size = ir::byte_size(type_moved(first));
    const int direction = plan_.direction_of(first);
    if (direction == 0 || direction != plan_.direction_of(second) ||
        size != ir::byte_size(type_moved(second))) {
      const Span one = span_of(first, start_of(first));
      const Span other = span_of(second, start_of(second));
      Value* apart = builder_.CreateOr(builder_.CreateICmpSLE(one.end, other.begin),
                                       builder_.CreateICmpSLE(other.end, one.begin));
      return builder_.CreateAnd({apart, one.is_exact, other.is_exact});
    }
    // A store must not run just ahead of the other access. It may be level with it, unless that is a later
    // load.
    const bool loads_later = second.op == Op::Load;
    Value* lead = builder_.CreateMul(builder_.CreateSub(start_of(second), start_of(first)),
                                     number(loads_later ? -direction : direction));
    const std::int64_t least = loads_later ? 1 - size : 1;
    return builder_.CreateICmpUGE(builder_.CreateSub(lead, number(least)),
                                  number(plan_.lanes * size - least));
  }

  /// The bytes that an access may reach in all the groups.
  struct Span {
    Value* begin;
    Value* end;
    Value* is_exact;
  };

  Span span_of(const Inst& access, Value* start) {
    constexpr int kWidestStride = 40;
    Value* stride = builder_.CreateMul(pace(access.operands[1]), number(access.access.scale));
    Value* last =
        builder_.CreateAdd(start, builder_.CreateMul(stride, builder_.CreateSub(count_, number(1))));
    Value* falls = builder_.CreateIsNeg(stride);
    return {builder_.CreateSelect(falls, last, start),
            builder_.CreateAdd(builder_.CreateSelect(falls, start, last),
                               number(ir::byte_size(type_moved(access)))),
            is_within(stride, kWidestStride)};
  }

  // The groups.

  void run_groups() {
    partials_.resize(plan_.carries.size());
    for_carries(Carry::Kind::Previous,
                [&](std::size_t i) { partials_[i] = slot_holding(lanes_.splat(held(loop_.carried()[i]))); });
    for_carries(Carry::Kind::Reduction,
                [&](std::size_t i) { partials_[i] = slot_holding(first_partials(i)); });
    way_out_ = new_block(builder_, "gather");
    count_up(builder_, number(0), count_, plan_.lanes, [&](Value* first) {
      first_ = first;
      for_carries(Carry::Kind::Reduction,
                  [&](std::size_t i) { values_[loop_.carried()[i].index] = contents(partials_[i]); });
      compute_group();
      for (const PendingStore& pending : stores_) {
        store_lanes(pending);
      }
      run_serial_part();
      for (const Carry::Kind kind : {Carry::Kind::Reduction, Carry::Kind::Previous}) {
        for_carries(kind, [&](std::size_t i) { builder_.CreateStore(vector(loop_.next[i]), partials_[i]); });
      }
      builder_.CreateStore(builder_.CreateAdd(first, number(plan_.lanes)), done_);
    });
    builder_.CreateBr(way_out_);
    builder_.SetInsertPoint(way_out_);
    for_carries(Carry::Kind::Reduction,
                [&](std::size_t i) { builder_.CreateStore(reduce(i, contents(partials_[i])), results_[i]); });
    for_carries(Carry::Kind::Previous, [&](std::size_t i) {
      builder_.CreateStore(builder_.CreateExtractElement(contents(partials_[i]), plan_.lanes - 1),
                           results_[i]);
    });
    for_carries(Carry::Kind::Induction, [&](std::size_t i) {
      builder_.CreateStore(after(contents(done_), loop_.carried()[i]), results_[i]);
    });
  }

  void for_carries(Carry::Kind kind, llvm::function_ref<void(std::size_t)> visit) const {
    for (std::size_t i = 0; i < plan_.carries.size(); ++i) {
      if (plan_.carries[i].kind == kind) {
        visit(i);
      }
    }
  }

  Value* first_partials(std::size_t index) {
    Value* initial = held(loop_.carried()[index]);
    const Op op = plan_.carries[index].op;
    Value* zeros = llvm::Constant::getNullValue(lanes_.vector_of(initial->getType()));
    return op == Op::Add || op == Op::Xor ? builder_.CreateInsertElement(zeros, initial, std::uint64_t{0})
                                          : lanes_.splat(initial);
  }

  Value* reduce(std::size_t index, Value* partials) {
    const bool is_signed = ir::is_signed(code_.type_of(loop_.next[index]));
    switch (plan_.carries[index].op) {
      case Op::And:
        return builder_.CreateAndReduce(partials);
      case Op::Or:
        return builder_.CreateOrReduce(partials);
      case Op::Xor:
        return builder_.CreateXorReduce(partials);
      case Op::Min:
        return builder_.CreateIntMinReduce(partials, is_signed);
      case Op::Max:
        return builder_.CreateIntMaxReduce(partials, is_signed);
      default:
        return builder_.CreateAddReduce(partials);
    }
  }

  Value* vector(ValueId value) {
    if (plan_.form_of(value) != Form::Affine) {
      return lanes_.splat(held(value));
    }
    return builder_.CreateAdd(
        lanes_.splat(after(first_, value)),
        builder_.CreateMul(lanes_.splat(pace(value)), lanes_.ramp(builder_.getInt64Ty())));
  }

  Value* mask_of(InstId id) {
    return loop_.guard_of(id) ? vector(loop_.guard_of(id)) : lanes_.splat(builder_.getTrue());
  }

  void compute_group() {
    const auto emit_part = [&](bool is_late) {
      for (const InstId id : loop_.insts()) {
        if (plan_.stage_of(id) == Form::Varying && plan_.is_late[id.index] == is_late) {
          emit_varying(id);
        }
      }
    };
    emit_part(false);
    for_carries(Carry::Kind::Previous, [&](std::size_t i) {
      std::vector<int> lanes(plan_.lanes);
      std::iota(lanes.begin(), lanes.end(), plan_.lanes - 1);
      values_[loop_.carried()[i].index] =
          builder_.CreateShuffleVector(contents(partials_[i]), vector(loop_.next[i]), lanes);
    });
    emit_part(true);
    for_carries(Carry::Kind::Steady, [&](std::size_t i) {
      if (loop_.next[i] != loop_.carried()[i]) {
        require(builder_.CreateICmpEQ(bits_of(builder_, vector(loop_.next[i])),
                                      bits_of(builder_, vector(loop_.carried()[i]))));
      }
    });
  }

  void emit_varying(InstId id) {
    const Inst& inst = code_[id];
    if (inst.op == Op::Load) {
      values_[inst.result().index] = load(id);
      return;
    }
    if (inst.op == Op::Store) {
      postpone({&inst, vector(inst.operands[2]), mask_of(id)});
      return;
    }
    Results operands;
    for (const ValueId operand : inst.operands) {
      operands.push_back(vector(operand));
    }
    if (inst.op == Op::Check) {
      require(operands[0]);
    } else if (inst.op == Op::Index) {
      require(builder_.CreateOr(builder_.CreateICmpULT(operands[0], operands[1]),
                                builder_.CreateNot(mask_of(id))));
    } else {
      values_[inst.result().index] = arithmetic_.compute(code_, inst, operands);
    }
  }

  // Memory. LLVM makes a plain access of one whose mask is full.

  struct PendingStore {
    const Inst* inst;
    Value* value;
    Value* mask;
  };

  /// Between the order of iterations and the order in memory.
  Value* turn(const Inst& access, Value* lanes) {
    return plan_.direction_of(access) < 0 ? builder_.CreateVectorReverse(lanes) : lanes;
  }

  Value* lowest_address(const Inst& access) {
    return address_after(
        builder_.CreateAdd(first_, number(plan_.direction_of(access) < 0 ? plan_.lanes - 1 : 0)), access);
  }

  Value* load(InstId id) {
    const Inst& inst = code_[id];
    if (plan_.form_of(inst.operands[1]) == Form::Uniform) {
      Value* any = loop_.guard_of(id) ? builder_.CreateOrReduce(mask_of(id)) : nullptr;
      return lanes_.splat(access_one(inst, address_after(first_, inst), any, {}).front());
    }
    llvm::Type* type = lanes_.vector_of(memory_type(builder_.getContext(), type_moved(inst)));
    Value* zeros = llvm::Constant::getNullValue(type);
    Value* loaded = nullptr;
    if (plan_.direction_of(inst) != 0) {
      loaded = turn(inst, builder_.CreateMaskedLoad(type, lowest_address(inst), alignment_of(inst),
                                                    turn(inst, mask_of(id)), zeros));
    } else {
      Value* addresses = memory_.address(held(inst.operands[0]), vector(inst.operands[1]), inst.access);
      loaded = builder_.CreateMaskedGather(type, addresses, alignment_of(inst), mask_of(id), zeros);
    }
    loaded = from_memory(builder_, loaded, type_moved(inst));
    for (const PendingStore& pending : stores_) {
      if (is_same_place(code_, *pending.inst, inst)) {
        loaded = builder_.CreateSelect(pending.mask, pending.value, loaded);
      }
    }
    return loaded;
  }

  void postpone(PendingStore store) {
    if (!stores_.empty() && is_same_place(code_, *stores_.back().inst, *store.inst)) {
      store.value = builder_.CreateSelect(store.mask, store.value, stores_.back().value);
      store.mask = builder_.CreateOr(store.mask, stores_.back().mask);
      stores_.pop_back();
    }
    stores_.push_back(store);
  }

  void store_lanes(const PendingStore& store) {
    const Inst& inst = *store.inst;
    builder_.CreateMaskedStore(turn(inst, to_memory(builder_, store.value, type_moved(inst))),
                               lowest_address(inst), alignment_of(inst), turn(inst, store.mask));
  }

  void run_serial_part() {
    for (int lane = 0; lane < plan_.lanes; ++lane) {
      const auto get = [&](ValueId value) {
        const Form form = plan_.form_of(value);
        if (form <= Form::Affine) {
          return after(builder_.CreateAdd(first_, number(lane)), value);
        }
        return form == Form::Serial ? held(value) : builder_.CreateExtractElement(held(value), number(lane));
      };
      for_carries(Carry::Kind::Serial,
                  [&](std::size_t i) { values_[loop_.carried()[i].index] = contents(results_[i]); });
      for (const InstId id : loop_.insts()) {
        if (plan_.stage_of(id) == Form::Serial) {
          emit_scalar(id, get);
        }
      }
      for_carries(Carry::Kind::Serial,
                  [&](std::size_t i) { builder_.CreateStore(get(loop_.next[i]), results_[i]); });
    }
  }

  // After the loop.

  /// Each attempt that comes to little doubles the scalar loop's turn, so that failed attempts cost little.
  Progress progress() {
    Value* done = contents(done_);
    Value* doubled = builder_.CreateBinaryIntrinsic(intrinsic::umin, builder_.CreateShl(contents(pause_), 1),
                                                    number(kStrip));
    Value* pause =
        builder_.CreateSelect(builder_.CreateICmpUGE(done, number(std::int64_t{kGoodRun} * plan_.lanes)),
                              number(plan_.lanes), doubled);
    Value* lead = contents(lead_);
    Value* leads = builder_.CreateIsNotNull(lead);
    builder_.CreateStore(builder_.CreateSelect(leads, contents(pause_), pause), pause_);
    pause = builder_.CreateSelect(leads, lead, pause);
    Progress progress{builder_.CreateMul(done, number(std::abs(plan_.step))),
                      builder_.CreateMul(pause, number(std::abs(plan_.step))),
                      {}};
    for (llvm::AllocaInst* result : results_) {
      progress.carried.push_back(contents(result));
    }
    return progress;
  }

  Builder& builder_;
  const LoopPlan plan_;
  const FlatLoop& loop_;
  const ir::Function& code_;
  Lanes lanes_;
  Arithmetic arithmetic_;
  Memory memory_;
  std::vector<Value*> values_;  ///< Of an affine value, that of the first iteration.
  std::vector<Value*> paces_;
  llvm::AllocaInst* pause_;  ///< In iterations.
  llvm::AllocaInst* done_ = nullptr;
  llvm::AllocaInst* lead_ =
      nullptr;  ///< The iterations before the next cache line, if the groups wait for it.
  llvm::AllocaInst* spare_ = nullptr;
  std::vector<llvm::AllocaInst*> results_;   ///< The carried values.
  std::vector<llvm::AllocaInst*> partials_;  ///< The vectors that one group hands to the next.
  llvm::BasicBlock* way_out_ = nullptr;
  Value* count_ = nullptr;  ///< The iterations to run in groups.
  Value* first_ = nullptr;  ///< The iterations before the group in hand.
  std::vector<PendingStore> stores_;
};

}  // namespace

std::unique_ptr<Shortcut> make_vector_loop(Unit& unit, Target& target, LoopPlan plan) {
  return std::make_unique<VectorLoop>(unit, target, std::move(plan));
}

}  // namespace cudapy::codegen::host
