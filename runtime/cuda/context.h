// A GPU's primary context, and the driver's objects that live in it.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <type_traits>

#include "runtime/cuda/driver.h"

namespace cudapy::runtime::cuda {

/// The context that PyTorch and CuPy use too. It is retained at first use, and never released.
class Context {
 public:
  Context(int ordinal, CUdevice device) : ordinal_(ordinal), device_(device) {}

  int ordinal() const { return ordinal_; }
  bool is_active() const { return handle_.load(std::memory_order_acquire) != nullptr; }
  CUcontext handle();
  /// Whether it is this thread's current context.
  bool is_current() const;
  /// Whether another library has reset it, which frees all that was in it.
  bool was_reset() const;
  /// False after that, and once the driver has shut down.
  bool is_alive() const;
  int attribute(CUdevice_attribute name) const;

  void begin_capture(CUstream stream);
  CUresult end_capture(CUstream stream, CUgraph& graph);
  /// Blocks until all work has ended, and gives true. That would spoil a capture, so while one of ours is
  /// under way, it waits only for the default stream and gives false. Nothing tells of another library's
  /// capture, so this is only for a caller who asked for the whole device, or who has no other way.
  bool synchronize();

 private:
  int ordinal_;
  CUdevice device_;
  std::atomic<CUcontext> handle_ = nullptr;
  std::atomic<unsigned long long> id_ = 0;  ///< A reset keeps the handle, but not this.
  std::mutex capture_mutex_;                ///< Keeps a capture from beginning during a wait.
  std::atomic<int> captures_ = 0;
};

/// Makes a context current for a while. Other libraries then find the thread's device as they left it.
/// Every call of the driver lies within one, so it also sends the launches that the thread holds.
class ContextScope {
 public:
  explicit ContextScope(Context& context);
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;
  ~ContextScope();

 private:
  CUcontext previous_ = nullptr;
  bool restores_ = false;
};

/// The same, for housekeeping that belongs to no graph. While any library captures one, the driver would
/// otherwise refuse to allocate or to query, and spoil that capture.
class HousekeepingScope {
 public:
  explicit HousekeepingScope(Context& context);
  HousekeepingScope(const HousekeepingScope&) = delete;
  HousekeepingScope& operator=(const HousekeepingScope&) = delete;
  ~HousekeepingScope();

 private:
  ContextScope scope_;
  CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
};

/// Runs the release of a resource, unless the context is out of reach and the resource gone with it.
void release_in(Context& context, const std::function<void()>& release) noexcept;

template <auto Destroy>
struct Releaser {
  Context* context = nullptr;

  template <typename Object>
  void operator()(Object* object) const {
    release_in(*context, [object] { (driver().*Destroy)(object); });
  }
};

template <typename Handle, auto Destroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Releaser<Destroy>>;

using OwnedEvent = Owned<CUevent, &Driver::cuEventDestroy>;
using OwnedStream = Owned<CUstream, &Driver::cuStreamDestroy>;
using OwnedModule = Owned<CUmodule, &Driver::cuModuleUnload>;
using OwnedGraph = Owned<CUgraph, &Driver::cuGraphDestroy>;
using OwnedGraphExec = Owned<CUgraphExec, &Driver::cuGraphExecDestroy>;
using PinnedBlock = Owned<void*, &Driver::cuMemFreeHost>;

OwnedEvent create_event(Context& context, CUevent_flags flags = CU_EVENT_DISABLE_TIMING);
OwnedStream create_stream(Context& context, CUstream_flags flags);
/// Host memory that every GPU reaches at the same address.
PinnedBlock allocate_pinned_block(Context& context, std::int64_t bytes);

/// Zeroed host memory that the context's kernels reach. It is never freed, even by a reset of the context.
struct MappedPages {
  void* on_host = nullptr;
  void* on_device = nullptr;
};
MappedPages map_pages(Context& context, std::size_t bytes);

/// Whether the host's latest long wait was interrupted, and so may have been for work that never ends.
bool last_wait_was_interrupted();
/// Polls `query` until its work has ended. The host's lock is dropped, and the host can interrupt.
void wait_until_done(const std::function<CUresult()>& query);

}  // namespace cudapy::runtime::cuda
