#pragma once

#include "codegen/emit/unit.h"

namespace cudapy::codegen::nvptx {

/// Emits an `asm` op. A `%N` that names no operand is a `Compile` error.
Results emit_inline_ptx(Unit& unit, const ir::Function& function, const ir::Inst& inst, Operands operands);

}  // namespace cudapy::codegen::nvptx
