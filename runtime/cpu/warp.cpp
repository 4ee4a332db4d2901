#include "runtime/cpu/warp.h"

#include <array>

namespace cudapy::runtime::cpu {

using ir::Op;

template <typename Predicate>
std::uint32_t Warp::lanes_where(const Predicate& holds) const {
  std::uint32_t mask = 0;
  for (std::size_t lane = 0; lane < lanes_.size(); ++lane) {
    mask |= static_cast<std::uint32_t>(holds(*lanes_[lane])) << lane;
  }
  return mask;
}

const ir::Inst* Warp::operation_of(int lane) const {
  const std::int32_t stop = lanes_[lane]->stop;
  if (stop < 0) {
    return nullptr;
  }
  const ir::Inst* inst = code_.instructions[stop];
  return inst->op == Op::Barrier || inst->op == Op::BarrierReduce || inst->op == Op::GridBarrier ? nullptr
                                                                                                 : inst;
}

// As on a GPU, lanes may meet from different places in the code, if the operation and the mask agree.
std::uint32_t Warp::arrived_with(int lane) const {
  const abi::Strand& self = *lanes_[lane];
  const ir::Inst& inst = *operation_of(lane);
  if (inst.op == Op::ActiveMask) {
    return lanes_where([&](const abi::Strand& other) { return other.stop == self.stop; });
  }
  const std::uint32_t alike = lanes_where([&](const abi::Strand& other) {
    return other.stop >= 0 && other.mask == self.mask && code_.instructions[other.stop]->op == inst.op &&
           code_.instructions[other.stop]->attribute == inst.attribute;
  });
  return (alike & self.mask) | 1U << lane;
}

std::uint32_t Warp::expected_by(int lane) const {
  if (operation_of(lane)->op == Op::ActiveMask) {
    return 0;
  }
  return lanes_[lane]->mask &
         lanes_where([](const abi::Strand& other) { return other.stop != abi::Strand::kEnded; });
}

int Warp::shuffle_source(int lane) const {
  const int operand = lanes_[lane]->lane & (abi::kWarpSize - 1);
  switch (operation_of(lane)->attribute_as<ir::ShuffleMode>()) {
    case ir::ShuffleMode::Index:
      return operand;
    case ir::ShuffleMode::Up:
      return lane >= operand ? lane - operand : lane;
    case ir::ShuffleMode::Down:
      return lane + operand < abi::kWarpSize ? lane + operand : lane;
    default:
      return lane ^ operand;
  }
}

ir::Word Warp::result_for(int lane, std::uint32_t group) const {
  const ir::Inst& inst = *operation_of(lane);
  const ir::Word own = lanes_[lane]->value;
  if (inst.op == Op::Shuffle) {
    const int source = shuffle_source(lane);
    return (group >> source & 1) != 0 ? lanes_[source]->value : own;
  }
  if (inst.op != Op::Vote && inst.op != Op::Match) {
    return group;
  }
  const std::uint32_t agreeing =
      group & lanes_where([&](const abi::Strand& other) { return other.value == own; });
  if (inst.op == Op::Match) {
    return inst.attribute_as<ir::MatchMode>() == ir::MatchMode::Any || agreeing == group ? agreeing : 0;
  }
  const std::uint32_t ballot = own != 0 ? agreeing : group & ~agreeing;
  switch (inst.attribute_as<ir::VoteMode>()) {
    case ir::VoteMode::All:
      return static_cast<ir::Word>(ballot == group);
    case ir::VoteMode::Any:
      return static_cast<ir::Word>(ballot != 0);
    case ir::VoteMode::Equal:
      return static_cast<ir::Word>(agreeing == group);
    default:
      return ballot;
  }
}

void Warp::perform(std::uint32_t group) const {
  std::array<ir::Word, abi::kWarpSize> results{};
  for_each_lane(group, [&](int lane) { results[lane] = result_for(lane, group); });
  for_each_lane(group, [&](int lane) { lanes_[lane]->value = results[lane]; });
}

}  // namespace cudapy::runtime::cpu
