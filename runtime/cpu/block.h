#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <memory_resource>
#include <span>
#include <vector>

#include "runtime/cpu/launch.h"
#include "runtime/cpu/tensor_cores.h"

namespace cudapy::runtime::cpu {

class BlockCheck;

/// Runs one block of resumable code after another, by looping over its strands from each stop to the next.
class Block {
 public:
  enum class State : std::uint8_t {
    Running,
    Spinning,  ///< Some thread waits in a loop, perhaps for another block.
    AtGridBarrier,
    Ended,
  };

  /// `frame` is the worker's own.
  Block(Launch& launch, const abi::LaunchFrame& frame);
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;
  ~Block();

  void begin(std::int64_t index);
  /// Goes on until the block ends or may need another to run. Also gives `Ended` if the launch is over.
  State run();

  /// Those that take a `Strand`.
  static std::vector<abi::Symbol> hooks();

 private:
  struct Resumable : abi::Strand {
    Block* parent;
    void* handle;
    std::pmr::vector<std::span<std::byte>> frames;  ///< By depth. They are kept for the next block.
  };

  /// How many strands stopped for each reason.
  struct Tally {
    int spinning = 0;
    int in_warp = 0;
    int at_barrier = 0;
    int at_grid_barrier = 0;
    ir::Word sum = 0;  ///< Of the values brought to a barrier.
    bool aborted = false;
  };

  enum class Attendance : std::uint8_t { Full, Partial };

  static void* push_frame(abi::Strand* strand, std::int64_t bytes);
  template <auto Method, typename... Arguments>
  static void tell_check(abi::Strand* strand, Arguments... arguments);

  std::byte* allocate(std::int64_t bytes);
  std::byte* allocate_shared();
  Tally run_strands();
  State step();
  bool release_warps(Attendance needed);
  void release_barrier(ir::Word sum);
  void release_grid_barrier();

  Launch& launch_;
  const Code& code_;
  std::pmr::monotonic_buffer_resource memory_;
  std::vector<Resumable> strands_;
  std::vector<abi::Strand*> lanes_;                  ///< The same.
  std::unique_ptr<BlockCheck> check_;                ///< Under the sanitizer.
  std::map<std::size_t, TensorCores> tensor_cores_;  ///< By warp.
  State state_ = State::Ended;
  std::int64_t grid_phase_ = 0;
};

}  // namespace cudapy::runtime::cpu
