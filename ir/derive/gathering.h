// An adjoint only adds to the shadow of an array that its kernel only reads. Such additions can be *gathered*
// in zeroed memory of their own, which a second launch adds to the shadow. That has three uses:
//
//   - A sum of many 16-bit floats stops growing, so they are gathered as f32.
//   - On the CPU an atomic addition is slow, so each core gathers in a copy of its own.
//   - With a copy for each thread, the terms are summed in the same order every time.
#pragma once

#include <map>

#include "ir/module.h"

namespace cudapy::ir {

/// The parameters to which a prepared kernel does nothing but add floats, each with the type of those.
std::map<std::uint32_t, Type> find_sums(const Module& module);

enum class Copies : std::uint8_t {
  One,
  ByCore,    ///< See `core_copies.h`.
  ByThread,  ///< The kernel gets one more parameter: the bytes from each copy to the next.
};

/// For all the cores' copies of one array.
inline constexpr double kMostBytesOfCores = 128 << 20;

struct Gathering {
  Type type = Type::F32;  ///< Of the shadow.
  Copies copies = Copies::One;
  friend auto operator<=>(const Gathering&, const Gathering&) = default;

  /// How many bytes stand for each of the shadow's.
  std::int64_t ratio() const { return byte_size(type) == 2 ? 2 : 1; }
};

using Gatherings = std::map<std::uint32_t, Gathering>;

/// Makes those parameters, which `find_sums` has found, stand for the memory in which they are gathered.
void gather_sums(Module& module, const Gatherings& gatherings);

/// Takes a vector of that type, and what was gathered for it as a vector with as many elements from each copy
/// to the next as a third parameter says. It has a thread for each element.
Module add_gathered(Type type);

}  // namespace cudapy::ir
