#include "codegen/host/host.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/TargetParser/Host.h>

#include <algorithm>

#include "codegen/emit/emitter.h"
#include "codegen/host/abi.h"
#include "codegen/host/entry.h"
#include "codegen/host/host_target.h"
#include "codegen/host/simd/gang.h"
#include "codegen/host/simd/width.h"

namespace cudapy::codegen::host {
namespace {

Machine detect_machine() {
  std::vector<std::string> features;
  for (const auto& feature : llvm::sys::getHostCPUFeatures()) {
    features.push_back((feature.getValue() ? "+" : "-") + feature.getKey().str());
  }
  std::ranges::sort(features);
  // Where LLVM doubts the gather instructions, it puts a branch for each lane in their place, which is worse.
  if (llvm::is_contained(features, "+avx2")) {
    features.emplace_back("+fast-gather");
  }
  return {llvm::sys::getProcessTriple(), llvm::sys::getHostCPUName().str(), llvm::join(features, ",")};
}

const Machine& this_machine() {
  static const auto* const machine = new Machine(detect_machine());
  return *machine;
}

/// How many 32-bit values a vector register holds.
int native_lanes() {
  const llvm::StringRef features = this_machine().features;
  return features.contains("+avx512f") ? 16 : features.contains("+avx2") ? 8 : 4;
}

/// Assumes that every value gets a stack slot of its own.
std::int64_t bound_stack(const Unit& unit, int lanes) {
  constexpr std::int64_t kFrameOverhead = 512;
  constexpr std::int64_t kBytesPerValue = 16;
  std::int64_t bytes = unit.traits().local_bytes * lanes;
  for (const llvm::Function& function : unit.module()) {
    bytes += kFrameOverhead + kBytesPerValue * lanes * function.getInstructionCount();
  }
  return bytes;
}

void describe(Unit& unit, const Description& description) {
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(&description);
  llvm::Constant* contents =
      llvm::ConstantDataArray::get(unit.context(), llvm::ArrayRef(bytes, sizeof description));
  auto* global = llvm::cast<llvm::GlobalVariable>(
      unit.module().getOrInsertGlobal(kDescriptionSymbol, contents->getType()));
  global->setInitializer(contents);
  global->setConstant(true);
  global->setAlignment(llvm::Align(alignof(Description)));
}

}  // namespace

std::string compile(const ir::Module& module, const ir::Target& target, Output output) {
  Unit unit(module, this_machine(), output);
  const int lanes = choose_lanes(module, unit.traits(), target, native_lanes());
  HostTarget host(unit, target, lanes);
  llvm::Function* kernel = lanes > 1 ? emit_gang_kernel(unit, host) : emit_kernel(unit, host);
  if (host.suspends()) {
    emit_start(unit, *kernel);
  } else {
    emit_run_blocks(unit, *kernel, lanes);
  }
  unit.optimize("default<O2>");
  describe(unit, {.resumable = host.suspends() ? 1 : 0,
                  .sanitized = target.sanitize ? 1 : 0,
                  .lanes = lanes,
                  .stack_bytes = bound_stack(unit, lanes)});
  return unit.finish();
}

std::string fingerprint() {
  const Machine& machine = this_machine();
  return machine.triple + " " + machine.cpu + " " + machine.features;
}

}  // namespace cudapy::codegen::host
