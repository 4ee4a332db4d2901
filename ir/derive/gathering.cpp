#include "ir/derive/gathering.h"

#include <algorithm>
#include <set>

#include "ir/analysis/origins.h"
#include "ir/core_copies.h"
#include "ir/derive/checkpoints.h"
#include "ir/derive/partials.h"
#include "ir/derive/shadows.h"
#include "ir/passes/prune.h"
#include "ir/rewrite/rewriter.h"

namespace cudapy::ir {
namespace {

class Gatherer : public Rewriter {
 public:
  /// `distances` are the parameters that go with `Copies::ByThread`.
  Gatherer(const Module& module, const Gatherings& gatherings,
           const std::map<std::uint32_t, ValueId>& distances)
      : Rewriter(module, 0), gatherings_(gatherings), distances_(distances) {}

 private:
  void rewrite_body() override {
    out().set_location({.in_prelude = true});
    for (const auto [param, distance] : distances_) {
      ValueId thread = out().integer(0);
      for (int axis = 2; axis >= 0; --axis) {
        thread = out().binary(Op::Mul, thread, out().query(Op::GlobalSize, axis));
        thread = out().binary(Op::Add, thread, out().query(Op::GlobalIdx, axis));
      }
      const ValueId pointer = source().params()[param];
      bind(pointer,
           out().value(Op::PtrAdd, Type::Ptr, {map(pointer), out().binary(Op::Mul, thread, map(distance))}));
    }
    rewrite_region(Function::kBody);
  }

  void rewrite(InstId id) override {
    Inst inst = source()[id];
    const auto found =
        inst.op == Op::Atomic ? gatherings_.find(param_under(source(), inst.operands[0])) : gatherings_.end();
    if (found == gatherings_.end() || found->second.ratio() == 1) {
      copy(id, inst);
      return;
    }
    const Inst* rounding = source().defined_by(inst.operands[2], Op::Convert);
    const ValueId term = map(rounding != nullptr ? rounding->operands[0] : inst.operands[2]);
    inst.operands = {doubled(inst.operands[0]), map(inst.operands[1]), out().convert(term, Type::F32)};
    inst.access = {2 * inst.access.scale, 2 * inst.access.displacement, byte_size(Type::F32)};
    out().value(std::move(inst), Type::F32);
  }

  ValueId doubled(ValueId pointer) {
    const Inst* moved = source().defined_by(pointer, Op::PtrAdd);
    if (moved == nullptr) {
      return map(pointer);
    }
    const ValueId base = doubled(moved->operands[0]);
    return out().value(Op::PtrAdd, Type::Ptr,
                       {base, out().binary(Op::Mul, map(moved->operands[1]), out().integer(2))});
  }

  const Gatherings& gatherings_;
  const std::map<std::uint32_t, ValueId>& distances_;
};

}  // namespace

std::map<std::uint32_t, Type> find_sums(const Module& module) {
  const Function& code = module.kernel();
  const OriginTable origins(module);
  std::map<std::uint32_t, Type> sums;
  std::set<std::uint32_t> others;
  code.walk(Function::kBody, [&](InstId, const Inst& inst) {
    const bool adds = inst.op == Op::Atomic && inst.attribute_as<AtomicOp>() == AtomicOp::Add &&
                      is_float(code.type_of(inst.result())) &&
                      inst.access.alignment >= byte_size(code.type_of(inst.result()));
    for (const ValueId operand : inst.operands) {
      if (const Inst* atomic = code.defined_by(operand, Op::Atomic)) {
        others.insert(param_under(code, atomic->operands[0]));
      }
      if (code.type_of(operand) != Type::Ptr || inst.op == Op::PtrAdd) {
        continue;
      }
      for (const std::uint32_t param : origins.of(operand).params) {
        const Type type = adds ? code.type_of(inst.result()) : Type::Ptr;
        const bool stays_within =
            inst.access.displacement + byte_size(type) <= module.params[param].item_bytes;
        if (!adds || !stays_within || param != param_under(code, operand) ||
            sums.try_emplace(param, type).first->second != type) {
          others.insert(param);
        }
      }
    }
  });
  std::erase_if(sums, [&](const auto& entry) { return others.contains(entry.first); });
  return sums;
}

void gather_sums(Module& module, const Gatherings& gatherings) {
  std::map<std::uint32_t, ValueId> distances;
  for (const auto& [index, gathering] : gatherings) {
    if (gathering.copies == Copies::ByThread) {
      distances[index] = add_kernel_param(module, Type::I64, {.name = "distance"});
    }
  }
  if (std::ranges::any_of(gatherings, [](const auto& entry) {
        return entry.second.copies == Copies::ByThread || entry.second.ratio() != 1;
      })) {
    module.kernel() = Gatherer(module, gatherings, distances).run();
    prune(module);
  }
  for (const auto& [index, gathering] : gatherings) {
    Param& param = module.params[index];
    param.item_bytes *= gathering.ratio();
    param.name = gathering.copies == Copies::ByCore ? std::string(kCoreCopies) : param.name;
  }
}

Module add_gathered(Type type) {
  const Type wide = derivative_type(type);
  Module module{.functions = {{.name = "add_gathered"}}};
  const ValueId shadow = add_vector_param(module, "shadow", byte_size(type));
  const ValueId gathered = add_vector_param(module, "gathered", byte_size(wide));
  const ValueId length = module.kernel().params()[array_at(module, module.params.size() - 3).extent(0)];
  const ValueId distance = add_kernel_param(module, Type::I64, {.name = "distance"});
  NumberingBuilder out(module.kernel());
  const ValueId index = out.query(Op::GlobalIdx);
  const ValueId zero = out.constant(wide, 0);
  const ValueId sum =
      emit_for(out, {out.integer(0), length, distance}, {zero}, [&](ValueId start, const Values& sums) {
        const ValueId term =
            out.load(wide, gathered, out.binary(Op::Add, start, index), Access::of_element(wide));
        return Values{out.binary(Op::Add, sums[0], term)};
      })[0];
  // What lies between the elements of a view is not ours to write, and another launch may be adding too.
  out.when(out.binary(Op::Ne, sum, zero), [&] {
    out.value({.op = Op::Atomic,
               .attribute = static_cast<std::int64_t>(AtomicOp::Add),
               .access = Access::of_element(type),
               .operands = {shadow, index, out.convert(sum, type)}},
              type);
  });
  out.effect(Op::Return);
  return module;
}

}  // namespace cudapy::ir
