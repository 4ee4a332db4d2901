// The lists of numbers and shapes that options take.
#pragma once

#include <cstdint>
#include <cudapy/dims.hpp>
#include <cudapy/options.hpp>
#include <cudapy/value.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace cudapy::dump {

struct Entry {
  std::string name;  ///< Empty unless it is written `name=text`.
  std::string text;
};

/// Splits at the commas, semicolons and spaces that are outside brackets.
std::vector<Entry> split_list(std::string_view list);

/// `512x64`, `(512, 64)` or `512,64`. `option` is named in errors.
Dims parse_shape(std::string_view text, std::string_view option);
Dim3 parse_extent(std::string_view text, std::string_view option);
/// An integer, a float, `True`, `False` or `None`.
Value parse_value(std::string_view text);

}  // namespace cudapy::dump
