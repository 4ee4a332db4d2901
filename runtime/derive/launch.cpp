#include "runtime/derive/launch.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "ir/analysis/origins.h"
#include "runtime/calls/staging.h"
#include "runtime/derive/derivatives.h"

namespace cudapy::runtime {
namespace {

using Item = Arguments::Item;

/// Where an operand lies among the parameters.
struct Slot {
  std::string_view name;
  std::size_t word = 0;
  std::size_t parts = 0;  ///< The parameters that can be active: none, one, or the two of a complex number.
  std::optional<std::size_t> array;  ///< In `ArgumentPacker::arrays`.
};

std::vector<Slot> find_slots(const Call& call) {
  const ArgumentPacker& packer = call.route.packer;
  const ir::Function& kernel = call.route.lowering->program.module().kernel();
  const std::span<const Item> items = call.arguments.items();
  std::vector<Slot> slots;
  slots.reserve(items.size() + packer.arrays().size());
  std::size_t arrays = 0;
  const auto add_array = [&] {
    slots.push_back({packer.arrays()[arrays].name, packer.arrays()[arrays].word, 1, arrays});
    ++arrays;
  };
  const auto is_array = [](const Item& item) {
    return item.kind == Item::Kind::DeviceArray || item.kind == Item::Kind::HostArray;
  };
  for (std::size_t position = 0, step = 0; position < items.size();
       position = next_item(call.arguments, position), ++step) {
    const Item& item = items[position];
    if (item.kind == Item::Kind::Scalar) {
      const std::size_t word = packer.word_of_item(step);
      const bool is_float = !packer.compiles_in(step) && ir::is_float(kernel.type_of(kernel.params()[word]));
      slots.push_back(
          {packer.name_of_item(step), word, is_float ? (item.scalar >= Scalar::Complex64 ? 2U : 1U) : 0U});
    } else if (is_array(item)) {
      add_array();
    } else if (item.kind == Item::Kind::Rows) {
      const auto rows = items.subspan(position, call.arguments.skip(position) - position);
      slots.insert(slots.end(), std::ranges::count_if(rows, is_array), {packer.arrays()[arrays++].name});
    }
  }
  while (arrays < packer.arrays().size()) {
    add_array();
  }
  return slots;
}

void check_can_vary(const Slot& slot) {
  if (slot.parts == 0) {
    throw Error(
        ErrorKind::Type,
        fmt::format("'{}' cannot have a derivative: it is an integer, a number that is compiled in, or a "
                    "row of a ragged array",
                    slot.name));
  }
}

void check_count(std::size_t given, const Call& call, std::span<const Slot> slots) {
  const std::size_t tables = call.route.lowering->tables.size();
  if (given != slots.size() && given != slots.size() - tables) {
    throw Error(ErrorKind::Type,
                fmt::format("the arguments hold {} numbers and arrays, but {} derivatives are "
                            "given; give one for each, which is null for a constant",
                            slots.size() - tables, given));
  }
}

bool has_same_layout(const NdArray& array, const NdArray& shadow) {
  bool same = array.dtype() == shadow.dtype() && array.shape() == shadow.shape();
  for (int axis = 0; same && axis < array.rank() && array.size() != 0; ++axis) {
    same = array.shape()[axis] == 1 || array.strides()[axis] == shadow.strides()[axis];
  }
  return same && shadow.is_addressable();
}

void check_shadow(const Slot& slot, const NdArray* array, const Operand& shadow) {
  const auto refuse = [&](std::string_view complaint) {
    throw Error(ErrorKind::Value, fmt::format("the derivative of '{}' {}", slot.name, complaint));
  };
  const DType number = slot.parts == 2 ? Scalar::Complex128 : Scalar::Float64;
  if (array == nullptr && (shadow.array.rank() != 0 || shadow.array.dtype() != number)) {
    refuse(fmt::format("must be an array of {} with no dimensions", number.name()));
  }
  if (array != nullptr && array->dtype().row() != nullptr) {
    check_can_vary({slot.name});
  }
  if (array != nullptr && !has_same_layout(*array, shadow.array)) {
    refuse(fmt::format("must be laid out as that is: {}, aligned, with shape {} and strides {}",
                       array->dtype().name(), to_string(array->shape()), to_string(array->strides())));
  }
  if (shadow.written && shadow.array.read_only()) {
    refuse("is read-only, but is to be written");
  }
}

}  // namespace

void launch_derivative(DerivativeMode mode, const Call& call, const Geometry& geometry,
                       const Stream* requested, Shadows shadows, std::span<const ShadowState> states) {
  const std::vector<Slot> slots = find_slots(call);
  check_count(shadows.size(), call, slots);
  Program& program = call.route.lowering->program;
  std::vector<Operand> given;
  std::vector<const Slot*> owners;
  given.reserve(shadows.size());
  owners.reserve(shadows.size());
  for (std::size_t i = 0; i < shadows.size(); ++i) {
    if (shadows[i] != nullptr) {
      check_can_vary(slots[i]);
      given.push_back({*shadows[i], slots[i].name,
                       mode == DerivativeMode::Reverse || program.traits().written[slots[i].word]});
      owners.push_back(&slots[i]);
    }
  }

  const Effects effects = mode == DerivativeMode::Forward ? Effects::Last : Effects::AreUndone;
  run_staged(call, requested, effects,
             [&](const Stream& stream, std::span<const NdArray* const> arrays,
                 std::span<const ir::Word> words, bool sanitize) {
               for (const Operand& shadow : given) {
                 if (shadow.written) {
                   shadow.array.before_write();
                 }
               }
               const Mirrors mirrors(given, stream);
               std::vector<std::optional<ir::Word>> addresses(words.size());
               for (std::size_t i = 0; i < given.size(); ++i) {
                 const Slot& slot = *owners[i];
                 check_shadow(slot, slot.array ? arrays[*slot.array] : nullptr, given[i]);
                 for (std::size_t part = 0; part < slot.parts; ++part) {
                   addresses[slot.word + part] =
                       std::bit_cast<ir::Word>(given[i].array.data()) + part * sizeof(double);
                 }
                 given[i].array.before_use(stream);
               }
               std::vector<ShadowState> by_param(states.empty() ? 0 : words.size());
               for (std::size_t i = 0; i < std::min(states.size(), shadows.size()); ++i) {
                 if (shadows[i] != nullptr) {
                   by_param[slots[i].word] = states[i];
                 }
               }
               program.derivatives().launch(mode, stream, {geometry, words}, addresses, sanitize, by_param);
               for (const Operand& shadow : given) {
                 shadow.array.after_use(stream);
               }
               mirrors.copy_back();
             });
}

std::vector<DerivativeNeed> needs_of(DerivativeMode mode, const Call& call, const std::vector<bool>& active,
                                     const std::vector<bool>& tangents) {
  const std::vector<Slot> slots = find_slots(call);
  check_count(active.size(), call, slots);
  const std::vector<ir::Word> words = parameters_of(call);
  std::vector<bool> params(words.size());
  std::vector<bool> tangent_params(tangents.empty() ? 0 : words.size());
  for (std::size_t i = 0; i < active.size(); ++i) {
    if (active[i]) {
      check_can_vary(slots[i]);
      const auto word = static_cast<std::ptrdiff_t>(slots[i].word);
      std::fill_n(params.begin() + word, slots[i].parts, true);
      if (!tangents.empty()) {
        std::fill_n(tangent_params.begin() + word, slots[i].parts, tangents[i]);
      }
    }
  }
  const std::vector<DerivativeNeed>& needs =
      call.route.lowering->program.derivatives().needs(mode, {{}, words}, params, tangent_params);
  std::vector<DerivativeNeed> by_operand;
  by_operand.reserve(slots.size());
  for (const Slot& slot : slots) {
    by_operand.push_back(slot.parts != 0 ? needs[slot.word] : DerivativeNeed{.read = true});
  }
  return by_operand;
}

std::vector<bool> find_float_params(const ir::Module& module, std::span<const std::string> names) {
  std::vector<bool> floats;
  for (const ir::ValueId param : module.kernel().params()) {
    floats.push_back(ir::is_float(module.kernel().type_of(param)));
  }
  const ir::OriginTable origins(module);
  for (std::size_t index = 0; index < module.functions.size(); ++index) {
    const ir::Function& function = module.functions[index];
    function.walk(ir::Function::kBody, [&](ir::InstId, const ir::Inst& inst) {
      const bool fetches = inst.op == ir::Op::Fetch;
      if (fetches ||
          (info(inst.op).shape == ir::Shape::Memory && ir::is_float(function.type_of(inst.moved_value())))) {
        const ir::Origins& from = origins.of(fetches ? inst.result() : inst.operands[0], index);
        std::ranges::for_each(from.params, [&](std::uint32_t param) { floats[param] = !from.loaded; });
      }
    });
  }
  std::vector<bool> named(floats.size());
  for (const std::string& name : names) {
    bool is_found = false;
    for (std::size_t param = 0; param < floats.size(); ++param) {
      const std::string& own = module.params[param].name;
      if (floats[param] && (own == name || own.substr(0, own.find_first_of(".[")) == name)) {
        named[param] = is_found = true;
      }
    }
    if (!is_found) {
      throw Error(ErrorKind::Value,
                  fmt::format("{} uses no floats of an argument named '{}'", module.kernel().name, name));
    }
  }
  return names.empty() ? floats : named;
}

}  // namespace cudapy::runtime
