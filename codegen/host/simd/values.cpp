#include "codegen/host/simd/values.h"

#include <bit>

#include "codegen/emit/support.h"

namespace cudapy::codegen::host {

using ir::ValueId;
using llvm::Value;

GangValues::GangValues(Unit& unit, Target& target, const Lanes& lanes)
    : builder_(unit.builder()),
      kernel_(unit.source().kernel()),
      lanes_(lanes),
      exact_(unit, target, Arithmetic::Lanes::AllActive),
      tolerant_(unit, target, Arithmetic::Lanes::SomeIdle),
      progressions_(builder_, kernel_, tolerant_, lanes.count()),
      values_(kernel_.values.size()) {}

llvm::Type* GangValues::type_of(ValueId id, bool narrow) const {
  const ir::Type type = kernel_.type_of(id);
  return value_type(builder_.getContext(), type == ir::Type::I64 && narrow ? ir::Type::I32 : type);
}

Value* GangValues::resized(Value* value, llvm::Type* element) {
  return value->getType()->getScalarType() == element
             ? value
             : builder_.CreateSExtOrTrunc(value, shaped_like(element, value));
}

Value* GangValues::get(const Spread& value, llvm::Type* element) {
  if (value.held != nullptr) {
    return resized(value.held, element);
  }
  if (value.recipe) {
    return resized(value.recipe(), element);
  }
  const auto& [base, stride, holds] = *value.progression;
  if (element->isPointerTy()) {
    return builder_.CreatePtrAdd(base, lanes_.ramp(builder_.getInt64Ty(), stride));
  }
  return builder_.CreateAdd(lanes_.splat(resized(base, element)), lanes_.ramp(element, stride));
}

Value* GangValues::mask_of(const Spread& condition) {
  const auto by_lane = [&] { return lanes_.to_mask(get(condition, builder_.getInt1Ty())); };
  if (!condition.progression) {
    return by_lane();
  }
  return usually(
      builder_, condition.progression->holds, [&] { return lanes_.to_mask(condition.progression->base); },
      by_lane);
}

std::optional<Progression> GangValues::progression_of(ValueId id) {
  if ((*this)[id].is_uniform() && may_progress(kernel_.type_of(id))) {
    return {{get(id), 0, builder_.getTrue()}};
  }
  return (*this)[id].progression;
}

Spread GangValues::derive(std::optional<Progression> progression, llvm::ArrayRef<ValueId> inputs,
                          std::function<Value*()> recipe) const {
  // Each use repeats the recipe, so the size of the code would otherwise have no bound.
  constexpr int kLongestRecipe = 24;
  if (progression && progression->always_holds()) {
    return {.progression = progression};
  }
  int size = 1;
  for (const ValueId input : inputs) {
    size += (*this)[input].recipe_size;
  }
  if (!progression || size > kLongestRecipe) {
    return {.held = recipe(), .progression = progression};
  }
  return {.recipe = std::move(recipe), .recipe_size = size, .progression = progression};
}

Spread GangValues::compute_uniform(const ir::Inst& inst, Run run) {
  Results operands;
  for (const ValueId id : inst.operands) {
    // An operand varies only if the op gives the same for each lane, so the first lane's will do.
    const Spread& operand = (*this)[id];
    operands.push_back(resized(operand.is_uniform() ? operand.held : operand.progression->base,
                               type_of(id, computes_narrow(inst))));
  }
  return {.held = (run == Run::Surely ? exact_ : tolerant_).compute(kernel_, inst, operands)};
}

// LLVM would write these out once for each lane, which is no faster than a loop, and slow to compile.
bool GangValues::lacks_vector_form(const ir::Inst& inst) const {
  const bool divides = (inst.op == ir::Op::FloorDiv || inst.op == ir::Op::Mod) &&
                       !std::has_single_bit(kernel_.constant(inst.operands[1]).value_or(0));
  return divides && type_of(inst.result(), computes_narrow(inst))->isIntegerTy(64);
}

Value* GangValues::compute_by_lane(const ir::Inst& inst) {
  const LaneBuffer left(builder_, vector(inst.operands[0]));
  const LaneBuffer right(builder_, vector(inst.operands[1]));
  lanes_.for_each(lanes_.all(), [&](Value* lane) {
    Value* second = (*this)[inst.operands[1]].is_uniform() ? get(inst.operands[1]) : right.get(lane);
    left.set(lane, tolerant_.compute(kernel_, inst, {left.get(lane), second}));
  });
  return left.whole();
}

Spread GangValues::compute_varying(const ir::Inst& inst) {
  llvm::SmallVector<Progression, 3> known;
  for (const ValueId id : inst.operands) {
    if (const std::optional<Progression> progression = progression_of(id)) {
      known.push_back(*progression);
    }
  }
  const bool all_known = known.size() == inst.operands.size();
  return derive(all_known ? progressions_.compute(inst, known) : std::nullopt, inst.operands, [this, &inst] {
    if (lacks_vector_form(inst)) {
      return compute_by_lane(inst);
    }
    Results operands;
    for (const ValueId id : inst.operands) {
      operands.push_back(vector(id, computes_narrow(inst)));
    }
    return tolerant_.compute(kernel_, inst, operands);
  });
}

Spread GangValues::select(ValueId condition, ValueId if_true, ValueId if_false, bool narrow) {
  const std::optional<Progression> known[] = {progression_of(condition), progression_of(if_true),
                                              progression_of(if_false)};
  std::optional<Progression> progression;
  if (known[0] && known[1] && known[2]) {
    progression = progressions_.select(*known[0], *known[1], *known[2]);
  }
  return derive(progression, {condition, if_true, if_false}, [=, this] {
    Value* test = get(condition);
    Value* first = vector(if_true, narrow);
    return builder_.CreateSelect(test, first, vector(if_false, narrow));
  });
}

}  // namespace cudapy::codegen::host
