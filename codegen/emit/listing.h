#pragma once

#include <string>
#include <string_view>

#include "ir/module.h"

namespace cudapy::codegen {

/// A file's name in the characters that every assembler takes inside quotes.
std::string file_label(std::string_view name);

/// Puts each source line, as a comment, above the code that came from it. The `.loc` and `.file` directives
/// that told where stay only if the module asks for `lineinfo`.
std::string show_source_lines(std::string_view assembly, const ir::Module& module);

}  // namespace cudapy::codegen
