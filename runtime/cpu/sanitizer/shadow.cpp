#include "runtime/cpu/sanitizer/shadow.h"

#include <algorithm>
#include <bit>
#include <span>
#include <thread>

namespace cudapy::runtime::cpu {

void ShadowPage::lock() {
  while (locked_.exchange(true, std::memory_order_acquire)) {
    std::this_thread::yield();
  }
}

bool ShadowPage::add_unshared(const Stripe& stripe) {
  constexpr std::size_t kMostStripes = 160;
  constexpr std::size_t kRecent = 8;
  const auto has_same_owners = [&](const Stripe& old) {
    return old.element_bytes == stripe.element_bytes &&
           std::int64_t{stripe.begin} - old.begin ==
               (std::int64_t{stripe.first.thread} - old.first.thread) * old.element_bytes;
  };
  const auto shares = [&](const Stripe& old) {
    return old.begin < stripe.end && stripe.begin < old.end && !has_same_owners(old);
  };
  if (has_cells_ || (stripe.begin < striped_end_ && std::ranges::any_of(stripes_, shares))) {
    return false;
  }
  striped_end_ = std::max(striped_end_, stripe.end);
  for (Stripe& old : std::span(stripes_).last(std::min(kRecent, stripes_.size()))) {
    if (old.first.instruction == stripe.first.instruction && old.first.time == stripe.first.time &&
        old.begin <= stripe.begin && stripe.begin <= old.end && has_same_owners(old)) {
      old.end = std::max(old.end, stripe.end);
      return true;
    }
  }
  if (stripes_.size() == kMostStripes) {
    return false;
  }
  stripes_.push_back(stripe);
  return true;
}

void ShadowPage::make_cells(std::uintptr_t multiple) {
  for (const Stripe& stripe : stripes_) {
    multiple |= stripe.begin | stripe.element_bytes;
  }
  if (const int shift = std::countr_zero(multiple | kBytes); shift < cell_shift_) {
    divide_cells(shift);
  }
  for (const Stripe& stripe : stripes_) {
    Trace* cell = get(stripe.slot) + (stripe.begin >> cell_shift_);
    Trace trace = stripe.first;
    for (std::uint32_t offset = stripe.begin; offset < stripe.end; offset += stripe.element_bytes) {
      cell = std::fill_n(cell, stripe.element_bytes >> cell_shift_, trace);
      ++trace.thread;
    }
  }
  stripes_ = std::vector<Stripe>();
  has_cells_ = true;
}

void ShadowPage::divide_cells(int shift) {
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
  crowd_.divide_cells(cell_shift_ - shift);
  cell_shift_ = shift;
}

Trace* ShadowPage::add(Slot slot) {
  slots_[static_cast<int>(slot)] = std::make_unique<Trace[]>(cell_count());
  return find(slot);
}

Shadow::Book& Shadow::book(std::uintptr_t number) {
  const std::lock_guard lock(mutex_);
  return books_[number];
}

}  // namespace cudapy::runtime::cpu
