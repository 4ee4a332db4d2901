#include "ir/diagnostic.h"

#include <fmt/format.h>

#include "ir/module.h"

namespace cudapy::ir {
namespace {

/// One blank for each character of `prefix`. Tabs stay, so that the caret lines up at any tab width.
std::string blanks_under(std::string_view prefix) {
  std::string blanks;
  for (const char byte : prefix) {
    const bool continues_character = (static_cast<unsigned char>(byte) & 0xC0U) == 0x80U;
    if (!continues_character) {
      blanks += byte == '\t' ? '\t' : ' ';
    }
  }
  return blanks;
}

int column_of(const SourceFile& file, int line, int offset) {
  return static_cast<int>(blanks_under(file.line(line).substr(0, offset)).size()) + 1;
}

}  // namespace

std::string render_diagnostic(const SourceFile& file, int line, int offset, std::string_view severity,
                              std::string_view message) {
  const std::string_view text = file.line(line);
  return fmt::format("{}:{}:{}: {}: {}\n  {}\n  {}^", file.name, line, column_of(file, line, offset),
                     severity, message, text, blanks_under(text.substr(0, offset)));
}

Error compile_error(const SourceFile& file, int line, int offset, std::string_view message,
                    std::string_view notes) {
  std::string text = render_diagnostic(file, line, offset, "error", message);
  if (!notes.empty()) {
    text += '\n';
    text += notes;
  }
  return {ErrorKind::Compile, text, {file.name, line, column_of(file, line, offset)}};
}

Error compile_error(const Module& module, Location location, std::string_view message) {
  if (location.line == 0 || location.file >= module.files.size()) {
    return {ErrorKind::Compile, fmt::format("in kernel '{}': {}", module.kernel().name, message)};
  }
  return compile_error(*module.files[location.file], static_cast<int>(location.line),
                       static_cast<int>(location.offset), message);
}

void internal_error(std::string_view message) {
  throw Error(ErrorKind::Internal, fmt::format("internal error in cudapy: {}", message));
}

}  // namespace cudapy::ir
