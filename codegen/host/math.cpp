#include "codegen/host/math.h"

#include <deque>

#include "codegen/emit/support.h"
#include "codegen/host/elementary.h"
#include "codegen/host/fields.h"
#include "codegen/host/library.h"
#include "codegen/host/simd/lanes.h"

namespace cudapy::codegen::host {
namespace {

using llvm::Value;

Value* call_library(Unit& unit, ir::MathFunction function, Operands operands) {
  llvm::Type* type = operands[0]->getType();
  const std::string name = library_symbol(function, type->isFloatTy() ? ir::Type::F32 : ir::Type::F64);
  llvm::CallInst* call = call_external(unit, name, type, operands);
  call->setDoesNotAccessMemory();
  call->addFnAttr(llvm::Attribute::WillReturn);
  return call;
}

Value* call_library_by_lane(Unit& unit, ir::MathFunction function, Operands operands) {
  const auto* type = llvm::dyn_cast<llvm::FixedVectorType>(operands[0]->getType());
  if (type == nullptr) {
    return call_library(unit, function, operands);
  }
  std::deque<LaneBuffer> buffers;
  for (Value* operand : operands) {
    buffers.emplace_back(unit.builder(), operand);
  }
  const Lanes lanes(unit.builder(), static_cast<int>(type->getNumElements()));
  lanes.for_each(lanes.all(), [&](Value* lane) {
    Results own;
    for (const LaneBuffer& buffer : buffers) {
      own.push_back(buffer.get(lane));
    }
    buffers.front().set(lane, call_library(unit, function, own));
  });
  return buffers.front().whole();
}

}  // namespace

Value* emit_math(Unit& unit, ir::MathFunction function, Operands operands) {
  Builder& builder = unit.builder();
  const std::optional<Approximation> direct = approximate(builder, function, operands);
  if (!direct) {
    return call_library_by_lane(unit, function, operands);
  }
  if (direct->valid == nullptr) {
    return direct->value;
  }
  Value* all_valid =
      direct->valid->getType()->isVectorTy() ? builder.CreateAndReduce(direct->valid) : direct->valid;
  return usually(
      builder, all_valid, [&] { return direct->value; },
      [&] {
        return builder.CreateSelect(direct->valid, direct->value,
                                    call_library_by_lane(unit, function, operands));
      });
}

}  // namespace cudapy::codegen::host
