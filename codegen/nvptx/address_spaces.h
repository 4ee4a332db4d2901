#pragma once

namespace cudapy::codegen::nvptx {

inline constexpr unsigned kGlobalSpace = 1;
inline constexpr unsigned kSharedSpace = 3;
inline constexpr unsigned kConstantSpace = 4;

}  // namespace cudapy::codegen::nvptx
