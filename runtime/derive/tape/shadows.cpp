#include "runtime/derive/tape/shadows.h"

namespace cudapy::runtime::tape {
namespace {

NdArray memory_like(const Allocation& allocation, bool is_zero) {
  return Snapshot({allocation.size, allocation.device, is_zero}).contents();
}

}  // namespace

NdArray Shadows::of(const Place& place) {
  auto known = memory_.find(place.allocation);
  if (known == memory_.end()) {
    known = memory_.emplace(place.allocation, memory_like(*place.allocation, true)).first;
  }
  return place.layout.within(known->second);
}

void Shadows::allocate(const Key& allocation) {
  if (!has(allocation)) {
    memory_.emplace(allocation, memory_like(*allocation, false));
  }
}

const NdArray& Shadows::scratch(const Key& allocation) {
  const auto known = scratch_.find(allocation);
  return (known != scratch_.end() ? known
                                  : scratch_.emplace(allocation, memory_like(*allocation, false)).first)
      ->second;
}

void Shadows::drop(const Key& allocation) {
  memory_.erase(allocation);
  scratch_.erase(allocation);
}

void Shadows::drop_all() {
  memory_.clear();
  scratch_.clear();
}

void Shadows::clear(const Place& place) {
  if (place.is_whole()) {
    memory_.erase(place.allocation);
  } else if (has(place.allocation)) {
    of(place).assign(NdArray::zeros({}, place.layout.dtype, Stream::default_of(Device::cpu())));
  }
}

std::optional<NdArray> Shadows::take(const Place& place) {
  if (!has(place.allocation)) {
    return std::nullopt;
  }
  NdArray taken = place.is_whole() ? of(place) : duplicate(of(place));
  clear(place);
  return taken;
}

void Shadows::add(const Place& place, const NdArray& values) {
  const Layout& layout = place.layout;
  if (!has(place.allocation) && values.shape() == layout.shape && values.dtype() == layout.dtype &&
      place.is_whole()) {
    allocate(place.allocation);
    of(place).assign(values);
  } else if (values.size() != 0) {
    arithmetic_.add(of(place), values);
  }
}

void Shadows::move(const Place& from, const Place& to) {
  if (has(from.allocation) && !has(to.allocation) && from.layout == to.layout && from.is_whole() &&
      to.is_whole() && from.allocation->device == to.allocation->device) {
    auto entry = memory_.extract(from.allocation);
    entry.key() = to.allocation;
    memory_.insert(std::move(entry));
  } else if (const std::optional<NdArray> taken = take(from)) {
    add(to, *taken);
  }
}

}  // namespace cudapy::runtime::tape
