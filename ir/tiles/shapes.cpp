#include "ir/tiles/shapes.h"

#include <bit>
#include <optional>

#include "ir/rewrite/threads.h"

namespace cudapy::ir::tiles {
namespace {

std::int64_t most_warps(std::int64_t extent) {
  return static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(extent / kPiece)));
}

}  // namespace

// The swizzle is linear in the bits, so each part has its own, and they meet only in the bits of `turns`.
Split Panels::offset_of(const Split& line, const Split& place) const {
  if (is_plain()) {
    return {line.base * pitch() + place.base, line.offset * pitch() + place.offset};
  }
  constexpr std::int64_t kAllBanks = 64;
  const std::int64_t turns = width() / chunk();
  const auto chunk_of = [&](auto row, auto column) {
    return (column % width() / chunk()) ^ (row * width() / kAllBanks % turns);
  };
  const auto rest_of = [&](auto row, auto column) {
    return column / width() * (lines * width()) + row * width() + column % chunk();
  };
  const Small turned = chunk_of(line.base, place.base) ^ chunk_of(line.offset, place.offset);
  return {rest_of(line.base, place.base) + turned * chunk(), rest_of(line.offset, place.offset)};
}

// Of the ways that give a thread the fewest sums, this takes the one with the most warps down. Then a row's
// reduction stays within a warp, and four warps can work as a group.
Fragments::Fragments(std::int64_t least_rows, std::int64_t least_columns, std::int64_t threads)
    : rows(whole_pieces(least_rows)), columns(whole_pieces(least_columns)) {
  const std::int64_t warps = threads / kWarpSize;
  const auto pieces = [](const Fragments& way) {
    return way.row_starts().size() * way.column_starts().size();
  };
  std::optional<Fragments> best;
  for (down = std::min(warps, most_warps(rows)); down > 0; down /= 2) {
    across = std::min(warps / down, most_warps(columns));
    run = across == 1 ? columns : std::max((columns & -columns) / across, kPiece);
    best = !best || pieces(*this) < pieces(*best) ? *this : best;
  }
  *this = *best;
}

std::vector<std::int64_t> Fragments::row_starts() const {
  std::vector<std::int64_t> starts;
  for (std::int64_t start = 0; start < rows; start += down * kPiece) {
    starts.push_back(start);
  }
  return starts;
}

std::vector<std::int64_t> Fragments::column_starts() const {
  std::vector<std::int64_t> starts;
  for (std::int64_t start = 0; start < columns; start += kPiece) {
    if (start / run % across == 0) {
      starts.push_back(start);
    }
  }
  return starts;
}

}  // namespace cudapy::ir::tiles
