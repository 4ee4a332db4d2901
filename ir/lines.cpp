#include "ir/lines.h"

#include <algorithm>
#include <cudapy/source.hpp>

namespace cudapy {
namespace {

/// Removes the first line and its ending from `text`.
std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
  text.remove_prefix(line.size());
  text.remove_prefix(std::min<std::size_t>(text.starts_with("\r\n") ? 2 : 1, text.size()));
  return line;
}

}  // namespace

std::string_view SourceFile::line(int number) const {
  std::string_view rest = text;
  for (int current = 1; current < number && !rest.empty(); ++current) {
    take_line(rest);
  }
  return number < 1 ? std::string_view() : take_line(rest);
}

std::vector<std::string_view> ir::split_lines(std::string_view text) {
  std::vector<std::string_view> lines;
  while (!text.empty()) {
    lines.push_back(take_line(text));
  }
  return lines;
}

}  // namespace cudapy
