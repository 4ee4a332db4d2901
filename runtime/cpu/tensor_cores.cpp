#include "runtime/cpu/tensor_cores.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "ir/fold.h"
#include "ir/tiles/operands.h"
#include "runtime/cpu/warp.h"

namespace cudapy::runtime::cpu {
namespace {

using ir::Op;
using ir::Word;
using Lanes = TensorCores::Lanes;

constexpr int kDepth = 16;
constexpr Word kNan = 0x7FFFFFFF;

/// Of 16 rows or columns, each along the contracted axis.
using Operand = std::array<std::array<float, kDepth>, 16>;

template <typename Pointee>
Pointee* at(Word address) {
  return reinterpret_cast<Pointee*>(address);  // NOLINT(performance-no-int-to-ptr)
}

Word* words_of(Lanes lanes, int lane) { return at<Word>(lanes[lane]->value); }

float widened(ir::Type type, Word bits) {
  const std::array operands{bits & 0xFFFF};
  return std::bit_cast<float>(
      static_cast<std::uint32_t>(*ir::fold(Op::Convert, ir::Type::F32, type, operands)));
}

/// The left operand, from four words or eight floats in each lane.
Operand gather_left(ir::Type type, Lanes lanes, std::size_t first, bool is_packed) {
  Operand left{};
  for (int lane = 0; lane < abi::kWarpSize; ++lane) {
    const Word* words = words_of(lanes, lane) + first;
    for (int i = 0; i < 8; ++i) {
      left[lane / 4 + i / 2 % 2 * 8][lane % 4 * 2 + i % 2 + i / 4 * 8] =
          widened(type, is_packed ? words[i / 2] >> (i % 2 * 16) : words[i]);
    }
  }
  return left;
}

/// Adds to the four sums from `first` on, in each lane, the product with 8 columns.
void accumulate(Lanes lanes, std::size_t first, const Operand& left, const Operand& right) {
  for (int lane = 0; lane < abi::kWarpSize; ++lane) {
    for (int i = 0; i < 4; ++i) {
      Word& word = words_of(lanes, lane)[first + i];
      auto sum = std::bit_cast<float>(static_cast<std::uint32_t>(word));
      for (int k = 0; k < kDepth; ++k) {
        sum = std::fma(left[lane / 4 + i / 2 * 8][k], right[lane % 4 * 2 + i % 2][k], sum);
      }
      word = std::bit_cast<std::uint32_t>(sum);
    }
  }
}

void load_matrices(Lanes lanes, bool transposes) {
  std::array<const std::uint16_t*, abi::kWarpSize> rows{};
  for (int lane = 0; lane < abi::kWarpSize; ++lane) {
    rows[lane] = at<const std::uint16_t>(words_of(lanes, lane)[0]);
  }
  for (int lane = 0; lane < abi::kWarpSize; ++lane) {
    for (int matrix = 0; matrix < 4; ++matrix) {
      const auto element = [&](int column) -> Word {
        return transposes ? rows[8 * matrix + column][lane / 4] : rows[8 * matrix + lane / 4][column];
      };
      words_of(lanes, lane)[matrix] = element(lane % 4 * 2) | element(lane % 4 * 2 + 1) << 16;
    }
  }
}

void multiply_in_warp(const ir::Inst& inst, Lanes lanes) {
  const auto type = inst.attribute_as<ir::Type>();
  Operand right{};
  for (int lane = 0; lane < abi::kWarpSize; ++lane) {
    for (int i = 0; i < 4; ++i) {
      right[lane / 4][lane % 4 * 2 + i % 2 + i / 2 * 8] =
          widened(type, words_of(lanes, lane)[4 + i / 2] >> (i % 2 * 16));
    }
  }
  accumulate(lanes, 0, gather_left(type, lanes, 6, inst.operands.size() == 10), right);
}

/// The element that a matrix descriptor gives to a row or a column, and a place on the contracted axis.
const std::uint16_t* described(Word base, Word descriptor, bool is_turned, Word outer, Word k) {
  const auto field = [&](int first) { return (descriptor >> first & 0x3FFF) << 4; };
  const Word line_bytes = 256 >> (descriptor >> 62);
  const Word line = is_turned ? k : outer;
  const Word byte = 2 * (is_turned ? outer : k);
  const Word address = base + field(0) + byte / line_bytes * field(16) + line / 8 * field(32) +
                       line % 8 * line_bytes + byte % line_bytes;
  return at<const std::uint16_t>(address ^ (address >> 3 & (line_bytes - 16)));
}

}  // namespace

void TensorCores::perform(const ir::Inst& inst, Lanes lanes, std::uint32_t group, std::size_t warp) {
  switch (inst.op) {
    case Op::LoadMatrices:
      return load_matrices(lanes, inst.attribute != 0);
    case Op::WarpMultiply:
      return multiply_in_warp(inst, lanes);
    case Op::GroupMultiply:
      return multiply_in_group(inst, lanes, warp);
    case Op::AwaitProducts:
      return await_products(inst, lanes);
    default:
      for_each_lane(group, [&](int lane) { move_data(inst, words_of(lanes, lane), lane); });
  }
}

void TensorCores::move_data(const ir::Inst& inst, const Word* words, int lane) {
  if (inst.op == Op::Copy) {
    copies_[lane].push_back({at<std::byte>(words[0]), at<const std::byte>(words[1]), words[2], words[3]});
    std::memset(copies_[lane].back().to, 0xFF, words[3]);
  } else if (inst.op == Op::CommitCopies) {
    groups_[lane].push_back(std::exchange(copies_[lane], {}));
  }
  for (; inst.op == Op::AwaitCopies && std::ssize(groups_[lane]) > inst.attribute;
       groups_[lane].pop_front()) {
    for (const auto& [to, from, bytes, width] : groups_[lane].front()) {
      // A GPU would end the context.
      if ((reinterpret_cast<Word>(to) | reinterpret_cast<Word>(from)) % width == 0) {
        std::fill(std::copy_n(from, bytes, to), to + width, std::byte{0});
      }
    }
  }
}

void TensorCores::multiply_in_group(const ir::Inst& inst, Lanes lanes, std::size_t warp) {
  const auto form = ir::tiles::GroupForm::of(inst.attribute);
  const std::size_t sums = inst.results.size();
  const Word* words = words_of(lanes, 0);
  Reads& reads = products_.emplace_back();
  const auto read = [&](Word base, Word descriptor, bool is_turned, std::size_t first, std::size_t count) {
    Operand operand{};
    for (std::size_t i = 0; i < count * kDepth; ++i) {
      const std::uint16_t* element = described(base, descriptor, is_turned, first + i / kDepth, i % kDepth);
      operand[i / kDepth][i % kDepth] = widened(form.type, reads.emplace_back(element, *element).second);
    }
    return operand;
  };
  const bool is_held = form.has_left_in_registers;
  for (std::size_t step = sums + (is_held ? 1 : 2); step < inst.operands.size(); step += is_held ? 9 : 2) {
    const Operand left = is_held ? gather_left(form.type, lanes, step + 1, false)
                                 : read(words[sums + 1], words[step + 1], form.turns_left, warp % 4 * 16, 16);
    for (std::size_t first = 0; first < sums; first += 4) {
      accumulate(lanes, first, left, read(words[sums], words[step], form.turns_right, 2 * first, 8));
    }
  }
}

void TensorCores::await_products(const ir::Inst& inst, Lanes lanes) {
  for (; std::ssize(products_) > inst.attribute; products_.pop_front()) {
    is_spoiled_ = is_spoiled_ || std::ranges::any_of(products_.front(), [](const auto& read) {
                    return *read.first != read.second;
                  });
  }
  for (int lane = 0; is_spoiled_ && lane < abi::kWarpSize; ++lane) {
    std::fill_n(words_of(lanes, lane), inst.results.size(), kNan);
  }
}

}  // namespace cudapy::runtime::cpu
