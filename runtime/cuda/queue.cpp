#include "runtime/cuda/queue.h"

#include <cstring>
#include <cudapy/error.hpp>
#include <cudapy/host.hpp>
#include <utility>

#include "runtime/cuda/gpu.h"

namespace cudapy::runtime::cuda {
namespace {

/// Where a capture stands: its graph, and the nodes that the next one will follow.
struct CapturePoint {
  CUgraph graph = nullptr;
  const CUgraphNode* last_nodes = nullptr;
  std::size_t count = 0;
};

CapturePoint capture_point(CUstream stream) {
  CapturePoint point;
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  check(driver().cuStreamGetCaptureInfo(stream, &status, nullptr, &point.graph, &point.last_nodes,
                                        &point.count),
        "find the graph being captured");
  if (status != CU_STREAM_CAPTURE_STATUS_ACTIVE) {
    fail(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, "add to the graph being captured");
  }
  return point;
}

class GpuReplay final : public Replay {
 public:
  GpuReplay(Gpu& gpu, OwnedGraph graph) : gpu_(gpu), graph_(std::move(graph)) {
    CUgraphExec executable = nullptr;
    check(driver().cuGraphInstantiateWithFlags(&executable, graph_.get(), 0), "prepare a graph");
    executable_ = {executable, {&gpu.context()}};
  }

  void launch(const Stream& stream) const override {
    const ContextScope scope(gpu_.context());
    CUstream handle = stream_of(stream.queue());
    if (!stream.is_capturing()) {
      gpu_.reports().expect_replay();
      check(driver().cuGraphLaunch(executable_.get(), handle), "launch a graph");
      return;
    }
    const CapturePoint point = capture_point(handle);
    CUgraphNode node = nullptr;
    check(driver().cuGraphAddChildGraphNode(&node, point.graph, point.last_nodes, point.count, graph_.get()),
          "capture a graph's launch");
    check(driver().cuStreamUpdateCaptureDependencies(handle, &node, 1, CU_STREAM_SET_CAPTURE_DEPENDENCIES),
          "capture a graph's launch");
  }

 private:
  Gpu& gpu_;
  OwnedGraph graph_;
  OwnedGraphExec executable_;
};

class GpuMarker final : public Marker {
 public:
  GpuMarker(Gpu& gpu, Event::Timing timing)
      : gpu_(gpu),
        event_(create_event(gpu.context(),
                            timing == Event::Timing::On ? CU_EVENT_DEFAULT : CU_EVENT_DISABLE_TIMING)) {}

  CUevent event() const { return event_.get(); }
  std::uintptr_t handle() const override { return address_of(event()); }

  void record(Queue& queue) override {
    const ContextScope scope(gpu_.context());
    check(driver().cuEventRecord(event(), stream_of(queue)), "record an event");
  }

  bool query() override {
    const HousekeepingScope scope(gpu_.context());
    return is_done(driver().cuEventQuery(event()));
  }

  void synchronize() override {
    const HousekeepingScope scope(gpu_.context());
    wait_until_done([this] { return driver().cuEventQuery(event()); });
    gpu_.conclude_wait();
  }

  std::optional<double> milliseconds_until(const Marker& end) const override {
    const HousekeepingScope scope(gpu_.context());
    float elapsed = 0;
    const CUresult result =
        driver().cuEventElapsedTime(&elapsed, event(), static_cast<const GpuMarker&>(end).event());
    if (result == CUDA_ERROR_INVALID_HANDLE) {
      return std::nullopt;
    }
    check(result, "measure the time between two events");
    return elapsed;
  }

