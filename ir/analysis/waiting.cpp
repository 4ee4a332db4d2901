#include "ir/analysis/waiting.h"

namespace cudapy::ir {
namespace {

bool communicates(const Inst& inst) {
  return inst.op == Op::Atomic || inst.op == Op::CompareSwap || inst.op == Op::Fence ||
         inst.op == Op::Sleep || inst.op == Op::Asm || info(inst.op).effect == Effect::Converges;
}

bool module_communicates(const Module& module) {
  bool found = false;
  for (const Function& function : module.functions) {
    function.walk(Function::kBody, [&](InstId, const Inst& inst) { found = found || communicates(inst); });
  }
  return found;
}

}  // namespace

std::vector<InstId> find_waiting_loops(const Module& module, const Function& function) {
  std::vector<InstId> loops;
  function.walk(Function::kBody, [&](InstId id, const Inst& loop) {
    if (loop.op != Op::Loop) {
      return;
    }
    bool waits = false;
    bool calls = false;
    function.walk(loop.regions[0], [&](InstId, const Inst& inst) {
      waits = waits || communicates(inst);
      calls = calls || inst.op == Op::Call;
    });
    if (waits || (calls && module_communicates(module))) {
      loops.push_back(id);
    }
  });
  return loops;
}

}  // namespace cudapy::ir
