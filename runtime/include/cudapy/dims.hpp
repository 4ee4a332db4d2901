#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <vector>

namespace cudapy {

/// A shape or strides: a list of integers that needs no heap at the usual ranks.
class Dims {
 public:
  Dims() = default;
  Dims(std::initializer_list<std::int64_t> values) : Dims(std::span(values.begin(), values.size())) {}
  explicit Dims(std::span<const std::int64_t> values) {
    for (const std::int64_t value : values) {
      push_back(value);
    }
  }
  static Dims filled(std::size_t count, std::int64_t value) {
    Dims dims;
    while (dims.size() < count) {
      dims.push_back(value);
    }
    return dims;
  }

  void push_back(std::int64_t value) {
    if (near_size_ < near_.size()) {
      near_[near_size_++] = value;
      return;
    }
    if (far_.empty()) {
      far_.assign(near_.begin(), near_.end());
    }
    far_.push_back(value);
  }

  std::size_t size() const { return far_.empty() ? near_size_ : far_.size(); }
  bool empty() const { return near_size_ == 0; }
  const std::int64_t* data() const { return far_.empty() ? near_.data() : far_.data(); }
  std::int64_t* data() { return far_.empty() ? near_.data() : far_.data(); }
  const std::int64_t* begin() const { return data(); }
  const std::int64_t* end() const { return data() + size(); }
  std::int64_t* begin() { return data(); }
  std::int64_t* end() { return data() + size(); }
  std::int64_t operator[](std::size_t axis) const { return data()[axis]; }
  std::int64_t& operator[](std::size_t axis) { return data()[axis]; }

  friend bool operator==(const Dims& left, const Dims& right) {
    return std::equal(left.begin(), left.end(), right.begin(), right.end());
  }

 private:
  std::array<std::int64_t, 4> near_ = {};
  std::size_t near_size_ = 0;
  std::vector<std::int64_t> far_;  ///< All of the values, once they outgrow `near_`.
};

}  // namespace cudapy
