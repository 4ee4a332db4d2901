#include "codegen/host/host.h"

#include <llvm/IR/InstIterator.h>

#include <algorithm>

#include "codegen/emit/emitter.h"
#include "codegen/host/abi.h"
#include "codegen/host/entry.h"
#include "codegen/host/host_target.h"
#include "codegen/host/long_blocks.h"
#include "codegen/host/machine.h"
#include "codegen/host/simd/gang.h"
#include "codegen/host/simd/width.h"

namespace cudapy::codegen::host {
namespace {

/// LLVM's inliner, its combiner and its analyses of loops take more than linear time, so large code goes
/// without them, as does plain code. Much of a gang's code is cold paths, and its launch is long enough to
/// repay a slower compilation.
std::string_view choose_passes(const Unit& unit, int lanes) {
  constexpr unsigned kLargeScalar = 3000;
  constexpr unsigned kLargeGang = 12000;
  if (unit.source().options.tuning != Tuning::Plain &&
      unit.module().getInstructionCount() <= (lanes > 1 ? kLargeGang : kLargeScalar)) {
    return "default<O2>";
  }
  return "coro-early,function(sroa,early-cse,simplifycfg,adce),cgscc(coro-split),coro-cleanup,globaldce";
}

/// Assumes that every value gets a stack slot of its own.
std::int64_t bound_stack(const Unit& unit, int lanes) {
  constexpr std::int64_t kFrameOverhead = 512;
  constexpr std::int64_t kBytesPerValue = 16;
  std::int64_t bytes = unit.traits().local_bytes * lanes;
  for (const llvm::Function& function : unit.module()) {
    bytes += kFrameOverhead;
    for (const llvm::Instruction& inst : llvm::instructions(function)) {
      const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(inst.getType());
      bytes +=
          kBytesPerValue * std::max<std::int64_t>(lanes, vector != nullptr ? vector->getNumElements() : 1);
    }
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
  const int lanes = choose_width(module, target).lanes;
  HostTarget host(unit, target, lanes);
  llvm::Function* kernel = lanes > 1 ? emit_gang_kernel(unit, host) : emit_kernel(unit, host);
  if (host.suspends()) {
    emit_start(unit, *kernel);
  } else {
    emit_run_blocks(unit, *kernel, lanes);
  }
  unit.optimize(choose_passes(unit, lanes));
  split_long_blocks(unit);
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
