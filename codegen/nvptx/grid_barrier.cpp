#include "codegen/nvptx/grid_barrier.h"

#include <llvm/IR/IntrinsicsNVPTX.h>

#include "codegen/emit/support.h"
#include "codegen/nvptx/address_spaces.h"
#include "codegen/nvptx/registers.h"

namespace cudapy::codegen::nvptx {
namespace {

using llvm::Value;
namespace intrinsic = llvm::Intrinsic;

/// A cooperative grid is resident all at once, so it has far fewer threads than this many bits count.
constexpr int kCountBits = 24;
constexpr std::uint64_t kCountMask = (std::uint64_t{1} << kCountBits) - 1;
constexpr int kGenerationShift = 2 * kCountBits;

Value* add_to(Builder& builder, Value* state, Value* amount) {
  return builder.CreateAtomicRMW(llvm::AtomicRMWInst::Add, state, amount, {},
                                 llvm::AtomicOrdering::Monotonic);
}

Value* launch_size(Unit& unit) {
  Builder& builder = unit.builder();
  Value* size = builder.getInt64(1);
  for (int axis = 0; axis < 3; ++axis) {
    for (const ir::Op op : {ir::Op::BlockDim, ir::Op::GridDim}) {
      size = builder.CreateMul(size, read_place(unit, op, axis, builder.getInt64Ty()));
    }
  }
  return size;
}

/// Adds to the counts, and opens the barrier if that completes it. Returns the state before.
Value* count(Unit& unit, Value* state, Value* amount) {
  Builder& builder = unit.builder();
  builder.CreateIntrinsic(intrinsic::nvvm_membar_gl, {});
  Value* before = add_to(builder, state, amount);
  Value* after = builder.CreateAdd(before, amount);
  Value* waiting = builder.CreateAnd(after, kCountMask);
  Value* ended = builder.CreateAnd(builder.CreateLShr(after, kCountBits), kCountMask);
  if_rarely(builder, builder.CreateICmpEQ(builder.CreateAdd(waiting, ended), launch_size(unit)), [&] {
    builder.CreateIntrinsic(intrinsic::nvvm_membar_gl, {});
    add_to(builder, state,
           builder.CreateSub(builder.getInt64(std::uint64_t{1} << kGenerationShift), waiting));
  });
  return before;
}

Value* leader_slot(Unit& unit) {
  constexpr llvm::StringLiteral kName = "cudapy_grid_leader";
  llvm::Type* type = unit.builder().getInt32Ty();
  return unit.module().getOrInsertGlobal(kName, type, [&] {
    return new llvm::GlobalVariable(unit.module(), type, /*isConstant=*/false,
                                    llvm::GlobalValue::InternalLinkage, llvm::UndefValue::get(type), kName,
                                    nullptr, llvm::GlobalValue::NotThreadLocal, kSharedSpace);
  });
}

/// A number that no other thread of the block has.
Value* badge(Unit& unit) {
  Builder& builder = unit.builder();
  Value* number = builder.getInt32(0);
  for (int axis = 0; axis < 3; ++axis) {
    number = builder.CreateOr(builder.CreateShl(number, 10),
                              read_place(unit, ir::Op::ThreadIdx, axis, builder.getInt32Ty()));
  }
  return number;
}

}  // namespace

// Any thread of the block may have ended, so the one whose badge stays in the slot speaks for the rest.
void wait_for_grid(Unit& unit, Value* state) {
  Builder& builder = unit.builder();
  Value* own = badge(unit);
  builder.CreateAtomicRMW(llvm::AtomicRMWInst::Xchg, leader_slot(unit), own, {},
                          llvm::AtomicOrdering::Monotonic);
  Value* present = builder.CreateIntrinsic(intrinsic::nvvm_barrier_cta_red_popc_all,
                                           {builder.getInt32(0), builder.getTrue()});
  Value* leader = builder.CreateLoad(builder.getInt32Ty(), leader_slot(unit), /*isVolatile=*/true);
  if_rarely(builder, builder.CreateICmpEQ(leader, own), [&] {
    Value* before = count(unit, state, builder.CreateZExt(present, builder.getInt64Ty()));
    llvm::BasicBlock* spin = new_block(builder, "spin");
    builder.CreateBr(spin);
    builder.SetInsertPoint(spin);
    Value* now = builder.CreateLoad(builder.getInt64Ty(), state, /*isVolatile=*/true);
    branch_rarely(builder,
                  builder.CreateIsNull(builder.CreateLShr(builder.CreateXor(now, before), kGenerationShift)),
                  spin);
    builder.CreateIntrinsic(intrinsic::nvvm_membar_gl, {});
  });
  builder.CreateIntrinsic(intrinsic::nvvm_barrier_cta_sync_all, {builder.getInt32(0)});
}

void leave_grid(Unit& unit, Value* state) {
  Builder& builder = unit.builder();
  Value* leaving = builder.CreateIntrinsic(intrinsic::nvvm_activemask, {});
  builder.CreateIntrinsic(intrinsic::nvvm_bar_warp_sync, {leaving});
  Value* first = builder.CreateBinaryIntrinsic(intrinsic::cttz, leaving, builder.getFalse());
  if_rarely(
      builder, builder.CreateICmpEQ(first, read_place(unit, ir::Op::LaneId, 0, builder.getInt32Ty())), [&] {
        Value* lanes =
            builder.CreateZExt(builder.CreateUnaryIntrinsic(intrinsic::ctpop, leaving), builder.getInt64Ty());
        count(unit, state, builder.CreateShl(lanes, kCountBits));
      });
}

}  // namespace cudapy::codegen::nvptx
