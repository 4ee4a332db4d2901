#include "runtime/derive/tape/steps.h"

#include <algorithm>
#include <complex>
#include <cstring>
#include <cudapy/call.hpp>

#include "runtime/jit/trace/record.h"

namespace cudapy::runtime::tape {
namespace {

Scalar cell_type(const DType& number) {
  return number.scalar() >= Scalar::Complex64 ? Scalar::Complex128 : Scalar::Float64;
}

/// Makes a replay's result the memory of the first run's.
void adopt(const NdArray& array, const Place& place, std::optional<NdArray>& made) {
  const Allocation& allocation = *place.allocation;
  const std::optional<NdArray> memory = array.private_memory();
  if (memory && memory->size() == allocation.size && Layout::of(array, *memory) == place.layout &&
      (!made || made->data() == memory->data())) {
    made = memory;
    return;
  }
  made = made ? made : NdArray::empty({allocation.size}, Scalar::UInt8, current_stream(allocation.device));
  place.layout.within(*made).assign(array);
}

}  // namespace

NdArray as_array_on(Device device, const Result& leaf) {
  if (const auto* held = std::get_if<Result::Array>(&leaf.held)) {
    return held->array.device() == device ? held->array : held->array.copy(current_stream(device));
  }
  const auto& number = std::get<Value>(leaf.held);
  std::complex<double> bytes;
  Scalar type = Scalar::Complex128;
  if (const auto* sized = number.as<value::Sized>()) {
    type = sized->scalar;
    const int part = type >= Scalar::Complex64 ? size_of(type) / 2 : size_of(type);
    std::memcpy(reinterpret_cast<char*>(&bytes), &sized->bits[0], part);
    std::memcpy(reinterpret_cast<char*>(&bytes) + part, &sized->bits[1], size_of(type) - part);
  } else if (const auto* real = number.as<double>()) {
    type = Scalar::Float64;
    bytes = *real;
  } else {
    bytes = *number.as<std::complex<double>>();
  }
  return NdArray::wrap_host(&bytes, {}, type).copy(current_stream(device));
}

std::size_t Step::use_of(const Place& place) const {
  return std::ranges::find(uses, place.allocation, &Use::allocation) - uses.begin();
}

void Step::add_write(const Place& place, Span span) {
  writes.push_back({use_of(place), span});
  uses[writes.back().use].is_written = true;
}

Memory Copy::replay(const Memory& memory) {
  target.layout.within(memory[use_of(target)]).assign(source.layout.within(memory[use_of(source)]));
  return {};
}

void Copy::push(Shadows& tangents) const {
  if (carries) {
    tangents.of(target).assign(tangents.of(source));
  } else if (clears) {
    tangents.clear(target);
  }
}

void Copy::pull(std::span<const Contents> /*before*/, Shadows& shadows) {
  if (carries) {
    shadows.move(target, source);
  } else if (clears) {
    shadows.clear(target);
  }
}

/// An array or none for each operand or output, as a `BoundCall` takes them.
class Call::Arrays {
 public:
  explicit Arrays(std::size_t count) : addresses_(count) { held_.reserve(count); }
  Arrays(Arrays&&) = default;

  void set(std::size_t at, NdArray array) { addresses_[at] = &held_.emplace_back(std::move(array)); }
  BoundCall::Arrays all() const { return addresses_; }

