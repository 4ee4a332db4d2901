#include "ir/analysis/proofs.h"

#include <algorithm>

namespace cudapy::ir {

Proofs::Proofs(const Module& module) : starts_{0} {
  for (const Function& function : module.functions) {
    for (const Inst& inst : function.insts) {
      // Saying nothing of these lets a variant serve launches that do take a bare `return`.
      const bool is_inert = inst.op == Op::Const || info(inst.op).shape == Shape::Exit;
      bits_.push_back(is_inert ? 0 : kAll);
    }
    bits_.insert(bits_.end(), function.values.size(), kNarrow);
    starts_.push_back(bits_.size());
  }
}

bool Proofs::implies(const Proofs& other) const {
  Bits missing = 0;
  for (std::size_t i = 0; i < other.bits_.size(); ++i) {
    missing |= other.bits_[i] & ~(bits_.empty() ? 0 : bits_[i]);
  }
  return missing == 0;
}

void Proofs::intersect(const Proofs& other) {
  bits_.resize(std::min(bits_.size(), other.bits_.size()));
  for (std::size_t i = 0; i < bits_.size(); ++i) {
    bits_[i] &= other.bits_[i];
  }
}

void Proofs::discard(Bits kinds) {
  for (Bits& bits : bits_) {
    bits &= ~kinds;
  }
}

}  // namespace cudapy::ir
