#pragma once

#include <cstdint>
#include <cudapy/device.hpp>
#include <cudapy/export.hpp>
#include <memory>
#include <optional>
#include <utility>

namespace cudapy {

namespace runtime {
class Queue;
class Marker;
}  // namespace runtime

class Event;

/// An ordered queue of work on one device. Copies name the same queue. On the CPU, work is done by the time
/// it has been enqueued.
class CUDAPY_API Stream {
 public:
  /// A new stream. It runs beside other streams, and in order with the default one.
  explicit Stream(Device device = current_device());
  /// On a GPU this is CUDA's legacy default stream, as it is in PyTorch and CuPy.
  static Stream default_of(Device device);
  /// Another library's `CUstream`, which `owner` keeps alive. 0 and 1 name the default stream.
  static Stream borrow(Device device, std::uintptr_t handle, std::shared_ptr<const void> owner = {});

  explicit Stream(std::shared_ptr<runtime::Queue> queue) : queue_(std::move(queue)) {}

  Device device() const;
  /// The `CUstream`; 0 for the default stream and on the CPU.
  std::uintptr_t handle() const;
  bool is_default() const;
  /// Whether a `Capture` is recording its work.
  bool is_capturing() const;

  /// Waits for its work, prints what kernels printed, and throws the device's first failure.
  void synchronize() const;
  /// Whether all of its work has ended.
  bool query() const;
  /// Orders its later work after the event, without blocking the host.
  void wait(const Event& event) const;
  /// Orders its later work after all that `other` holds now, without blocking the host.
  void wait(const Stream& other) const;
  /// Holds `object` until the work enqueued so far has ended. The larger `bytes`, the sooner it is let go.
  void keep_alive(std::shared_ptr<const void> object, std::int64_t bytes = 0) const;

  runtime::Queue& queue() const { return *queue_; }
  bool operator==(const Stream& other) const;

 private:
  std::shared_ptr<runtime::Queue> queue_;
};

/// The stream that this thread has selected on the device; null if it has none.
CUDAPY_API const Stream* selected_stream(Device device);
/// The selected stream, else the default one.
CUDAPY_API Stream current_stream(Device device = current_device());
/// Selects a stream on this thread, and makes its device current, until the matching `pop_stream`.
CUDAPY_API void push_stream(Stream stream);
CUDAPY_API void pop_stream();

class StreamScope {
 public:
  explicit StreamScope(Stream stream) { push_stream(std::move(stream)); }
  StreamScope(const StreamScope&) = delete;
  StreamScope& operator=(const StreamScope&) = delete;
  ~StreamScope() { pop_stream(); }
};

/// A point in a stream. Copies name the same event.
class CUDAPY_API Event {
 public:
  enum class Timing : std::uint8_t { Off, On };

  explicit Event(Device device = current_device(), Timing timing = Timing::On);

  Device device() const { return device_; }
  /// The `CUevent`; 0 on the CPU.
  std::uintptr_t handle() const;

  void record(const Stream& stream) const;
  /// Whether the work before it has ended. True if it was never recorded.
  bool query() const;
  void synchronize() const;
  /// Waits for both events, which must be recorded and timed.
  double milliseconds_until(const Event& end) const;

  runtime::Marker& marker() const { return *marker_; }

 private:
  Device device_;
  std::shared_ptr<runtime::Marker> marker_;
};

}  // namespace cudapy
