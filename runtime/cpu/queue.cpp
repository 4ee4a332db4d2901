#include "runtime/cpu/queue.h"

#include <atomic>
#include <chrono>
#include <utility>

#include "runtime/backend.h"
#include "runtime/cpu/backend.h"
#include "runtime/cpu/host_copy.h"

namespace cudapy::runtime::cpu {
namespace {

class HostReplay final : public Replay {
 public:
  explicit HostReplay(std::vector<HostQueue::Work> steps) : steps_(std::move(steps)) {}

  void launch(const Stream& stream) const override {
    for (const HostQueue::Work& step : steps_) {
      if (stream.is_capturing()) {
        enqueue(stream, step);
      } else {
        step();
      }
    }
  }

 private:
  std::vector<HostQueue::Work> steps_;
};

class HostMarker final : public Marker {
 public:
  HostMarker(DeviceBackend& backend, Event::Timing timing) : backend_(backend), timing_(timing) {}

  std::uintptr_t handle() const override { return 0; }
  bool query() override { return true; }
  void synchronize() override { backend_.raise_known_failure(); }

  void record(Queue& /*queue*/) override {
    if (timing_ == Event::Timing::On) {
      time_ = Clock::now();
    }
  }

  std::optional<double> milliseconds_until(const Marker& end) const override {
    const Clock::time_point from = time_;
    const Clock::time_point to = static_cast<const HostMarker&>(end).time_;
    if (from == Clock::time_point() || to == Clock::time_point()) {
      return std::nullopt;
    }
    return std::chrono::duration<double, std::milli>(to - from).count();
  }

 private:
  using Clock = std::chrono::steady_clock;

  DeviceBackend& backend_;
  Event::Timing timing_;
  std::atomic<Clock::time_point> time_ = Clock::time_point();
};

}  // namespace

void HostQueue::enqueue(Work work) {
  if (kind() != Kind::Capturing) {
    work();
    return;
  }
  const std::lock_guard lock(mutex_);
  recorded_.push_back(std::move(work));
}

void HostQueue::synchronize() { backend().raise_known_failure(); }

void HostQueue::copy(const NdArray& target, const NdArray& source, Completion /*completion*/) {
  enqueue(
      [to = target.data(), from = source.data(), bytes = target.bytes()] { copy_bytes(to, from, bytes); });
}

void HostQueue::fill(void* data, std::int64_t count, FillPattern pattern) {
  enqueue([=] { cpu::fill(data, count, pattern); });
}

std::unique_ptr<Replay> HostQueue::end_capture() {
  const std::lock_guard lock(mutex_);
  return std::make_unique<HostReplay>(std::exchange(recorded_, {}));
}

void enqueue(const Stream& stream, std::function<void()> work) {
  static_cast<HostQueue&>(stream.queue()).enqueue(std::move(work));
}

std::shared_ptr<Marker> new_host_marker(DeviceBackend& backend, Event::Timing timing) {
  return std::make_shared<HostMarker>(backend, timing);
}

}  // namespace cudapy::runtime::cpu
