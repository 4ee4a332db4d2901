#include "ir/analysis/block_values.h"

#include <algorithm>
#include <array>
#include <optional>

#include "ir/analysis/congruence.h"
#include "ir/fold.h"

namespace cudapy::ir {
namespace {

constexpr int kMaxDepth = 64;

}  // namespace

Dependence::Mask differs_in_block(const Inst& inst) {
  const bool is_place = inst.op == Op::ThreadIdx || inst.op == Op::GlobalIdx || inst.op == Op::LaneId;
  return is_place || has(inst.op, Effect::Reads | Effect::Converges) ? 1 : 0;
}

void BlockValues::bind(ValueId counter, Column column) {
  // What a value is computed from comes before it.
  known_.erase(known_.upper_bound(counter), known_.end());
  known_[counter] = std::move(column);
}

const Column& BlockValues::of(ValueId value, int depth) {
  const auto found = known_.find(value);
  return found != known_.end() ? found->second : known_[value] = compute(value, depth);
}

Column BlockValues::compute(ValueId value, int depth) {
  const InstId maker = kernel_[value].definition;
  // Under `fastmath`, a device may compute other floats than `fold` does.
  if (!maker || !is_computation(kernel_[maker]) || is_float(kernel_.type_of(value)) || depth > kMaxDepth) {
    return {};
  }
  const Inst& inst = kernel_[maker];
  if (inst.op == Op::Const) {
    return {static_cast<Word>(inst.attribute)};
  }
  return inst.op == Op::ThreadIdx || inst.op == Op::LaneId ? places(inst) : folded(inst, depth);
}

Column BlockValues::places(const Inst& query) const {
  const std::array<std::int64_t, 3> steps{1, block_.x, block_.x * block_.y};
  const auto axis = static_cast<int>(query.attribute);
  Column column(block_.volume());
  for (std::int64_t thread = 0; thread < block_.volume(); ++thread) {
    column[thread] = query.op == Op::LaneId ? thread % 32 : thread / steps[axis] % block_[axis];
  }
  return column;
}

Column BlockValues::folded(const Inst& inst, int depth) {
  std::vector<const Column*> operands;
  std::size_t size = 0;
  for (const ValueId operand : inst.operands) {
    operands.push_back(&of(operand, depth + 1));
    if (operands.back()->empty()) {
      return {};
    }
    size = std::max(size, operands.back()->size());
  }
  Column column(size);
  work_ += std::ssize(column);
  for (std::size_t thread = 0; thread < size; ++thread) {
    std::array<Word, 3> words{};
    std::ranges::transform(operands, words.begin(),
                           [&](const Column* operand) { return at(*operand, thread); });
    const std::optional<Word> word =
        inst.op == Op::Index
            ? words[0] + (static_cast<std::int64_t>(words[0]) < 0 ? words[1] : 0)
            : fold(inst.op, kernel_.type_of(inst.result()), kernel_.type_of(inst.operands.back()),
                   std::span(words).first(operands.size()));
    if (!word) {
      return {};
    }
    column[thread] = *word;
  }
  return column;
}

Threads BlockValues::taking(const Inst& branch, int arm) {
  const Column& condition = branch.op == Op::If ? of(branch.operands[0]) : Column();
  Threads takers = everyone();
  for (std::int64_t thread = 0; thread < block_.volume() && !condition.empty(); ++thread) {
    takers[thread] = (at(condition, thread) != 0) == (arm == 0);
  }
  return takers;
}

void BlockValues::walk(const Nesting& nesting, std::int64_t limit, const Visit& visit) {
  const std::function<void(RegionId, Threads)> walk_region = [&](RegionId region, Threads present) {
    for (const InstId id : kernel_[region].insts) {
      const Inst& inst = kernel_[id];
      if (work_ > limit) {
        return;
      }
      if (inst.regions.empty()) {
        visit(id, present);
        continue;
      }
      Threads after;
      for (int arm = 0; arm < std::ssize(inst.regions); ++arm) {
        const Threads inside = present & taking(inst, arm);
        walk_region(inst.regions[arm], inside);
        after |= inst.op != Op::If || nesting.breaks_in(id, inst.regions[arm]) != 0 ? inside : Threads();
      }
      present = after;
    }
  };
  walk_region(Function::kBody, everyone());
}

}  // namespace cudapy::ir
