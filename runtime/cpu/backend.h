// The CPU as a device. Its work is done by the time it has been enqueued, but as on a GPU, a failed check is
// raised by the next call and not by the launch.
#pragma once

#include <cudapy/stream.hpp>
#include <functional>

namespace cudapy::runtime::cpu {

DeviceBackend& backend();

/// Runs `work`, or records it if the stream is capturing.
void enqueue(const Stream& stream, std::function<void()> work);

}  // namespace cudapy::runtime::cpu
