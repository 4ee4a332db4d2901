#pragma once

#include <memory>
#include <string_view>

#include "ir/module.h"
#include "runtime/executable.h"

namespace cudapy::runtime::cuda {

class Gpu;

/// Loads the PTX that `codegen::compile` gave for `module`.
std::shared_ptr<Executable> load_executable(Gpu& gpu, const ir::Module& module, std::string_view ptx);

}  // namespace cudapy::runtime::cuda
