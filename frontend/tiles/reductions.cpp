#include "frontend/tiles/reductions.h"

#include <algorithm>
#include <limits>

#include "frontend/lowering/arithmetic.h"
#include "frontend/tiles/buffers.h"
#include "frontend/tiles/holding.h"
#include "frontend/tiles/stencil.h"

namespace cudapy::lowering::tiles {
namespace {

using ir::Op;

constexpr int kLaneBits = 5;

enum class Fold : std::uint8_t { Sum, Mean, Min, Max, Any, All };

struct Reduction {
  std::string_view name;
  Fold fold;
  std::string_view ufunc;
  std::optional<ir::MathFunction> extreme;
};

constexpr Reduction kReductions[] = {{"sum", Fold::Sum, "add"},
                                     {"mean", Fold::Mean, "add"},
                                     {"min", Fold::Min, "minimum", ir::MathFunction::Fmin},
                                     {"amin", Fold::Min, "minimum", ir::MathFunction::Fmin},
                                     {"max", Fold::Max, "maximum", ir::MathFunction::Fmax},
                                     {"amax", Fold::Max, "maximum", ir::MathFunction::Fmax},
                                     {"any", Fold::Any, "logical_or"},
                                     {"all", Fold::All, "logical_and"}};

using Axes = std::array<bool, 2>;

Scalar result_type(Fold fold, NumberType type) {
  if (fold >= Fold::Any) {
    return Scalar::Bool;
  }
  if (fold > Fold::Mean || !type.is_integral()) {
    return type.scalar;
  }
  return fold == Fold::Mean ? Scalar::Float64
                            : (ir::is_unsigned(type.part()) ? Scalar::UInt64 : Scalar::Int64);
}

Number identity_of(Fold fold, NumberType type) {
  const ir::Type part = type.part();
  if (fold != Fold::Min && fold != Fold::Max) {
    return fold == Fold::All ? Number::boolean(true) : zero_of(type);
  }
  if (!type.is_integral()) {
    const Atom end = Atom::real((fold == Fold::Min ? 1 : -1) * std::numeric_limits<double>::infinity(), part);
    return {type, end, end};
  }
  const ir::Word least = ir::is_signed(part) ? ir::Word{1} << (ir::bit_width(part) - 1) : 0;
  return {type, type.is_bool() ? Atom::boolean(fold == Fold::Min)
                               : Atom::constant(part, fold == Fold::Min ? ~least : least)};
}

Axes axes_of(Context& context, const Tile& tile, const std::optional<Object>& given) {
  if (!given || given->is_none()) {
    return {tile.rank == 2, true};
  }
  Axes axes{};
  for (const Object& item : as_items(*given)) {
    const std::int64_t axis = constant_index(context, item, "an axis");
    if (axis < -tile.rank || axis >= tile.rank) {
      context.fail("axis {} is out of bounds for {}", axis, tile.name());
    }
    if (std::exchange(axes[axis < 0 ? axis + 2 : axis + 2 - tile.rank], true)) {
      context.fail("axis {} is given twice", axis);
    }
  }
  return axes;
}

/// Folds the cells of a tile along some axes. Every thread ends with the totals of its rows or columns.
class Folder {
 public:
  Folder(Context& context, const Reduction& reduction, Scalar type, Axes axes)
      : context_(context),
        type_(NumberType::sized(type)),
        axes_(axes),
        identity_(identity_of(reduction.fold, type_)),
        extreme_(reduction.extreme),
        ufunc_(context, {type_, type_},
               arrays::resolve_ufunc(context, reduction.ufunc, {{stand_in(type), stand_in(type)}}).compute) {}

  /// Gives a tile whose capacity is 1 on those axes.
  Tile run(const Tile& source, Scalar through, bool gives_number) {
    Distribution spreads = distribution_for(context_, source.capacity, {source});
    Cells cells = cells_of(context_, source, spreads, through);
    for (Number& cell : cells) {
      cell = convert(context_, cell, type_);
    }
    cells = without_padding(context_, source.shape(), spreads, axes_, cells, identity_);
    Tile totals(context_, type_.scalar, source.shape());
    totals.cells = fold_cells(spreads, cells, axes_);
    Spread warps;
    for (int axis = 0; axis < 2; ++axis) {
      if (axes_[axis]) {
        fold_lanes(std::exchange(spreads[axis], {}), totals.cells, warps);
        totals.capacity[axis] = 1;
        totals.extents[axis] = Atom::integer(1);
      }
    }
    totals.registers = spreads;
    // Threads of one warp agree on a number already, but only a read from a buffer shows that they do.
    if (warps.capacity > 1 || gives_number) {
      totals.cells = fold_warps(totals, warps);
    }
    return totals;
  }

 private:
  /// In pairs, which loses fewer digits than a chain.
  Number fold(std::span<const Number> numbers) {
    if (numbers.size() == 1) {
      return numbers.front();
    }
    const Number first = fold(numbers.first(numbers.size() / 2));
    return combine({first, fold(numbers.subspan(numbers.size() / 2))});
  }

