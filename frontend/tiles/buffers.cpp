#include "frontend/tiles/buffers.h"

#include <algorithm>
#include <numeric>

#include "frontend/lowering/memory.h"
#include "frontend/tiles/panels.h"
#include "frontend/tiles/state.h"
#include "ir/facts.h"

namespace cudapy::lowering::tiles {
namespace {

using ir::Op;

constexpr std::int64_t kBytesOfAllBanks = 128;

/// The bits of a group's number that are under `mask`, and some or all of the others.
Atom group_of(Code& code, const Coordinate& place, std::int64_t mask) {
  const Atom base = code.binary(Op::Shr, place.base, Atom::integer(2));
  static_assert(kGroup == 1 << 2);
  return code.add(base, Atom::integer(place.offset / kGroup & mask));
}

/// What a cell's offset leaves alone is added last, as a constant, so that the cells share their arithmetic.
View element_of(Context& context, const Tile& tile, const Coordinate& row, const Coordinate& column) {
  Code& code = context.code();
  const Coordinate& line = tile.along == 1 ? row : column;
  const Coordinate& place = tile.along == 1 ? column : row;
  const std::int64_t pitch = padded(tile.capacity[tile.along]);
  const std::int64_t groups = pitch / kGroup;
  const std::int64_t mask =
      tile.is_swizzled ? std::min(groups & -groups, kBytesOfAllBanks / kGroup / size_of(tile.dtype)) - 1 : 0;
  Atom within = place.base;
  if (mask != 0) {
    const Atom key = code.binary(Op::And, group_of(code, line, mask), Atom::integer(mask));
    const Atom first =
        code.mul(code.binary(Op::Xor, group_of(code, place, mask), key), Atom::integer(kGroup));
    within =
        place.is_grouped ? first : code.add(first, code.binary(Op::And, within, Atom::integer(kGroup - 1)));
  }
  const Atom offset = code.add(code.mul(line.base, Atom::integer(pitch)), within);
  const std::int64_t rest = line.offset * pitch + (place.offset & ~(mask * kGroup));
  return {Layout::of(tile.dtype), tile.start, code.add(offset, Atom::integer(rest))};
}

void write(Context& context, const Tile& tile, const Coordinate& row, const Coordinate& column,
           const Number& number) {
  const View element = element_of(context, tile, row, column);
  const std::int64_t part = ir::byte_size(number.real.type);
  for (std::int64_t at = 0; const Atom atom : Object(number).atoms) {
    context.code().store(element.pointer, element.offset, atom, {element.layout.scale, at, part});
    at += part;
  }
}

}  // namespace

Atom arena_of(Context& context, std::int64_t alignment) {
  State& state = state_of(context);
  if (!state.arena) {
    state.arena = std::ssize(context.module.allocations);
    context.module.allocations.push_back({.space = ir::Space::Shared, .name = "tiles", .filled = true});
  }
  std::int64_t& most = context.module.allocations[*state.arena].alignment;
  most = std::max(most, alignment);
  return context.code().value(Op::Address, ir::Type::Ptr, {}, *state.arena);
}

void add_buffer(Context& context, Tile& tile, int along, int written_along) {
  tile.backing = Backing::Buffer;
  tile.along = tile.capacity[along] == 1 ? 1 - along : along;
  tile.is_swizzled = tile.along != written_along;
  const std::int64_t bytes =
      tile.capacity[1 - tile.along] * padded(tile.capacity[tile.along]) * size_of(tile.dtype);
  tile.start = context.code().value(Op::PtrAdd, ir::Type::Ptr,
                                    {arena_of(context, ir::kVectorBytes), Atom::integer(bytes)});
}

// In each round, a thread reads a few neighbours and then writes them.
void fill_buffer(Context& context, const Tile& tile, const ElementReader& read, Frequency frequency) {
  Code& code = context.code();
  const std::int64_t width = std::gcd(tile.capacity[1], kGroup);
  const std::int64_t across = tile.capacity[1] / width;
  const std::int64_t total = tile.capacity[0] * across;
  const auto move = [&](Atom index, Atom skipped_rows) {
    const Atom row = code.add(code.binary(Op::FloorDiv, index, Atom::integer(across)), skipped_rows);
    const Atom first = code.mul(code.binary(Op::Mod, index, Atom::integer(across)), Atom::integer(width));
    Cells group;
    for (std::int64_t i = 0; i < width; ++i) {
      group.push_back(read(row, first, i));
    }
    for (std::int64_t i = 0; i < width; ++i) {
      write(context, tile, {row}, {first, i, width == kGroup}, group[i]);
    }
  };
  const Atom zero = Atom::integer(0);
  const Atom thread = thread_index(context);
  if (frequency == Frequency::Rare || total % tile.threads != 0) {
    repeat(context, thread, Atom::integer(total), tile.threads, {},
           [&](Atom index, Cells&) { move(index, zero); });
  } else if (tile.threads % across == 0) {
    repeat(context, zero, Atom::integer(tile.capacity[0]), tile.threads / across, {},
           [&](Atom rows, Cells&) { move(thread, rows); });
  } else {
    repeat(context, zero, Atom::integer(total), tile.threads, {},
           [&](Atom start, Cells&) { move(code.add(start, thread), zero); });
  }
}

void spill_to_buffer(Context& context, Tile& tile, int along) {
  if (suits_panels(context, tile)) {
    spill_to_panels(context, tile, std::nullopt);
    return;
  }
  tile.is_zero_beyond = {};
  add_buffer(context, tile, along, axis_of_lanes(*tile.registers));
  meet(context);
  // Neighbours are written one after the other, so that their stores can be joined.
  const Tile lines = tile.along == 1 ? tile : tile.transposed();
  for_own_cells(context, *lines.registers,
                {Atom::integer(lines.capacity[0]), Atom::integer(lines.capacity[1])}, 1,
                [&](const Coordinate& row, const Coordinate& column, std::size_t cell) {
                  write(context, lines, row, column, lines.cells[cell]);
                });
}

Number read_buffer(Context& context, const Tile& tile, const Coordinate& row, const Coordinate& column) {
  const auto locate = tile.backing == Backing::Panels ? element_in_panels : element_of;
  return load_value(context, locate(context, tile, row, column)).number();
}

Cells read_buffer(Context& context, const Tile& tile, const Distribution& distribution) {
  meet(context);
  const Coordinates columns = readable_coordinates(context, distribution[1]);
  Cells cells;
  for (const Coordinate& row : readable_coordinates(context, distribution[0])) {
    for (const Coordinate& column : columns) {
      cells.push_back(read_buffer(context, tile, row, column));
    }
  }
  return cells;
}

}  // namespace cudapy::lowering::tiles
