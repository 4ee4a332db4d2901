#pragma once

#include <cstdint>
#include <cudapy/export.hpp>
#include <string>

namespace cudapy {

struct CacheInfo {
  std::int64_t hits = 0;  ///< Of this process's look-ups on disk.
  std::int64_t misses = 0;
  std::string directory;
  std::string problem;  ///< Why the cache is not in use; empty if it is.
  std::int64_t entries = 0;
  std::int64_t bytes = 0;
};

CUDAPY_API CacheInfo cache_info();
/// Removes every entry from the disk cache, and nothing else from its folder.
CUDAPY_API void clear_cache();

}  // namespace cudapy
