#include "frontend/tiles/places.h"

#include <algorithm>

#include "frontend/lowering/junction.h"
#include "frontend/tiles/state.h"

namespace cudapy::lowering::tiles {
namespace {

using ir::Op;

/// The part of the coordinate that the thread gives. Bits that are neighbours on both sides move together.
Atom base_of(Context& context, const Spread& spread) {
  Code& code = context.code();
  const std::vector<int>& bits = spread.bits;
  Atom base = Atom::integer(0);
  for (std::size_t first = 0, end = 1; first < bits.size(); first = end++) {
    if (bits[first] == Spread::kOwn) {
      continue;
    }
    while (end < bits.size() && bits[end] == bits[end - 1] + 1) {
      ++end;
    }
    const Atom shifted = code.binary(Op::Shr, thread_index(context), Atom::integer(bits[first]));
    const Atom field = code.binary(Op::And, shifted, Atom::integer((1 << (end - first)) - 1));
    base = code.add(base, code.mul(field, Atom::integer(1 << first)));
  }
  return base;
}

/// The real and the imaginary parts, in order.
std::vector<Atom*> parts_of(Cells& cells) {
  std::vector<Atom*> parts;
  for (Number& cell : cells) {
    parts.push_back(&cell.real);
    if (cell.type.is_complex()) {
      parts.push_back(&cell.imag);
    }
  }
  return parts;
}

ir::Values ids_of(Code& code, Cells& cells) {
  ir::Values ids;
  for (const Atom* part : parts_of(cells)) {
    ids.push_back(code.id_of(*part));
  }
  return ids;
}

void take_values(const Code& code, Cells& cells, std::span<const ir::ValueId> values) {
  for (auto next = values.begin(); Atom* part : parts_of(cells)) {
    *part = code.atom_of(*next++);
  }
}

}  // namespace

Atom thread_index(Context& context) {
  Code& code = context.code();
  const Dim3 block = *state_of(context).block;
  Atom index = Atom::integer(0);
  for (int axis = 2; axis >= 0; --axis) {
    if (block[axis] > 1) {
      index = code.add(code.mul(index, Atom::integer(block[axis])), code.query(Op::ThreadIdx, axis));
    }
  }
  return index;
}

Coordinates coordinates_of(Context& context, const Spread& spread) {
  const Atom base = base_of(context, spread);
  const std::int64_t reach = spread.reach();
  Coordinates coordinates;
  for (const std::int64_t offset : spread.offsets()) {
    coordinates.push_back({base, offset, reach % kGroup == 0, offset + reach >= spread.capacity});
  }
  return coordinates;
}

Coordinates readable_coordinates(Context& context, const Spread& spread) {
  Code& code = context.code();
  Coordinates coordinates = coordinates_of(context, spread);
  for (Coordinate& each : coordinates) {
    if (each.may_overshoot) {
      each = {code.binary(Op::Min, each.value(code), Atom::integer(spread.capacity - 1))};
    }
  }
  return coordinates;
}

Atoms lie_below(Context& context, const Spread& spread, Atom limit) {
  Code& code = context.code();
  Atoms answers;
  for (const Coordinate& each : coordinates_of(context, spread)) {
    const bool is_sure = limit.is(spread.capacity) && !each.may_overshoot;
    answers.push_back(is_sure ? Atom::boolean(true) : code.less(each.value(code), limit));
  }
  return answers;
}

Cells without_padding(Context& context, const Shape& shape, const Distribution& distribution,
                      std::array<bool, 2> axes, const Cells& cells, const Number& fill) {
  Code& code = context.code();
  const auto within = [&](const Extents& limits) {
    std::array<Atoms, 2> counts;
    for (int axis = 0; axis < 2; ++axis) {
      counts[axis] = axes[axis] ? lie_below(context, distribution[axis], limits[axis])
                                : Atoms(distribution[axis].cells(), Atom::boolean(true));
    }
    Cells kept = cells;
    for (std::size_t i = 0; i < kept.size(); ++i) {
      const Atom is_element = code.both(counts[0][i / counts[1].size()], counts[1][i % counts[1].size()]);
      kept[i].real = code.select(is_element, kept[i].real, fill.real);
      kept[i].imag = fill.type.is_complex() ? code.select(is_element, kept[i].imag, fill.imag) : kept[i].imag;
    }
    return kept;
  };
  const Extents all{Atom::integer(shape.capacity[0]), Atom::integer(shape.capacity[1])};
  const Extents lengths{axes[0] ? length_of(context, shape, 0) : all[0],
                        axes[1] ? length_of(context, shape, 1) : all[1]};
  const Atom is_full = code.both(code.equal(lengths[0], all[0]), code.equal(lengths[1], all[1]));
  constexpr std::size_t kFewCells = 8;
  return cells.size() <= kFewCells
             ? within(lengths)
             : choose(context, is_full, [&] { return within(all); }, [&] { return within(lengths); });
}

void for_own_cells(Context& context, const Distribution& distribution, Extents limits, std::int64_t run,
                   const CellVisitor& visit) {
  Code& code = context.code();
  const auto& [down, across] = distribution;
  const std::int64_t copies = (state_of(context).threads() - 1) & ~down.threads() & ~across.threads();
  const Atom copy =
      copies == 0 ? Atom::integer(0) : code.binary(Op::And, thread_index(context), Atom::integer(copies));
  when(context, code.equal(copy, Atom::integer(0)), [&] {
    const Coordinates rows = coordinates_of(context, down);
    const Coordinates columns = coordinates_of(context, across);
    const Atoms has_row = lie_below(context, down, limits[0]);
    const Atoms has_column = lie_below(context, across, limits[1]);
    const auto visit_run = [&](std::size_t i, std::size_t first) {
      for (std::size_t j = first; j < first + run; ++j) {
        visit(rows[i], columns[j], i * columns.size() + j);
      }
    };
    for (std::size_t i = 0; i < rows.size(); ++i) {
      when(context, has_row[i], [&] {
        for (std::size_t first = 0; first < columns.size(); first += run) {
          when(context, has_column[first], [&] { visit_run(i, first); });
        }
      });
    }
  });
}

void when(Context& context, Atom condition, const Action& action, const Action& otherwise) {
  const auto arm = [](const Action& run) -> Producer {
    return [&run] {
      run();
      return Object();
    };
  };
  branch(context, condition, arm(action), arm(otherwise));
}

Cells choose(Context& context, Atom condition, const std::function<Cells()>& if_true,
             const std::function<Cells()>& if_false) {
  const auto arm = [](const std::function<Cells()>& compute) -> Producer {
    return [&compute] {
      const Cells cells = compute();
      return Object::tuple({cells.begin(), cells.end()});
    };
  };
  Cells chosen;
  std::ranges::transform(branch(context, condition, arm(if_true), arm(if_false)).items,
                         std::back_inserter(chosen), &Object::number);
  return chosen;
}

Cells repeat(Context& context, Atom start, Atom stop, std::int64_t step, Cells initial,
             const std::function<void(Atom counter, Cells& carried)>& body) {
  Code& code = context.code();
  ir::Builder& builder = code.builder();
  const ir::RegionId parent = code.region();
  const ir::Values bounds = code.ids_of({start, stop, Atom::integer(step)});
  const ir::InstId loop = builder.open_for(bounds[0], bounds[1], bounds[2], ids_of(code, initial));
  code.move_to(builder.region_of(loop));
  const ir::Values params = code.function()[code.region()].params;
  Cells carried = std::move(initial);
  take_values(code, carried, std::span(params).subspan(1));
  body(code.atom_of(params.front()), carried);
  builder.continue_to(loop, ids_of(code, carried));
  code.move_to(parent);
  take_values(code, carried, code.function()[loop].results);
  return carried;
}

Number zero_of(NumberType type) {
  const Atom zero = Atom::constant(type.part(), 0);
  return {type, zero, type.is_complex() ? zero : Atom()};
}

}  // namespace cudapy::lowering::tiles
