#include "codegen/host/simd/access.h"

#include <deque>

#include "codegen/emit/support.h"

namespace cudapy::codegen::host {
namespace {

using ir::Inst;
using ir::Op;
using llvm::Value;

/// Processors gather, and move under a mask, only elements of at least this size.
constexpr std::int64_t kMaskableBytes = 4;

}  // namespace

GangMemory::GangMemory(Unit& unit, HostTarget& target, const Lanes& lanes, const Divergence& divergence,
                       GangValues& values)
    : builder_(unit.builder()),
      module_(unit.source()),
      kernel_(module_.kernel()),
      target_(target),
      lanes_(lanes),
      divergence_(divergence),
      values_(values),
      scalar_(unit, target, values.scalar_arithmetic()) {
  kernel_.walk(ir::Function::kBody, [&](ir::InstId, const Inst& inst) {
    if (inst.op == Op::Address && !allocations_.contains(inst.attribute)) {
      allocate(inst.attribute);
    }
  });
}

void GangMemory::allocate(std::int64_t allocation) {
  const ir::Allocation& row = module_.allocations[allocation];
  Value* address = allocations_[allocation] = scalar_.allocate(allocation, lanes_.count());
  if (row.space != ir::Space::Local) {
    return;
  }
  const std::int64_t element_bytes = interleaving_bytes(allocation);
  if (element_bytes != 0) {
    interleaved_.insert(allocation);
  }
  target_.observe_local_copies(allocation, address, element_bytes != 0 ? element_bytes : row.padded_bytes());
}

// The size of a local array's elements, if its address goes nowhere but into accesses, all to whole elements
// of one size. Otherwise 0.
std::int64_t GangMemory::interleaving_bytes(std::int64_t allocation) const {
  bool can = true;
  std::int64_t size = 0;
  kernel_.walk(ir::Function::kBody, [&](ir::InstId, const Inst& inst) {
    for (std::size_t i = 0; can && i < inst.operands.size(); ++i) {
      const Inst* address = kernel_.defined_by(inst.operands[i], Op::Address);
      if (address == nullptr || address->attribute != allocation) {
        continue;
      }
      can = i == 0 && ir::info(inst.op).shape == ir::Shape::Memory;
      if (can) {
        const std::int64_t own = ir::byte_size(Payload(kernel_, inst).type);
        can =
            (size == 0 || size == own) && inst.access.scale % own == 0 && inst.access.displacement % own == 0;
        size = own;
      }
    }
  });
  return can ? size : 0;
}

Spread GangMemory::address_of(std::int64_t allocation) const {
  const ir::Allocation& row = module_.allocations[allocation];
  Value* base = allocations_.at(allocation);
  if (row.space != ir::Space::Local) {
    return {.held = base};
  }
  return {.progression = {
              {base, interleaved_.contains(allocation) ? 0 : row.padded_bytes(), builder_.getTrue()}}};
}

GangMemory::Part GangMemory::part_of(const Inst& inst, int index, Value* mask) const {
  const ir::Type type = Payload(kernel_, inst).type;
  Part part{inst, inst.access, 0, memory_type(builder_.getContext(), type), ir::byte_size(type), mask};
  part.layout.displacement += index * part.bytes;
  const Inst* address = kernel_.defined_by(inst.operands[0], Op::Address);
  if (address != nullptr && interleaved_.contains(address->attribute)) {
    part.layout.scale *= lanes_.count();
    part.layout.displacement *= lanes_.count();
    part.lane_bytes = part.bytes;
  }
  return part;
}

// Offsets that were computed from the thread's index are often consecutive, even where we cannot see why.
std::optional<Progression> GangMemory::guess_offsets(const Part& part) {
  if (divergence_.is_scattered(part.inst.operands[1]) || part.layout.scale != part.bytes) {
    return std::nullopt;
  }
  Value* offsets = values_.vector(part.inst.operands[1], part.inst.hints.narrow);
  Value* origins = builder_.CreateSub(offsets, lanes_.ramp(offsets->getType()->getScalarType()));
  Value* first = builder_.CreateExtractElement(offsets, std::uint64_t{0});
  Value* holds = lanes_.is_full(lanes_.to_mask(builder_.CreateICmpEQ(origins, lanes_.splat(first))));
  if (part.inst.hints.narrow) {
    holds = builder_.CreateAnd(holds,
                               builder_.CreateICmpSLT(first, builder_.getInt32(INT32_MAX - lanes_.count())));
  }
  return {{builder_.CreateSExt(first, builder_.getInt64Ty()), 1, holds}};
}

std::optional<Progression> GangMemory::progression_of(const Part& part) {
  const std::optional<Progression> pointer = values_.progression_of(part.inst.operands[0]);
  std::optional<Progression> offset = values_.progression_of(part.inst.operands[1]);
  if (pointer && !offset && pointer->stride == 0) {
    offset = guess_offsets(part);
  }
  if (!pointer || !offset || std::abs(part.layout.scale) > INT32_MAX) {
    return std::nullopt;
  }
  return {{scalar_.address(pointer->base, offset->base, part.layout),
           pointer->stride + offset->stride * part.layout.scale + part.lane_bytes,
           pointer->always_holds() ? offset->holds : builder_.CreateAnd(pointer->holds, offset->holds)}};
}

Value* GangMemory::addresses(const Part& part) {
  // A scalar pointer and 32-bit offsets, with nothing added afterwards, are what a gather instruction takes.
  Value* pointer = part.lane_bytes != 0 ? values_[part.inst.operands[0]].progression->base
                                        : values_.get(part.inst.operands[0]);
  pointer = builder_.CreatePtrAdd(pointer, builder_.getInt64(part.layout.displacement));
  Value* offsets = values_.vector(part.inst.operands[1], part.inst.hints.narrow);
  if (part.lane_bytes == 0) {
    return scalar_.address(pointer, offsets, {.scale = part.layout.scale});
  }
  Value* elements = builder_.CreateMul(offsets, integer_like(offsets, part.layout.scale / part.bytes));
  elements = builder_.CreateAdd(elements, lanes_.ramp(offsets->getType()->getScalarType()));
  return scalar_.address(pointer, elements, {.scale = part.bytes});
}

void GangMemory::observe(const Part& part) {
  const std::optional<Progression> address = progression_of(part);
  const auto spaced = [&]() -> Value* {
    target_.observe_spaced(part.inst, address->base, address->stride, part.mask);
    return nullptr;
  };
  const auto scattered = [&]() -> Value* {
    target_.observe_scattered(part.inst, [&] { return addresses(part); }, part.mask);
    return nullptr;
  };
  if (address) {
    usually(builder_, address->holds, spaced, scattered);
  } else {
    scattered();
  }
}

Results GangMemory::access(const Inst& inst, Value* mask) {
  if (target_.watches(inst)) {
    observe(part_of(inst, 0, mask));
  }
  const bool moves = inst.op == Op::Load || inst.op == Op::Store;
  if (!moves) {
    return {update(part_of(inst, 0, mask))};
  }
  Results values;
  if (llvm::all_of(inst.operands, [&](ir::ValueId id) { return values_[id].is_uniform(); })) {
    for (const ir::ValueId id : inst.operands) {
      values.push_back(values_.get(id));
    }
    return scalar_.access(kernel_, inst, scalar_.address(values[0], values[1], inst.access),
                          Operands(values).drop_front(2));
  }
  const Payload payload(kernel_, inst);
  for (int i = 0; i < payload.count; ++i) {
    if (inst.op == Op::Load) {
      values.push_back(from_memory(builder_, load(part_of(inst, i, mask)), payload.type));
    } else {
      store(part_of(inst, i, mask), to_memory(builder_, values_.vector(inst.operands[2 + i]), payload.type));
    }
  }
  return values;
}

Value* GangMemory::load(const Part& part) {
  const std::optional<Progression> address = progression_of(part);
  if (!address || address->stride % part.bytes != 0 || std::abs(address->stride) > kWidestStep * part.bytes) {
    return gather(part);
  }
  const auto under_mask = [&]() -> Value* {
    if (!address->always_holds() || address->stride != part.bytes || part.bytes < kMaskableBytes) {
      return gather(part);
    }
    llvm::Type* type = lanes_.vector_of(part.element);
    return builder_.CreateMaskedLoad(type, address->base, part.alignment(), lanes_.to_bools(part.mask),
                                     llvm::Constant::getNullValue(type));
  };
  // Every lane's copy of a local element may be read, whether or not the lane is active.
  const bool any_mask = address->stride == 0 || address->stride == part.lane_bytes;
  Value* plain = any_mask ? address->holds : builder_.CreateAnd(lanes_.is_full(part.mask), address->holds);
  return usually(builder_, plain, [&] { return load_evenly(part, *address); }, under_mask);
}

Value* GangMemory::load_evenly(const Part& part, const Progression& address) {
  const auto step = static_cast<int>(address.stride / part.bytes);
  if (step == 0) {
    return lanes_.splat(builder_.CreateAlignedLoad(part.element, address.base, part.alignment()));
  }
  const int reach = step * (lanes_.count() - 1);
  const int lowest = std::min(reach, 0);
  Value* start = builder_.CreatePtrAdd(address.base, builder_.getInt64(lowest * part.bytes));
  Value* span = builder_.CreateAlignedLoad(llvm::FixedVectorType::get(part.element, std::abs(reach) + 1),
                                           start, part.alignment());
  llvm::SmallVector<int, 32> picks;
  for (int lane = 0; lane < lanes_.count(); ++lane) {
    picks.push_back(lane * step - lowest);
  }
  // An idle lane's local memory may never have been written.
  return builder_.CreateShuffleVector(part.lane_bytes != 0 ? builder_.CreateFreeze(span) : span, picks);
}

Value* GangMemory::gather(const Part& part) {
  llvm::Constant* zeros = llvm::Constant::getNullValue(lanes_.vector_of(part.element));
  if (part.bytes >= kMaskableBytes) {
    return builder_.CreateMaskedGather(zeros->getType(), addresses(part), part.alignment(),
                                       lanes_.to_bools(part.mask), zeros);
  }
  const LaneBuffer places(builder_, addresses(part));
  const LaneBuffer loaded(builder_, zeros);
  lanes_.for_each(part.mask, [&](Value* lane) {
    loaded.set(lane, builder_.CreateAlignedLoad(part.element, places.get(lane), part.alignment()));
  });
  return loaded.whole();
}

void GangMemory::store(const Part& part, Value* vector) {
  const std::optional<Progression> address = progression_of(part);
  if (!address || address->stride != part.bytes) {
    scatter(part, vector);
    return;
  }
  const auto whole = [&]() -> Value* {
    builder_.CreateAlignedStore(vector, address->base, part.alignment());
    return nullptr;
  };
  const auto under_mask = [&]() -> Value* {
    if (address->always_holds() && part.bytes >= kMaskableBytes) {
      builder_.CreateMaskedStore(vector, address->base, part.alignment(), lanes_.to_bools(part.mask));
    } else {
      scatter(part, vector);
    }
    return nullptr;
  };
  usually(builder_, builder_.CreateAnd(lanes_.is_full(part.mask), address->holds), whole, under_mask);
}

void GangMemory::scatter(const Part& part, Value* vector) {
  const LaneBuffer places(builder_, addresses(part));
  const LaneBuffer stored(builder_, vector);
  lanes_.for_each(part.mask, [&](Value* lane) {
    Value* element = stored.get(lane);
    builder_.CreateAlignedStore(element, places.get(lane), part.alignment());
  });
}

// Lanes that update one address take their turns in a register, and then make one atomic change between them.
Value* GangMemory::update_together(const Part& part) {
  const Inst& inst = part.inst;
  const ir::Type type = kernel_.type_of(inst.result());
  Value* pointer = values_.get(inst.operands[0]);
  Value* address = scalar_.address(pointer, values_.get(inst.operands[1]), part.layout);
  const LaneBuffer operands(builder_, values_.vector(inst.operands[2]));
  const LaneBuffer old(builder_, llvm::Constant::getNullValue(lanes_.vector_of(part.element)));
  Value* running = stack_slot(builder_, part.element);
  scalar_.replace(type, address, [&](Value* found) {
    builder_.CreateStore(found, running);
    lanes_.for_each(part.mask, [&](Value* lane) {
      Value* before = builder_.CreateLoad(part.element, running);
      old.set(lane, before);
      builder_.CreateStore(values_.scalar_arithmetic().combine(inst.attribute_as<ir::AtomicOp>(), type,
                                                               before, operands.get(lane)),
                           running);
    });
    return builder_.CreateLoad(part.element, running);
  });
  return old.whole();
}

// Floats that no lane asks about may be added in any groups, as they are on a GPU.
Value* GangMemory::add_together(const Part& part) {
  const Inst& inst = part.inst;
  Value* address = scalar_.address(values_.get(inst.operands[0]), values_.get(inst.operands[1]), part.layout);
  llvm::Type* vector = lanes_.vector_of(part.element);
  Value* terms = builder_.CreateSelect(lanes_.to_bools(part.mask), values_.vector(inst.operands[2]),
                                       llvm::ConstantFP::getNegativeZero(vector));
  auto* sum = builder_.CreateFAddReduce(llvm::ConstantFP::getNegativeZero(part.element), terms);
  llvm::cast<llvm::Instruction>(sum)->setHasAllowReassoc(true);
  scalar_.access(kernel_, inst, address, {sum});
  return llvm::Constant::getNullValue(vector);
}

Value* GangMemory::update(const Part& part) {
  if (part.inst.op == Op::Atomic && values_[part.inst.operands[0]].is_uniform() &&
      values_[part.inst.operands[1]].is_uniform()) {
    const auto uses_result = [&](const Inst& user) {
      return llvm::is_contained(user.operands, part.inst.result());
    };
    const bool only_adds = part.inst.attribute_as<ir::AtomicOp>() == ir::AtomicOp::Add &&
                           kernel_.type_of(part.inst.result()) >= ir::Type::F32 &&
                           !kernel_.contains(ir::Function::kBody, uses_result);
    return only_adds ? add_together(part) : update_together(part);
  }
  const bool adds_floats =
      part.inst.op == Op::Atomic && part.inst.attribute_as<ir::AtomicOp>() == ir::AtomicOp::Add &&
      kernel_.type_of(part.inst.result()) >= ir::Type::F32 && !target_.watches(part.inst);
  const std::optional<Progression> address =
      adds_floats && target_.is_uncontended(kernel_, part.inst.operands[0], nullptr) == builder_.getTrue()
          ? progression_of(part)
          : std::nullopt;
  if (!address || address->stride != part.bytes) {
    return update_in_turn(part);
  }
  const auto side_by_side = [&] {
    llvm::Type* type = lanes_.vector_of(part.element);
    Value* lanes = lanes_.to_bools(part.mask);
    Value* old = builder_.CreateMaskedLoad(type, address->base, part.alignment(), lanes,
                                           llvm::Constant::getNullValue(type));
    builder_.CreateMaskedStore(builder_.CreateFAdd(old, values_.vector(part.inst.operands[2])), address->base,
                               part.alignment(), lanes);
    return old;
  };
  return usually(builder_, address->holds, side_by_side, [&] { return update_in_turn(part); });
}

Value* GangMemory::update_in_turn(const Part& part) {
  const LaneBuffer places(builder_, addresses(part));
  const LaneBuffer old(builder_, llvm::Constant::getNullValue(lanes_.vector_of(part.element)));
  std::deque<LaneBuffer> operands;
  const auto given = std::span(part.inst.operands).subspan(2);
  for (const ir::ValueId id : given) {
    operands.emplace_back(builder_, values_.vector(id));
  }
  lanes_.for_each(part.mask, [&](Value* lane) {
    Results own;
    for (std::size_t i = 0; i < given.size(); ++i) {
      own.push_back(values_[given[i]].is_uniform() ? values_.get(given[i]) : operands[i].get(lane));
    }
    old.set(lane, scalar_.access(kernel_, part.inst, places.get(lane), own)[0]);
  });
  return old.whole();
}

}  // namespace cudapy::codegen::host
