// A fence or a `syncwarp` can put a write after some of an element's readers and not the others. So in
// kernels that have them, a trace that loses its slot is kept here.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <vector>

#include "runtime/cpu/sanitizer/trace.h"

namespace cudapy::runtime::cpu {

/// Bounds the memory and the time that the crowds of one launch take, in traces. Thread-safe.
class Allowance {
 public:
  bool is_spent() const { return left_.load(std::memory_order_relaxed) <= 0; }
  bool take(std::int64_t traces) {
    return !is_spent() && left_.fetch_sub(traces, std::memory_order_relaxed) >= traces;
  }

 private:
  std::atomic<std::int64_t> left_ = std::int64_t{1} << 22;
};

/// For each cell of a page, a list of reads and a list of atomic operations. A `slot` is `Read` or `Atomic`.
class Crowd {
 public:
  bool empty() const { return members_.empty(); }

  /// Does nothing once the allowance is spent. The page has `cells` cells.
  void add(Slot slot, std::size_t cell, std::size_t cells, const Trace& trace, Allowance& allowance);

  /// Gives the length of the list. The crowd must not be empty.
  template <class Visit>
  std::int64_t for_each(Slot slot, std::size_t cell, Visit visit) const {
    std::int64_t count = 0;
    for (Link link = heads_[cell][list_of(slot)]; link != 0; link = members_[link - 1].next, ++count) {
      visit(members_[link - 1].trace);
    }
    return count;
  }

  /// The crowd must not be empty.
  void forget(std::size_t cell) { heads_[cell] = {}; }
  void clear();
  /// Each cell becomes `2**shift` cells.
  void divide_cells(int shift);

 private:
  /// One more than an index of `members_`. Zero ends a list.
  using Link = std::uint32_t;

  struct Member {
    Trace trace;
    Link next;
  };

  static std::size_t list_of(Slot slot) { return slot == Slot::Read ? 0 : 1; }

  std::vector<Member> members_;
  std::vector<std::array<Link, 2>> heads_;  ///< By cell. Empty when `members_` is.
};

}  // namespace cudapy::runtime::cpu
