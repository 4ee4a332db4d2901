#pragma once

#include <string>

#include "codegen/compile.h"

namespace cudapy::codegen::nvptx {

/// Throws a `Compile` error for a GPU older than sm_75. One newer than LLVM knows gets the newest known PTX.
std::string compile(const ir::Module& module, const ir::Target& target, Output output);

}  // namespace cudapy::codegen::nvptx
