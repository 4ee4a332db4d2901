#include "ir/passes/atomics/merge.h"

#include <map>
#include <set>

#include "ir/analysis/accesses.h"
#include "ir/analysis/origins.h"
#include "ir/rewrite/rewriter.h"

namespace cudapy::ir {
namespace {

/// For each addition that is passed on, the next one to its element.
using Successors = std::map<InstId, InstId>;

class SuccessorFinder {
 public:
  explicit SuccessorFinder(const Module& module)
      : module_(module), kernel_(module.kernel()), forms_(kernel_), origins_(module) {
    kernel_.walk(Function::kBody,
                 [&](InstId, const Inst& inst) { used_.insert(inst.operands.begin(), inst.operands.end()); });
  }

  Successors run() {
    visit(Function::kBody);
    return std::move(successors_);
  }

 private:
  bool only_adds(const Inst& inst) const {
    return inst.op == Op::Atomic && inst.attribute_as<AtomicOp>() == AtomicOp::Add &&
           byte_size(kernel_.type_of(inst.result())) >= 4 && !used_.contains(inst.result());
  }

  void visit(RegionId region) {
    std::map<std::tuple<ValueId, Linear, Type>, InstId> latest;
    for (const InstId id : kernel_[region].insts) {
      const Inst& inst = kernel_[id];
      if (only_adds(inst)) {
        const Place place = place_of(kernel_, forms_, inst);
        InstId& earlier = latest[{place.base, place.bytes, kernel_.type_of(inst.result())}];
        if (earlier) {
          successors_[earlier] = id;
        }
        earlier = id;
      } else if (inst.op == Op::Load || inst.op == Op::Store) {
        std::erase_if(latest, [&](const auto& entry) {
          return may_alias(module_, origins_, std::get<ValueId>(entry.first), inst.operands[0]);
        });
      } else if (!is_pure(inst.op) && inst.op != Op::Identify && (inst.op != Op::Index || may_fail(inst))) {
        latest.clear();
        std::ranges::for_each(inst.regions, [&](RegionId inner) { visit(inner); });
      }
    }
  }

  const Module& module_;
  const Function& kernel_;
  LinearForms forms_;
  OriginTable origins_;
  std::set<ValueId> used_;
  Successors successors_;
};

class AdditionMerger : public Rewriter {
 public:
  AdditionMerger(const Module& module, const Successors& successors)
      : Rewriter(module, 0), successors_(successors) {}

 private:
  void rewrite(InstId id) override {
    const auto passed = passed_.find(id);
    const auto next = successors_.find(id);
    if (passed == passed_.end() && next == successors_.end()) {
      copy(id, source()[id]);
      return;
    }
    Inst inst = source()[id];
    inst.operands = map(inst.operands);
    if (passed != passed_.end()) {
      inst.operands[2] = out().binary(Op::Add, passed->second, inst.operands[2]);
    }
    if (next != successors_.end()) {
      passed_[next->second] = inst.operands[2];
    } else {
      out().value(std::move(inst), source().type_of(source()[id].result()));
    }
  }

  const Successors& successors_;
  std::map<InstId, ValueId> passed_;
};

}  // namespace

void merge_atomics(Module& module) {
  if (!module.kernel().contains(Function::kBody, [](const Inst& inst) { return inst.op == Op::Atomic; })) {
    return;
  }
  if (const Successors successors = SuccessorFinder(module).run(); !successors.empty()) {
    module.kernel() = AdditionMerger(module, successors).run();
  }
}

}  // namespace cudapy::ir
