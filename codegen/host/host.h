// The target for the CPU that this process runs on. `abi.h` says what its code looks like from outside.
#pragma once

#include <string>

#include "codegen/compile.h"

namespace cudapy::codegen::host {

std::string compile(const ir::Module& module, const ir::Target& target, Output output);

/// The processor's model and features.
std::string fingerprint();

}  // namespace cudapy::codegen::host
