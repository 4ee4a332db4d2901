#include "codegen/nvptx/collectives.h"

#include <llvm/IR/IntrinsicsNVPTX.h>

#include "codegen/emit/support.h"
#include "ir/diagnostic.h"

namespace cudapy::codegen::nvptx {
namespace {

using llvm::Value;
using namespace llvm::Intrinsic;  // NOLINT(google-build-using-namespace)

// Each table is in the order of the op's attribute.

Value* barrier_reduce(Builder& builder, const ir::Inst& inst, Value* predicate, Arrival arrival) {
  constexpr ID kTogether[] = {nvvm_barrier_cta_red_popc_aligned_all, nvvm_barrier_cta_red_and_aligned_all,
                              nvvm_barrier_cta_red_or_aligned_all};
  constexpr ID kApart[] = {nvvm_barrier_cta_red_popc_all, nvvm_barrier_cta_red_and_all,
                           nvvm_barrier_cta_red_or_all};
  const ID id = (arrival == Arrival::Together ? kTogether : kApart)[inst.attribute];
  return builder.CreateZExt(builder.CreateIntrinsic(id, {builder.getInt32(0), predicate}),
                            builder.getInt32Ty());
}

Value* shuffle(Builder& builder, const ir::Inst& inst, Operands operands) {
  constexpr ID kModes[] = {nvvm_shfl_sync_idx_i32, nvvm_shfl_sync_up_i32, nvvm_shfl_sync_down_i32,
                           nvvm_shfl_sync_bfly_i32};
  Value* last_lane = builder.getInt32(inst.attribute_as<ir::ShuffleMode>() == ir::ShuffleMode::Up ? 0 : 31);
  const auto move = [&](Value* bits) {
    Value* word = builder.CreateZExtOrTrunc(bits, builder.getInt32Ty());
    Value* moved =
        builder.CreateIntrinsic(kModes[inst.attribute], {operands[0], word, operands[2], last_lane});
    return builder.CreateZExtOrTrunc(moved, bits->getType());
  };
  Value* bits = bits_of(builder, operands[1]);
  Value* moved = move(bits);
  if (bits->getType()->isIntegerTy(64)) {
    moved = builder.CreateOr(moved, builder.CreateShl(move(builder.CreateLShr(bits, 32)), 32));
  }
  return builder.CreateBitCast(moved, operands[1]->getType());
}

Value* vote(Builder& builder, const ir::Inst& inst, Operands operands) {
  constexpr ID kModes[] = {nvvm_vote_all_sync, nvvm_vote_any_sync, nvvm_vote_uni_sync, nvvm_vote_ballot_sync};
  return builder.CreateIntrinsic(kModes[inst.attribute], operands);
}

Value* match(Builder& builder, const ir::Inst& inst, Operands operands) {
  Value* bits = bits_of(builder, operands[1]);
  const bool wide = bits->getType()->isIntegerTy(64);
  if (inst.attribute_as<ir::MatchMode>() == ir::MatchMode::Any) {
    return builder.CreateIntrinsic(wide ? nvvm_match_any_sync_i64 : nvvm_match_any_sync_i32,
                                   {operands[0], bits});
  }
  const ID all = wide ? nvvm_match_all_sync_i64p : nvvm_match_all_sync_i32p;
  return builder.CreateExtractValue(builder.CreateIntrinsic(all, {operands[0], bits}), 0);
}

}  // namespace

Results emit_collective(Builder& builder, const ir::Inst& inst, Operands operands, Arrival arrival) {
  switch (inst.op) {
    case ir::Op::Barrier:
      builder.CreateIntrinsic(
          arrival == Arrival::Together ? nvvm_barrier_cta_sync_aligned_all : nvvm_barrier_cta_sync_all,
          {builder.getInt32(0)});
      return {};
    case ir::Op::BarrierReduce:
      return {barrier_reduce(builder, inst, operands[0], arrival)};
    case ir::Op::WarpBarrier:
      builder.CreateIntrinsic(nvvm_bar_warp_sync, operands);
      return {};
    case ir::Op::Shuffle:
      return {shuffle(builder, inst, operands)};
    case ir::Op::Vote:
      return {vote(builder, inst, operands)};
    case ir::Op::Match:
      return {match(builder, inst, operands)};
    case ir::Op::ActiveMask:
      return {builder.CreateIntrinsic(nvvm_activemask, {})};
    default:
      ir::internal_error("`" + std::string(ir::info(inst.op).name) + "` is not a collective op");
  }
}

}  // namespace cudapy::codegen::nvptx
