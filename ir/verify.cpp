// The invariants:
//   1. Every region ends in an exit, and has no other.
//   2. A value is used only after its definition, in the same region or one nested in it.
//   3. Operand, result and parameter types follow the op's row in `ops.def`.
//   4. A `break` or `continue` names a construct that encloses it, and carries the values that it takes.
//   5. Attributes name sites, allocations, snippets and functions that exist.
//   6. The kernel returns nothing, is never called, and has one `Param` for each parameter.
//   7. In a program, a `launch` names a kernel, and gives its geometry and its parameters.
#include "ir/verify.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "ir/diagnostic.h"
#include "ir/fold.h"

namespace cudapy::ir {
namespace {

using Types = std::vector<Type>;

bool belongs(Type type, OperandClass operand_class) {
  switch (operand_class) {
    case OperandClass::Number:
      return is_integer(type) || is_float(type);
    case OperandClass::Integer:
      return is_integer(type);
    case OperandClass::Float:
      return is_float(type);
    case OperandClass::Bits:
      return is_integer(type) || type == Type::Bool;
    default:
      return true;
  }
}

Types tail(const Types& types, std::size_t skipped) {
  return {types.begin() + static_cast<std::ptrdiff_t>(std::min(skipped, types.size())), types.end()};
}

bool starts_with(const Types& types, const Types& prefix) {
  return types.size() >= prefix.size() && std::equal(prefix.begin(), prefix.end(), types.begin());
}

bool all_alike(const Types& types) { return !types.empty() && types == Types(types.size(), types.front()); }

Types types_of(const Function& function, const Values& values) {
  Types types;
  types.reserve(values.size());
  for (const ValueId value : values) {
    types.push_back(function.type_of(value));
  }
  return types;
}

bool is_index(std::int64_t attribute, std::size_t size) { return static_cast<std::size_t>(attribute) < size; }

class FunctionVerifier {
 public:
  FunctionVerifier(const Module& module, const Function& function)
      : module_(module), function_(function), visible_(function.values.size()) {}

  std::optional<std::string> run() {
    check_region(Function::kBody);
    return defect_;
  }

 private:
  void require(bool holds, const Inst& inst, std::string_view complaint) {
    if (!holds && !defect_) {
      defect_ = fmt::format("`{}` (line {}) in {} {}", info(inst.op).name, inst.location.line, function_.name,
                            complaint);
    }
  }

  void set_visible(const Values& values, bool visible) {
    for (const ValueId value : values) {
      visible_[value.index] = visible;
    }
  }

  void check_region(RegionId id) {
    const Region& region = function_[id];
    if (region.insts.empty()) {
      defect_ = defect_.value_or(fmt::format("a region of {} is empty", function_.name));
      return;
    }
    set_visible(region.params, true);
    for (const InstId inst : region.insts) {
      const bool is_exit = info(function_[inst].op).shape == Shape::Exit;
      require(is_exit == (inst == region.insts.back()), function_[inst], "breaks the rule of one last exit");
      check_inst(inst);
    }
    set_visible(region.params, false);
    for (const InstId inst : region.insts) {
      set_visible(function_[inst].results, false);
    }
  }

  void check_inst(InstId id) {
    const Inst& inst = function_[id];
    for (const ValueId operand : inst.operands) {
      require(operand.index < visible_.size() && visible_[operand.index], inst, "uses a value out of scope");
    }
    const std::size_t regions = inst.op == Op::If ? 2 : (info(inst.op).shape == Shape::Construct ? 1 : 0);
    require(inst.regions.size() == regions, inst, "has the wrong number of regions");
    require(attribute_is_valid(inst), inst, "has a bad attribute");
    if (inst.op == Op::Break || inst.op == Op::Continue) {
      require(std::ranges::find(enclosing_, inst.target) != enclosing_.end(), inst, "is outside its target");
    }
    if (defect_) {
      return;
    }
    require(types_agree(inst, types(inst.operands), types(inst.results)), inst, "is ill-typed");
    enclosing_.push_back(id);
    for (const RegionId region : inst.regions) {
      check_region(region);
    }
    enclosing_.pop_back();
    set_visible(inst.results, true);
  }

