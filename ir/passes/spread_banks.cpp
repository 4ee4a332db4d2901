#include "ir/passes/spread_banks.h"

#include <algorithm>
#include <array>
#include <map>
#include <tuple>

#include "ir/analysis/accesses.h"
#include "ir/analysis/block_values.h"
#include "ir/analysis/flow.h"
#include "ir/rewrite/rewriter.h"
#include "ir/rewrite/threads.h"

namespace cudapy::ir {
namespace {

constexpr std::int64_t kBankBytes = 4;
constexpr std::int64_t kRowBits = 7;
constexpr std::int64_t kRowBytes = 1 << kRowBits;
constexpr std::int64_t kMaxWork = 1'000'000;
/// What a loop multiplies the cost of its accesses by.
constexpr double kTypicalTrips = 8;
/// Shuffling an address takes about as long as this many turns.
constexpr double kShuffleCost = 1;
constexpr double kLeastGain = 1.2;

/// A byte moves within its row, by an exclusive or with a multiple of some bits of the row's number.
struct Swizzle {
  Word row_mask = 0;
  Word factor = 0;
  Word movable = 0;  ///< The bits that may change.

  Word operator()(Word byte) const { return byte ^ (((byte >> kRowBits) & row_mask) * factor & movable); }
};

// The first suits partners at any distance within two rows, and the others suit columns.
constexpr Swizzle kSwizzles[] = {{1, 124}, {31, 4}, {31, 8}, {31, 16}, {31, 32}, {31, 64}};

/// The accesses that one address serves.
struct Pattern {
  Column bytes;  ///< In each thread, but for terms that all share. Empty if it depends on data.
  Threads present;
  std::int64_t width = 0;
  double accesses = 0;
  double addresses = 0;  ///< How often it is computed.
};

struct SharedArray {
  Location location;
  bool is_direct = true;
  std::int64_t widest = kBankBytes;
  std::map<std::tuple<ValueId, std::int64_t, std::int64_t>, Pattern> patterns;
};

std::optional<std::int64_t> allocation_at(const Function& kernel, ValueId pointer) {
  const Inst* address = kernel.defined_by(pointer, Op::Address);
  return address != nullptr ? std::optional(address->attribute) : std::nullopt;
}

std::map<std::int64_t, SharedArray> find_direct_arrays(const Module& module) {
  const Function& kernel = module.kernel();
  std::map<std::int64_t, SharedArray> arrays;
  kernel.walk(Function::kBody, [&](InstId, const Inst& inst) {
    for (std::size_t i = 0; i < inst.operands.size(); ++i) {
      if (const std::optional<std::int64_t> allocation = allocation_at(kernel, inst.operands[i])) {
        SharedArray& array = arrays[*allocation];
        array.location = kernel[kernel[inst.operands[i]].definition].location;
        array.is_direct = array.is_direct && i == 0 && info(inst.op).shape == Shape::Memory &&
                          inst.access.alignment >= bytes_moved(kernel, inst);
        array.widest = array.is_direct ? std::max(array.widest, bytes_moved(kernel, inst)) : 0;
      }
    }
  });
  std::erase_if(arrays, [&](const auto& entry) {
    const Allocation& row = module.allocations[entry.first];
    return !entry.second.is_direct || row.space != Space::Shared || row.filled || row.bytes % kRowBytes != 0;
  });
  return arrays;
}

/// Gives up, and returns false, if the kernel is too large.
bool find_patterns(const Function& kernel, const Dim3& block, std::map<std::int64_t, SharedArray>& arrays) {
  const Nesting nesting(kernel);
  const Dependence dependence(kernel, nesting, differs_in_block);
  const LinearForms forms(kernel);
  std::int64_t work = 0;
  BlockValues values(kernel, block, work);
  const auto bytes_of = [&](const Inst& access) {
    const Linear form = place_of(kernel, forms, access).bytes;
    Column bytes(block.volume(), form.constant);
    for (const auto& [term, factor] : form.terms) {
      const Column& column = values.of(term);
      if (column.empty() && dependence.of(term) != 0) {
        return Column();
      }
      for (std::size_t thread = 0; thread < bytes.size() && !column.empty(); ++thread) {
        bytes[thread] += at(column, thread) * factor;
      }
    }
    work += std::ssize(bytes) * std::ssize(kSwizzles);
    return bytes;
  };
  values.walk(nesting, kMaxWork, [&](InstId id, const Threads& present) {
    const Inst& inst = kernel[id];
    const auto array = info(inst.op).shape == Shape::Memory
                           ? arrays.find(allocation_at(kernel, inst.operands[0]).value_or(-1))
                           : arrays.end();
    if (array == arrays.end()) {
      return;
    }
    double weight = 1;
    for (InstId around = nesting.parent(id); around; around = nesting.parent(around)) {
      weight *= is_loop(kernel[around].op) ? kTypicalTrips : 1;
    }
    Pattern& pattern =
        array->second.patterns[{inst.operands[1], inst.access.scale, inst.access.displacement}];
    if (pattern.accesses == 0) {
      pattern = {.bytes = bytes_of(inst), .width = bytes_moved(kernel, inst), .addresses = weight};
    }
    pattern.present |= present;
    pattern.accesses += weight;
  });
  return work <= kMaxWork;
}

/// The threads from `first` that are served together. A wide access is made for a part of the warp at a time.
std::int64_t turns_of_group(const Pattern& pattern, const Swizzle& swizzle, std::int64_t first,
                            std::int64_t count) {
  std::vector<Word> words;
  for (std::int64_t thread = first; thread < first + count; ++thread) {
    if (pattern.present[thread]) {
      words.push_back((pattern.bytes.empty() ? thread * kBankBytes : swizzle(pattern.bytes[thread])) /
                      kBankBytes);
    }
  }
  std::ranges::sort(words);
  words.erase(std::ranges::unique(words).begin(), words.end());
  std::array<std::int64_t, kRowBytes / kBankBytes> turns{};
  for (const Word word : words) {
    ++turns[word % turns.size()];
  }
  return std::ranges::max(turns);
}

double cost_of(const SharedArray& array, const Swizzle& swizzle, std::int64_t threads) {
  double cost = 0;
  for (const auto& [address, pattern] : array.patterns) {
    const std::int64_t group = kRowBytes / std::max(pattern.width, kBankBytes);
    for (std::int64_t first = 0; first < threads; first += group) {
      const auto turns = static_cast<double>(turns_of_group(pattern, swizzle, first, group));
      const bool shuffles = swizzle.movable != 0 && turns > 0 && first % kWarpSize == 0;
      cost += turns * pattern.accesses + (shuffles ? kShuffleCost * pattern.addresses : 0);
    }
  }
  return cost;
}

std::optional<Swizzle> choose_swizzle(const SharedArray& array, std::int64_t threads) {
  std::optional<Swizzle> best;
  double least = cost_of(array, {}, threads) / kLeastGain;
  for (Swizzle swizzle : kSwizzles) {
    swizzle.movable = kRowBytes - array.widest;
    if (const double cost = cost_of(array, swizzle, threads); cost < least) {
      best = swizzle;
      least = cost;
    }
  }
  return best;
}

class Swizzler : public Rewriter {
 public:
  Swizzler(const Module& module, const std::map<std::int64_t, Swizzle>& swizzles)
      : Rewriter(module, 0), swizzles_(swizzles) {}

