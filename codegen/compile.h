#pragma once

#include <cstdint>
#include <string>

#include "ir/module.h"
#include "ir/target.h"

namespace cudapy::codegen {

enum class Output : std::uint8_t {
  Binary,    ///< What a device loads and the disk cache stores: PTX, or CPU object code.
  Llvm,      ///< The optimised LLVM IR.
  Assembly,  ///< PTX or host assembly for reading, with source lines as comments.
};

/// Compiles a specialised module. Safe to call from several threads at once.
std::string compile(const ir::Module& module, const ir::Target& target, Output output);

/// Everything about the target, beyond `ir::Target`, that a binary depends on: the host's CPU features, say.
std::string target_fingerprint(const ir::Target& target);

}  // namespace cudapy::codegen
