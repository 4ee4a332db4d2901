#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "ir/module.h"

namespace cudapy::ir {

/// Along which axis of the launch do neighbouring threads touch neighbouring elements?
class Contiguity {
 public:
  explicit Contiguity(const Module& module);

  /// For each axis, how many accesses it runs along, given the kernel's parameters.
  std::array<int, 3> votes(std::span<const Word> params) const;

 private:
  using Axes = std::uint8_t;
  struct Vote {
    std::optional<std::size_t> stride;  ///< The parameter that must be 1, if any.
    Axes axes;
  };

  std::vector<Vote> votes_;
};

}  // namespace cudapy::ir
