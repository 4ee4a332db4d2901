#include "runtime/cpu/sanitizer/runs.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace cudapy::runtime::cpu {

bool Runs::suit(const Code& code) {
  const auto may_not_end = [](const ir::Inst* inst) { return inst->op == ir::Op::Loop; };
  return code.traits.threads_are_independent() && !code.traits.uses_fences && code.description.lanes > 1 &&
         std::ranges::none_of(code.instructions, may_not_end);
}

void Runs::follow_slowly(const Access& access) {
  const std::uintptr_t bytes = access.run_bytes();
  const std::uintptr_t first = bytes != 0 ? access.address(0) : 0;
  const std::uintptr_t limit = (first | (ShadowPage::kBytes - 1)) + 1;
  if (bytes == 0 || first + bytes > limit) {
    races_.follow(access);
    return;
  }
  Run& run = open_[access.instruction];
  if (run.threads == 0) {
    used_.push_back(access.instruction);
  }
  if (first != run.end || limit != run.limit || access.first_thread != run.first_thread + run.threads) {
    close(access.instruction);
    run = {first, limit, access.kind, access.first_thread};
  }
  run.end += bytes;
  run.threads += std::countr_one(access.lanes);
}

void Runs::close(std::uint32_t instruction) {
  if (const Run run = std::exchange(open_[instruction], {}); run.threads != 0) {
    const std::uintptr_t first = run.end - std::uintptr_t{run.threads} * run.kind.bytes;
    races_.follow_run({instruction, run.kind, run.first_thread, 1, nullptr, first, run.kind.bytes},
                      run.threads);
  }
}

void Runs::flush() {
  for (const std::uint32_t instruction : used_) {
    close(instruction);
  }
  used_.clear();
}

}  // namespace cudapy::runtime::cpu
