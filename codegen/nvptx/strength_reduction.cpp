#include "codegen/nvptx/strength_reduction.h"

#include <llvm/IR/OptBisect.h>

namespace cudapy::codegen::nvptx {
namespace {

class Gate final : public llvm::OptPassGate {
 public:
  bool shouldRunPass(llvm::StringRef pass, llvm::StringRef /*code*/) const override { return pass != "slsr"; }
  bool isEnabled() const override { return true; }
};

}  // namespace

void forbid_strength_reduction(Unit& unit) {
  // Never destroyed, since other threads may still be compiling when the process exits.
  static auto* const gate = new Gate;
  unit.context().setOptPassGate(*gate);
}

}  // namespace cudapy::codegen::nvptx
