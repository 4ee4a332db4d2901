// What the parser refuses, beside `ast::kMaxHeight`. The nesting limits are CPython's.
#pragma once

#include <cstddef>

namespace cudapy::syntax {

inline constexpr std::size_t kMaxSourceMebibytes = 16;
inline constexpr std::size_t kMaxSourceBytes = kMaxSourceMebibytes << 20U;
inline constexpr std::size_t kMaxOpenBrackets = 200;
inline constexpr std::size_t kMaxIndentLevels = 100;

}  // namespace cudapy::syntax
