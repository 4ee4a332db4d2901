#include "runtime/program.h"

#include <atomic>
#include <cudapy/host.hpp>
#include <cudapy/stream.hpp>
#include <forward_list>
#include <mutex>

#include "runtime/derive/core_gatherer.h"
#include "runtime/derive/derivatives.h"
#include "runtime/variants/explain.h"
#include "runtime/variants/launch_analysis.h"
#include "runtime/variants/launcher.h"
#include "runtime/variants/listing.h"

namespace cudapy::runtime {

struct Program::State {
  /// A list that only grows, so that launches read it without a lock.
  struct Node {
    Node(const PreparedKernel& kernel, DeviceBackend& device, const ir::Target& target, Node* rest)
        : backend(&device), launcher(kernel, device, target), next(rest) {}

    const DeviceBackend* backend;
    Launcher launcher;
    Node* next;
  };

  State(ir::Module module, Remarks notes) : kernel(std::move(module)), remarks(std::move(notes)) {}

  Launcher* find(const DeviceBackend& backend, bool sanitize) const {
    for (Node* node = first.load(std::memory_order_acquire); node != nullptr; node = node->next) {
      if (node->backend == &backend && node->launcher.machine().target.sanitize == sanitize) {
        return &node->launcher;
      }
    }
    return nullptr;
  }

  Launcher& launcher(DeviceBackend& backend, bool sanitize) {
    if (Launcher* known = find(backend, sanitize)) {
      return *known;
    }
    const std::lock_guard lock(mutex);
    if (Launcher* known = find(backend, sanitize)) {
      return *known;
    }
    ir::Target target = backend.target();
    target.sanitize = sanitize;
    Node& node = nodes.emplace_front(kernel, backend, target, first.load());
    first.store(&node, std::memory_order_release);
    return node.launcher;
  }

  const PreparedKernel kernel;
  const Remarks remarks;
  Derivatives derivatives{kernel};
  CoreGatherer gatherer{kernel};
  std::mutex mutex;
  std::forward_list<Node> nodes;
  std::atomic<Node*> first = nullptr;
};

Program::Program(ir::Module module, Remarks remarks)
    : state_(std::make_unique<State>(std::move(module), std::move(remarks))) {}

Program::~Program() = default;

const ir::Module& Program::module() const { return state_->kernel.lowered; }

const ir::Traits& Program::traits() const { return state_->kernel.declared; }

Derivatives& Program::derivatives() { return state_->derivatives; }

void Program::launch(const Stream& stream, const LaunchInput& input, bool sanitize) {
  state_->launcher(stream.device().backend(), sanitize).launch(stream, input);
}

void Program::launch_gathering(const Stream& stream, const LaunchInput& input, bool sanitize) {
  if (sanitize || stream.device().is_gpu() || !state_->gatherer.launch(stream, input)) {
    launch(stream, input, sanitize);
  }
}

std::vector<ir::Interval> Program::written_bytes(const Device& device, const LaunchInput& input) const {
  return runtime::written_bytes(state_->kernel, device.properties(), input);
}

std::string Program::listing(Listing what, const ir::Target& target, const LaunchInput* input) const {
  const Blocking blocking;
  return make_listing(state_->kernel, what, target, input);
}

std::string Program::explain(const Device& device, const LaunchInput& input) {
  return explain_launch(state_->kernel, state_->remarks, state_->launcher(device.backend(), false), input);
}

std::string Program::explain(const ir::Target& gpu, const LaunchInput& input) const {
  const Blocking blocking;
  return explain_launch(state_->kernel, state_->remarks, gpu, input);
}

}  // namespace cudapy::runtime