 private:
  std::vector<NdArray> held_;
  std::vector<const NdArray*> addresses_;
};

bool Call::is_differentiated() const { return std::ranges::any_of(operands, &Operand::is_shadowed); }

bool Call::needs_cell(std::size_t operand) const {
  const Place& place = operands[operand].place;
  return operands[operand].is_shadowed && !bound.operands()[operand].is_array &&
         (place.layout.dtype != cell_type(place.layout.dtype) || place.allocation->device != bound.device());
}

Call::Arrays Call::arrays_in(const Memory& memory) const {
  Arrays arrays(operands.size());
  for (std::size_t at = 0; at < operands.size(); ++at) {
    if (const Place& place = operands[at].place; place.allocation && bound.operands()[at].is_array) {
      arrays.set(at, place.layout.within(memory[use_of(place)]));
    }
  }
  for (const auto& [at, array] : ragged) {
    arrays.set(at, bound.operands()[at].written ? duplicate(array) : array);
  }
  return arrays;
}

Call::Arrays Call::shadows_in(Shadows& shadows) const {
  Arrays chosen(operands.size());
  for (std::size_t at = 0; at < operands.size(); ++at) {
    const Place& place = operands[at].place;
    if (needs_cell(at)) {
      chosen.set(at, NdArray::zeros({}, cell_type(place.layout.dtype), current_stream(bound.device())));
    } else if (operands[at].is_shadowed) {
      chosen.set(at, shadows.of(place));
    }
  }
  return chosen;
}

std::vector<ShadowState> Call::prepare_shadows(Shadows& shadows) const {
  std::vector<ShadowState> states;
  for (const Use& use : bound.is_launch() && !sanitizing() ? std::span(uses) : std::span<const Use>()) {
    const Allocation& allocation = *use.allocation;
    if (allocation.device != bound.device() || (!use.is_first && shadows.has(use.allocation))) {
      continue;
    }
    const auto lies_there = [&](const Operand& operand) {
      return operand.is_shadowed && operand.place.allocation == use.allocation;
    };
    const auto is_part = [&](const Operand& operand) {
      return lies_there(operand) && (!operand.place.is_whole() || !operand.place.layout.dtype.is_scalar());
    };
    const ShadowState state{
        .is_unset = !shadows.has(use.allocation) && std::ranges::none_of(operands, is_part),
        .is_spent = use.is_first && use.is_written};
    for (std::size_t at = 0; at < operands.size() && state != ShadowState(); ++at) {
      if (lies_there(operands[at]) && bound.operands()[at].is_array) {
        states.resize(operands.size());
        states[at] = state;
        if (state.is_unset) {
          shadows.allocate(use.allocation);
        }
      }
    }
  }
  return states;
}

Memory Call::replay(const Memory& memory) {
  const auto is_known = [](const Use& use) { return !use.is_written || use.outcome; };
  if (bound.is_launch() && std::ranges::all_of(uses, is_known)) {
    return {};
  }
  Result result = bound.run(arrays_in(memory).all());
  std::vector<std::optional<NdArray>> found(made.size());
  trace::for_each_leaf(result, [&](const Result& leaf, std::size_t at) {
    if (at < outputs.size() && outputs[at].place.allocation) {
      const Place& place = outputs[at].place;
      adopt(as_array_on(place.allocation->device, leaf), place,
            found[std::ranges::find(made, place.allocation) - made.begin()]);
    }
  });
  Memory all;
  std::ranges::transform(found, std::back_inserter(all), [](const auto& bytes) { return bytes.value(); });
  return all;
}

void Call::push(const Memory& memory, Shadows& tangents) const {
  const Arrays chosen = shadows_in(tangents);
  for (std::size_t at = 0; at < operands.size(); ++at) {
    if (needs_cell(at)) {
      chosen.all()[at]->assign(tangents.of(operands[at].place));
    }
  }
  const std::vector<std::optional<NdArray>> found = bound.push_forward(arrays_in(memory).all(), chosen.all());
  for (std::size_t at = 0; at < found.size(); ++at) {
    if (const std::optional<NdArray>& tangent = found[at]; tangent && outputs[at].is_shadowed) {
      tangents.of(outputs[at].place).assign(*tangent);
    }
  }
}

void Call::pull(std::span<const Contents> before, Shadows& shadows) {
  Arrays cotangents(outputs.size());
  bool is_reached = std::ranges::any_of(
      uses, [&](const Use& use) { return use.is_written && shadows.has(use.allocation); });
  for (std::size_t at = 0; at < outputs.size(); ++at) {
    if (std::optional<NdArray> taken =
            outputs[at].is_shadowed ? shadows.take(outputs[at].place) : std::nullopt) {
      cotangents.set(at, *std::move(taken));
      is_reached = true;
    }
  }
  if (!is_reached || !is_differentiated()) {
    return;
  }
  Memory memory;
  memory.reserve(uses.size());
  for (std::size_t use = 0; use < uses.size(); ++use) {
    memory.push_back(uses[use].is_needed ? before[use]->contents() : shadows.scratch(uses[use].allocation));
  }
  const std::vector<ShadowState> states = prepare_shadows(shadows);
  const Arrays chosen = shadows_in(shadows);
  bound.pull_back(arrays_in(memory).all(), chosen.all(), cotangents.all(), states);
  for (std::size_t at = 0; at < operands.size(); ++at) {
    if (needs_cell(at)) {
      shadows.add(operands[at].place, *chosen.all()[at]);
    }
  }
}

}  // namespace cudapy::runtime::tape
