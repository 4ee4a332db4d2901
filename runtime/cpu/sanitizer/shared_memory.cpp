#include "runtime/cpu/sanitizer/shared_memory.h"

namespace cudapy::runtime::cpu {

SharedMemory::SharedMemory(const ir::Module& module, const std::byte* data, std::int64_t dynamic_bytes)
    : module_(module),
      layout_(module),
      address_(reinterpret_cast<std::uintptr_t>(data)),
      size_(layout_.static_bytes + dynamic_bytes),
      bytes_in_use_(dynamic_bytes) {
  for (const ir::Allocation& allocation : module.allocations) {
    bytes_in_use_ += allocation.space == ir::Space::Shared ? allocation.bytes : 0;
  }
}

Place SharedMemory::place_of(std::uintptr_t address) const {
  const std::vector<ir::Allocation>& allocations = module_.allocations;
  for (std::size_t i = 0; contains(address) && i < allocations.size(); ++i) {
    const std::int64_t offset = static_cast<std::int64_t>(address - address_) - layout_.offsets[i];
    const bool inside = allocations[i].space == ir::Space::DynamicShared ||
                        (allocations[i].space == ir::Space::Shared && offset < allocations[i].bytes);
    if (inside && offset >= 0) {
      return {address, i, offset};
    }
  }
  return {address};
}

}  // namespace cudapy::runtime::cpu
