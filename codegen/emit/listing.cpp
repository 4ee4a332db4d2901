#include "codegen/emit/listing.h"

#include <algorithm>
#include <map>
#include <sstream>
#include <utility>
#include <vector>

namespace cudapy::codegen {
namespace {

/// `.file NUMBER "NAME"` or `.loc NUMBER LINE COLUMN`.
struct Directive {
  std::string name;
  int file = 0;
  int line = 0;
};

Directive parse_directive(const std::string& text) {
  Directive directive;
  std::istringstream(text) >> directive.name >> directive.file >> directive.line;
  return directive;
}

std::string printable(std::string_view text) {
  std::string result(text);
  std::ranges::replace_if(result, [](char byte) { return byte < ' ' || byte > '~'; }, '?');
  return result;
}

std::map<int, const SourceFile*> find_files(const std::vector<std::string>& lines, const ir::Module& module) {
  std::map<int, const SourceFile*> files;
  for (const std::string& line : lines) {
    const Directive directive = parse_directive(line);
    for (const auto& file : module.files) {
      if (directive.name == ".file" && line.find('"' + file_label(file->name) + '"') != std::string::npos) {
        files.emplace(directive.file, file.get());
      }
    }
  }
  return files;
}

std::string source_comment(const SourceFile& file, int line) {
  std::string_view text = file.line(line);
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  const std::string name = file.name.substr(file.name.rfind('/') + 1);
  return "\t// " + printable(name + ":" + std::to_string(line) + ": " + std::string(text)) + "\n";
}

}  // namespace

std::string file_label(std::string_view name) {
  std::string label = printable(name);
  std::ranges::replace_if(label, [](char byte) { return byte == '"' || byte == '\\'; }, '?');
  return label.empty() ? "?" : label;
}

std::string show_source_lines(std::string_view assembly, const ir::Module& module) {
  std::vector<std::string> lines;
  std::istringstream stream{std::string(assembly)};
  for (std::string line; std::getline(stream, line);) {
    lines.push_back(line);
  }

  const std::map<int, const SourceFile*> files = find_files(lines, module);
  std::string listing;
  std::pair<int, int> shown;
  for (const std::string& line : lines) {
    const Directive directive = parse_directive(line);
    const std::pair place(directive.file, directive.line);
    if (directive.name == ".loc" && directive.line != 0 && place != shown && files.contains(directive.file)) {
      listing += source_comment(*files.at(directive.file), directive.line);
      shown = place;
    }
    if (module.options.lineinfo || (directive.name != ".loc" && directive.name != ".file")) {
      listing += line + "\n";
    }
  }
  return listing;
}

}  // namespace cudapy::codegen
