// The special registers that give a thread's place.
#pragma once

#include "codegen/emit/unit.h"

namespace cudapy::codegen::nvptx {

/// An op of shape `Query`, as an `i32` or an `i64`.
llvm::Value* read_place(Unit& unit, ir::Op op, int axis, llvm::Type* type);

}  // namespace cudapy::codegen::nvptx
