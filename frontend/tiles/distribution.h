// Which thread of a block holds which element of a tile.
//
// Each bit of a coordinate is a bit of the thread's index, or else counts the thread's own *cells*. Threads
// that differ only in bits that no coordinate takes hold copies. So a transposition swaps two spreads, a
// reduction drops one, and the fragments of a tensor core are one more choice of bits.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

namespace cudapy::lowering::tiles {

/// Rows, then columns.
using Capacity = std::array<std::int64_t, 2>;

/// The neighbouring elements that a thread moves in one access.
inline constexpr std::int64_t kGroup = 4;

/// One axis of a tile, over the threads.
struct Spread {
  static constexpr int kOwn = -1;

  std::int64_t capacity = 1;
  std::vector<int>
      bits;  ///< For each bit of the coordinate, a bit of the thread, or `kOwn` as all later ones.

  /// What each of a thread's cells adds to the part of the coordinate that the thread gives.
  std::vector<std::int64_t> offsets() const;
  /// How many those are.
  std::int64_t cells() const;
  /// The most that a thread gives.
  std::int64_t reach() const;
  /// A thread's cells are *runs* of so many neighbours, which start at its multiples.
  std::int64_t run() const;
  /// The bits of the thread that it takes.
  std::int64_t threads() const;

  bool operator==(const Spread&) const = default;
};

/// A thread's cells are in C order.
using Distribution = std::array<Spread, 2>;

/// The axis on which neighbouring threads differ, or else that of the columns.
inline int axis_of_lanes(const Distribution& distribution) {
  return (distribution[0].threads() & 1) != 0 ? 0 : 1;
}

/// Each thread gets a block that is about square, as a product wants it, and a warp lies along a row.
Distribution usual_distribution(Capacity capacity, std::int64_t threads);
/// Each thread gets `run` neighbours at a time, and as much of a warp as can lies along a row.
Distribution row_distribution(Capacity capacity, std::int64_t threads, std::int64_t run);
/// That of `ir::tiles::Fragments`.
Distribution fragment_distribution(Capacity capacity, std::int64_t threads);

}  // namespace cudapy::lowering::tiles
