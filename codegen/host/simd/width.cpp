#include "codegen/host/simd/width.h"

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "codegen/host/simd/collectives.h"
#include "codegen/host/simd/divergence.h"

namespace cudapy::codegen::host {
namespace {

constexpr int kFewestLanes = 4;
constexpr std::int64_t kMostLocalBytes = 16 << 10;

bool may_run_in_step(const ir::Module& module, const ir::Traits& traits) {
  const ir::Schedule& schedule = module.schedule;
  if (!schedule.simd || !(schedule.free_layout || schedule.block) || traits.calls || traits.prints ||
      traits.uses_asm || traits.local_bytes > kMostLocalBytes || !find_spinning_loops(module).empty()) {
    return false;
  }
  // A gang stays within one row, and must be a whole warp.
  return !traits.uses_warps || (schedule.block && (schedule.block->x % kWarpSize == 0 ||
                                                   schedule.block->x == schedule.block->volume()));
}

bool collectives_suit(const ir::Function& kernel, const Divergence& divergence) {
  bool suit = divergence.meets_in_step();
  kernel.walk(ir::Function::kBody, [&](ir::InstId, const ir::Inst& inst) {
    suit = suit && (ir::info(inst.op).effect != ir::Effect::Converges || suits_gang(inst, divergence));
  });
  return suit;
}

int preferred_lanes(const ir::Module& module, int native) {
  int lanes = std::min(2 * native, kWarpSize);
  if (const char* forced = std::getenv("CUDAPY_LANES")) {
    lanes = std::atoi(forced);
  }
  if (!module.schedule.free_layout) {
    lanes = static_cast<int>(
        std::min<std::uint64_t>(lanes, std::bit_ceil<std::uint64_t>(module.schedule.block->x)));
  }
  return lanes;
}

}  // namespace

int choose_lanes(const ir::Module& module, const ir::Traits& traits, const ir::Target& target, int native) {
  // The sanitizer follows these thread by thread.
  const bool watched_singly =
      target.sanitize && (traits.uses_warps || traits.uses_fences || traits.uses_local);
  if (watched_singly || !may_run_in_step(module, traits)) {
    return 1;
  }
  const int lanes = traits.uses_warps ? kWarpSize : preferred_lanes(module, native);
  return lanes >= kFewestLanes && collectives_suit(module.kernel(), Divergence(module, target, lanes)) ? lanes
                                                                                                       : 1;
}

}  // namespace cudapy::codegen::host
