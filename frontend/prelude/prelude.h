// Library code in the kernel language. The Python files of this folder are embedded at build time.
#pragma once

#include <cudapy/value.hpp>
#include <memory>
#include <string_view>

namespace cudapy::lowering {

/// The function `name` of `<file>.py`. Thread-safe.
std::shared_ptr<const Function> prelude_function(std::string_view file, std::string_view name);
bool is_prelude(const SourceFile& source);

}  // namespace cudapy::lowering
