#include "frontend/lowering/variables.h"

#include <algorithm>
#include <bit>

namespace cudapy::lowering {

Key mix(Key key, std::uint64_t more) {
  constexpr Key kOdd = 0x9E3779B97F4A7C15;
  const Key spread = (std::rotl(key * kOdd, 29) + more + 1) * kOdd;
  return spread ^ (spread >> 32U);
}

Key mix(Key key, const void* node) { return mix(key, std::bit_cast<std::uintptr_t>(node)); }

Slot Variables::allocate(std::size_t count, Key key) {
  const auto first = static_cast<Slot>(bindings_.size());
  bindings_.resize(first + count);
  for (Slot i = 0; i < count; ++i) {
    keys_.push_back(mix(key, i));
    slots_[keys_.back()] = first + i;
  }
  return first;
}

void Variables::set(Slot slot, Binding binding) {
  log_.emplace_back(slot, std::exchange(bindings_[slot], std::move(binding)));
}

std::optional<Slot> Variables::slot_of(Key key) const {
  const auto found = slots_.find(key);
  return found == slots_.end() ? std::nullopt : std::optional(found->second);
}

void Variables::undo(Mark mark) {
  while (log_.size() > mark.writes) {
    bindings_[log_.back().first] = std::move(log_.back().second);
    log_.pop_back();
  }
}

std::vector<Slot> Variables::written_since(Mark mark) const {
  std::vector<Slot> written;
  for (std::size_t i = mark.writes; i < log_.size(); ++i) {
    written.push_back(log_[i].first);
  }
  std::ranges::sort(written);
  written.erase(std::ranges::unique(written).begin(), written.end());
  return written;
}

}  // namespace cudapy::lowering
