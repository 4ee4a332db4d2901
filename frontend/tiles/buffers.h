// Tiles in shared memory. A buffer is written once, whole, and then only read.
//
// It is stored line by line, along the axis on which the lanes that will read it lie. If those that write it
// lie across the lines, they would all meet one bank, so it is *swizzled*: within a line, groups of `kGroup`
// elements change places by the line's number.
#pragma once

#include "frontend/tiles/places.h"

namespace cudapy::lowering::tiles {

/// The length of a line in a buffer.
inline std::int64_t padded(std::int64_t capacity) { return (capacity + kGroup - 1) / kGroup * kGroup; }

/// Gives the element `k` of the run that starts at the column `first`.
using ElementReader = std::function<Number(Atom row, Atom first, std::int64_t k)>;
/// How often a path is taken. Only the loops of the usual one have bounds that let them be unrolled.
enum class Frequency : std::uint8_t { Usual, Rare };

/// The address of the arena, for a buffer that needs that alignment. The buffer's offset is at first its
/// size; see `place_buffers`.
Atom arena_of(Context& context, std::int64_t alignment);
/// Gives a tile a buffer that is not yet written. The lanes that will write it lie on `written_along`.
void add_buffer(Context& context, Tile& tile, int along, int written_along);
/// Writes all of its capacity, with lanes along the rows, in a loop. Call it after a meeting.
void fill_buffer(Context& context, const Tile& tile, const ElementReader& read, Frequency frequency);
/// Gives a tile that has cells a buffer of them too.
void spill_to_buffer(Context& context, Tile& tile, int along);
/// Call it after a meeting. The coordinates are within the capacity.
Number read_buffer(Context& context, const Tile& tile, const Coordinate& row, const Coordinate& column);
/// The thread's cells under a distribution whose capacity is no greater than the tile's.
Cells read_buffer(Context& context, const Tile& tile, const Distribution& distribution);

}  // namespace cudapy::lowering::tiles
