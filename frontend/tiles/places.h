// Where a thread's cells lie in a tile, as code.
#pragma once

#include <functional>
#include <vector>

#include "frontend/tiles/tile.h"

namespace cudapy::lowering::tiles {

/// The thread's linear index in its block.
Atom thread_index(Context& context);

/// `base + offset`, where the two have no bit in common.
struct Coordinate {
  Atom base;
  std::int64_t offset = 0;
  bool is_grouped = false;    ///< The base is a multiple of `kGroup`.
  bool may_overshoot = true;  ///< In some thread it may lie beyond the capacity.

  Atom value(Code& code) const { return code.add(base, Atom::integer(offset)); }
};

using Coordinates = std::vector<Coordinate>;

/// One for each of the thread's cells along the axis.
Coordinates coordinates_of(Context& context, const Spread& spread);
/// The same, but those beyond the capacity are moved to its last element.
Coordinates readable_coordinates(Context& context, const Spread& spread);
/// Whether each of the thread's cells along the axis lies below `limit`, which is at most the capacity.
Atoms lie_below(Context& context, const Spread& spread, Atom limit);

/// The cells, with `fill` in place of those beyond the shape on some axes. A full tile takes a path with no
/// selects.
Cells without_padding(Context& context, const Shape& shape, const Distribution& distribution,
                      std::array<bool, 2> axes, const Cells& cells, const Number& fill);

/// Visits each cell within the limits, in just one of the threads that hold it. The limit of the columns is a
/// multiple of `run`, which is 1 or their spread's.
using CellVisitor = std::function<void(const Coordinate& row, const Coordinate& column, std::size_t cell)>;
void for_own_cells(Context& context, const Distribution& distribution, Extents limits, std::int64_t run,
                   const CellVisitor& visit);

/// Branches that give nothing, or cells.
void when(Context& context, Atom condition, const Action& action, const Action& otherwise = [] {});
Cells choose(Context& context, Atom condition, const std::function<Cells()>& if_true,
             const std::function<Cells()>& if_false);
/// A loop that carries cells. Its body must assign no variable.
Cells repeat(Context& context, Atom start, Atom stop, std::int64_t step, Cells initial,
             const std::function<void(Atom counter, Cells& carried)>& body);

Number zero_of(NumberType type);

}  // namespace cudapy::lowering::tiles
