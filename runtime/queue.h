// What stands behind a `Stream`, an `Event` and a `Graph` on one device.
#pragma once

#include <cstdint>
#include <cudapy/ndarray.hpp>
#include <cudapy/stream.hpp>
#include <memory>
#include <mutex>
#include <unordered_set>

namespace cudapy::runtime {

class DeviceBackend;
class Storage;

class Marker {
 public:
  virtual ~Marker() = default;
  virtual std::uintptr_t handle() const = 0;
  virtual void record(Queue& queue) = 0;
  virtual bool query() = 0;
  virtual void synchronize() = 0;
  /// Absent unless both are timed and recorded. `end` is of the same device, and both have been reached.
  virtual std::optional<double> milliseconds_until(const Marker& end) const = 0;
};

/// The work of a finished capture.
class Replay {
 public:
  virtual ~Replay() = default;
  virtual void launch(const Stream& stream) const = 0;
};

/// The first launches are never held, so that the device has work while the next ones gather.
inline constexpr int kLaunchesBeforeHolding = 8;

/// While it lives, this thread's launches in a queue may be held back, and sent together. The runtime keeps
/// their order with all its own work, but no other library may be given their results meanwhile.
class Batch {
 public:
  virtual ~Batch() = default;
  /// Sends them, as the destructor does, and throws if any could not be sent.
  virtual void finish() = 0;
};

/// What the work of a capture refers to, and so what its graph must hold.
struct CapturedObjects {
  std::unordered_set<std::shared_ptr<Storage>> arrays;
  std::unordered_set<std::shared_ptr<Storage>> observed;  ///< Written, and their library must hear of it.
  std::unordered_set<std::shared_ptr<const void>> others;
};

/// A run of equal elements of 1, 2 or 4 bytes.
struct FillPattern {
  std::uint32_t bits = 0;
  int width = 1;
};

class Queue {
 public:
  enum class Kind : std::uint8_t {
    Default,    ///< Every piece of its work is a barrier among the `Owned` queues.
    Owned,      ///< Made by `Stream(device)`.
    Borrowed,   ///< Another library's. It is ordered with nothing, and may be gone after the current call.
    Capturing,  ///< Made by a `Capture`.
  };

  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;
  virtual ~Queue() = default;

  DeviceBackend& backend() const { return backend_; }
  Kind kind() const { return kind_; }
  virtual std::uintptr_t handle() const { return 0; }
  /// Whether the default queue is ordered with it, in both directions, at no cost.
  bool follows_default() const { return kind_ == Kind::Default || kind_ == Kind::Owned; }

  /// Whether its work goes into a graph, ours or another library's.
  virtual bool is_recording() const { return kind_ == Kind::Capturing; }
  /// Waits, prints, and throws the first failure.
  virtual void synchronize() = 0;
  virtual bool query() = 0;
  /// Both take a marker or a queue of the same kind of device.
  virtual void wait(Marker& marker) = 0;
  virtual void wait(Queue& other) = 0;
  virtual void keep_alive(std::shared_ptr<const void> object, std::int64_t bytes) = 0;

  /// Copies between two dense arrays of equal size that do not overlap. One is on this device, and the other
  /// on any.
  virtual void copy(const NdArray& target, const NdArray& source, Completion completion) = 0;
  virtual void fill(void* data, std::int64_t count, FillPattern pattern) = 0;

  /// Null where that would gain nothing.
  virtual std::unique_ptr<Batch> begin_batch() { return nullptr; }

  // The rest is for a `Capturing` queue.
  virtual std::unique_ptr<Replay> end_capture() = 0;
  void hold_array(std::shared_ptr<Storage> storage);
  void hold_observed(std::shared_ptr<Storage> storage);
  void hold(std::shared_ptr<const void> object);
  /// Ends the holding: the queue takes no more work.
  CapturedObjects take_held();

 protected:
  Queue(DeviceBackend& backend, Kind kind) : backend_(backend), kind_(kind) {}

 private:
  CapturedObjects& held();

  DeviceBackend& backend_;
  Kind kind_;
  std::mutex held_mutex_;
  CapturedObjects held_;
  bool closed_ = false;
};

/// A stream for a queue that is never destroyed. Copying it touches no reference count.
inline Stream lasting_stream(Queue& queue) {
  return Stream(std::shared_ptr<Queue>(std::shared_ptr<Queue>(), &queue));
}

}  // namespace cudapy::runtime
