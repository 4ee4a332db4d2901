#include "frontend/tiles/products.h"

#include "frontend/arrays/broadcasting.h"
#include "frontend/arrays/ufuncs.h"
#include "frontend/lowering/arithmetic.h"
#include "frontend/lowering/operators.h"
#include "frontend/tiles/buffers.h"
#include "frontend/tiles/holding.h"
#include "frontend/tiles/indexing.h"
#include "frontend/tiles/panels.h"
#include "frontend/tiles/state.h"
#include "ir/rewrite/threads.h"

namespace cudapy::lowering::tiles {
namespace {

NumberType product_type(const Tile& left, const Tile& right) {
  const NumberType type = promote_as_numpy({left.dtype}, {right.dtype});
  return NumberType::sized(type.is_float() && size_of(type.scalar) < 4 ? Scalar::Float32 : type.scalar);
}

/// Whether adding it to a product of that type and shape changes neither.
bool may_start_chains(const Object& addend, NumberType type, const Shape& shape) {
  if (!is_tile(addend)) {
    const bool is_real = addend.is(Kind::Number) && !addend.type.is_complex();
    return is_real && type.is_float() && (addend.type.adapts() || addend.type.scalar == type.scalar);
  }
  const Form& form = addend.form();
  const auto fits = [&](int axis) {
    return form.capacity[axis] == 1 || form.capacity[axis] == shape.capacity[axis];
  };
  return promote_as_numpy({form.dtype}, type).scalar == type.scalar && form.rank <= shape.rank && fits(0) &&
         fits(1);
}

/// The matrices have buffers, and `sums` are under the distribution.
Cells accumulate(Context& context, const Tile& left, const Tile& right, const Distribution& distribution,
                 Cells sums) {
  Code& code = context.code();
  const NumberType type = sums.front().type;
  const Coordinates rows = readable_coordinates(context, distribution[0]);
  const Coordinates columns = readable_coordinates(context, distribution[1]);
  const Atom depth =
      code.binary(ir::Op::Min, length_of(context, left.shape(), 1), length_of(context, right.shape(), 0));
  meet(context);
  return repeat(context, Atom::integer(0), depth, 1, std::move(sums), [&](Atom k, Cells& carried) {
    Cells firsts;
    Cells seconds;
    for (const Coordinate& row : rows) {
      firsts.push_back(convert(context, read_buffer(context, left, row, {k}), type));
    }
    for (const Coordinate& column : columns) {
      seconds.push_back(convert(context, read_buffer(context, right, {k}, column), type));
    }
    // Down one column and up the next, so that each step finds one of its factors still at hand.
    for (std::size_t j = 0; j < seconds.size(); ++j) {
      for (std::size_t n = 0; n < firsts.size(); ++n) {
        const std::size_t i = j % 2 == 0 ? n : firsts.size() - 1 - n;
        Number& sum = carried[i * seconds.size() + j];
        sum = convert(context, sum_terms(context, ast::Operator::Add, {firsts[i], seconds[j]}, {sum}), type);
      }
    }
  });
}

/// Thinner matrices would be mostly padding.
bool suits_tensor_cores(const Tile& left, const Tile& right) {
  constexpr std::int64_t kLeastCapacity = 8;
  const bool are_short = left.dtype == right.dtype && left.type().is_float() && size_of(left.dtype) == 2;
  if (!are_short || left.threads < ir::kWarpSize ||
      std::min(std::ranges::min(left.capacity), std::ranges::min(right.capacity)) < kLeastCapacity ||
      left.capacity[0] * right.capacity[1] > most_registers(left.threads) * left.threads) {
    return false;
  }
  const auto [down, across] =
      in_whole_pieces(fragment_distribution({left.capacity[0], right.capacity[1]}, left.threads));
  return down.cells() * across.cells() <= most_registers(left.threads);
}

Cells accumulate_on_tensor_cores(Context& context, const Tile& left, const Tile& right,
                                 const Distribution& distribution, const Cells& sums) {
  Code& code = context.code();
  const Distribution whole = in_whole_pieces(distribution);
  const auto ids_of = [&](const Cells& cells) {
    ir::Values ids;
    std::ranges::transform(cells, std::back_inserter(ids),
                           [&](const Number& cell) { return code.id_of(cell.real); });
    return ids;
  };
  Cells cells = resized(sums, distribution, whole);
  ir::tiles::Product product{.sums = ids_of(cells),
                             .depth = code.id_of(code.binary(ir::Op::Min, length_of(context, left.shape(), 1),
                                                             length_of(context, right.shape(), 0))),
                             .threads = left.threads,
                             .rows = whole[0].capacity};
  // Another product's sums need not move, if each warp has whole rows of them.
  const Spread whole_rows = fragment_distribution({1, left.capacity[1]}, ir::kWarpSize)[1];
  if (left.registers == Distribution{distribution[0], whole_rows}) {
    product.cells = ids_of(factor_cells(context, left, 1));
  } else {
    product.left = factor_of(context, with_panels(context, left, 1));
  }
  product.right = factor_of(context, with_panels(context, right, 0));
  ir::Inst inst{.op = ir::Op::Product,
                .attribute = static_cast<std::int64_t>(left.type().part()),
                .operands = product.operands(code.builder())};
  const ir::InstId made = code.builder().append(std::move(inst), std::vector(cells.size(), ir::Type::F32));
  for (std::size_t i = 0; i < cells.size(); ++i) {
    cells[i].real = code.atom_of(code.function()[made].results[i]);
  }
  return resized(cells, whole, distribution);
}

}  // namespace

Object multiply(Context& context, const Object& left, const Object& right, const Object* addend) {
  if (!is_tile(left) || !is_tile(right)) {
    context.fail("'@' cannot take {} and {}; make tiles of both, as in tile(a[i:, k:], (64, 32))",
                 type_name(left), type_name(right));
  }
  Tile first = take(context, left);
  Tile second = take(context, right);
  const Atoms shapes[] = {lengths_of(context, first.shape()), lengths_of(context, second.shape())};
  // A vector on the right is a column. So that the result is a row, the product is transposed.
  if (second.rank == 1) {
    first = std::exchange(second, first.transposed());
  }
  const Atom fit =
      context.code().equal(length_of(context, first.shape(), 1), length_of(context, second.shape(), 0));
  arrays::require_fit(context, fit, "the shapes of a product are not aligned: {} and {}", shapes[0],
                      shapes[1]);
  const NumberType type = product_type(first, second);
  const int rank = first.rank + second.rank - 2;
  Shape shape{
      std::max(rank, 1), {first.capacity[0], second.capacity[1]}, {first.extents[0], second.extents[1]}};

  const bool starts_chains = addend != nullptr && may_start_chains(*addend, type, shape);
  std::vector<Tile> starts;
  if (starts_chains && is_tile(*addend)) {
    starts.push_back(take(context, *addend));
    shape = broadcast(context, starts.front().shape(), shape);
  }
  Tile result(context, type.scalar, shape);
  const bool uses_tensor_cores = suits_tensor_cores(first, second);
  // The tiles that came before may want its distribution.
  if (uses_tensor_cores && state_of(context).survey.products.insert(shape.capacity).second) {
    throw Reconsider();
  }
  const Distribution distribution =
      distribution_for(context, shape.capacity, uses_tensor_cores ? std::vector<Tile>() : starts);
  require_room(context, result, distribution);
  Cells sums(distribution[0].cells() * distribution[1].cells(), zero_of(type));
  if (!starts.empty()) {
    sums = cells_of(context, starts.front(), distribution, type.scalar);
  } else if (starts_chains) {
    meet(context, addend->atoms);
    sums.assign(sums.size(), convert(context, addend->number(), type));
  }
  if (uses_tensor_cores) {
    sums = accumulate_on_tensor_cores(context, first, second, distribution, sums);
  } else {
    // A thread reads neighbouring rows at once. If it has none, and the lanes that read together have the
    // same rows, a load can stay as it lies in its array.
    constexpr std::int64_t kEightLanes = 7;
    const bool stays = !first.registers && !first.is_transposed &&
                       (distribution[1].threads() & kEightLanes) == kEightLanes &&
                       distribution[0].run() < kGroup;
    first = with_buffer(context, first, stays ? 1 : 0, Use::MultiplyAdds);
    second = with_buffer(context, second, 1, Use::MultiplyAdds);
    sums = accumulate(context, first, second, distribution, std::move(sums));
  }

  const Object product = give(context, result, distribution, std::move(sums));
  Object value = rank == 0 ? select_part(context, product, Number::integer(0)) : product;
  return addend == nullptr || starts_chains ? value : apply(context, ast::Operator::Add, *addend, value);
}

}  // namespace cudapy::lowering::tiles
