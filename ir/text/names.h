// Spellings that the printer and the parser share.
#pragma once

#include <string_view>

namespace cudapy::ir {

inline constexpr std::string_view kSpaceNames[] = {"shared", "dynamic", "local", "constant"};
inline constexpr std::string_view kRoleNames[] = {"scalar", "pointer", "extent", "stride"};

}  // namespace cudapy::ir
