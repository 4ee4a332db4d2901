// Streams, events and graphs on a GPU.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "runtime/cuda/context.h"
#include "runtime/queue.h"

namespace cudapy::runtime::cuda {

class Gpu;

/// The stack that each thread of a recursive kernel needs.
struct StackNeed {
  std::int64_t bytes = 0;
  std::string kernel;
  int depth = 0;
};

class GpuQueue final : public Queue {
 public:
  GpuQueue(Gpu& gpu, Kind kind, CUstream stream, std::shared_ptr<const void> owner);
  GpuQueue(const GpuQueue&) = delete;
  GpuQueue& operator=(const GpuQueue&) = delete;
  ~GpuQueue() override;

  /// A per-thread stream has no name outside its thread. There the default stream, which is ordered with it
  /// in both directions, stands in.
  std::uintptr_t handle() const override;
  bool is_recording() const override;
  void synchronize() override;
  bool query() override;
  void wait(Marker& marker) override;
  void wait(Queue& other) override;
  void keep_alive(std::shared_ptr<const void> object, std::int64_t bytes) override;
  void copy(const NdArray& target, const NdArray& source, Completion completion) override;
  void fill(void* data, std::int64_t count, FillPattern pattern) override;
  std::unique_ptr<Batch> begin_batch() override;
  std::unique_ptr<Replay> end_capture() override;

  /// Gives false if it has put that off until the end of its capture.
  bool reserve_stack(const StackNeed& need);

 private:
  CUstream stream() const;
  /// The stream whose events tell `DeferredRelease` that this one's work has ended, on any thread.
  CUstream keeping_stream() const { return stream_ == CU_STREAM_PER_THREAD ? nullptr : stream_; }
  /// Waits for its work, and reports nothing.
  void drain();
  void upload(const NdArray& target, const NdArray& source, Completion completion);
  void download(const NdArray& target, const NdArray& source, Completion completion);
  void copy_between_gpus(const NdArray& target, const NdArray& source);

  Gpu& gpu_;
  CUstream stream_;
  std::uint64_t thread_;  ///< The one that named the stream.
  std::shared_ptr<const void> owner_;
  StackNeed captured_stack_;
};

inline CUstream stream_of(const Queue& queue) { return static_cast<CUstream>(pointer_to(queue.handle())); }

std::shared_ptr<Marker> new_gpu_marker(Gpu& gpu, Event::Timing timing);

}  // namespace cudapy::runtime::cuda