  bool attribute_is_valid(const Inst& inst) const {
    const OpInfo& row = info(inst.op);
    if (row.attribute == AttributeKind::Site) {
      return is_index(inst.attribute, module_.sites.size()) ||
             (inst.op == Op::Index && inst.attribute == kNoSite);
    }
    if (!attribute_names(row.attribute).empty()) {
      return is_index(inst.attribute, attribute_names(row.attribute).size());
    }
    switch (inst.op) {
      case Op::Address:
      case Op::Renew:
        return is_index(inst.attribute, module_.allocations.size());
      case Op::Asm:
        return is_index(inst.attribute, module_.snippets.size());
      case Op::Call:
      case Op::PushForward:
      case Op::PullBack:
        return inst.attribute > 0 && is_index(inst.attribute, module_.functions.size());
      default:
        return row.shape != Shape::Query || is_index(inst.attribute, 3);
    }
  }

  bool types_agree(const Inst& inst, const Types& in, const Types& out) const {
    const OpInfo& row = info(inst.op);
    const auto uniform = [&](std::size_t count) {
      return in.size() == count && all_alike(in) && belongs(in[0], row.operands);
    };
    switch (row.shape) {
      case Shape::Unary:
        return uniform(1) && out == Types{in[0]};
      case Shape::Binary:
        return uniform(2) && out == Types{in[0]};
      case Shape::Ternary:
        return uniform(3) && out == Types{in[0]};
      case Shape::Compare:
        return uniform(2) && out == Types{Type::Bool};
      case Shape::Query:
        return in.empty() && out == Types{Type::I64};
      case Shape::Memory:
        return starts_with(in, {Type::Ptr, Type::I64}) && access_agrees(inst, tail(in, 2), out);
      case Shape::Construct:
        return construct_agrees(inst, in, out);
      case Shape::Exit:
        return out.empty() && exit_agrees(inst, in);
      default:
        return is_pure(inst.op) ? out.size() == 1 && value_agrees(inst, in, out[0])
                                : effect_agrees(inst, in, out);
    }
  }

  static bool access_agrees(const Inst& inst, const Types& stored, const Types& out) {
    if (!std::has_single_bit(static_cast<Word>(inst.access.alignment))) {
      return false;
    }
    if (inst.op == Op::Load || inst.op == Op::Store) {
      return inst.op == Op::Load ? stored.empty() && all_alike(out) : out.empty() && all_alike(stored);
    }
    return out.size() == 1 && belongs(out[0], OperandClass::Number) &&
           stored == Types(inst.op == Op::Atomic ? 1 : 2, out[0]);
  }

  bool construct_agrees(const Inst& inst, const Types& in, const Types& out) const {
    const Types params = types(function_[inst.regions[0]].params);
    switch (inst.op) {
      case Op::If:
        return in == Types{Type::Bool} && params.empty() && function_[inst.regions[1]].params.empty();
      case Op::For:
        return starts_with(in, Types(3, Type::I64)) && params == tail(in, 2) && out == tail(in, 3);
      case Op::Loop:
        return params == in;
      default:
        return in.empty() && params.empty();
    }
  }

  bool exit_agrees(const Inst& inst, const Types& in) const {
    if (inst.op == Op::Return || inst.op == Op::Fail) {
      return inst.op == Op::Return ? in == function_.result_types : in.size() <= kMaxFailureValues;
    }
    const Inst& target = function_[inst.target];
    if (inst.op == Op::Break || target.op == Op::For) {
      return in == types(target.results);
    }
    return target.op == Op::Loop && in == types(target.operands);
  }

  static bool value_agrees(const Inst& inst, const Types& in, Type out) {
    switch (inst.op) {
      case Op::Const:
        return in.empty() && canonical(out, inst.attribute) == static_cast<Word>(inst.attribute);
      case Op::Math:
        return (out == Type::F32 || out == Type::F64) &&
               in == Types(info(inst.attribute_as<MathFunction>()).arity, out);
      case Op::Select:
        return in == Types{Type::Bool, out, out};
      case Op::Convert:
        return in.size() == 1 && in[0] != Type::Ptr && out != Type::Ptr;
      case Op::Bitcast:
        return in.size() == 1 && bit_width(in[0]) == bit_width(out);
      case Op::Deriving:
        return out == Type::Bool;
      case Op::Address:
        return in.empty() && out == Type::Ptr;
      default:
        return in == Types{Type::Ptr, Type::I64} && out == Type::Ptr;
    }
  }

