#pragma once

#include <string_view>

#include "ir/module.h"
#include "ir/target.h"

namespace cudapy::codegen::host {

/// How many threads to run in a gang. It is 1 where lock step might change what the kernel does, or would be
/// slower.
struct Width {
  int lanes = 1;
  std::string_view obstacle;  ///< Why it is 1, for the user.
};

Width choose_width(const ir::Module& module, const ir::Target& target);

}  // namespace cudapy::codegen::host
