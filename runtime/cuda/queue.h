// Streams, events and graphs on a GPU.
#pragma once

#include <memory>

#include "runtime/cuda/context.h"
#include "runtime/queue.h"

namespace cudapy::runtime::cuda {

class Gpu;

class GpuQueue final : public Queue {
 public:
  GpuQueue(Gpu& gpu, Kind kind, CUstream stream, std::shared_ptr<const void> owner);
  GpuQueue(const GpuQueue&) = delete;
  GpuQueue& operator=(const GpuQueue&) = delete;
  ~GpuQueue() override;

  bool is_recording() const override;
  void synchronize() override;
  bool query() override;
  void wait(Marker& marker) override;
  void wait(Queue& other) override;
  void keep_alive(std::shared_ptr<const void> object, std::int64_t bytes) override;
  void copy(const NdArray& target, const NdArray& source, Completion completion) override;
  void fill(void* data, std::int64_t count, FillPattern pattern) override;
  std::unique_ptr<Replay> end_capture() override;

 private:
  /// Waits for its work, and reports nothing.
  void drain();
  void upload(const NdArray& target, const NdArray& source, Completion completion);
  void download(const NdArray& target, const NdArray& source, Completion completion);
  void copy_between_gpus(const NdArray& target, const NdArray& source);

  Gpu& gpu_;
  CUstream stream_;
  std::shared_ptr<const void> owner_;
};

inline CUstream stream_of(const Queue& queue) { return static_cast<CUstream>(pointer_to(queue.handle())); }

std::shared_ptr<Marker> new_gpu_marker(Gpu& gpu, Event::Timing timing);

}  // namespace cudapy::runtime::cuda
