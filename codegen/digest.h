#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

namespace cudapy::codegen {

using Digest = std::array<std::uint8_t, 32>;

/// BLAKE3 of the parts. Each is hashed with its length, so moving a boundary changes the digest.
Digest digest(std::initializer_list<std::string_view> parts);

std::string to_hex(const Digest& digest);

}  // namespace cudapy::codegen
