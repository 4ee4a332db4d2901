#include <fmt/format.h>

#include <cudapy/error.hpp>
#include <cudapy/stream.hpp>
#include <vector>

#include "runtime/backend.h"
#include "runtime/queue.h"

namespace cudapy {
namespace {

using Kind = runtime::Queue::Kind;

struct Selection {
  Stream stream;
  std::optional<Device> previous_device;
};

thread_local std::vector<Selection> selections;

void refuse_in_capture(const Stream& stream, std::string_view action) {
  if (stream.is_capturing()) {
    throw Error(ErrorKind::Value,
                fmt::format("cannot {} during a capture, whose work is only recorded; do it "
                            "before or after the capture",
                            action));
  }
}

}  // namespace

Stream::Stream(Device device) : Stream(device.backend().new_stream()) {}
Stream Stream::default_of(Device device) { return device.backend().default_stream(); }

Stream Stream::borrow(Device device, std::uintptr_t handle, std::shared_ptr<const void> owner) {
  return handle <= 1 ? default_of(device) : device.backend().borrow_stream(handle, std::move(owner));
}

Device Stream::device() const { return Device(queue_->backend()); }
std::uintptr_t Stream::handle() const { return queue_->handle(); }
bool Stream::is_default() const { return queue_->kind() == Kind::Default; }
bool Stream::is_capturing() const { return queue_->is_recording(); }

bool Stream::operator==(const Stream& other) const {
  return queue_ == other.queue_ ||
         (handle() != 0 && handle() == other.handle() && device() == other.device());
}

void Stream::synchronize() const {
  refuse_in_capture(*this, "synchronize");
  queue_->synchronize();
}

bool Stream::query() const {
  refuse_in_capture(*this, "query a stream");
  return queue_->query();
}

void Stream::wait(const Event& event) const {
  refuse_in_capture(*this, "wait for an event");
  if (device().is_gpu() == event.device().is_gpu()) {
    queue_->wait(event.marker());
  } else {
    event.synchronize();
  }
}

void Stream::wait(const Stream& other) const {
  if (*this == other) {
    return;
  }
  refuse_in_capture(*this, "wait for another stream");
  refuse_in_capture(other, "wait for the capturing stream");
  if (device().is_gpu() == other.device().is_gpu()) {
    queue_->wait(other.queue());
  } else {
    other.synchronize();
  }
}

void Stream::keep_alive(std::shared_ptr<const void> object, std::int64_t bytes) const {
  if (queue_->kind() == Kind::Capturing) {
    queue_->hold(std::move(object));
  } else {
    queue_->keep_alive(std::move(object), bytes);
  }
}

const Stream* selected_stream(Device device) {
  for (auto selection = selections.rbegin(); selection != selections.rend(); ++selection) {
    if (selection->stream.device() == device) {
      return &selection->stream;
    }
  }
  return nullptr;
}

Stream current_stream(Device device) {
  const Stream* selected = selected_stream(device);
  return selected != nullptr ? *selected : Stream::default_of(device);
}

void push_stream(Stream stream) {
  const std::optional<Device> previous = select_device(stream.device());
  selections.push_back({std::move(stream), previous});
}

void pop_stream() {
  if (selections.empty()) {
    throw Error(ErrorKind::Value, "this thread has selected no stream, so there is none to leave");
  }
  select_device(selections.back().previous_device);
  selections.pop_back();
}

Event::Event(Device device, Timing timing) : device_(device), marker_(device.backend().new_marker(timing)) {}

std::uintptr_t Event::handle() const { return marker_->handle(); }
bool Event::query() const { return marker_->query(); }
void Event::synchronize() const { marker_->synchronize(); }

void Event::record(const Stream& stream) const {
  if (stream.device() != device_) {
    throw Error(ErrorKind::Value, fmt::format("an event of {} cannot be recorded in a stream of {}",
                                              device_.name(), stream.device().name()));
  }
  refuse_in_capture(stream, "record an event");
  marker_->record(stream.queue());
}

double Event::milliseconds_until(const Event& end) const {
  if (end.device_ != device_) {
    throw Error(ErrorKind::Value, fmt::format("cannot time from an event of {} to one of {}", device_.name(),
                                              end.device_.name()));
  }
  synchronize();
  end.synchronize();
  const std::optional<double> elapsed = marker_->milliseconds_until(*end.marker_);
  if (!elapsed) {
    throw Error(ErrorKind::Value, "to measure a time, make both events with timing on and record them first");
  }
  return *elapsed;
}

}  // namespace cudapy