  /// An extreme of `float32`s is IEEE 754's, in the form that `join_extremes` makes one instruction of. It
  /// differs from NumPy's only in which NaN or zero it gives, and there NumPy keeps to no order.
  Number combine(const Cells& pair) {
    if (!extreme_ || type_.scalar != Scalar::Float32) {
      return ufunc_(pair);
    }
    Code& code = context_.code();
    const Atoms both{pair[0].real, pair[1].real};
    const Atom has_nan = code.either(code.differ(both[0], both[0]), code.differ(both[1], both[1]));
    const Atom nan = Atom::real(std::numeric_limits<double>::quiet_NaN(), type_.part());
    return {type_, code.select(has_nan, nan, code.math(*extreme_, both))};
  }

  Cells fold_cells(const Distribution& spreads, const Cells& cells, Axes axes) {
    const std::int64_t columns = spreads[1].cells();
    const std::int64_t across = axes[1] ? 1 : columns;
    std::vector<Cells> groups((axes[0] ? 1 : spreads[0].cells()) * across);
    for (std::int64_t i = 0; i < std::ssize(cells); ++i) {
      groups[(axes[0] ? 0 : i / columns) * across + i % across].push_back(cells[i]);
    }
    Cells totals;
    for (const Cells& group : groups) {
      totals.push_back(fold(group));
    }
    return totals;
  }

  /// Leaves to `warps` the bits of the thread that a shuffle cannot cross.
  void fold_lanes(const Spread& spread, Cells& totals, Spread& warps) {
    for (const int bit : spread.bits) {
      if (bit >= kLaneBits) {
        warps.capacity *= 2;
        warps.bits.push_back(bit);
      } else if (bit != Spread::kOwn) {
        for (Number& total : totals) {
          const Atom real = across(total.real, bit);
          total = combine({total, {type_, real, type_.is_complex() ? across(total.imag, bit) : Atom()}});
        }
      }
    }
  }

  Atom across(Atom own, int bit) {
    const Atoms operands{Atom::integer(-1, ir::Type::U32), own, Atom::integer(1 << bit, ir::Type::I32)};
    return context_.code().value(Op::Shuffle, own.type, operands,
                                 static_cast<std::int64_t>(ir::ShuffleMode::Xor));
  }

  /// The warps' totals are a tile, with the warps along an axis that has been reduced.
  Cells fold_warps(Tile totals, const Spread& warps) {
    const int axis = axes_[1] ? 1 : 0;
    totals.capacity[axis] = warps.capacity;
    (*totals.registers)[axis] = warps;
    spill_to_buffer(context_, totals, 1);
    Distribution all = *totals.registers;
    all[axis].bits.clear();
    return fold_cells(all, read_buffer(context_, totals, all), {axis == 0, axis == 1});
  }

  Context& context_;
  NumberType type_;
  Axes axes_;
  Number identity_;
  std::optional<ir::MathFunction> extreme_;
  Stencil ufunc_;
};

}  // namespace

bool is_reduction(std::string_view name) {
  return std::ranges::count(kReductions, name, &Reduction::name) > 0;
}

Object reduce(Context& context, std::string_view name, const CallArguments& arguments) {
  const Reduction& reduction = *std::ranges::find(kReductions, name, &Reduction::name);
  const bool adds = reduction.fold <= Fold::Mean;
  ParameterList parameters{.named = {{"a"}, {"axis", true}, {"keepdims", true}},
                           .positional = adds ? 3U : 2U};
  if (adds) {
    parameters.named.insert(parameters.named.begin() + 2, {"dtype", true});
  }
  const std::vector<std::optional<Object>> given =
      match_arguments(context, name, parameters, arguments).named;
  const Tile source = take(context, *given[0]);
  const Axes axes = axes_of(context, source, given[1]);
  const bool keeps_axes = given.back() && constant_index(context, *given.back(), "'keepdims'") != 0;
  const Scalar type = adds && given[2] && !given[2]->is_none() ? to_scalar(context, *given[2])
                                                               : result_type(reduction.fold, source.type());
  const bool is_short = adds && NumberType{type}.is_float() && size_of(type) < 4;

  Code& code = context.code();
  Atom count = Atom::integer(1);
  for (int axis = 0; axis < 2; ++axis) {
    count = axes[axis] ? code.mul(count, length_of(context, source.shape(), axis)) : count;
  }
  if (reduction.fold == Fold::Min || reduction.fold == Fold::Max) {
    context.check(
        code.differ(count, Atom::integer(0)), ErrorKind::Value,
        fmt::format("zero-size array to reduction operation {} which has no identity", reduction.ufunc));
  }
  const int rank = source.rank - (keeps_axes ? 0 : static_cast<int>(std::ranges::count(axes, true)));
  Tile totals =
      Folder(context, reduction, is_short ? Scalar::Float32 : type, axes).run(source, type, rank == 0);
  totals.dtype = type;
  for (Number& total : totals.cells) {
    total = reduction.fold == Fold::Mean ? arithmetic(context, ast::Operator::Div, total, Number::of(count))
                                         : total;
    total = convert(context, total, totals.type());
  }
  if (rank == 0) {
    return totals.cells.front();
  }
  totals = !keeps_axes && axes[1] ? totals.transposed() : totals;
  totals.rank = rank;
  return give(context, totals, *totals.registers, totals.cells);
}

}  // namespace cudapy::lowering::tiles
