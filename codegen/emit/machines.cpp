#include "codegen/emit/machines.h"

#include <llvm-c/Support.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/ErrorHandling.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>

#include <algorithm>
#include <array>
#include <cudapy/error.hpp>
#include <mutex>
#include <utility>
#include <vector>

#include "ir/diagnostic.h"

namespace cudapy::codegen {
namespace {

struct IdleMachines {
  std::mutex mutex;
  std::vector<std::pair<Machine, std::unique_ptr<llvm::TargetMachine>>> machines;
};

/// Never destroyed, since other threads may still be compiling when the process exits.
IdleMachines& idle_machines() {
  static auto* const idle = new IdleMachines;
  return *idle;
}

std::unique_ptr<llvm::TargetMachine> take_idle(const Machine& description) {
  IdleMachines& idle = idle_machines();
  const std::lock_guard lock(idle.mutex);
  const auto found =
      std::ranges::find_if(idle.machines, [&](const auto& entry) { return entry.first == description; });
  if (found == idle.machines.end()) {
    return nullptr;
  }
  std::unique_ptr<llvm::TargetMachine> machine = std::move(found->second);
  idle.machines.erase(found);
  return machine;
}

std::unique_ptr<llvm::TargetMachine> create(const Machine& description) {
  initialize_llvm();
  const llvm::Triple triple(description.triple);
  std::string error;
  const llvm::Target* target = llvm::TargetRegistry::lookupTarget(triple, error);
  if (target == nullptr) {
    ir::internal_error(error);
  }
  llvm::TargetOptions options;
  options.AllowFPOpFusion = llvm::FPOpFusion::Strict;
  return std::unique_ptr<llvm::TargetMachine>(
      target->createTargetMachine(triple, description.cpu, description.features, options, llvm::Reloc::PIC_,
                                  llvm::CodeModel::Small, llvm::CodeGenOptLevel::Default));
}

}  // namespace

void initialize_llvm() {
  static std::once_flag once;
  std::call_once(once, [] {
    llvm::InitializeNativeTarget();
    llvm::InitializeNativeTargetAsmPrinter();
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
    // LLVM 22's loop vectoriser can read `a[(i + 2) % 16]` as if it never wrapped. Gangs give us our vectors.
    // It also makes vectors of the terms of a sum that a loop carries, which only lengthens that chain.
    const std::array flags{"cudapy", "-vectorize-loops=false", "-interleave-loops=false",
                           "-slp-vectorize-hor=false"};
    LLVMParseCommandLineOptions(static_cast<int>(flags.size()), flags.data(), "");
    llvm::install_fatal_error_handler([](void*, const char* reason, bool) {
      throw Error(ErrorKind::Compile, std::string("LLVM could not compile the kernel: ") + reason);
    });
    llvm::install_bad_alloc_error_handler([](void*, const char*, bool) { throw std::bad_alloc(); });
  });
}

MachineLease::MachineLease(Machine description)
    : description_(std::move(description)), machine_(take_idle(description_)) {
  if (!machine_) {
    machine_ = create(description_);
  }
}

MachineLease::~MachineLease() {
  IdleMachines& idle = idle_machines();
  const std::lock_guard lock(idle.mutex);
  idle.machines.emplace_back(std::move(description_), std::move(machine_));
}

}  // namespace cudapy::codegen
