#pragma once

#include <cstddef>
#include <cstdint>

#include "runtime/cpu/code.h"
#include "runtime/cpu/sanitizer/findings.h"

namespace cudapy::runtime::cpu {

/// Where a block's shared arrays lie.
class SharedMemory {
 public:
  SharedMemory(const ir::Module& module, const std::byte* data, std::int64_t dynamic_bytes);

  std::uintptr_t address() const { return address_; }
  std::uintptr_t size() const { return size_; }
  /// Without the padding between arrays.
  std::int64_t bytes_in_use() const { return bytes_in_use_; }
  bool contains(std::uintptr_t address) const { return address - address_ < size_; }
  /// Takes any address.
  Place place_of(std::uintptr_t address) const;

 private:
  const ir::Module& module_;
  abi::SharedLayout layout_;
  std::uintptr_t address_;
  std::uintptr_t size_;
  std::int64_t bytes_in_use_;
};

}  // namespace cudapy::runtime::cpu
