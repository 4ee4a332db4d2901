#include "codegen/nvptx/registers.h"

#include <llvm/IR/ConstantRange.h>
#include <llvm/IR/IntrinsicsNVPTX.h>

#include "ir/diagnostic.h"

namespace cudapy::codegen::nvptx {
namespace {

using namespace llvm::Intrinsic;  // NOLINT(google-build-using-namespace)

ID register_of(ir::Op op, int axis) {
  constexpr ID kThread[] = {nvvm_read_ptx_sreg_tid_x, nvvm_read_ptx_sreg_tid_y, nvvm_read_ptx_sreg_tid_z};
  constexpr ID kBlock[] = {nvvm_read_ptx_sreg_ctaid_x, nvvm_read_ptx_sreg_ctaid_y,
                           nvvm_read_ptx_sreg_ctaid_z};
  constexpr ID kBlockDim[] = {nvvm_read_ptx_sreg_ntid_x, nvvm_read_ptx_sreg_ntid_y,
                              nvvm_read_ptx_sreg_ntid_z};
  constexpr ID kGridDim[] = {nvvm_read_ptx_sreg_nctaid_x, nvvm_read_ptx_sreg_nctaid_y,
                             nvvm_read_ptx_sreg_nctaid_z};
  switch (op) {
    case ir::Op::ThreadIdx:
      return kThread[axis];
    case ir::Op::BlockIdx:
      return kBlock[axis];
    case ir::Op::BlockDim:
      return kBlockDim[axis];
    case ir::Op::GridDim:
      return kGridDim[axis];
    case ir::Op::LaneId:
      return nvvm_read_ptx_sreg_laneid;
    case ir::Op::DynamicSharedBytes:
      return nvvm_read_ptx_sreg_dynamic_smem_size;
    default:
      ir::internal_error("no register holds `" + std::string(ir::info(op).name) + "`");
  }
}

}  // namespace

llvm::Value* read_place(Unit& unit, ir::Op op, int axis, llvm::Type* type) {
  Builder& builder = unit.builder();
  if (op == ir::Op::GlobalIdx) {
    const auto read = [&](ir::Op part) { return read_place(unit, part, axis, type); };
    llvm::Value* block = read(ir::Op::BlockIdx);
    llvm::Value* first = builder.CreateMul(block, read(ir::Op::BlockDim), "", true, true);
    return builder.CreateAdd(first, read(ir::Op::ThreadIdx), "", true, true);
  }
  const std::optional<Dim3>& block = unit.source().schedule.block;
  if (block && op == ir::Op::BlockDim) {
    return llvm::ConstantInt::get(type, (*block)[axis]);
  }
  llvm::CallInst* value = llvm::cast<llvm::CallInst>(builder.CreateIntrinsic(register_of(op, axis), {}));
  if (op == ir::Op::ThreadIdx) {
    value->addRangeRetAttr({llvm::APInt(32, 0), llvm::APInt(32, block ? (*block)[axis] : 1024)});
  }
  return builder.CreateZExt(value, type);
}

}  // namespace cudapy::codegen::nvptx
