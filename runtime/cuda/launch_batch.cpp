#include "runtime/cuda/launch_batch.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "runtime/cuda/gpu.h"

namespace cudapy::runtime::cuda {
namespace {

/// The launches of most loop bodies divide it.
constexpr std::size_t kLongestRun = 24;
constexpr std::size_t kShortestForGraph = 6;
/// Building a graph costs about as much as sending its run this often.
constexpr int kSightingsForGraph = 4;
constexpr std::size_t kMostEntries = 64;
/// Kernels on larger arrays take longer than their launches.
constexpr std::int64_t kLargestKeptBlock = std::int64_t{8} << 20;
constexpr std::size_t kMostKeptBlocks = 32;

thread_local GpuBatch* open_batch = nullptr;

bool is_same(const HeldLaunch& first, const HeldLaunch& second) {
  return first.params == second.params && first.dispatch.grid == second.dispatch.grid &&
         first.dispatch.block == second.dispatch.block &&
         first.dispatch.shared_bytes == second.dispatch.shared_bytes;
}

/// A launch as the driver takes it.
class Node {
 public:
  explicit Node(const HeldLaunch& launch) {
    for (const ir::Word& word : launch.params) {
      addresses_.push_back(const_cast<ir::Word*>(&word));
    }
    const auto& [grid, block, threads, shared] = launch.dispatch;
    node_.func = launch.function;
    std::tie(node_.gridDimX, node_.gridDimY, node_.gridDimZ) = std::tie(grid.x, grid.y, grid.z);
    std::tie(node_.blockDimX, node_.blockDimY, node_.blockDimZ) = std::tie(block.x, block.y, block.z);
    node_.sharedMemBytes = shared;
    node_.kernelParams = addresses_.data();
  }

  const CUDA_KERNEL_NODE_PARAMS* get() const { return &node_; }

  void launch() const {
    check(driver().cuLaunchKernel(node_.func, node_.gridDimX, node_.gridDimY, node_.gridDimZ, node_.blockDimX,
                                  node_.blockDimY, node_.blockDimZ, node_.sharedMemBytes, nullptr,
                                  node_.kernelParams, nullptr),
          "launch a kernel");
  }

 private:
  std::vector<void*> addresses_;
  CUDA_KERNEL_NODE_PARAMS node_ = {};
};

}  // namespace

RunGraphs::Entry RunGraphs::build(std::span<const HeldLaunch> run) const {
  constexpr std::string_view kAction = "make a graph of a loop's launches";
  CUgraph graph = nullptr;
  check(driver().cuGraphCreate(&graph, 0), kAction);
  Entry entry{.graph = {graph, {&context_}}, .launches = {run.begin(), run.end()}};
  for (const HeldLaunch& launch : run) {
    const CUgraphNode* const last = entry.nodes.empty() ? nullptr : &entry.nodes.back();
    CUgraphNode node = nullptr;
    check(driver().cuGraphAddKernelNode(&node, graph, last, last != nullptr ? 1 : 0, Node(launch).get()),
          kAction);
    entry.nodes.push_back(node);
  }
  CUgraphExec executable = nullptr;
  check(driver().cuGraphInstantiateWithFlags(&executable, graph, 0), kAction);
  entry.executable = {executable, {&context_}};
  return entry;
}

void RunGraphs::send(const std::vector<std::uint64_t>& kernels, std::span<const HeldLaunch> run) {
  const HousekeepingScope scope(context_);
  const std::lock_guard lock(mutex_);
  if (entries_.size() >= kMostEntries && !entries_.contains(kernels)) {
    entries_.clear();
  }
  Entry* const entry = run.size() >= kShortestForGraph ? &entries_[kernels] : nullptr;
  if (entry == nullptr || (!entry->executable && ++entry->sightings < kSightingsForGraph)) {
    for (const HeldLaunch& launch : run) {
      Node(launch).launch();
    }
    return;
  }
  if (!entry->executable) {
    *entry = build(run);
  }
  for (std::size_t i = 0; i < run.size(); ++i) {
    if (!is_same(entry->launches[i], run[i])) {
      check(driver().cuGraphExecKernelNodeSetParams(entry->executable.get(), entry->nodes[i],
                                                    Node(run[i]).get()),
            "launch a kernel");
      entry->launches[i] = run[i];
    }
  }
  check(driver().cuGraphLaunch(entry->executable.get(), nullptr), "launch a kernel");
}

GpuBatch::GpuBatch(Gpu& gpu) : gpu_(gpu), launches_(kLongestRun) { open_batch = this; }

GpuBatch::~GpuBatch() {
  send();
  open_batch = nullptr;
  for (const Pool::Block block : blocks_) {
    gpu_.pool().keep_at_hand(block);
  }
}

GpuBatch* GpuBatch::current() { return open_batch; }

GpuBatch* GpuBatch::current_for(const Queue& queue) {
  GpuBatch* const batch = open_batch;
  return batch != nullptr && queue.kind() == Queue::Kind::Default && &queue.backend() == &batch->gpu_
             ? batch
             : nullptr;
}

void GpuBatch::launch(std::uint64_t kernel, CUfunction function, const Dispatch& dispatch,
                      std::span<const ir::Word> params) {
  if (failure_) {
    finish();
  }
  if (unheld_ > 0) {
    const int left = unheld_ - 1;
    const ContextScope scope(gpu_.context());
    Node({function, dispatch, {params.begin(), params.end()}}).launch();
    unheld_ = left;
    return;
  }
  HeldLaunch& launch = launches_[kernels_.size()];
  launch.function = function;
  launch.dispatch = dispatch;
  launch.params.assign(params.begin(), params.end());
  kernels_.push_back(kernel);
  if (kernels_.size() == kLongestRun) {
    send();
  }
}

bool GpuBatch::keep(Pool::Block block) {
  if (block.bytes > kLargestKeptBlock || blocks_.size() == kMostKeptBlocks) {
    interrupt();
    return false;
  }
  blocks_.push_back(block);
  return true;
}

void* GpuBatch::take(std::int64_t bytes) { return Pool::take_from(blocks_, bytes); }

void GpuBatch::interrupt() noexcept {
  send();
  unheld_ = kLaunchesBeforeHolding;
}

void GpuBatch::send() noexcept {
  if (kernels_.empty()) {
    return;
  }
  open_batch = nullptr;
  try {
    gpu_.run_graphs().send(kernels_, std::span(launches_).first(kernels_.size()));
  } catch (...) {
    failure_ = failure_ ? failure_ : std::current_exception();
  }
  kernels_.clear();
  open_batch = this;
}

void GpuBatch::finish() {
  send();
  if (failure_) {
    std::rethrow_exception(std::exchange(failure_, nullptr));
  }
}

}  // namespace cudapy::runtime::cuda
