#include "codegen/nvptx/nvptx.h"

#include <fmt/format.h>

#include "codegen/binary.h"
#include "codegen/emit/emitter.h"
#include "codegen/nvptx/architectures.h"
#include "codegen/nvptx/conversions.h"
#include "codegen/nvptx/counted_loops.h"
#include "codegen/nvptx/extremes.h"
#include "codegen/nvptx/float_bits.h"
#include "codegen/nvptx/gpu_target.h"
#include "codegen/nvptx/libdevice.h"
#include "codegen/nvptx/linking.h"
#include "codegen/nvptx/narrow_indices.h"
#include "codegen/nvptx/negations.h"
#include "codegen/nvptx/parameter_choices.h"
#include "codegen/nvptx/remainders.h"
#include "codegen/nvptx/shifts.h"
#include "codegen/nvptx/signed_zeros.h"
#include "codegen/nvptx/stored_sums.h"

namespace cudapy::codegen::nvptx {
namespace {

// Our own passes have numbered values, unrolled and vectorised, and the driver optimises again. What is left
// for LLVM is inlining, arrays that can live in registers, and peepholes.
constexpr std::string_view kInlining = "function(simplifycfg),always-inline,globaldce,";
constexpr std::string_view kHelpers = "function(sroa,early-cse,simplifycfg),cgscc(inline),globaldce,";
constexpr std::string_view kScalar =
    "function(sroa,infer-address-spaces,early-cse<memssa>,instcombine<no-verify-fixpoint>,simplifycfg,"
    "loop-mssa(licm<allowspeculation>),loop(loop-deletion,loop-unroll-full),sroa,early-cse<memssa>,"
    "instcombine<no-verify-fixpoint>,simplifycfg,adce,loop-simplify)";
/// Lets the maths library read its coefficients 16 bytes at a time.
constexpr std::string_view kTables = ",function(infer-alignment)";

/// Beyond this many instructions, the front end left calls in order to keep the code small.
constexpr unsigned kLargestToInline = 3000;

void make_entry(const ir::Module& module, llvm::Function& kernel) {
  kernel.setName(entry_symbol(module.kernel().name));
  kernel.setLinkage(llvm::Function::ExternalLinkage);
  kernel.setCallingConv(llvm::CallingConv::PTX_Kernel);
  const ir::Schedule& schedule = module.schedule;
  const std::int64_t most =
      schedule.block ? schedule.block->volume() : (schedule.free_layout ? ir::kFreeBlockThreads : 1024);
  if (module.options.max_registers > 0) {
    // The driver ignores a register limit beside a limit on threads.
    kernel.addFnAttr("nvvm.maxnreg", std::to_string(module.options.max_registers));
  } else {
    kernel.addFnAttr("nvvm.maxntid", std::to_string(most));
  }
}

}  // namespace

std::string compile(const ir::Module& module, const ir::Target& target, Output output) {
  Unit unit(module, machine_for(module, target), output);
  GpuTarget gpu(unit, target.sm);
  llvm::Function* kernel = emit_kernel(unit, gpu);
  gpu.finish(*kernel);
  make_entry(module, *kernel);
  convert_natively(unit);
  const bool inlines = unit.traits().calls && unit.module().getInstructionCount() <= kLargestToInline;
  join_extremes(unit, target.sm);
  const bool linked = link_libdevice(unit, target.sm);
  if (has_nvccs_fastmath(module)) {
    for (llvm::Function& function : unit.module()) {
      function.addFnAttr("denormal-fp-math-f32", "preserve-sign,preserve-sign");
    }
  }
  unit.optimize(fmt::format("{}{}{}{}", linked ? kInlining : "", inlines ? kHelpers : "", kScalar,
                            linked ? kTables : ""));
  free_stored_sums(unit);
  protect_counted_loops(unit);
  protect_parameter_choices(unit);
  protect_negations(unit);
  protect_remainders(unit);
  protect_shifts(unit);
  protect_signed_zeros(unit);
  protect_float_bits(unit);
  protect_narrow_indices(unit);
  unit.module().appendModuleInlineAsm(link_modules(module));
  return unit.finish();
}

}  // namespace cudapy::codegen::nvptx
