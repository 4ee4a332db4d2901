#include "scenario.h"

#include <algorithm>
#include <cudapy/module.hpp>
#include <cudapy/ndarray.hpp>

#include "lists.h"

namespace cudapy::dump {
namespace {

/// No array is larger, and the imagined ones lie this far apart, so that none overlaps another.
constexpr std::int64_t kArraySpacing = std::int64_t{1} << 44;

struct Slot {
  std::string name;
  std::optional<ArgumentType> type;
  std::optional<Dims> shape;
  std::optional<Value> value;

  bool is_array() const { return type && type->kind == ArgumentType::Kind::Array; }
};

using Slots = std::vector<Slot>;

Slots slots_of(const Kernel& kernel) {
  const auto parameters = kernel.parameters();
  Slots slots;
  for (std::optional<ArgumentType>& type : declared_types(*kernel.function())) {
    slots.push_back({.name = parameters->at(slots.size()).name, .type = std::move(type)});
  }
  return slots;
}

Slot& slot_named(Slots& slots, const std::string& name, std::string_view option) {
  const auto found = std::ranges::find(slots, name, &Slot::name);
  if (found == slots.end()) {
    throw UsageError(std::string(option) + (name.empty()
                                                ? " needs a name before each value, as in n=1000"
                                                : " names '" + name + "', which is not a parameter"));
  }
  return *found;
}

/// One shape may stand for all of the arrays, and `512,64` is the shape of a kernel's only array.
void read_shapes(Slots& slots, const std::string& list) {
  std::vector<Dims> unnamed;
  for (const Entry& entry : split_list(list)) {
    if (entry.name.empty()) {
      unnamed.push_back(parse_shape(entry.text, "--shapes"));
    } else if (Slot& slot = slot_named(slots, entry.name, "--shapes"); slot.is_array()) {
      slot.shape = parse_shape(entry.text, "--shapes");
    } else {
      slot.value = parse_value(entry.text);
    }
  }
  const auto is_open = [](const Slot& slot) { return slot.is_array() && !slot.shape; };
  const auto open = static_cast<std::size_t>(std::ranges::count_if(slots, is_open));
  if (open == 1 && unnamed.size() > 1 && list.find_first_of("=x(") == std::string::npos) {
    unnamed = {parse_shape(list, "--shapes")};
  }
  if (unnamed.size() != open && (unnamed.size() != 1 || open == 0)) {
    throw UsageError("--shapes has " + std::to_string(unnamed.size()) + " shapes for " +
                     std::to_string(open) + " arrays; write one for each, as in 512x64,64");
  }
  for (std::size_t next = 0; Slot& slot : slots) {
    if (is_open(slot)) {
      slot.shape = unnamed[std::min(next++, unnamed.size() - 1)];
    }
  }
}

void add_array(Arguments& arguments, const Slot& slot, const ArgumentType& type) {
  if (!slot.shape || std::ssize(*slot.shape) != type.rank) {
    throw UsageError("'" + slot.name + "' is " + type.name() + ", so --shapes must give it " +
                     std::to_string(type.rank) + (type.rank == 1 ? " extent" : " extents, as in 512x64"));
  }
  double bytes = static_cast<double>(type.dtype.size());
  for (const std::int64_t extent : *slot.shape) {
    bytes *= static_cast<double>(std::max<std::int64_t>(extent, 1));
  }
  if (bytes > kArraySpacing || !type.dtype.is_scalar()) {
    throw UsageError("cannot imagine a launch with '" + slot.name +
                     "': it is ragged, or larger than any memory");
  }
  const Dims strides = dense_strides(*slot.shape, type.dtype.size());
  const std::intptr_t address = kArraySpacing * (1 + std::ssize(arguments.items()));
  arguments.add(HostArray{.data = reinterpret_cast<void*>(address),
                          .dtype = type.dtype,
                          .rank = type.rank,
                          .shape = slot.shape->data(),
                          .byte_strides = strides.data()});
}

/// Only integers bear on the variant, and most are the length of something.
Value assumed_value(const Slot& slot, const ArgumentType& type, const Dims& first_shape) {
  if (type.kind == ArgumentType::Kind::Constant) {
    return type.constant;
  }
  if (type.kind != ArgumentType::Kind::Scalar) {
    throw UsageError("cannot imagine a launch with '" + slot.name + "', which is " + type.name());
  }
  const Scalar scalar = type.dtype.scalar();
  if (scalar == Scalar::Bool || scalar > Scalar::UInt64) {
    return scalar == Scalar::Bool ? Value(true) : Value(1.0);
  }
  const std::int64_t length = first_shape.empty() || size_of(scalar) < 4 ? 1 : first_shape[0];
  note("assuming --values " + slot.name + "=" + std::to_string(length));
  return length;
}

Geometry geometry_of(const Request& request, const Dims& first_shape) {
  Geometry geometry;
  if (request.grid) {
    geometry.extent = parse_extent(*request.grid, "--grid");
  } else if (request.block || first_shape.empty() || first_shape.size() > 3) {
    throw UsageError("a launch needs --grid");
  } else {
    note("assuming one thread for each element of " + to_string(first_shape) +
         "; --grid gives another count");
    geometry.extent = parse_extent(to_string(first_shape), "--shapes");
  }
  if (request.block) {
    geometry.block = parse_extent(*request.block, "--block");
  }
  if (request.shared_bytes) {
    geometry.shared_bytes = parse_extent(*request.shared_bytes, "--shared-bytes").x;
  }
  return geometry;
}

/// The parameters without a type may all have defaults, which only the kernel can tell.
void check_untyped(const Kernel& kernel, const Slots& slots, const Arguments& arguments) {
  const auto untyped =
      std::ranges::find_if(slots, [](const Slot& slot) { return !slot.type && !slot.value; });
  try {
    if (untyped != slots.end()) {
      kernel.listing(Emit::Ir, arguments, "cpu");
    }
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::Type) {
      throw;
    }
    throw Error(ErrorKind::Type,
                "the parameter '" + untyped->name +
                    "' has no type; give the types with --sig, as in --sig 'void(f4, f4[:])', or a "
                    "Const parameter's value with --values");
  }
}

}  // namespace

Scenario make_scenario(const Kernel& kernel, const Request& request) {
  Slots slots = slots_of(kernel);
  for (const Entry& entry : split_list(request.values.value_or(""))) {
    slot_named(slots, entry.name, "--values").value = parse_value(entry.text);
  }
  const auto add_given = [](Arguments& arguments, const Slot& slot) {
    slot.value ? arguments.add(*slot.value) : slot.type ? arguments.add(*slot.type) : arguments.add_default();
  };
  Scenario scenario;
  for (const Slot& slot : slots) {
    add_given(scenario.arguments, slot);
  }
  check_untyped(kernel, slots, scenario.arguments);
  if (!request.shapes && !request.grid && !request.block && !request.shared_bytes) {
    return scenario;
  }

  if (request.shapes) {
    read_shapes(slots, *request.shapes);
  }
  const auto first_array = std::ranges::find_if(slots, &Slot::is_array);
  const Dims first_shape = first_array != slots.end() ? first_array->shape.value_or(Dims{}) : Dims{};
  scenario.arguments.clear();
  for (const Slot& slot : slots) {
    if (slot.value || !slot.type) {
      add_given(scenario.arguments, slot);
    } else if (slot.is_array()) {
      add_array(scenario.arguments, slot, *slot.type);
    } else {
      scenario.arguments.add(assumed_value(slot, *slot.type, first_shape));
    }
  }
  scenario.geometry = geometry_of(request, first_shape);
  return scenario;
}

}  // namespace cudapy::dump
