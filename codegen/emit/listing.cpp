#include "codegen/emit/listing.h"

#include <algorithm>
#include <map>
#include <sstream>
#include <utility>
#include <vector>

#include "ir/lines.h"

namespace cudapy::codegen {
namespace {

/// `.file NUMBER "NAME"` or `.loc NUMBER LINE COLUMN`.
struct Directive {
  std::string name;
  int file = 0;
  int line = 0;
};

struct QuotedFile {
  std::string name;
  std::vector<std::string_view> lines;
};

Directive parse_directive(std::string_view text) {
  Directive directive;
  if (text.starts_with("\t.")) {
    std::istringstream(std::string(text)) >> directive.name >> directive.file >> directive.line;
  }
  return directive;
}

std::string printable(std::string_view text) {
  std::string result(text);
  std::ranges::replace_if(result, [](char byte) { return byte < ' ' || byte > '~'; }, '?');
  return result;
}

std::map<int, QuotedFile> find_files(const std::vector<std::string_view>& lines, const ir::Module& module) {
  std::map<int, QuotedFile> files;
  for (const std::string_view line : lines) {
    const Directive directive = parse_directive(line);
    for (const auto& file : module.files) {
      if (directive.name == ".file" && line.find('"' + file_label(file->name) + '"') != std::string::npos) {
        files.try_emplace(directive.file, QuotedFile{file->name.substr(file->name.rfind('/') + 1),
                                                     ir::split_lines(file->text)});
      }
    }
  }
  return files;
}

std::string source_comment(const QuotedFile& file, int line) {
  std::string_view text = std::cmp_less_equal(line, file.lines.size()) ? file.lines[line - 1] : "";
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  return "\t// " + printable(file.name + ":" + std::to_string(line) + ": " + std::string(text)) + "\n";
}

}  // namespace

std::string file_label(std::string_view name) {
  std::string label = printable(name);
  std::ranges::replace_if(label, [](char byte) { return byte == '"' || byte == '\\'; }, '?');
  return label.empty() ? "?" : label;
}

std::string show_source_lines(std::string_view assembly, const ir::Module& module) {
  const std::vector<std::string_view> lines = ir::split_lines(assembly);
  const std::map<int, QuotedFile> files = find_files(lines, module);
  std::string listing;
  std::pair<int, int> shown;
  for (const std::string_view line : lines) {
    const Directive directive = parse_directive(line);
    const std::pair place(directive.file, directive.line);
    if (directive.name == ".loc" && directive.line > 0 && place != shown && files.contains(directive.file)) {
      listing += source_comment(files.at(directive.file), directive.line);
      shown = place;
    }
    if (module.options.lineinfo || (directive.name != ".loc" && directive.name != ".file")) {
      listing.append(line).push_back('\n');
    }
  }
  return listing;
}

}  // namespace cudapy::codegen
