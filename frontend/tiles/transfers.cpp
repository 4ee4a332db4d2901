#include "frontend/tiles/transfers.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "frontend/arrays/broadcasting.h"
#include "frontend/arrays/elements.h"
#include "frontend/builtins/table.h"
#include "frontend/lower.h"
#include "frontend/lowering/arithmetic.h"
#include "frontend/lowering/loops.h"
#include "frontend/lowering/memory.h"
#include "frontend/lowering/subscripts.h"
#include "frontend/tiles/buffers.h"
#include "frontend/tiles/holding.h"
#include "frontend/tiles/panels.h"
#include "frontend/tiles/state.h"
#include "ir/target.h"

namespace cudapy::lowering::tiles {
namespace {

using ir::Op;

constexpr std::int64_t kMostThreads = 1024;
/// Far more than any block holds, and little enough for sizes not to overflow.
constexpr std::int64_t kMostCapacity = std::int64_t{1} << 24;

void require_block(const Context& context) {
  if (context.tile_state == nullptr) {
    context.fail(
        "cp.block.tile() needs a block that is known at compile time; launch the kernel from Python, or with "
        "a constant block, as in kernel[grid, 128]");
  }
  const std::optional<Dim3>& block = state_of(context).block;
  if (!block) {
    throw frontend::BlockNeeded(
        context.error(context.location, "a kernel with tiles is compiled for the block of its launch"));
  }
  const bool is_sane = std::min({block->x, block->y, block->z}) > 0 &&
                       std::max({block->x, block->y, block->z}) <= kMostThreads &&
                       block->volume() <= kMostThreads;
  if (!is_sane || !std::has_single_bit(static_cast<std::uint64_t>(block->volume()))) {
    context.fail(
        "tiles need a block whose count of threads is a power of two up to {}, not {} x {} x {}; launch it "
        "as in kernel[grid, 128]",
        kMostThreads, block->x, block->y, block->z);
  }
}

void require_shared_by_block(const Context& context, const View& view) {
  if (view.layout.storage) {
    context.fail(
        "{} is an array that one thread has made, so it cannot meet a tile; use an argument, a shared array, "
        "a range or a number, as in 'total = 0.0'",
        type_name(view));
  }
  if (!view.layout.dtype.is_scalar()) {
    context.fail("a tile holds numbers, not {}; take one field of the array", view.layout.dtype.name());
  }
}

/// A vector becomes one row.
View as_matrix(View view) {
  if (view.rank() == 1) {
    view.shape.insert(view.shape.begin(), Atom::integer(1));
    view.strides.insert(view.strides.begin(), Atom::integer(0));
  }
  return view;
}

Atom reaches_capacity(Code& code, const Extents& extents, Capacity capacity) {
  return code.both(code.equal(extents[0], Atom::integer(capacity[0])),
                   code.equal(extents[1], Atom::integer(capacity[1])));
}

Atom is_whole_runs(Code& code, Atom extent, std::int64_t run) {
  return run == 1 ? Atom::boolean(true)
                  : code.equal(code.binary(Op::Mod, extent, Atom::integer(run)), Atom::integer(0));
}

/// Runs `take`, which reads `run` neighbours at a time, on one of four paths. A full tile is read with no
/// test. At an edge, the nearest run, or else the nearest element, stands in for one beyond it, so that no
/// load waits for a branch. An empty tile has zeros.
Cells read_matrix(Context& context, const View& matrix, const Tile& tile, std::int64_t run,
                  const std::function<Cells(const ElementReader&, Frequency)>& take) {
  Code& code = context.code();
  const auto plainly = [&](Atom row, Atom first, std::int64_t k) {
    return load_value(context, arrays::place_at(context, matrix, {row, code.add(first, Atom::integer(k))}))
        .number();
  };
  const auto nearest = [&](Atom position, Atom extent) {
    return code.binary(Op::Min, position, code.sub(extent, Atom::integer(1)));
  };
  const auto in_runs = [&](Atom position) { return code.binary(Op::FloorDiv, position, Atom::integer(run)); };
  const auto by_runs = [&](Atom row, Atom first, std::int64_t k) {
    const Atom own = nearest(in_runs(first), in_runs(tile.extents[1]));
    return plainly(nearest(row, tile.extents[0]), code.mul(own, Atom::integer(run)), k);
  };
  const auto by_elements = [&](Atom row, Atom first, std::int64_t k) {
    return plainly(nearest(row, tile.extents[0]), nearest(code.add(first, Atom::integer(k)), tile.extents[1]),
                   0);
  };
  const auto zeros = [&](Atom /*row*/, Atom /*first*/, std::int64_t /*k*/) { return zero_of(tile.type()); };
  const auto partly = [&] {
    return choose(
        context, is_whole_runs(code, tile.extents[1], run), [&] { return take(by_runs, Frequency::Rare); },
        [&] { return take(by_elements, Frequency::Rare); });
  };
  const auto at_edge = [&] {
    return choose(
        context, code.equal(code.binary(Op::Min, tile.extents[0], tile.extents[1]), Atom::integer(0)),
        [&] { return take(zeros, Frequency::Rare); }, partly);
  };
  Cells cells;
  access_jointly(context, matrix, [&] {
    cells = choose(
        context, reaches_capacity(code, tile.extents, tile.capacity),
        [&] { return take(plainly, Frequency::Usual); }, at_edge);
  });
  return cells;
}

/// `salt` tells apart the tiles that one expression loads.
Tile load(Context& context, const View& view, Capacity capacity, Key salt) {
  Code& code = context.code();
  const View matrix = as_matrix(view);
  Tile tile(context, view.layout.dtype.scalar(),
            {static_cast<int>(view.rank()),
             capacity,
             {code.binary(Op::Min, matrix.shape[0], Atom::integer(capacity[0])),
              code.binary(Op::Min, matrix.shape[1], Atom::integer(capacity[1]))}});
  tile.site = mix(tile.site, salt);
  const std::optional<Need> need = state_of(context).survey.is_done ? need_of(context, tile) : Need();
  const bool is_wide_float = tile.type().is_float() && size_of(tile.dtype) > ir::tiles::kElementBytes;
  if (need && (need->use == Use::TensorCores || (need->use == Use::MultiplyAdds && is_wide_float))) {
    fetch_panels(context, tile, matrix, is_wide_float ? need->axis : 1);
    return tile;
  }
  if (need) {
    add_buffer(context, tile, need->axis, 1);
    read_matrix(context, matrix, tile, std::gcd(capacity[1], kGroup),
                [&](const ElementReader& read, Frequency frequency) {
                  fill_buffer(context, tile, read, frequency);
                  return Cells();
                });
    return tile;
  }
  tile.registers = distribution_for(context, capacity);
  require_room(context, tile, *tile.registers);
  const std::int64_t run = tile.registers->back().run();
  const auto last_run = [&](Atom start) {
    const Atom number = code.binary(Op::FloorDiv, start, Atom::integer(run));
    return code.mul(code.binary(Op::Min, number, Atom::integer(capacity[1] / run - 1)), Atom::integer(run));
  };
  tile.cells =
      read_matrix(context, matrix, tile, run, [&](const ElementReader& read, Frequency /*frequency*/) {
        const Coordinates columns = coordinates_of(context, tile.registers->back());
        Cells cells;
        for (const Coordinate& row : readable_coordinates(context, tile.registers->front())) {
          for (std::int64_t j = 0; j < std::ssize(columns); ++j) {
            const Coordinate& first = columns[j - j % run];
            const Atom start = first.value(code);
            cells.push_back(read(row.value(code), first.may_overshoot ? last_run(start) : start, j % run));
          }
        }
        return cells;
      });
  return tile;
}

/// With no capacity, that is the shape.
Capacity capacity_for(Context& context, const Atoms& shape, const Object& given) {
  if (shape.empty() || shape.size() > 2) {
    context.fail("a tile has one or two axes, not {}; index the array first, as in tile(a[h, i:], (64, 64))",
                 shape.size());
  }
  if (given.is_none() && !std::ranges::all_of(shape, &Atom::is_constant)) {
    context.fail("this tile needs a capacity, as in tile(a[i:], 128) or tile(a[i:, j:], (64, 64))");
  }
  const Objects items = as_items(given);
  if (!given.is_none() && items.size() != shape.size()) {
    context.fail("a tile's capacity needs one number for each axis: {}, not {}", shape.size(), items.size());
  }
  Capacity capacity{1, 1};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const std::int64_t each = given.is_none() ? std::max<std::int64_t>(shape[axis].as_integer(), 1)
                                              : constant_index(context, items[axis], "a tile's capacity");
    if (each < 1 || each > kMostCapacity) {
      context.fail("a tile's capacity must be from 1 up to the limit of {}, not {}", kMostCapacity, each);
    }
    capacity[axis + 2 - shape.size()] = each;
  }
  return capacity;
}

Tile range_tile(Context& context, const Atoms& bounds, const Object& given) {
  const Atom length = range_length(context, bounds[0], bounds[1], bounds[2]);
  const Capacity capacity = capacity_for(context, {length}, given);
  // A length past 2**63 has wrapped.
  Code& code = context.code();
  const Atom most = Atom::integer(capacity[1]);
  const Atom extent =
      code.select(code.less(length, Atom::integer(0)), most, code.binary(Op::Min, length, most));
  Tile tile(context, Scalar::Int64, {1, capacity, {Atom::integer(1), extent}});
  tile.backing = Backing::Range;
  tile.start = bounds[0];
  tile.step = bounds[2];
  meet(context, bounds);
  return tile;
}

Object number_tile(Context& context, const Number& number, const Object& capacity) {
  if (!capacity.is_none()) {
    context.fail(
        "a tile of a number has an element for each thread, and takes no capacity; a plain number, as in "
        "'total = 0.0', fills any tile that it meets");
  }
  const std::int64_t threads = state_of(context).threads();
  const Tile tile(context, number.type.scalar, {1, {1, threads}, {Atom::integer(1), Atom::integer(threads)}});
  meet(context);
  return give(context, tile, distribution_for(context, tile.capacity),
              {convert(context, number, tile.type())});
}

/// Checks that the tile can be assigned to the target, which has at least its rank.
void require_assignable(Context& context, const View& target, const Tile& tile) {
  Code& code = context.code();
  Atom fit = Atom::boolean(true);
  for (int axis = 2 - tile.rank; axis < 2; ++axis) {
    const Atom wanted = target.shape[target.rank() - 2 + axis];
    const Atom extent = tile.extents[axis];
    const Atom stretches = tile.capacity[axis] == 1
                               ? code.equal(extent, Atom::integer(1))
                               : code.both(code.equal(extent, Atom::integer(kFilled)),
                                           code.at_most(wanted, Atom::integer(tile.capacity[axis])));
    fit = code.both(fit, stretches.is(1) ? stretches : code.either(stretches, code.equal(extent, wanted)));
  }
  arrays::require_fit(context, fit, "could not broadcast a tile from shape {} into shape {}",
                      lengths_of(context, tile.shape()), target.shape);
}

using Writer = std::function<void(const View& element, const Number& value)>;

/// `matrix` has an extent of 1 wherever the tile's capacity is.
void write_cells(Context& context, const View& matrix, const Tile& tile, const Writer& write) {
  Code& code = context.code();
  const auto within = [&](Extents limits, std::int64_t run) {
    for_own_cells(context, *tile.registers, limits, run,
                  [&](const Coordinate& row, const Coordinate& column, std::size_t cell) {
                    write(arrays::place_at(context, matrix, {row.value(code), column.value(code)}),
                          tile.cells[cell]);
                  });
  };
  const Extents all{Atom::integer(tile.capacity[0]), Atom::integer(tile.capacity[1])};
  const Extents limits{code.binary(Op::Min, matrix.shape[0], all[0]),
                       code.binary(Op::Min, matrix.shape[1], all[1])};
  const std::int64_t run = tile.registers->back().run();
  when(
      context, is_whole_runs(code, limits[1], run), [&] { within(limits, run); }, [&] { within(limits, 1); });
}

/// The axes that the tile broadcasts along become loops.
void write_tile(Context& context, View target, Tile tile, const Writer& write) {
  require_shared_by_block(context, target);
  require_writable(context, target);
  while (std::ssize(target.shape) < tile.rank) {
    target = select_view(context, target, Object::none());
  }
  meet(context, target);
  require_assignable(context, target, tile);
  // Neighbouring threads should write neighbouring elements, which those of a transposed matrix are not.
  const bool is_crosswise =
      tile.registers && axis_of_lanes(*tile.registers) == 0 && tile.registers->back().threads() != 0;
  const Distribution distribution =
      is_crosswise || !tile.registers ? distribution_for(context, tile.capacity) : *tile.registers;
  tile.cells = cells_of(context, tile, distribution, tile.dtype);
  tile.registers = distribution;

  View repeated = target.rank() < 2 ? as_matrix(target) : target;
  View matrix{target.layout, target.pointer};
  for (int axis = 0; axis < 2; ++axis) {
    const std::size_t place = repeated.rank() - 2 + axis;
    const bool is_own = tile.capacity[axis] > 1;
    matrix.shape.push_back(is_own ? std::exchange(repeated.shape[place], Atom::integer(1))
                                  : Atom::integer(1));
    matrix.strides.push_back(repeated.strides[place]);
  }
  access_jointly(context, target, [&] {
    const auto visit = [&](const auto& self, const View& rest) -> void {
      if (rest.rank() == 0) {
        matrix.offset = rest.offset;
        write_cells(context, matrix, tile, write);
      } else if (rest.shape.front().is(1)) {
        self(self, arrays::place_at(context, rest, {Atom::integer(0)}));
      } else {
        const Override axis(context.path, mix(context.path, rest.rank()));
        counted_loop(
            context, {context.node}, {Atom::integer(0), rest.shape.front()},
            [&](Atom position, Junction& /*next*/) { self(self, view_at(context, rest, position)); });
      }
    };
    visit(visit, repeated);
  });
}

/// A product's sums, stored as 16-bit floats from where they lie, would each fill half a sector of memory. So
/// they go through shared memory to threads that lie along the rows, if any GPU has the room.
Tile in_rows_for(Context& context, const View& target, Tile tile) {
  Tile narrow = tile;
  narrow.dtype = target.layout.dtype.is_scalar() ? target.layout.dtype.scalar() : tile.dtype;
  const std::int64_t bytes = ir::tiles::whole_pieces(tile.capacity[0]) *
                             ir::tiles::whole_pieces(tile.capacity[1]) * size_of(narrow.dtype);
  if (!tile.type().is_float() || !suits_panels(context, narrow) || bytes > ir::shared_bytes_of(0)) {
    return tile;
  }
  narrow.cells = cells_of(context, tile, *tile.registers, narrow.dtype);
  spill_to_panels(context, narrow, std::nullopt);
  narrow.registers = row_distribution(tile.capacity, tile.threads, ir::tiles::Panels().chunk());
  narrow.cells = read_buffer(context, narrow, *narrow.registers);
  return narrow;
}

}  // namespace

