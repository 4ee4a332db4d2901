#pragma once

#include <string_view>
#include <vector>

namespace cudapy::ir {

/// Every line of `text`, without its ending, as `SourceFile::line` counts them. For looking up many.
std::vector<std::string_view> split_lines(std::string_view text);

}  // namespace cudapy::ir
