#pragma once

#include <memory>
#include <string_view>

#include "ir/module.h"
#include "runtime/executable.h"

namespace cudapy::runtime::cpu {

/// Loads the object code that `codegen::compile` gave for `module`. The code is freed with the result.
///
/// Its `launch` ignores the stream and runs to the end, on the calling thread and the pool. It throws the
/// first failed check, and `Interrupt`, `Memory` and `Sanitizer` errors.
std::shared_ptr<Executable> load_executable(const ir::Module& module, std::string_view binary);

}  // namespace cudapy::runtime::cpu