 private:
  void rewrite(InstId id) override {
    const Inst& inst = source()[id];
    const auto found = info(inst.op).shape == Shape::Memory
                           ? swizzles_.find(allocation_at(source(), inst.operands[0]).value_or(-1))
                           : swizzles_.end();
    if (found == swizzles_.end()) {
      copy(id, inst);
      return;
    }
    Inst moved{.op = inst.op,
               .hints = kSmallCount,
               .attribute = inst.attribute,
               .access = {1, 0, bytes_moved(source(), inst)},
               .operands = map(inst.operands)};
    moved.operands[1] = new_offset(moved.operands[1], inst.access, found->second);
    bind(inst.results, add_results_like(out().append(std::move(moved)), inst.results));
  }

  ValueId new_offset(ValueId offset, const Access& access, const Swizzle& swizzle) {
    const auto with = [&](Op op, ValueId value, Word number) {
      return out().binary(op, value, out().integer(static_cast<std::int64_t>(number), Type::U32));
    };
    const ValueId byte =
        with(Op::Add, with(Op::Mul, out().convert(offset, Type::U32), access.scale), access.displacement);
    const ValueId row = with(Op::And, with(Op::Shr, byte, kRowBits), swizzle.row_mask);
    const ValueId flips = with(Op::And, with(Op::Mul, row, swizzle.factor), swizzle.movable);
    return out().convert(out().binary(Op::Xor, byte, flips), Type::I64);
  }

  const std::map<std::int64_t, Swizzle>& swizzles_;
};

}  // namespace

void spread_banks(Module& module, Remarks& remarks) {
  const std::optional<Dim3>& block = module.schedule.block;
  std::map<std::int64_t, SharedArray> arrays = find_direct_arrays(module);
  if (arrays.empty() || module.functions.size() > 1 || !block ||
      !find_patterns(module.kernel(), *block, arrays)) {
    return;
  }
  std::map<std::int64_t, Swizzle> swizzles;
  for (const auto& [allocation, array] : arrays) {
    if (const std::optional<Swizzle> swizzle = choose_swizzle(array, block->volume())) {
      swizzles[allocation] = *swizzle;
      remarks.push_back({array.location, "the shared array is rearranged to avoid bank conflicts"});
    }
  }
  if (!swizzles.empty()) {
    module.kernel() = Swizzler(module, swizzles).run();
  }
}

}  // namespace cudapy::ir
