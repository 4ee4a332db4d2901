// NVIDIA's maths library, embedded as bitcode.
#pragma once

#include "codegen/emit/unit.h"

namespace cudapy::codegen::nvptx {

/// Under Numba's rules, `fastmath` also takes subnormal float32s for zero, and uses the hardware's `tanh`.
bool has_nvccs_fastmath(const ir::Module& module);

/// The operands are all `float` or all `double`.
llvm::Value* call_libdevice(Unit& unit, ir::MathFunction function, Operands operands);

/// Brings in the functions that were called, marked for inlining. Returns whether there were any.
bool link_libdevice(Unit& unit, int sm);

}  // namespace cudapy::codegen::nvptx
