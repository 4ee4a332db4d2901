#pragma once

#include <string>

namespace cudapy::runtime::disk_cache {

/// Bytes that differ between any two builds of this library. Empty if the linker gave it no build id.
const std::string& build_id();

}  // namespace cudapy::runtime::disk_cache
