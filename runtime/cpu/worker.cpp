#include "runtime/cpu/worker.h"

#include <algorithm>
#include <list>
#include <memory_resource>
#include <thread>

#include "runtime/cpu/block.h"
#include "runtime/cpu/stack.h"

namespace cudapy::runtime::cpu {
namespace {

Launch& launch_of(void* owner) { return *static_cast<Launch*>(owner); }

std::int32_t checkpoint(void* owner) { return static_cast<std::int32_t>(launch_of(owner).checkpoint()); }

void fail(void* owner, const codegen::FailureRecord* record) {
  Launch& launch = launch_of(owner);
  launch.guard([&] { throw launch.code().reporter.failure(*record); });
}

void print(void* owner, std::int64_t site, const ir::Word* values) { launch_of(owner).print(site, values); }

std::int32_t request(void* owner, std::int64_t service, ir::Word* words, std::int64_t count) {
  Launch& launch = launch_of(owner);
  launch.guard([&] { words[0] = launch.server().serve(service, {words, static_cast<std::size_t>(count)}); });
  return static_cast<std::int32_t>(launch.over());
}

BlockRange claim_run(Launch& launch) {
  // Threads without loops pass no checkpoint of their own.
  constexpr std::int64_t kThreadsPerCheckpoint = 1 << 18;
  return launch.claim(kThreadsPerCheckpoint / launch.frame().block.volume());
}

void run_whole_blocks(Launch& launch, const abi::LaunchFrame& frame) {
  const Code& code = launch.code();
  std::pmr::monotonic_buffer_resource memory;
  abi::Strand model{.launch = &frame, .owner = &launch};
  if (const std::int64_t bytes = code.static_shared_bytes + launch.frame().dynamic_shared_bytes; bytes > 0) {
    model.shared = static_cast<std::byte*>(memory.allocate(bytes, abi::kMemoryAlignment));
  }
  for (BlockRange range = claim_run(launch); !range.empty() && !launch.checkpoint();
       range = claim_run(launch)) {
    code.run_blocks(&model, range.first, range.end);
  }
}

/// Usually holds one block at a time. While its blocks wait, it takes on more, since the block that they wait
/// for may not have started.
class Residents {
 public:
  Residents(Launch& launch, const abi::LaunchFrame& frame) : launch_(launch), frame_(frame) {}

  void run() {
    while (!launch_.checkpoint() && (!resident_.empty() || admit(1))) {
      const Round round = run_round();
      fruitless_rounds_ = round == Round::BlockEnded ? 0 : fruitless_rounds_ + 1;
      if (round == Round::AllAtGridBarrier || fruitless_rounds_ >= kPatience) {
        fruitless_rounds_ = 0;
        if (!admit(std::ssize(resident_))) {
          std::this_thread::yield();
        }
      }
    }
  }

 private:
  enum class Round : std::uint8_t { BlockEnded, Spinning, AllAtGridBarrier };

  static constexpr int kPatience = 32;

  BlockRange claim(std::int64_t wanted) {
    if (launch_.code().blocks_may_wait()) {
      const std::int64_t room = kMaxResidentThreads / launch_.frame().block.volume() - std::ssize(resident_);
      return room > 0 ? launch_.claim(std::min(wanted, room)) : BlockRange{};
    }
    // Neighbouring blocks touch neighbouring memory, so they are best kept on one core.
    if (reserved_.empty()) {
      reserved_ = claim_run(launch_);
    }
    const std::int64_t first = reserved_.first++;
    return {first, std::min(first + 1, reserved_.end)};
  }

  bool admit(std::int64_t wanted) {
    const BlockRange range = claim(wanted);
    for (std::int64_t index = range.first; index < range.end; ++index) {
      if (spare_.empty()) {
        spare_.emplace_back(launch_, frame_);
      }
      resident_.splice(resident_.end(), spare_, spare_.begin());
      resident_.back().begin(index);
    }
    return !range.empty();
  }

  Round run_round() {
    Round round = Round::AllAtGridBarrier;
    for (auto next = resident_.begin(); next != resident_.end() && !launch_.over();) {
      const auto block = next++;
      const Block::State state = block->run();
      if (state == Block::State::Ended) {
        spare_.splice(spare_.begin(), resident_, block);
        launch_.leave_grid();
        round = Round::BlockEnded;
      } else if (state == Block::State::Spinning && round != Round::BlockEnded) {
        round = Round::Spinning;
      }
    }
    return round;
  }

  Launch& launch_;
  const abi::LaunchFrame& frame_;
  std::list<Block> resident_;
  std::list<Block> spare_;
  BlockRange reserved_;  ///< Claimed, but not begun.
  int fruitless_rounds_ = 0;
};

}  // namespace

std::span<const abi::Symbol> hooks() {
  static const auto* const symbols = [] {
    auto* all = new std::vector(Block::hooks());
    all->insert(all->end(), {abi::kCheckpoint.bind(checkpoint), abi::kFail.bind(fail),
                             abi::kPrint.bind(print), abi::kRequest.bind(request)});
    return all;
  }();
  return *symbols;
}

void work_on(Launch& launch) noexcept {
  const auto work = [&launch] {
    launch.guard([&] {
      const std::vector<ir::Word> own = launch.params_of_next_worker();
      abi::LaunchFrame frame = launch.frame();
      frame.params = own.empty() ? frame.params : own.data();
      if (launch.code().run_blocks != nullptr) {
        run_whole_blocks(launch, frame);
      } else {
        Residents(launch, frame).run();
      }
    });
  };
  launch.guard([&] { run_with_stack(launch.code().stack_bytes(), work, [&] { launch.checkpoint(); }); });
}

}  // namespace cudapy::runtime::cpu
