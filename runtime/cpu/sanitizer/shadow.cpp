#include "runtime/cpu/sanitizer/shadow.h"

#include <bit>
#include <thread>

namespace cudapy::runtime::cpu {

void ShadowPage::lock() {
  while (locked_.exchange(true, std::memory_order_acquire)) {
    std::this_thread::yield();
  }
}

void ShadowPage::divide(std::uintptr_t multiple) {
  const int shift = std::countr_zero(multiple);
  decltype(slots_) divided;
  for (std::size_t slot = 0; slot < slots_.size(); ++slot) {
    if (slots_[slot]) {
      divided[slot] = std::make_unique<Trace[]>(kBytes >> shift);
      for (std::size_t cell = 0; cell < kBytes >> shift; ++cell) {
        divided[slot][cell] = slots_[slot][cell >> (cell_shift_ - shift)];
      }
    }
  }
  slots_ = std::move(divided);
  cell_shift_ = shift;
}

Trace* ShadowPage::add(Slot slot) {
  slots_[static_cast<int>(slot)] = std::make_unique<Trace[]>(kBytes >> cell_shift_);
  return find(slot);
}

ShadowPage& Shadow::page(std::uintptr_t number) {
  const std::lock_guard lock(mutex_);
  return pages_[number];
}

}  // namespace cudapy::runtime::cpu
