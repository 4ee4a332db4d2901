#include "runtime/cuda/discovery.h"

#include <fmt/format.h>

#include <algorithm>
#include <cudapy/error.hpp>

#include "runtime/cuda/gpu.h"

namespace cudapy::runtime::cuda {
namespace {

constexpr int kOldestCapability = 75;

struct Machine {
  DriverInfo driver;
  std::vector<Gpu*> gpus;  ///< By ordinal.
};

std::atomic<const Machine*> surveyed = nullptr;

bool is_usable(const Gpu* gpu) { return gpu->target().sm >= kOldestCapability; }

std::string too_old(const Gpu& gpu) {
  return fmt::format("cuda:{}, {}, is sm_{}, and cudapy needs sm_{} or later", gpu.ordinal(),
                     gpu.properties().model, gpu.target().sm, kOldestCapability);
}

std::vector<Gpu*> list_gpus() {
  int count = 0;
  check(driver().cuDeviceGetCount(&count), "count the GPUs");
  std::vector<Gpu*> gpus;
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    CUdevice device = 0;
    check(driver().cuDeviceGet(&device, ordinal), "find a GPU");
    gpus.push_back(new Gpu(ordinal, device));
  }
  return gpus;
}

Machine survey() {
  Machine machine = {open_driver()};
  if (!machine.driver.problem.empty()) {
    return machine;
  }
  try {
    machine.gpus = list_gpus();
  } catch (const Error& error) {
    machine.driver.problem = error.what();
    return machine;
  }
  if (std::ranges::none_of(machine.gpus, is_usable)) {
    machine.driver.problem =
        machine.gpus.empty() ? "the NVIDIA driver sees no GPU" : too_old(*machine.gpus[0]);
  }
  return machine;
}

const Machine& machine() {
  static const Machine& result = *(surveyed = new Machine(survey()));
  return result;
}

}  // namespace

std::vector<DeviceBackend*> usable_gpus() {
  std::vector<DeviceBackend*> usable;
  std::ranges::copy_if(machine().gpus, std::back_inserter(usable), is_usable);
  return usable;
}

std::vector<DeviceBackend*> active_gpus() {
  std::vector<DeviceBackend*> active;
  if (surveyed != nullptr && !is_forked()) {
    std::ranges::copy_if(machine().gpus, std::back_inserter(active),
                         [](Gpu* gpu) { return gpu->context().is_active(); });
  }
  return active;
}

DeviceBackend& gpu(int ordinal) {
  const auto& [info, gpus] = machine();
  if (gpus.empty()) {
    throw Error(ErrorKind::Device, fmt::format("there is no cuda:{}: {}", ordinal, info.problem));
  }
  if (ordinal < 0 || ordinal >= std::ssize(gpus)) {
    throw Error(ErrorKind::Device,
                fmt::format("there is no cuda:{}: the driver sees {} GPU{}, counted from 0", ordinal,
                            gpus.size(), gpus.size() == 1 ? "" : "s"));
  }
  if (!is_usable(gpus[ordinal])) {
    throw Error(ErrorKind::Device, too_old(*gpus[ordinal]));
  }
  return *gpus[ordinal];
}

DeviceBackend* gpu_owning(const void* address) {
  if (machine().gpus.empty()) {
    return nullptr;
  }
  const PointerFacts facts = inspect_pointer(address);
  return facts.is_known ? &gpu(std::max(facts.ordinal, 0)) : nullptr;
}

DriverInfo describe_driver() { return machine().driver; }

std::shared_ptr<void> allocate_pinned(DeviceBackend& gpu, std::int64_t bytes) {
  return allocate_pinned_block(static_cast<Gpu&>(gpu).context(), bytes);
}

}  // namespace cudapy::runtime::cuda
