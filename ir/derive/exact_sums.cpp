#include "ir/derive/exact_sums.h"

#include <algorithm>
#include <cmath>

#include "ir/analysis/repeatability.h"
#include "ir/derive/inlining.h"
#include "ir/derive/shadows.h"
#include "ir/derive/slice.h"
#include "ir/passes/prune.h"
#include "ir/pipeline.h"

namespace cudapy::ir {
namespace {

using Targets = std::vector<ExactSums::Target>;

/// Each sum of a tally has so many bits of a term.
constexpr int kBitsInAPart = 27;
constexpr std::int64_t kFractionBits = 52;
constexpr std::int64_t kExponentBias = 1023;

bool adds_floats(const Function& code, const Inst& inst) {
  return inst.op == Op::Atomic && is_float(code.type_of(inst.result()));
}

std::optional<Targets> find_targets(const Module& module) {
  const Function& code = module.kernel();
  Targets targets;
  const auto is_obstacle = [&](const Inst& inst) {
    if (!adds_floats(code, inst)) {
      return inst.op == Op::CompareSwap ||
             (inst.op == Op::Atomic && inst.attribute_as<AtomicOp>() > AtomicOp::Max);
    }
    const ExactSums::Target own{param_under(code, inst.operands[0]), code.type_of(inst.result())};
    const auto known = std::ranges::find(targets, own.param, &ExactSums::Target::param);
    const Type type = (known != targets.end() ? *known : targets.emplace_back(own)).type;
    return inst.attribute_as<AtomicOp>() != AtomicOp::Add || own.param == code.params().size() ||
           own.type != type || byte_size(type) < 4 || inst.access.alignment < byte_size(type);
  };
  if (code.contains(Function::kBody, is_obstacle)) {
    return std::nullopt;
  }
  const OriginTable origins(module);
  const auto has_other_use = [&](const Inst& inst) {
    return info(inst.op).shape == Shape::Memory && !adds_floats(code, inst) &&
           std::ranges::any_of(origins.of(inst.operands[0]).params, [&](std::uint32_t param) {
             return std::ranges::count(targets, param, &ExactSums::Target::param) != 0;
           });
  };
  return code.contains(Function::kBody, has_other_use) ? std::nullopt : std::optional(targets);
}

/// The power of two that takes a tally's largest term to just under `2^kBitsInAPart`.
ValueId scale_for(Builder& out, ValueId largest) {
  const ValueId exponent = out.binary(Op::Max, out.binary(Op::Shr, largest, out.integer(kFractionBits)),
                                      out.integer(kBitsInAPart));
  const ValueId own = out.binary(Op::Sub, out.integer(2 * kExponentBias + kBitsInAPart - 1), exponent);
  return out.value(Op::Bitcast, Type::F64, {out.binary(Op::Shl, own, out.integer(kFractionBits))});
}

enum class Launch : std::uint8_t { Measure, Add };

class TallyWriter : public Rewriter {
 public:
  /// The module has the tallies' parameters already.
  TallyWriter(const Module& module, const Targets& targets, Launch launch)
      : Rewriter(module, 0), targets_(targets), launch_(launch) {
    const Primal primal(module, {.active = std::vector<bool>(module.params.size())});
    source().walk(Function::kBody, [&](InstId id, const Inst& inst) {
      const bool reads = has(inst.op, Effect::Reads) && inst.op != Op::Atomic;
      for (const InstId write : reads ? primal.writes_before(id) : std::vector<InstId>()) {
        read_back_.insert(write);
      }
    });
  }

 private:
  void rewrite(InstId id) override {
    const Inst& inst = source()[id];
    if (adds_floats(source(), inst)) {
      tally(inst);
    } else if (launch_ == Launch::Add || (inst.op != Op::Store && inst.op != Op::Atomic) ||
               read_back_.contains(id)) {
      copy(id, inst);
    }
  }

