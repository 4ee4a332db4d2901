#include "ir/passes/atomics/neighbours.h"

#include <algorithm>

#include "ir/analysis/accesses.h"
#include "ir/analysis/tallies.h"
#include "ir/fold.h"
#include "ir/rewrite/rewriter.h"
#include "ir/rewrite/threads.h"

namespace cudapy::ir {
namespace {

/// In elements.
constexpr std::int64_t kWidestRow = 9;

/// Additions in one region, with no way out between them, by the distances of their elements in bytes.
using Row = std::map<std::int64_t, InstId>;

class RowFinder {
 public:
  RowFinder(const Module& module, std::map<InstId, Tally> tallies)
      : kernel_(module.kernel()),
        nesting_(kernel_),
        forms_(kernel_),
        along_x_(kernel_, nesting_, follows_x),
        tallies_(std::move(tallies)) {}

  std::vector<Row> run() {
    visit(Function::kBody);
    std::erase_if(rows_, [](const Row& row) { return row.size() < 2; });
    return std::move(rows_);
  }

 private:
  bool counts_lanes(ValueId value) const {
    const Inst* masked = kernel_.defined_by(value, Op::And);
    if (masked != nullptr && kernel_.constant(masked->operands[1]) == kWarpSize - 1) {
      value = masked->operands[0];
    }
    const Inst* index = kernel_.defined_by(value, Op::GlobalIdx);
    return index != nullptr && index->attribute == 0;
  }

  /// Whether the lanes of a warp are likely to add to consecutive elements.
  bool runs_along(InstId id) const {
    const Inst& inst = kernel_[id];
    const auto tally = tallies_.find(id);
    if (tally == tallies_.end() || tally->second.kind != Tally::Kind::Apart ||
        inst.attribute_as<AtomicOp>() != AtomicOp::Add ||
        inst.access.scale != byte_size(kernel_.type_of(inst.result())) ||
        !is_fixed_in_launch(kernel_, inst.operands[0])) {
      return false;
    }
    Word step = 0;
    for (const auto& [value, factor] : forms_[inst.operands[1]].terms) {
      if (along_x_.of(value) != 0 && !counts_lanes(value)) {
        return false;
      }
      step += counts_lanes(value) ? factor : 0;
    }
    return step == 1;
  }

  void visit(RegionId region) {
    std::multimap<std::pair<ValueId, std::vector<Linear::Term>>, std::size_t> open;
    for (const InstId id : kernel_[region].insts) {
      const Inst& inst = kernel_[id];
      std::ranges::for_each(inst.regions, [&](RegionId inner) { visit(inner); });
      if (!inst.regions.empty() || may_fail(inst)) {
        open.clear();
      } else if (runs_along(id)) {
        const Place place = place_of(kernel_, forms_, inst);
        const std::int64_t at = place.bytes.constant;
        const std::int64_t size = inst.access.scale;
        const auto [first, last] = open.equal_range({place.base, place.bytes.terms});
        auto home = std::find_if(first, last, [&](const auto& entry) {
          const Row& row = rows_[entry.second];
          const Wide low = row.begin()->first;
          return !row.contains(at) && (at - low) % size == 0 &&
                 std::max(at, row.rbegin()->first) - std::min<Wide>(at, low) < kWidestRow * size;
        });
        if (home == last) {
          home = open.emplace(std::pair(place.base, place.bytes.terms), rows_.size());
          rows_.emplace_back();
        }
        rows_[home->second][at] = id;
      }
    }
  }

  const Function& kernel_;
  Nesting nesting_;
  LinearForms forms_;
  Dependence along_x_;
  std::map<InstId, Tally> tallies_;
  std::vector<Row> rows_;
};

/// A row is done once all its terms are known.
class RowWriter : public Rewriter {
 public:
  RowWriter(const Module& module, const std::vector<Row>& rows) : Rewriter(module, 0) {
    for (const Row& row : rows) {
      std::ranges::for_each(row, [&](const auto& member) { row_of_[member.second] = &row; });
    }
  }

 private:
  void rewrite(InstId id) override {
    const auto found = row_of_.find(id);
    if (found == row_of_.end()) {
      copy(id, source()[id]);
    } else if (++seen_[found->second] % found->second->size() == 0) {
      write(*found->second);
    }
  }

  void add(InstId id, ValueId term) {
    Inst atomic = source()[id];
    atomic.operands = {map(atomic.operands[0]), map(atomic.operands[1]), term};
    out().value(std::move(atomic), out().type_of(term));
  }

  void write(const Row& row) {
    const auto [middle, own] = *std::next(row.begin(), std::ssize(row) / 2);
    const Inst& inst = source()[own];
    const ValueId active = out().value(Op::ActiveMask, Type::U32, {});
    const ValueId lane = narrow_query(out(), Op::LaneId);
    const ValueId start = out().convert(out().binary(Op::Sub, map(inst.operands[1]), lane),
                                        inst.hints.narrow ? Type::U32 : Type::U64);
    const ValueId agreeing =
        out().value(Op::Match, Type::U32, {active, start}, static_cast<std::int64_t>(MatchMode::All));
    const ValueId is_in_line = out().binary(Op::Eq, agreeing, out().integer(-1, Type::U32));
    const auto has_neighbour = [&](std::int64_t distance) {
      return out().binary(Op::And, is_in_line,
                          distance > 0 ? small(out(), Op::Lt, lane, out().integer(kWarpSize - distance))
                                       : small(out(), Op::Le, out().integer(-distance), lane));
    };
    ValueId sum = map(inst.operands[2]);
    for (const auto [place, id] : row) {
      if (const std::int64_t distance = (place - middle) / inst.access.scale; distance != 0) {
        const ValueId term = map(source()[id].operands[2]);
        const ValueId handed = shuffle(out(), distance > 0 ? ShuffleMode::Up : ShuffleMode::Down, active,
                                       term, out().integer(std::abs(distance)));
        sum = out().select(has_neighbour(-distance), out().binary(Op::Add, sum, handed), sum);
        out().when(out().unary(Op::Not, has_neighbour(distance)), [&] { add(id, term); });
      }
    }
    add(own, sum);
  }

  std::map<InstId, const Row*> row_of_;
  std::map<const Row*, std::size_t> seen_;
};

}  // namespace

void pass_to_neighbours(Module& module, const Sample& sample, int processors) {
  std::map<InstId, Tally> tallies = find_tallies(module, sample, processors);
  if (tallies.size() < 2) {
    return;
  }
  if (const std::vector<Row> rows = RowFinder(module, std::move(tallies)).run(); !rows.empty()) {
    module.kernel() = RowWriter(module, rows).run();
  }
}

}  // namespace cudapy::ir
