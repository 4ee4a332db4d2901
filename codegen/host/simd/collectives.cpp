#include "codegen/host/simd/collectives.h"

#include "codegen/emit/support.h"

namespace cudapy::codegen::host {

using ir::Op;
using llvm::Value;

bool suits_gang(const ir::Inst& collective, const Divergence& divergence, const ir::Target& target) {
  // Lanes that run in step need nothing of a warp barrier, so only the sanitizer reads its mask.
  if (collective.op == Op::Shuffle || collective.op == Op::Vote ||
      (collective.op == Op::WarpBarrier && target.sanitize)) {
    return !divergence.varies(collective.operands[0]);
  }
  return collective.op != Op::Match;
}

Results GangCollectives::emit(const ir::Inst& inst, Value* mask) {
  const auto group = [&] { return builder_.CreateAnd(mask, values_.get(inst.operands[0])); };
  const auto count = [&](Value* holds) {
    return builder_.CreateUnaryIntrinsic(llvm::Intrinsic::ctpop,
                                         builder_.CreateAnd(mask, lanes_.to_mask(holds)));
  };
  if (inst.op == Op::WarpBarrier || inst.op == Op::Shuffle || inst.op == Op::Vote) {
    target_.observe_meeting(inst, values_.get(inst.operands[0]), mask);
  } else {
    target_.observe_presence(mask);
  }
  switch (inst.op) {
    case Op::WarpBarrier:
      return {};
    case Op::ActiveMask:
      return {mask};
    case Op::Shuffle:
      return {shuffle(inst, group())};
    case Op::Vote:
      return {vote(inst, group())};
    case Op::BarrierReduce:
      return {target_.barrier(inst, values_.get(inst.operands[0]), count)};
    default:
      return target_.effect(kernel_, inst, {});
  }
}

Value* GangCollectives::shuffle(const ir::Inst& inst, Value* group) {
  Value* own = lanes_.ramp(builder_.getInt32Ty());
  Value* operand = builder_.CreateAnd(values_.vector(inst.operands[2]), kWarpSize - 1);
  const auto mode = inst.attribute_as<ir::ShuffleMode>();
  Value* source = mode == ir::ShuffleMode::Index  ? operand
                  : mode == ir::ShuffleMode::Up   ? builder_.CreateSub(own, operand)
                  : mode == ir::ShuffleMode::Down ? builder_.CreateAdd(own, operand)
                                                  : builder_.CreateXor(own, operand);
  source =
      builder_.CreateSelect(builder_.CreateICmpULT(source, integer_like(source, kWarpSize)), source, own);
  Value* present =
      builder_.CreateIsNotNull(builder_.CreateAnd(builder_.CreateLShr(lanes_.splat(group), source), 1));

  const ir::Type type = kernel_.type_of(inst.result());
  const LaneBuffer offered(builder_, to_memory(builder_, values_.vector(inst.operands[1]), type));
  return from_memory(builder_, offered.get(builder_.CreateSelect(present, source, own)), type);
}

Value* GangCollectives::vote(const ir::Inst& inst, Value* group) {
  Value* ballot = builder_.CreateAnd(group, values_.mask_of(values_[inst.operands[1]]));
  switch (inst.attribute_as<ir::VoteMode>()) {
    case ir::VoteMode::All:
      return builder_.CreateICmpEQ(ballot, group);
    case ir::VoteMode::Any:
      return builder_.CreateIsNotNull(ballot);
    case ir::VoteMode::Equal:
      return builder_.CreateOr(builder_.CreateIsNull(ballot), builder_.CreateICmpEQ(ballot, group));
    default:
      return ballot;
  }
}

}  // namespace cudapy::codegen::host
