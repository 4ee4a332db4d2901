#pragma once

#include <memory>
#include <mutex>
#include <unordered_set>

#include "runtime/backend.h"
#include "runtime/cuda/context.h"
#include "runtime/cuda/deferred_release.h"
#include "runtime/cuda/launch_batch.h"
#include "runtime/cuda/pinned_copier.h"
#include "runtime/cuda/pool.h"
#include "runtime/cuda/queue.h"
#include "runtime/cuda/reports.h"

namespace cudapy::runtime::cuda {

/// One GPU. Making it does not start the device: each part does so when it is first used.
class Gpu final : public DeviceBackend {
 public:
  Gpu(int ordinal, CUdevice device);

  std::shared_ptr<Executable> load(const ir::Module& module, std::string_view binary) override;
  void raise_known_failure() override;
  void synchronize() override;
  void prepare_for_exit() override;

  Memory& memory() override { return pool_; }
  const Stream& default_stream() override { return default_stream_; }
  Stream new_stream() override;
  Stream borrow_stream(std::uintptr_t handle, std::shared_ptr<const void> owner) override;
  Stream begin_capture() override;
  std::shared_ptr<Marker> new_marker(Event::Timing timing) override;

  Context& context() { return context_; }
  DeferredRelease& releases() { return releases_; }
  Pool& pool() { return pool_; }
  RunGraphs& run_graphs() { return run_graphs_; }
  Reports& reports() { return reports_; }
  PinnedCopier& copier() { return copier_; }

  /// Makes `waiter`, a stream of the context `home`, wait for all that this GPU's `stream` holds now.
  void signal(CUstream stream, Context& home, CUstream waiter);
  /// Makes the default stream hold all the work of our other streams, so that a query of it covers them.
  void join_streams();
  /// Neither of these two reports anything.
  void wait_for_own_streams();
  /// Waits for other libraries' streams too, and lets go of what the work held. See `Context::synchronize`.
  void wait_until_idle();
  /// Ends any wait for a part of the work: lets go of what has ended, prints, and throws this thread's
  /// failure.
  void conclude_wait();
  /// Takes code that may still be running in our own streams, and frees it once they have been idle. Any
  /// other stream must keep alive the code that it runs.
  void retire(std::shared_ptr<const void> code);
  /// Comes before every launch: throws this thread's known failure, and makes the process wait for the GPU
  /// before it ends.
  void admit(const Stream& stream);
  /// An overflow of a thread's stack would end the context, so the limit must cover the deepest recursion.
  void reserve_stack(const StackNeed& need, const Queue& queue);

 private:
  CUresult wait_for_last_kernels();

  using Retired = std::unordered_set<std::shared_ptr<const void>>;
  bool has_many_retired();
  Retired list_retired();
  void free_retired(const Retired& ended);

  Context context_;
  DeferredRelease releases_{context_};
  Pool pool_{*this};
  RunGraphs run_graphs_{context_};
  Reports reports_{*this};
  PinnedCopier copier_{context_};
  GpuQueue default_queue_{*this, Queue::Kind::Default, nullptr, nullptr};
  Stream default_stream_ = lasting_stream(default_queue_);
  std::atomic<bool> has_other_streams_ = false;  ///< That the default one is ordered with.
  std::atomic<bool> has_borrowed_streams_ = false;
  std::atomic<bool> has_kernels_ = false;
  std::mutex stack_mutex_;

  std::mutex mutex_;
  OwnedEvent signal_event_;
  Retired retired_;
};

inline Gpu& gpu_of(Device device) { return static_cast<Gpu&>(device.backend()); }

}  // namespace cudapy::runtime::cuda