  void tally(const Inst& addition) {
    const Type type = source().type_of(addition.result());
    const std::int64_t ratio = tally_size(type) * byte_size(Type::F64) / byte_size(type);
    const ValueId pointer = tally_pointer(addition.operands[0], ratio);
    const ValueId offset = map(addition.operands[1]);
    const auto slot = [&](std::int64_t number) {
      return Access{addition.access.scale * ratio,
                    addition.access.displacement * ratio + number * byte_size(Type::F64),
                    byte_size(Type::F64)};
    };
    const auto update = [&](AtomicOp op, std::int64_t number, ValueId value) {
      out().value({.op = Op::Atomic,
                   .attribute = static_cast<std::int64_t>(op),
                   .access = slot(number),
                   .operands = {pointer, offset, value}},
                  out().type_of(value));
    };
    const ValueId term = out().convert(map(addition.operands[2]), Type::F64);
    if (launch_ == Launch::Measure) {
      const ValueId bits = out().value(Op::Bitcast, Type::I64, {term});
      update(AtomicOp::Max, 0, out().binary(Op::And, bits, out().integer(INT64_MAX)));
      return;
    }
    const ValueId scaled =
        out().binary(Op::Mul, term, scale_for(out(), out().load(Type::I64, pointer, offset, slot(0))));
    const ValueId whole = out().unary(Op::Rint, scaled);
    update(AtomicOp::Add, 1, whole);
    if (type == Type::F64) {
      const ValueId rest = out().binary(Op::Mul, out().binary(Op::Sub, scaled, whole),
                                        out().real(std::exp2(kBitsInAPart), type));
      // An infinite term has no rest.
      update(AtomicOp::Add, 2,
             out().select(out().binary(Op::Eq, scaled, whole), out().real(0, type),
                          out().unary(Op::Rint, rest)));
    }
  }

  ValueId tally_pointer(ValueId pointer, std::int64_t ratio) {
    constexpr std::size_t kParamsOfATarget = 4;
    const auto later = targets_.end() -
                       std::ranges::find(targets_, param_under(source(), pointer), &ExactSums::Target::param);
    const std::span<const ValueId> params = std::span(source().params()).last(later * kParamsOfATarget);
    ValueId distance = map(params[kParamsOfATarget - 1]);
    while (const Inst* moved = source().defined_by(pointer, Op::PtrAdd)) {
      distance = out().binary(Op::Add, distance, map(moved->operands[1]));
      pointer = moved->operands[0];
    }
    return out().value(Op::PtrAdd, Type::Ptr,
                       {map(params[0]), out().binary(Op::Mul, distance, out().integer(ratio))});
  }

  const Targets& targets_;
  Launch launch_;
  std::set<InstId> read_back_;
};

}  // namespace

std::optional<ExactSums> make_sums_exact(const Module& module) {
  Module flat = module;
  inline_calls(flat);
  drop_unused_functions(flat);
  prepare(flat);
  const Traits traits = find_traits(flat);
  if (traits.listens || traits.may_wait || traits.prints || traits.calls || traits.indirect ||
      uses_atomic_results(flat)) {
    return std::nullopt;
  }
  const std::optional<Targets> targets = find_targets(flat);
  if (!targets) {
    return std::nullopt;
  }
  for (std::size_t i = 0; i < targets->size(); ++i) {
    add_vector_param(flat, "tallies", byte_size(Type::F64));
    add_kernel_param(flat, Type::I64, {.name = "start"});
  }
  // What is left of the code must not make a launch by thread count round up.
  std::ranges::for_each(flat.kernel().insts, [](Inst& inst) { inst.location.in_prelude = true; });
  const auto kernel_of = [&](Launch launch) {
    Module made = flat;
    made.kernel() = TallyWriter(flat, *targets, launch).run();
    prune(made);
    return made;
  };
  return ExactSums{*targets, kernel_of(Launch::Measure), kernel_of(Launch::Add)};
}

Module add_tallies(Type type, const KernelOptions& options) {
  Module module{.functions = {{.name = "add_tallies"}}, .options = options};
  const ValueId elements = add_vector_param(module, "elements", byte_size(type));
  const ValueId tallies = add_vector_param(module, "tallies", byte_size(Type::F64));
  NumberingBuilder out(module.kernel());
  const ValueId index = out.query(Op::GlobalIdx);
  const auto slot = [&](Type held, std::int64_t number) {
    const std::int64_t bytes = byte_size(Type::F64);
    return out.load(held, tallies, index, {tally_size(type) * bytes, number * bytes, bytes});
  };
  const ValueId largest = slot(Type::I64, 0);
  out.when(out.binary(Op::Ne, largest, out.integer(0)), [&] {
    ValueId sum = slot(Type::F64, 1);
    if (type == Type::F64) {
      sum = out.value(Op::Fma, type, {slot(type, 2), out.real(std::exp2(-kBitsInAPart), type), sum});
    }
    const ValueId before = out.convert(out.load(type, elements, index, Access::of_element(type)), Type::F64);
    const ValueId after = out.binary(Op::Add, before, out.binary(Op::Div, sum, scale_for(out, largest)));
    out.store(elements, index, out.convert(after, type), Access::of_element(type));
  });
  out.effect(Op::Return);
  return module;
}

}  // namespace cudapy::ir
