// User errors and compiler bugs take separate paths: `compile_error` and `internal_error`.
#pragma once

#include <cudapy/error.hpp>
#include <cudapy/source.hpp>
#include <string>
#include <string_view>

namespace cudapy::ir {

/// `file:line:column: severity: message`, then the line and a caret. `offset` counts bytes from 0.
std::string render_diagnostic(const SourceFile& file, int line, int offset, std::string_view severity,
                              std::string_view message);

/// An error of kind `Compile`. `notes` (the chain of calls, say) follow the caret.
Error compile_error(const SourceFile& file, int line, int offset, std::string_view message,
                    std::string_view notes = {});

[[noreturn]] void internal_error(std::string_view message);

}  // namespace cudapy::ir
