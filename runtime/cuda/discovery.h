// The way in to the CUDA back end, for code that must not see cuda.h.
#pragma once

#include <cstdint>
#include <cudapy/device.hpp>
#include <memory>
#include <vector>

namespace cudapy::runtime::cuda {

/// Those that cudapy can compile for.
std::vector<DeviceBackend*> usable_gpus();
/// Those that this process has used. Does not open the driver.
std::vector<DeviceBackend*> active_gpus();
/// Throws a `Device` error that says why there is no such GPU.
DeviceBackend& gpu(int ordinal);
/// The GPU that owns device, managed or pinned memory; null for any other address.
DeviceBackend* gpu_owning(const void* address);

DriverInfo describe_driver();
std::shared_ptr<void> allocate_pinned(DeviceBackend& gpu, std::int64_t bytes);

}  // namespace cudapy::runtime::cuda
