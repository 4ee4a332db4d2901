#include "runtime/cpu/sanitizer/crowd.h"

#include <algorithm>
#include <utility>

namespace cudapy::runtime::cpu {

void Crowd::add(Slot slot, std::size_t cell, std::size_t cells, const Trace& trace, Allowance& allowance) {
  if (members_.size() == members_.capacity()) {
    constexpr std::size_t kLeastGrowth = 256;
    const std::size_t growth = std::max(kLeastGrowth, members_.size());
    if (!allowance.take(static_cast<std::int64_t>(growth))) {
      return;
    }
    members_.reserve(members_.size() + growth);
  }
  heads_.resize(cells);
  Link& head = heads_[cell][list_of(slot)];
  members_.push_back({trace, head});
  head = static_cast<Link>(members_.size());
}

void Crowd::clear() {
  members_.clear();
  heads_.clear();
}

// Lists grow only at their heads, so the parts of a cell can share what it had.
void Crowd::divide_cells(int shift) {
  decltype(heads_) divided(heads_.size() << shift);
  for (std::size_t cell = 0; cell < divided.size(); ++cell) {
    divided[cell] = heads_[cell >> shift];
  }
  heads_ = std::move(divided);
}

}  // namespace cudapy::runtime::cpu
