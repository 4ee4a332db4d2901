// The factors of products, in shared memory as `ir::tiles::Panels`, which a GPU can fetch ahead of their use.
// They have zeros beyond their extent on the contracted axis, since nothing masks a tensor core and 0 x NaN
// is NaN.
#pragma once

#include "frontend/tiles/places.h"
#include "ir/tiles/operands.h"

namespace cudapy::lowering::tiles {

/// Gives a new tile of real floats its elements, with zeros beyond both extents.
void fetch_panels(Context& context, Tile& tile, const View& matrix, int along);
/// Gives a tile that has cells panels too. With no contracted axis, they hold all of its cells.
void spill_to_panels(Context& context, Tile& tile, std::optional<int> contracted);
/// Whether its cells are 16-bit floats that lie as a product's sums do. They would meet few banks of a plain
/// buffer.
bool suits_panels(const Context& context, const Tile& tile);
/// The same tile with panels.
Tile with_panels(Context& context, Tile tile, int contracted);

ir::tiles::Factor factor_of(Context& context, const Tile& tile);
View element_in_panels(Context& context, const Tile& tile, const Coordinate& row, const Coordinate& column);

/// The same places, for a capacity of whole pieces.
Distribution in_whole_pieces(Distribution distribution);
/// The cells under one distribution, for another that differs only in its capacity. New ones are zeros.
Cells resized(const Cells& cells, const Distribution& from, const Distribution& to);
/// The cells of a tile in whole pieces, as a factor needs them.
Cells factor_cells(Context& context, const Tile& tile, std::optional<int> contracted);

}  // namespace cudapy::lowering::tiles
