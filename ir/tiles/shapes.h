// Where the matrices of a product lie. Every device uses these places, so that a kernel is lowered
// once for all of them.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "ir/facts.h"
#include "ir/tiles/small.h"

namespace cudapy::ir::tiles {

/// Tensor cores work on square *pieces* of this side.
inline constexpr std::int64_t kPiece = 16;
inline constexpr std::int64_t kElementBytes = 2;  ///< For tensor cores.
/// The hardware swizzles addresses, not offsets.
inline constexpr std::int64_t kPanelAlignment = 1024;

constexpr std::int64_t whole_pieces(std::int64_t extent) { return (extent + kPiece - 1) & -kPiece; }

/// `base + offset`, where the two have no bit in common.
struct Split {
  Small base;
  std::int64_t offset = 0;
};

/// A matrix in shared memory, whose lines are whole *chunks* of 16 bytes.
///
/// For tensor cores it is whole pieces, and is cut into *panels* of up to 64 elements of each line. Within a
/// panel, the chunks of a line change places by the line's number, so that eight lines meet all the banks.
/// With wider elements it is one plain panel, and a chunk is left between long lines to the same end.
struct Panels {
  std::int64_t lines = 0;
  std::int64_t length = 0;
  std::int64_t element_bytes = kElementBytes;

  bool is_plain() const { return element_bytes != kElementBytes; }
  /// These three count elements.
  std::int64_t chunk() const { return kVectorBytes / element_bytes; }
  std::int64_t width() const { return std::min<std::int64_t>(length & -length, 64); }
  std::int64_t pitch() const { return is_plain() && length % (8 * chunk()) == 0 ? length + chunk() : length; }
  std::int64_t bytes() const { return lines * pitch() * element_bytes; }
  /// In elements. Here the two parts may have bits in common.
  Split offset_of(const Split& line, const Split& place) const;
};

/// The sums of a product, in registers. In each 16 x 8 half of a piece, lane `l` has the rows `l / 4` and
/// `l / 4 + 8`, and the columns `l % 4 * 2` and the next. A thread's sums are in C order.
///
/// Warps take turns down the pieces. Any that are left take turns across them, a run at a time, and any still
/// left hold copies. A warp may have pieces beyond the matrix, whose sums mean nothing.
struct Fragments {
  Fragments(std::int64_t least_rows, std::int64_t least_columns, std::int64_t threads);

  /// Where the first warp's pieces start.
  std::vector<std::int64_t> row_starts() const;
  std::vector<std::int64_t> column_starts() const;
  /// What another warp adds to those.
  Small first_row(Small warp) const { return warp % down * kPiece; }
  Small first_column(Small warp) const { return warp / down % across * run; }

  std::int64_t rows;
  std::int64_t columns;
  std::int64_t down = 1;  ///< Warps.
  std::int64_t across = 1;
  std::int64_t run = 0;  ///< Columns. A power of two, unless it is all of them.
};

}  // namespace cudapy::ir::tiles
