#include "frontend/tiles/panels.h"

#include "frontend/tiles/buffers.h"
#include "frontend/tiles/holding.h"
#include "frontend/tiles/state.h"

namespace cudapy::lowering::tiles {
namespace {

using ir::tiles::kElementBytes;
using ir::tiles::whole_pieces;

ir::tiles::Panels panels_of(const Tile& tile) {
  const std::int64_t lines = tile.capacity[1 - tile.along];
  const std::int64_t length = tile.capacity[tile.along];
  if (size_of(tile.dtype) == kElementBytes) {
    return {whole_pieces(lines), whole_pieces(length)};
  }
  return {lines, padded(length), size_of(tile.dtype)};
}

}  // namespace

void fetch_panels(Context& context, Tile& tile, const View& matrix, int along) {
  Code& code = context.code();
  tile.backing = Backing::Panels;
  tile.along = tile.capacity[0] == 1 ? 1 : along;
  const int across = 1 - tile.along;
  tile.is_zero_beyond = {true, true};
  access_jointly(context, matrix, [&] {
    const auto bytes = [&](Atom steps) {
      return code.id_of(code.mul(steps, Atom::integer(matrix.layout.scale)));
    };
    const ir::tiles::Fetch fetch{code.id_of(arena_of(context, ir::tiles::kPanelAlignment)),
                                 code.builder().integer(panels_of(tile).bytes()),
                                 code.builder().integer(0),
                                 {code.id_of(matrix.pointer), bytes(matrix.offset),
                                  bytes(matrix.strides[across]), bytes(matrix.strides[tile.along]),
                                  code.id_of(tile.extents[across]), code.id_of(tile.extents[tile.along])},
                                 tile.threads,
                                 std::min(matrix.layout.alignment, panels_of(tile).element_bytes),
                                 panels_of(tile)};
    tile.start =
        code.atom_of(code.builder().value(ir::Op::Fetch, ir::Type::Ptr, fetch.operands(code.builder()),
                                          static_cast<std::int64_t>(tile.type().part())));
  });
}

bool suits_panels(const Context& context, const Tile& tile) {
  return tile.type().is_float() && size_of(tile.dtype) == kElementBytes &&
         state_of(context).survey.products.contains(tile.capacity) &&
         tile.registers == distribution_for(context, tile.capacity);
}

void spill_to_panels(Context& context, Tile& tile, std::optional<int> contracted) {
  Code& code = context.code();
  const Cells cells = factor_cells(context, tile, contracted);
  const Distribution distribution = in_whole_pieces(*tile.registers);
  tile.backing = Backing::Panels;
  tile.along = axis_of_lanes(distribution);
  tile.is_zero_beyond = {contracted == 0, contracted == 1};
  tile.start =
      code.value(ir::Op::PtrAdd, ir::Type::Ptr,
                 {arena_of(context, ir::tiles::kPanelAlignment), Atom::integer(panels_of(tile).bytes())});
  meet(context);
  for_own_cells(context, distribution,
                {Atom::integer(distribution[0].capacity), Atom::integer(distribution[1].capacity)}, 1,
                [&](const Coordinate& row, const Coordinate& column, std::size_t cell) {
                  code.store(tile.start, element_in_panels(context, tile, row, column).offset,
                             cells[cell].real, ir::Access::of_element(tile.type().part()));
                });
}

Tile with_panels(Context& context, Tile tile, int contracted) {
  // The survey's code is never run, and a large tile might not fit the registers on its way.
  const bool may_pretend = !state_of(context).survey.is_done && !tile.registers;
  if (!may_pretend && (tile.backing != Backing::Panels || !tile.is_zero_beyond[contracted])) {
    const Distribution distribution = distribution_for(context, tile.capacity, {tile});
    tile.cells = cells_of(context, tile, distribution, tile.dtype);
    tile.registers = distribution;
    spill_to_panels(context, tile, contracted);
  }
  meet(context);
  note_need(context, tile, {contracted, Use::TensorCores});
  return tile;
}

ir::tiles::Factor factor_of(Context& context, const Tile& tile) {
  return {context.code().id_of(tile.start), panels_of(tile), tile.along == 0};
}

View element_in_panels(Context& context, const Tile& tile, const Coordinate& row, const Coordinate& column) {
  Code& code = context.code();
  const auto split = [&](int axis) {
    const Coordinate& each = axis == 0 ? row : column;
    return ir::tiles::Split{{code.builder(), code.id_of(each.base)}, each.offset};
  };
  const ir::tiles::Split at = panels_of(tile).offset_of(split(1 - tile.along), split(tile.along));
  return {Layout::of(tile.dtype), tile.start, code.add(code.atom_of(at.base), Atom::integer(at.offset))};
}

Distribution in_whole_pieces(Distribution distribution) {
  for (Spread& spread : distribution) {
    spread.capacity = whole_pieces(spread.capacity);
  }
  return distribution;
}

Cells resized(const Cells& cells, const Distribution& from, const Distribution& to) {
  const std::int64_t old_columns = from[1].cells();
  const std::int64_t columns = to[1].cells();
  Cells result(to[0].cells() * columns, zero_of(cells.front().type));
  for (std::int64_t i = 0; i < std::ssize(cells); ++i) {
    if (const std::int64_t place = i / old_columns * columns + i % old_columns;
        i % old_columns < columns && place < std::ssize(result)) {
      result[place] = cells[i];
    }
  }
  return result;
}

Cells factor_cells(Context& context, const Tile& tile, std::optional<int> contracted) {
  const Cells cells = without_padding(context, tile.shape(), *tile.registers,
                                      {contracted == 0, contracted == 1}, tile.cells, zero_of(tile.type()));
  return resized(cells, *tile.registers, in_whole_pieces(*tile.registers));
}

}  // namespace cudapy::lowering::tiles
