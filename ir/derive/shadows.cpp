#include "ir/derive/shadows.h"

#include <algorithm>

#include "ir/builder.h"
#include "ir/facts.h"
#include "ir/params.h"

namespace cudapy::ir {
namespace {

std::string shadow_name(const std::string& name) { return "the derivative of " + name; }

}  // namespace

ValueId add_kernel_param(Module& module, Type type, Param param) {
  module.params.push_back(std::move(param));
  return Builder(module.kernel()).add_param(Function::kBody, type);
}

ValueId add_vector_param(Module& module, const std::string& name, std::int64_t item_bytes) {
  const ValueId pointer = add_kernel_param(
      module, Type::Ptr, {.role = Param::Role::Pointer, .name = name, .item_bytes = item_bytes});
  add_kernel_param(module, Type::I64, {.role = Param::Role::Extent, .name = name});
  add_kernel_param(module, Type::I64, {.role = Param::Role::Stride, .name = name});
  return pointer;
}

std::uint32_t param_under(const Function& code, ValueId pointer) {
  while (const Inst* moved = code.defined_by(pointer, Op::PtrAdd)) {
    pointer = moved->operands[0];
  }
  return std::ranges::find(code.params(), pointer) - code.params().begin();
}

std::int64_t add_local_array(Module& module, std::string name, Type type, std::int64_t count) {
  module.allocations.push_back({.name = std::move(name),
                                .bytes = count * byte_size(type),
                                .alignment = byte_size(type),
                                .shape = {count}});
  return std::ssize(module.allocations) - 1;
}

Shadows::Shadows(const Module& source, const Activity& activity, DerivativeMode mode, Entry entry,
                 Derivative& derivative)
    : params_(source.params.size()) {
  if (entry == Entry::Launch) {
    add_params(source, activity, derivative);
  }
  for (const ValueId param : entry == Entry::Call ? source.kernel().params() : Values()) {
    if (source.kernel().type_of(param) == Type::Ptr && activity.is_active(param)) {
      throw refusal(source, source.kernel().exit_of(Function::kBody).location,
                    "within a kernel a function that chooses between an array of its own and one that it is "
                    "given; read from each array where it is chosen");
    }
  }
  add_allocations(source, activity, mode, derivative);
  if (derivative.doubles_shared_bytes) {
    shared_bytes_ = add_kernel_param(derivative.module, Type::I64, {.name = "shared_bytes"});
  }
}

void Shadows::add_params(const Module& source, const Activity& activity, Derivative& derivative) {
  for (std::uint32_t index = 0; index < params_.size(); ++index) {
    const ValueId param = source.kernel().params()[index];
    if (!activity.is_active(param)) {
      continue;
    }
    derivative.shadowed.push_back(index);
    const bool is_array = source.kernel().type_of(param) == Type::Ptr;
    const std::string name = shadow_name(source.params[index].name);
    params_[index] = add_kernel_param(derivative.module, Type::Ptr,
                                      {.role = Param::Role::Pointer,
                                       .name = name,
                                       .item_bytes = is_array ? source.params[index].item_bytes : 8});
    const std::size_t end = is_array ? array_at(source, index).end() : index + 1;
    for (std::size_t part = index + 1; part < end; ++part) {
      add_kernel_param(derivative.module, Type::I64,
                       {.role = source.params[part].role, .name = name, .axis = source.params[part].axis});
    }
  }
}

void Shadows::add_allocations(const Module& source, const Activity& activity, DerivativeMode mode,
                              Derivative& derivative) {
  std::vector<Allocation>& all = derivative.module.allocations;
  const std::int64_t count = std::ssize(source.allocations);
  for (std::int64_t index = 0; index < count; ++index) {
    if (!activity.memory_is_active(activity.memories().of_allocation(index))) {
      continue;
    }
    const bool accumulates = mode == DerivativeMode::Reverse;
    if (all[index].space == Space::DynamicShared) {
      derivative.doubles_shared_bytes = true;
      all[index].zeroed = accumulates;
      continue;
    }
    Allocation shadow = all[index];
    shadow.name = shadow_name(shadow.name);
    shadow.zeroed = accumulates && shadow.space == Space::Shared;
    shadow.space = accumulates && shadow.space == Space::Constant ? Space::Local : shadow.space;
    shadow.contents.assign(shadow.space == Space::Constant ? shadow.contents.size() : 0, 0);
    allocations_[index] = std::ssize(all);
    all.push_back(std::move(shadow));
  }
}

ValueId Shadows::address(Builder& out, std::int64_t allocation) const {
  if (const auto found = allocations_.find(allocation); found != allocations_.end()) {
    return out.value(Op::Address, Type::Ptr, {}, found->second);
  }
  const ValueId raised = out.binary(Op::Add, shared_bytes_, out.integer(kVectorBytes - 1));
  const ValueId padded = out.binary(Op::And, raised, out.integer(-kVectorBytes));
  return out.value(Op::PtrAdd, Type::Ptr, {out.value(Op::Address, Type::Ptr, {}, allocation), padded});
}

}  // namespace cudapy::ir
