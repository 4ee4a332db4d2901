#include "codegen/host/math.h"

#include "codegen/emit/support.h"
#include "codegen/host/fields.h"
#include "codegen/host/library.h"

namespace cudapy::codegen::host {

llvm::Value* emit_math(Unit& unit, ir::MathFunction function, Operands operands) {
  llvm::Type* type = operands[0]->getType();
  const std::string name = library_symbol(function, type->isFloatTy() ? ir::Type::F32 : ir::Type::F64);
  llvm::CallInst* call = call_external(unit, name, type, operands);
  call->setDoesNotAccessMemory();
  call->addFnAttr(llvm::Attribute::WillReturn);
  return call;
}

}  // namespace cudapy::codegen::host
