// The names of scalar types in signatures and annotations.
#pragma once

#include <cudapy/dtype.hpp>
#include <optional>
#include <string_view>

namespace cudapy::frontend {

/// Whether `word` can be part of the name of one of C's types: `unsigned`, `long`, `float`.
bool is_c_type_word(std::string_view word);

/// The type that C's words name, with one space between them: `unsigned long long`.
std::optional<Scalar> c_scalar(std::string_view words);

/// The type that one of NumPy's or Numba's names stands for: `float32`, `f4`, `intp`.
std::optional<Scalar> sized_scalar(std::string_view name);

}  // namespace cudapy::frontend