Object make_tile(Context& context, const Object& source, const Object& capacity) {
  require_block(context);
  if (source.is(Kind::Number)) {
    return number_tile(context, source.number(), capacity);
  }
  if (source.is(Kind::Range)) {
    return range_tile(context, source.atoms, capacity).object();
  }
  if (!source.is(Kind::Array)) {
    context.fail("cp.block.tile() takes an array, a range or a number, not {}", type_name(source));
  }
  const View view = source.view();
  require_shared_by_block(context, view);
  return load(context, view, capacity_for(context, view.shape, capacity), 0).object();
}

Tile load_beside(Context& context, const View& view, const Shape& shape) {
  require_shared_by_block(context, view);
  Capacity capacity{1, 1};
  Atom fit = Atom::boolean(true);
  for (std::size_t axis = 0; axis < view.rank(); ++axis) {
    const Atom extent = view.shape[axis];
    const std::size_t place = axis + 2 - view.rank();
    if (view.rank() > 2 || (shape.capacity[place] == 1 && !extent.is(1))) {
      context.fail(
          "{} has an axis that the tile beside it lacks; give it a capacity, as in tile(a, (64, 64))",
          type_name(view));
    }
    capacity[place] = extent.is(1) ? 1 : shape.capacity[place];
    fit = context.code().both(fit, context.code().at_most(extent, Atom::integer(capacity[place])));
  }
  arrays::require_fit(context, fit, "operands could not be broadcast together with shapes {} {}",
                      lengths_of(context, shape), view.shape);
  return load(context, view, capacity, 1);
}

void store_tile(Context& context, const View& target, const Tile& tile) {
  write_tile(context, target, in_rows_for(context, target, tile),
             [&](const View& element, const Number& value) { store(context, element, value); });
}

void update_atomically(Context& context, std::string_view path, const View& target, const Tile& tile) {
  write_tile(context, target, tile, [&](const View& element, const Number& value) {
    call_row(context, *find_builtin(path), path, {{element, Object::tuple({}), value}});
  });
}

}  // namespace cudapy::lowering::tiles
