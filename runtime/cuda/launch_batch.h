// A graph of short kernels costs the host and the GPU far less than their launches do. So a thread that makes
// many may hold them back, and send them in runs. A run of kernels that keeps coming gets a graph, whose
// nodes are given each run's arguments.
//
// Nothing can overtake a launch that is held: the thread's next call of the driver sends the run first, and
// memory that it frees meanwhile is reused only by itself.
#pragma once

#include <exception>
#include <map>
#include <mutex>
#include <span>
#include <vector>

#include "runtime/cuda/context.h"
#include "runtime/cuda/pool.h"
#include "runtime/executable.h"
#include "runtime/queue.h"

namespace cudapy::runtime::cuda {

struct HeldLaunch {
  CUfunction function = nullptr;
  Dispatch dispatch;
  std::vector<ir::Word> params;
};

/// A GPU's graphs for runs of launches in its default stream. Thread-safe.
class RunGraphs {
 public:
  explicit RunGraphs(Context& context) : context_(context) {}

  /// `kernels` tell the functions apart, since the driver may reuse a handle.
  void send(const std::vector<std::uint64_t>& kernels, std::span<const HeldLaunch> run);

 private:
  struct Entry {
    int sightings = 0;
    OwnedGraph graph;
    OwnedGraphExec executable;
    std::vector<CUgraphNode> nodes;
    std::vector<HeldLaunch> launches;  ///< What the nodes hold.
  };

  Entry build(std::span<const HeldLaunch> run) const;

  Context& context_;
  std::mutex mutex_;
  std::map<std::vector<std::uint64_t>, Entry> entries_;
};

/// Holds this thread's launches in the default stream of one GPU.
class GpuBatch final : public Batch {
 public:
  explicit GpuBatch(Gpu& gpu);
  GpuBatch(const GpuBatch&) = delete;
  GpuBatch& operator=(const GpuBatch&) = delete;
  ~GpuBatch() override;

  /// This thread's, if it has one.
  static GpuBatch* current();
  static GpuBatch* current_for(const Queue& queue);

  /// The kernel has been launched before, so the driver is unlikely to refuse it.
  void launch(std::uint64_t kernel, CUfunction function, const Dispatch& dispatch,
              std::span<const ir::Word> params);
  /// Gives false if the block is to go back to the pool.
  bool keep(Pool::Block block);
  /// Null if it has kept no block of that size.
  void* take(std::int64_t bytes);
  /// For any other work of the thread's. The launches that follow are not held at first, since the GPU may
  /// then be idle.
  void interrupt() noexcept;
  void finish() override;

 private:
  void send() noexcept;

  Gpu& gpu_;
  int unheld_ = 0;  ///< How many launches are still to go at once.
  std::vector<std::uint64_t> kernels_;
  std::vector<HeldLaunch> launches_;  ///< One for each of `kernels_`, and then spare ones.
  std::vector<Pool::Block> blocks_;
  std::exception_ptr failure_;
};

}  // namespace cudapy::runtime::cuda