  bool effect_agrees(const Inst& inst, const Types& in, const Types& out) const {
    switch (inst.op) {
      case Op::Index:
        return in == Types(2, Type::I64) && out == Types{Type::I64};
      case Op::Check:
        return starts_with(in, {Type::Bool}) && in.size() <= 1 + kMaxFailureValues && out.empty();
      case Op::Identify:
        return in == Types(2, Type::I64) && out.empty();
      case Op::BarrierReduce:
        return in == Types{Type::Bool} && out == Types{Type::I32};
      case Op::WarpBarrier:
      case Op::Sleep:
        return in == Types{Type::U32} && out.empty();
      case Op::Shuffle:
        return out.size() == 1 && out[0] != Type::Ptr && in == Types{Type::U32, out[0], Type::I32};
      case Op::Vote:
        return in == Types{Type::U32, Type::Bool} &&
               out == Types{inst.attribute_as<VoteMode>() == VoteMode::Ballot ? Type::U32 : Type::Bool};
      case Op::Match:
        return in.size() == 2 && in[0] == Type::U32 && bit_width(in[1]) >= 32 && out == Types{Type::U32};
      case Op::ActiveMask:
        return in.empty() && out == Types{Type::U32};
      case Op::Fetch:
        return in.size() == 14 && starts_with(in, {Type::Ptr, Type::I64, Type::I64, Type::Ptr}) &&
               out == Types{Type::Ptr};
      case Op::Copy:
        return in == Types{Type::Ptr, Type::Ptr, Type::I32, Type::I64} && out.empty();
      case Op::LoadMatrices:
        return in == Types{Type::Ptr} && out == Types(4, Type::U32);
      case Op::Product:
      case Op::WarpMultiply:
      case Op::GroupMultiply:
      case Op::AwaitProducts:
        return out == Types(out.size(), Type::F32) && starts_with(in, out);
      case Op::Asm:
      case Op::Request:
        return true;
      case Op::Allocate:
        return starts_with(in, {Type::I64}) && all_alike(in) && out == Types{Type::Ptr};
      case Op::Launch:
      case Op::Print:
        return out.empty();
      case Op::Call:
      case Op::PushForward:
      case Op::PullBack:
        return call_agrees(inst, in, out);
      default:
        return in.empty() && out.empty();
    }
  }

  bool call_agrees(const Inst& inst, const Types& in, const Types& out) const {
    const Function& callee = module_.functions[inst.attribute];
    const Types params = types_of(callee, callee.params());
    Types taken = params;
    Types given = callee.result_types;
    if (inst.op != Op::Call) {
      const bool pushes = inst.op == Op::PushForward;
      std::ranges::copy_if(params, std::back_inserter(pushes ? taken : given), is_float);
      std::ranges::copy_if(callee.result_types, std::back_inserter(pushes ? given : taken), is_float);
    }
    return in == taken && out == given;
  }

  Types types(const Values& values) const { return types_of(function_, values); }

  const Module& module_;
  const Function& function_;
  std::vector<bool> visible_;
  std::vector<InstId> enclosing_;
  std::optional<std::string> defect_;
};

}  // namespace

std::optional<std::string> find_defect(const Module& module) {
  if (module.functions.empty() || !module.kernel().result_types.empty()) {
    return "the first function must be a kernel, which returns nothing";
  }
  if (module.params.size() != module.kernel().params().size()) {
    return "the kernel's parameters and their descriptions differ in number";
  }
  for (const Function& function : module.functions) {
    if (std::optional<std::string> defect = FunctionVerifier(module, function).run()) {
      return defect;
    }
  }
  return std::nullopt;
}

std::optional<std::string> find_defect(const Program& program) {
  std::optional<std::string> defect = find_defect(program.host);
  for (const Function& function : program.host.functions) {
    const auto is_wrong = [&](const Inst& inst) {
      if (inst.op != Op::Launch || !is_index(inst.attribute, program.kernels.size())) {
        return inst.op == Op::Launch;
      }
      const Kernel& kernel = *program.kernels[inst.attribute];
      const Types given = types_of(function, inst.operands);
      return !starts_with(given, Types(kernel.geometry_size(), Type::I64)) ||
             tail(given, kernel.geometry_size()) !=
                 types_of(kernel.module.kernel(), kernel.module.kernel().params());
    };
    if (!defect && function.contains(Function::kBody, is_wrong)) {
      defect = fmt::format("a `launch` in {} does not fit its kernel", function.name);
    }
  }
  return defect;
}

void verify(const Module& module, std::string_view stage) {
  if (const std::optional<std::string> defect = find_defect(module)) {
    internal_error(fmt::format("invalid IR after {}: {}", stage, *defect));
  }
}

}  // namespace cudapy::ir
