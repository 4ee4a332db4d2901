#include "frontend/tiles/distribution.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <numeric>
#include <optional>
#include <tuple>

#include "ir/tiles/shapes.h"

namespace cudapy::lowering::tiles {
namespace {

int bits_to_count(std::int64_t count) { return std::bit_width(static_cast<std::uint64_t>(count - 1)); }

/// Over `count` bits of the thread from `first` on, in the longest runs that cost no more cells.
Spread spread_over(std::int64_t capacity, int first, int count, std::int64_t longest = kGroup) {
  std::optional<Spread> best;
  for (int run = bits_to_count(longest); run >= 0; --run) {
    Spread spread{capacity, std::vector(count > 0 ? run : 0, Spread::kOwn)};
    for (int bit = first; bit < first + count; ++bit) {
      spread.bits.push_back(bit);
    }
    if (!best || spread.cells() < best->cells()) {
      best = std::move(spread);
    }
  }
  return *best;
}

}  // namespace

std::vector<std::int64_t> Spread::offsets() const {
  const std::int64_t given = reach();
  std::vector<std::int64_t> all;
  for (std::int64_t offset = 0; offset < capacity; offset = ((offset | given) + 1) & ~given) {
    all.push_back(offset);
  }
  return all;
}

std::int64_t Spread::cells() const {
  const std::int64_t given = reach();
  const std::int64_t period = std::int64_t{1} << bits.size();
  std::int64_t count = capacity / period * (period >> std::popcount(static_cast<std::uint64_t>(given)));
  for (std::int64_t offset = 0; offset < capacity % period; offset = ((offset | given) + 1) & ~given) {
    ++count;
  }
  return count;
}

std::int64_t Spread::reach() const {
  std::int64_t mask = 0;
  for (std::size_t place = 0; place < bits.size(); ++place) {
    mask |= bits[place] == kOwn ? 0 : std::int64_t{1} << place;
  }
  return mask;
}

std::int64_t Spread::run() const { return std::gcd(capacity, reach() & -reach()); }

std::int64_t Spread::threads() const {
  std::int64_t mask = 0;
  for (const int bit : bits) {
    mask |= bit == kOwn ? 0 : std::int64_t{1} << bit;
  }
  return mask;
}

Distribution usual_distribution(Capacity capacity, std::int64_t threads) {
  const int all = bits_to_count(threads);
  Distribution best;
  std::optional<std::tuple<std::int64_t, std::int64_t, int>> least;
  for (int across = std::min(all, bits_to_count(capacity[1])); across >= 0; --across) {
    const int down = std::min(all - across, bits_to_count(capacity[0]));
    Distribution tried{spread_over(capacity[0], across, down), spread_over(capacity[1], 0, across)};
    const std::int64_t rows = tried[0].cells();
    const std::int64_t columns = tried[1].cells();
    if (const std::tuple cost(rows * columns, rows + columns, std::abs(across - down));
        !least || cost < *least) {
      least = cost;
      best = std::move(tried);
    }
  }
  return best;
}

Distribution row_distribution(Capacity capacity, std::int64_t threads, std::int64_t run) {
  const int all = bits_to_count(threads);
  const std::int64_t runs = (capacity[1] + run - 1) / run;
  const int across = std::min(all, bits_to_count(runs & -runs));
  return {spread_over(capacity[0], across, std::min(all - across, bits_to_count(capacity[0])), 1),
          spread_over(capacity[1], 0, across, run)};
}

Distribution fragment_distribution(Capacity capacity, std::int64_t threads) {
  const ir::tiles::Fragments fragments(capacity[0], capacity[1], threads);
  Distribution distribution{Spread{capacity[0], {2, 3, 4}}, Spread{capacity[1], {Spread::kOwn, 0, 1}}};
  int next = 5;
  const auto add_warps = [&](Spread& spread, std::int64_t run, std::int64_t warps) {
    for (int bit = 0; bit < bits_to_count(warps); ++bit) {
      spread.bits.resize(bits_to_count(run) + bit, Spread::kOwn);
      spread.bits.push_back(next++);
    }
  };
  add_warps(distribution[0], ir::tiles::kPiece, fragments.down);
  add_warps(distribution[1], fragments.run, fragments.across);
  return distribution;
}

}  // namespace cudapy::lowering::tiles
