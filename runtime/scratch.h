#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <vector>

namespace cudapy::runtime {

/// Uninitialised room for `size` items: on the stack, unless there are more than `Usual`.
template <typename T, std::size_t Usual>
class Scratch {
 public:
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): each item is written before it is read.
  explicit Scratch(std::size_t size) : spilled_(size > Usual ? size : 0), size_(size) {}

  std::span<T> span() { return {size_ > Usual ? spilled_.data() : usual_.data(), size_}; }

 private:
  std::array<T, Usual> usual_;
  std::vector<T> spilled_;
  std::size_t size_;
};

}  // namespace cudapy::runtime
