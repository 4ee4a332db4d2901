#pragma once

#include <memory>
#include <string>

namespace llvm {
class TargetMachine;
}

namespace cudapy::codegen {

/// Names an LLVM target machine.
struct Machine {
  std::string triple;
  std::string cpu;
  std::string features;
  friend bool operator==(const Machine&, const Machine&) = default;
};

/// Registers LLVM's targets, and turns its fatal errors into exceptions. Later calls do nothing.
void initialize_llvm();

/// The sole use of a target machine. Machines are costly to make and not thread-safe, so they are pooled.
class MachineLease {
 public:
  explicit MachineLease(Machine description);
  MachineLease(const MachineLease&) = delete;
  MachineLease& operator=(const MachineLease&) = delete;
  ~MachineLease();

  llvm::TargetMachine* get() const { return machine_.get(); }
  llvm::TargetMachine* operator->() const { return get(); }

 private:
  Machine description_;
  std::unique_ptr<llvm::TargetMachine> machine_;
};

}  // namespace cudapy::codegen
