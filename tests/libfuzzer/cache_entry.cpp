// Any bytes as a cache file, as an entry's contents, and as the damage done to an entry.
#include "ir/diagnostic.h"
#include "runtime/disk_cache.h"
#include "tests/libfuzzer/fuzzer.h"

namespace cudapy::runtime::disk_cache {
namespace {

void read_entry(std::string_view bytes) {
  const Key key = key_of("fuzz");
  if (const auto binary = decode_entry(key, bytes); binary && encode_entry(key, *binary) != bytes) {
    ir::internal_error("a file that we would not write was accepted");
  }

  const std::string entry = encode_entry(key, bytes);
  if (decode_entry(key, entry) != bytes || decode_entry(key_of("another"), entry)) {
    ir::internal_error("an entry was not read back under its own key alone");
  }

  std::string damaged = entry;
  for (std::size_t index = 0; index + 1 < bytes.size(); index += 2) {
    char& target = damaged[static_cast<unsigned char>(bytes[index]) % damaged.size()];
    target = static_cast<char>(target ^ bytes[index + 1]);
  }
  const std::string_view truncated = std::string_view(entry).substr(0, 7 * bytes.size() % entry.size());
  if ((damaged != entry && decode_entry(key, damaged)) || decode_entry(key, truncated)) {
    ir::internal_error("a damaged entry was accepted");
  }
}

}  // namespace
}  // namespace cudapy::runtime::disk_cache

CUDAPY_FUZZ(cudapy::runtime::disk_cache::read_entry)
