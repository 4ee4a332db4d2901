// Who last touched each byte of memory.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "runtime/cpu/sanitizer/crowd.h"
#include "runtime/cpu/sanitizer/trace.h"

namespace cudapy::runtime::cpu {

/// The accesses of consecutive threads, by one instruction, to consecutive elements.
struct Stripe {
  Trace first;
  std::uint16_t begin;  ///< Within a page.
  std::uint16_t end;
  std::uint16_t element_bytes;
  Slot slot;
};

/// The traces for a range of addresses.
///
/// Most memory is only ever touched by one thread for each element, which cannot race. A page starts as a
/// short list of stripes that shows this. After that it has cells, as large as the accesses so far allow, and
/// each slot takes memory only once it is used.
class ShadowPage {
 public:
  static constexpr int kShift = 12;
  static constexpr std::uintptr_t kBytes = std::uintptr_t{1} << kShift;

  /// Says that traces from before `time` no longer matter, so that the page may have stripes again. Such
  /// traces may still be found in its cells.
  void begin_period(Time time) {
    if (period_ != time) {
      period_ = time;
      stripes_.clear();
      crowd_.clear();
      striped_end_ = 0;
      has_cells_ = false;
    }
  }
  /// Records the stripe, unless the page has cells or another thread has touched one of its elements.
  bool add_unshared(const Stripe& stripe);

  /// Makes cells whose size divides `multiple`. All below needs them.
  void fit(std::uintptr_t multiple) {
    if ((multiple & (cell_bytes() - 1)) != 0 || !has_cells_) {
      make_cells(multiple);
    }
  }
  std::uintptr_t cell_bytes() const { return std::uintptr_t{1} << cell_shift_; }
  int cell_shift() const { return cell_shift_; }
  std::size_t cell_count() const { return kBytes >> cell_shift_; }

  /// By cell, or null if the slot has never been used.
  Trace* find(Slot slot) const { return slots_[static_cast<int>(slot)].get(); }
  Trace* get(Slot slot) { return find(slot) != nullptr ? find(slot) : add(slot); }
  Crowd& crowd() { return crowd_; }

  // It is held for one access of one gang, too briefly to be worth sleeping for.
  void lock();
  void unlock() { locked_.store(false, std::memory_order_release); }

 private:
  void make_cells(std::uintptr_t multiple);
  void divide_cells(int shift);
  Trace* add(Slot slot);

  std::vector<Stripe> stripes_;  ///< In the order in which they began.
  std::array<std::unique_ptr<Trace[]>, 5> slots_;
  Crowd crowd_;
  int cell_shift_ = kShift;
  Time period_ = 0;
  std::uint16_t striped_end_ = 0;
  bool has_cells_ = false;
  std::atomic<bool> locked_ = false;
};

/// Thread-safe.
class Shadow {
 public:
  /// Pages are made, and looked up, this many at a time.
  using Book = std::array<ShadowPage, 32>;

  /// `number` is an address divided by the bytes that a book covers.
  Book& book(std::uintptr_t number);

 private:
  std::mutex mutex_;
  std::unordered_map<std::uintptr_t, Book> books_;
};

/// One worker's way to a `Shadow`, which remembers the books that it has lately used.
class ShadowCache {
 public:
  explicit ShadowCache(Shadow& shadow) : shadow_(shadow) {}

  ShadowPage& page_of(std::uintptr_t address) {
    constexpr std::uintptr_t kPages = std::tuple_size_v<Shadow::Book>;
    const std::uintptr_t page = address >> ShadowPage::kShift;
    const std::uintptr_t number = page / kPages;
    Entry& entry = entries_[number % entries_.size()];
    if (entry.book == nullptr || entry.number != number) {
      entry = {number, &shadow_.book(number)};
    }
    return (*entry.book)[page % kPages];
  }

 private:
  struct Entry {
    std::uintptr_t number = 0;
    Shadow::Book* book = nullptr;
  };

  Shadow& shadow_;
  std::array<Entry, 251> entries_{};
};

}  // namespace cudapy::runtime::cpu
