// The functions of `math.def` as native code: the C library's, and our own where it has none.
#pragma once

#include <string>
#include <vector>

#include "codegen/host/abi.h"
#include "ir/op.h"
#include "ir/type.h"

namespace cudapy::codegen::host {

/// A name that LLVM does not know, so that it never folds or rewrites the call.
std::string library_symbol(ir::MathFunction function, ir::Type type);

const std::vector<Symbol>& library();

}  // namespace cudapy::codegen::host
