#include "codegen/host/machine.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringMap.h>
#include <llvm/TargetParser/Host.h>

#include <algorithm>
#include <vector>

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

}  // namespace

const Machine& this_machine() {
  static const auto* const machine = new Machine(detect_machine());
  return *machine;
}

int native_lanes() {
  const llvm::StringRef features = this_machine().features;
  return features.contains("+avx512f") ? 16 : features.contains("+avx2") ? 8 : 4;
}

}  // namespace cudapy::codegen::host
