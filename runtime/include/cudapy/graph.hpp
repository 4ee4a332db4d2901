#pragma once

#include <cudapy/device.hpp>
#include <cudapy/export.hpp>
#include <cudapy/stream.hpp>
#include <memory>

namespace cudapy {

/// Recorded launches and copies, with the arguments that they had then. It keeps their arrays and code alive.
class CUDAPY_API Graph {
 public:
  Device device() const;
  /// Replays it on the current stream of its device.
  void launch() const;
  void launch(const Stream& stream) const;

 private:
  friend class Capture;
  struct State;
  explicit Graph(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  std::shared_ptr<const State> state_;
};

/// While it lives, this thread's work on the device is recorded and not run. Destroying it unfinished drops
/// what was recorded.
class CUDAPY_API Capture {
 public:
  explicit Capture(Device device = current_device());
  Capture(const Capture&) = delete;
  Capture& operator=(const Capture&) = delete;
  ~Capture();

  /// The stream that records, which is the selected one until `finish`.
  const Stream& stream() const { return stream_; }
  Graph finish();

 private:
  Stream stream_;
  bool open_ = true;
};

}  // namespace cudapy
