#include "codegen/nvptx/gpu_target.h"

#include <llvm/IR/IntrinsicsNVPTX.h>

#include <algorithm>

#include "codegen/nvptx/address_spaces.h"
#include "codegen/nvptx/grid_barrier.h"
#include "codegen/nvptx/inline_ptx.h"
#include "codegen/nvptx/libdevice.h"
#include "codegen/nvptx/registers.h"
#include "codegen/nvptx/tensor_cores.h"
#include "ir/analysis/nesting.h"
#include "ir/facts.h"

namespace cudapy::codegen::nvptx {
namespace {

using llvm::Value;
namespace intrinsic = llvm::Intrinsic;

constexpr std::int64_t kConstantBankBytes = std::int64_t{64} * 1024;

/// Threads part when some return before the last barrier.
Arrival arrival_in(const ir::Function& kernel) {
  bool returned = false;
  bool parted = false;
  const ir::Nesting nesting(kernel);
  kernel.walk(ir::Function::kBody, [&](ir::InstId id, const ir::Inst& inst) {
    const bool meets = ir::has(inst.op, ir::Effect::Converges) || inst.op == ir::Op::Call;
    const bool repeats = inst.op == ir::Op::For || inst.op == ir::Op::Loop;
    parted = parted || (meets && returned) || (repeats && nesting[id].converges && nesting[id].escapes);
    returned = returned || inst.op == ir::Op::Return;
  });
  return parted ? Arrival::Apart : Arrival::Together;
}

}  // namespace

GpuTarget::GpuTarget(Unit& unit, int sm)
    : unit_(unit), sm_(sm), arrival_(arrival_in(unit.source().kernel())) {}

std::vector<llvm::Type*> GpuTarget::context_types() const {
  Builder& builder = unit_.builder();
  std::vector<llvm::Type*> types;
  if (has_status()) {
    types = {builder.getPtrTy(), builder.getInt32Ty()};
  }
  if (unit_.traits().uses_grid_barrier) {
    types.push_back(builder.getPtrTy());
  }
  return types;
}

void GpuTarget::begin_function(Operands context) {
  unit_.builder().GetInsertBlock()->getParent()->setConvergent();
  if (has_status()) {
    writers_.emplace_back(unit_, context[0], context[1]);
  }
  grid_state_ = unit_.traits().uses_grid_barrier ? context.back() : nullptr;
}

void GpuTarget::finish(llvm::Function& kernel) {
  for (StatusWriter& writer : writers_) {
    writer.finish();
  }
  if (!unit_.traits().uses_grid_barrier) {
    return;
  }
  Builder& builder = unit_.builder();
  llvm::BasicBlock* last = llvm::BasicBlock::Create(unit_.context(), "leave");
  for (llvm::BasicBlock& block : kernel) {
    if (llvm::isa<llvm::ReturnInst>(block.getTerminator())) {
      builder.SetInsertPoint(block.getTerminator());
      builder.CreateBr(last);
      block.back().eraseFromParent();
    }
  }
  last->insertInto(&kernel);
  builder.SetInsertPoint(last);
  leave_grid(unit_, kernel.getArg(kernel.arg_size() - 1));
  builder.CreateRetVoid();
}

Value* GpuTarget::query(ir::Op op, int axis, llvm::Type* type) { return read_place(unit_, op, axis, type); }

Value* GpuTarget::shared_address(std::size_t allocation) {
  const ir::Allocation& row = unit_.source().allocations[allocation];
  const bool dynamic = row.space == ir::Space::DynamicShared;
  const std::string name = dynamic ? "cudapy_dynamic_shared" : "cudapy_shared_" + std::to_string(allocation);
  llvm::GlobalVariable* memory = unit_.module().getNamedGlobal(name);
  if (memory == nullptr) {
    llvm::Type* type =
        llvm::ArrayType::get(unit_.builder().getInt8Ty(), dynamic ? 0 : std::max<std::int64_t>(row.bytes, 1));
    memory = new llvm::GlobalVariable(
        unit_.module(), type, /*isConstant=*/false,
        dynamic ? llvm::GlobalValue::ExternalLinkage : llvm::GlobalValue::InternalLinkage,
        dynamic ? nullptr : llvm::UndefValue::get(type), name, nullptr, llvm::GlobalValue::NotThreadLocal,
        kSharedSpace);
  }
  const llvm::Align alignment(std::max<std::int64_t>(row.alignment, dynamic ? ir::kVectorBytes : 1));
  memory->setAlignment(std::max(memory->getAlign().valueOrOne(), alignment));
  return unit_.builder().CreateAddrSpaceCast(memory, unit_.builder().getPtrTy());
}

// BoundedLocals too large for the constant bank go to global memory.
unsigned GpuTarget::constant_address_space() const {
  std::int64_t bytes = 0;
  for (const ir::Allocation& allocation : unit_.source().allocations) {
    bytes += allocation.space == ir::Space::Constant ? allocation.bytes + allocation.alignment : 0;
  }
  return bytes <= kConstantBankBytes ? kConstantSpace : kGlobalSpace;
}

Value* GpuTarget::math(ir::MathFunction function, Operands operands) {
  return call_libdevice(unit_, function, operands);
}

Value* GpuTarget::round_to_bf16(Value* single) {
  Builder& builder = unit_.builder();
  return sm_ < 80 ? nullptr
                  : builder.CreateBitCast(builder.CreateFPTrunc(single, builder.getBFloatTy()),
                                          builder.getInt16Ty());
}

Value* GpuTarget::fuse_short_floats(ir::Type type, Operands operands) {
  if (type == ir::Type::BF16 && sm_ < 80) {
    return nullptr;
  }
  Builder& builder = unit_.builder();
  llvm::Type* real = type == ir::Type::F16 ? builder.getHalfTy() : builder.getBFloatTy();
  Results reals;
  for (Value* operand : operands) {
    reals.push_back(builder.CreateBitCast(operand, real));
  }
  return builder.CreateBitCast(builder.CreateIntrinsic(intrinsic::fma, {real}, reals),
                               operands[0]->getType());
}

void GpuTarget::report_failure(std::int64_t site, Operands words) {
  if (unit_.traits().uses_panels && sm_ >= 80) {
    await_all_copies(unit_.builder());
  }
  writers_.back().fail(site, words, logical_thread_);
}

void GpuTarget::print(std::int64_t site, Operands words) { writers_.back().print(site, words); }

Value* GpuTarget::poll() { return has_status() ? writers_.back().poll() : nullptr; }

Results GpuTarget::effect(const ir::Function& function, const ir::Inst& inst, Operands operands) {
  constexpr intrinsic::ID kFences[] = {intrinsic::nvvm_membar_cta, intrinsic::nvvm_membar_gl,
                                       intrinsic::nvvm_membar_sys};
  Builder& builder = unit_.builder();
  switch (inst.op) {
    case ir::Op::Fence:
      builder.CreateIntrinsic(kFences[inst.attribute], {});
      return {};
    case ir::Op::Identify:
      logical_thread_.assign(operands.begin(), operands.end());
      return {};
    case ir::Op::Sleep:
      builder.CreateIntrinsic(intrinsic::nvvm_nanosleep, operands);
      return {};
    case ir::Op::Asm:
      return emit_inline_ptx(unit_, function, inst, operands);
    case ir::Op::GridBarrier:
      wait_for_grid(unit_, grid_state_);
      return {};
    default:
      return ir::is_tile_instruction(inst.op) ? emit_tile_instruction(builder, sm_, inst, operands)
                                              : emit_collective(builder, inst, operands, arrival_);
  }
}

// PTX has no atomics on local memory, and one on a generic address that points there kills the context.
Value* GpuTarget::is_uncontended(const ir::Function& function, ir::ValueId pointer, Value* address) {
  Builder& builder = unit_.builder();
  const ir::Module& source = unit_.source();
  if (!unit_.traits().uses_local) {
    return builder.getFalse();
  }
  if (!origins_) {
    origins_.emplace(source);
  }
  const ir::Origins& origins = origins_->of(pointer, &function - source.functions.data());
  const auto is_local = [&](std::uint32_t row) { return source.allocations[row].space == ir::Space::Local; };
  if (std::ranges::none_of(origins.allocations, is_local)) {
    return builder.getFalse();
  }
  if (origins.params.empty() && !origins.loaded && std::ranges::all_of(origins.allocations, is_local)) {
    return builder.getTrue();
  }
  return builder.CreateIntrinsic(intrinsic::nvvm_isspacep_local, {address});
}

}  // namespace cudapy::codegen::nvptx