 private:
  Gpu& gpu_;
  OwnedEvent event_;
};

}  // namespace

GpuQueue::GpuQueue(Gpu& gpu, Kind kind, CUstream stream, std::shared_ptr<const void> owner)
    : Queue(gpu, kind), gpu_(gpu), stream_(stream), thread_(this_thread_number()), owner_(std::move(owner)) {}

CUstream GpuQueue::stream() const {
  return stream_ == CU_STREAM_PER_THREAD && thread_ != this_thread_number() ? nullptr : stream_;
}

std::uintptr_t GpuQueue::handle() const { return address_of(stream()); }

GpuQueue::~GpuQueue() {
  if (kind() == Kind::Owned) {
    release_in(gpu_.context(), [this] {
      gpu_.releases().seal(keeping_stream());
      // Once it is destroyed, the default stream may no longer wait for it.
      gpu_.signal(stream(), gpu_.context(), nullptr);
    });
  }
}

bool GpuQueue::is_recording() const {
  if (kind() != Kind::Borrowed) {
    return kind() == Kind::Capturing;
  }
  const ContextScope scope(gpu_.context());
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  check(driver().cuStreamIsCapturing(stream(), &status), "use another library's stream");
  return status != CU_STREAM_CAPTURE_STATUS_NONE;
}

void GpuQueue::drain() {
  const HousekeepingScope scope(gpu_.context());
  gpu_.releases().seal(keeping_stream());
  if (kind() == Kind::Default) {
    gpu_.join_streams();
  }
  wait_until_done([this] { return driver().cuStreamQuery(stream()); });
}

void GpuQueue::synchronize() {
  drain();
  gpu_.conclude_wait();
}

bool GpuQueue::query() {
  const HousekeepingScope scope(gpu_.context());
  return is_done(driver().cuStreamQuery(stream()));
}

void GpuQueue::wait(Marker& marker) {
  const ContextScope scope(gpu_.context());
  check(driver().cuStreamWaitEvent(stream(), static_cast<GpuMarker&>(marker).event(), 0),
        "wait for an event");
}

void GpuQueue::wait(Queue& other) {
  static_cast<Gpu&>(other.backend()).signal(stream_of(other), gpu_.context(), stream());
}

void GpuQueue::keep_alive(std::shared_ptr<const void> object, std::int64_t bytes) {
  if (is_recording()) {
    const ContextScope scope(gpu_.context());
    gpu_.releases().keep_with(capture_point(stream()).graph, std::move(object));
  } else {
    gpu_.releases().keep(keeping_stream(), std::move(object), bytes);
  }
}

void GpuQueue::copy(const NdArray& target, const NdArray& source, Completion completion) {
  const ContextScope scope(gpu_.context());
  if (!source.device().is_gpu()) {
    upload(target, source, completion);
  } else if (!target.device().is_gpu()) {
    download(target, source, completion);
  } else if (target.device() != source.device()) {
    copy_between_gpus(target, source);
  } else {
    check(driver().cuMemcpyDtoDAsync(address_of(target.data()), address_of(source.data()), target.bytes(),
                                     stream()),
          "copy on the GPU");
  }
}

void GpuQueue::upload(const NdArray& target, const NdArray& source, Completion completion) {
  const HousekeepingScope scope(gpu_.context());
  const std::int64_t bytes = source.bytes();
  const bool pinned = inspect_pointer(source.data()).is_known;
  if (!pinned && PinnedCopier::pays_for(bytes)) {
    drain();
    gpu_.copier().upload(target.data(), source.data(), bytes);
    return;
  }
  {
    // From pageable memory, this returns once the source has been read.
    const Blocking blocking;
    check(driver().cuMemcpyHtoDAsync(address_of(target.data()), source.data(), bytes, stream()),
          "copy to the GPU");
  }
  if (pinned && completion == Completion::Async) {
    keep_alive(std::make_shared<NdArray>(source), bytes);
  } else if (pinned) {
    drain();
  }
}

void GpuQueue::download(const NdArray& target, const NdArray& source, Completion completion) {
  const HousekeepingScope scope(gpu_.context());
  const std::int64_t bytes = source.bytes();
  const auto enqueue = [&] {
    const Blocking blocking;
    check(driver().cuMemcpyDtoHAsync(target.data(), address_of(source.data()), bytes, stream()),
          "copy from the GPU");
  };
  const bool pinned = inspect_pointer(target.data()).is_known;
  if (pinned && completion == Completion::Async) {
    enqueue();
    keep_alive(std::make_shared<NdArray>(target), bytes);
    return;
  }
  if (!pinned && bytes <= PinnedCopier::kLandingBytes) {
    PinnedBlock landing = gpu_.copier().take_landing();
    check(driver().cuMemcpyDtoHAsync(landing.get(), address_of(source.data()), bytes, stream()),
          "copy from the GPU");
    try {
      synchronize();
    } catch (...) {
      keep_alive(std::shared_ptr<void>(std::move(landing)), bytes);
      throw;
    }
    std::memcpy(target.data(), landing.get(), bytes);
    gpu_.copier().give_back(std::move(landing));
    return;
  }
  // The long wait comes first, while it can be interrupted and before a failed kernel's output is copied.
  synchronize();
  if (!pinned && PinnedCopier::pays_for(bytes)) {
    gpu_.copier().download(target.data(), source.data(), bytes);
    return;
  }
  enqueue();
  const Blocking blocking;
  check(driver().cuStreamSynchronize(stream()), "copy from the GPU");
}

void GpuQueue::copy_between_gpus(const NdArray& target, const NdArray& source) {
  const NdArray& remote = &target.device().backend() == &gpu_ ? source : target;
  const Stream theirs = current_stream(remote.device());
  remote.before_use(theirs);
  wait(theirs.queue());
  check(driver().cuMemcpyPeerAsync(address_of(target.data()), gpu_of(target.device()).context().handle(),
                                   address_of(source.data()), gpu_of(source.device()).context().handle(),
                                   target.bytes(), stream()),
        "copy between two GPUs");
  theirs.queue().wait(*this);
  remote.after_use(theirs);
}

void GpuQueue::fill(void* data, std::int64_t count, FillPattern pattern) {
  const ContextScope scope(gpu_.context());
  const CUdeviceptr address = address_of(data);
  check(pattern.width == 1   ? driver().cuMemsetD8Async(address, pattern.bits, count, stream())
        : pattern.width == 2 ? driver().cuMemsetD16Async(address, pattern.bits, count, stream())
                             : driver().cuMemsetD32Async(address, pattern.bits, count, stream()),
        "fill GPU memory");
}

std::unique_ptr<Batch> GpuQueue::begin_batch() {
  return kind() == Kind::Default && GpuBatch::current() == nullptr ? std::make_unique<GpuBatch>(gpu_)
                                                                   : nullptr;
}

std::unique_ptr<Replay> GpuQueue::end_capture() {
  const HousekeepingScope scope(gpu_.context());
  CUgraph graph = nullptr;
  check(gpu_.context().end_capture(stream(), graph), "end a capture");
  OwnedGraph owned(graph, {&gpu_.context()});
  if (captured_stack_.bytes > 0) {
    gpu_.reserve_stack(captured_stack_, gpu_.default_stream().queue());
  }
  return std::make_unique<GpuReplay>(gpu_, std::move(owned));
}

bool GpuQueue::reserve_stack(const StackNeed& need) {
  if (kind() != Kind::Capturing) {
    gpu_.reserve_stack(need, *this);
    return true;
  }
  if (need.bytes > captured_stack_.bytes) {
    captured_stack_ = need;
  }
  return false;
}

std::shared_ptr<Marker> new_gpu_marker(Gpu& gpu, Event::Timing timing) {
  return std::make_shared<GpuMarker>(gpu, timing);
}

}  // namespace cudapy::runtime::cuda
