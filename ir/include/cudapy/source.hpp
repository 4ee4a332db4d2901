#pragma once

#include <cudapy/export.hpp>
#include <string>
#include <string_view>

namespace cudapy {

/// A whole file or notebook cell, as UTF-8.
struct CUDAPY_API SourceFile {
  std::string name;
  std::string text;

  /// The text of a line (from 1) without its ending; empty past the end.
  std::string_view line(int number) const;
};

}  // namespace cudapy
