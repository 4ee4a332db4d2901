#include "runtime/cpu/sanitizer/findings.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

#include "ir/analysis/origins.h"

namespace cudapy::runtime::cpu {
namespace {

using Fault = SanitizerError::Fault;
using ir::Op;

Dim3 unravel(std::int64_t number, Dim3 extent) {
  return {number % extent.x, number / extent.x % extent.y, number / extent.x / extent.y};
}

std::string show(Dim3 place, Dim3 extent) {
  if (extent.z > 1) {
    return fmt::format("({}, {}, {})", place.x, place.y, place.z);
  }
  return extent.y > 1 ? fmt::format("({}, {})", place.x, place.y) : std::to_string(place.x);
}

std::string_view action_of(Op op) {
  switch (op) {
    case Op::Load:
      return "reads it";
    case Op::Store:
      return "writes it";
    case Op::Atomic:
    case Op::CompareSwap:
      return "updates it atomically";
    case Op::Barrier:
    case Op::BarrierReduce:
      return "waits for its block";
    case Op::GridBarrier:
      return "waits for the grid";
    case Op::Return:
      return "reaches the end of the kernel";
    default:
      return "waits for its warp";
  }
}

struct Axis {
  std::int64_t extent;
  std::int64_t stride;
};

/// The index of the element that lies `offset` elements from the first, if there is one.
std::optional<std::string> index_at(std::int64_t offset, const std::vector<Axis>& axes) {
  std::vector<std::size_t> order(axes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, std::greater(), [&](std::size_t axis) { return std::abs(axes[axis].stride); });
  for (const Axis& axis : axes) {
    offset -= std::min<std::int64_t>(0, axis.stride * (axis.extent - 1));
  }
  std::vector<std::int64_t> index(axes.size());
  for (const std::size_t number : order) {
    const auto [extent, stride] = axes[number];
    if (extent == 0 || offset < 0) {
      return std::nullopt;
    }
    const std::int64_t steps = stride == 0 ? 0 : std::min(offset / std::abs(stride), extent - 1);
    offset -= steps * std::abs(stride);
    index[number] = stride < 0 ? extent - 1 - steps : steps;
  }
  if (offset != 0) {
    return std::nullopt;
  }
  return index.empty() ? "[()]" : fmt::format("[{}]", fmt::join(index, ", "));
}

std::string index_in(const ir::Allocation& allocation, std::int64_t offset, const ir::Access& access) {
  if (allocation.shape.empty()) {
    return fmt::format("[{}]", offset / std::max<std::int64_t>(std::abs(access.scale), 1));
  }
  std::vector<std::int64_t> index;
  std::int64_t step = allocation.bytes;
  for (const std::int64_t extent : allocation.shape) {
    step /= extent;
    index.push_back(offset / step % extent);
  }
  return fmt::format("[{}]", fmt::join(index, ", "));
}

/// The function that holds an instruction.
std::size_t function_of(const ir::Module& module, const ir::Inst& inst) {
  const auto holds = [&](const ir::Function& function) {
    return std::ranges::any_of(function.insts, [&](const ir::Inst& own) { return &own == &inst; });
  };
  return std::ranges::find_if(module.functions, holds) - module.functions.begin();
}

}  // namespace

SanitizerError::Party Findings::party(const Trace& trace) const {
  const Dim3 block = unravel(block_of(trace), frame_.grid);
  const Dim3 thread = unravel(trace.thread % frame_.block.volume(), frame_.block);
  SanitizerError::Party party;
  for (int axis = 0; axis < 3; ++axis) {
    party.thread[code_.module.schedule.axes[axis]] = block[axis] * frame_.block[axis] + thread[axis];
  }
  const ir::Location location = code_.instructions[trace.instruction]->location;
  if (location.line > 0 && location.file < code_.module.files.size()) {
    party.position = {code_.module.files[location.file]->name, static_cast<int>(location.line),
                      static_cast<int>(location.offset) + 1};
  }
  return party;
}

std::string Findings::describe(const Trace& trace) const {
  const ir::Inst& inst = *code_.instructions[trace.instruction];
  const auto [position, thread] = party(trace);
  Dim3 threads;
  for (int axis = 0; axis < 3; ++axis) {
    threads[code_.module.schedule.axes[axis]] = frame_.grid[axis] * frame_.block[axis];
  }
  std::string text = "  thread " + show(thread, threads);
  if (frame_.grid.volume() > 1 && !code_.module.schedule.free_layout) {
    text += fmt::format(" (threadIdx {} of block {})",
                        show(unravel(trace.thread % frame_.block.volume(), frame_.block), frame_.block),
                        show(unravel(block_of(trace), frame_.grid), frame_.grid));
  }
  text += fmt::format(" {}", action_of(inst.op));
  if (position.line > 0) {
    std::string_view line = code_.module.files[inst.location.file]->line(position.line);
    line.remove_prefix(std::min(line.find_first_not_of(" \t"), line.size()));
    text += fmt::format(", at {}:{}\n    {}", position.filename, position.line, line);
  }
  return text;
}

std::optional<std::string> Findings::element_of_param(std::size_t param, std::uintptr_t address) const {
  const std::vector<ir::Param>& params = code_.module.params;
  std::size_t rank = 0;
  while (param + 1 + rank < params.size() && params[param + 1 + rank].role == ir::Param::Role::Extent) {
    ++rank;
  }
  std::vector<Axis> axes;
  for (std::size_t axis = 0; axis < rank; ++axis) {
    axes.push_back({static_cast<std::int64_t>(frame_.params[param + 1 + axis]),
                    static_cast<std::int64_t>(frame_.params[param + 1 + rank + axis])});
  }
  const auto bytes = static_cast<std::int64_t>(address - frame_.params[param]);
  const std::int64_t item = std::max<std::int64_t>(params[param].item_bytes, 1);
  const std::optional<std::string> index = index_at((bytes - (bytes < 0 ? item - 1 : 0)) / item, axes);
  return index ? std::optional(params[param].name + *index) : std::nullopt;
}

std::string Findings::describe(const Place& place, const Trace& access) const {
  const ir::Inst& inst = *code_.instructions[access.instruction];
  if (place.allocation) {
    const ir::Allocation& allocation = code_.module.allocations[*place.allocation];
    return fmt::format("{}{} in {} memory", allocation.name, index_in(allocation, place.offset, inst.access),
                       allocation.space == ir::Space::Local ? "local" : "shared");
  }
  const ir::OriginTable table(code_.module);
  const ir::Origins& origins = table.of(inst.operands[0], function_of(code_.module, inst));
  for (const std::uint32_t param : origins.params) {
    if (const std::optional<std::string> element = element_of_param(param, place.address)) {
      return *element;
    }
  }
  return origins.params.empty() ? fmt::format("address {:#x}", place.address)
                                : fmt::format("a row of {}, at address {:#x}",
                                              code_.module.params[origins.params[0]].name, place.address);
}

SanitizerError Findings::make(Fault fault, const std::string& summary, std::initializer_list<Trace> parties,
                              std::string_view advice) const {
  std::string message = fmt::format("{}, in kernel '{}'\n", summary, code_.module.kernel().name);
  std::vector<SanitizerError::Party> involved;
  for (const Trace& trace : parties) {
    message += describe(trace) + "\n";
    involved.push_back(party(trace));
  }
  return {fault, message + "  " + std::string(advice), std::move(involved)};
}

SanitizerError Findings::race(const Trace& earlier, const Trace& later, const Place& place) const {
  const std::string first = describe(place, earlier);
  const std::string second = describe(place, later);
  const bool has_blocks = code_.traits.needs_whole_blocks();
  return make(
      Fault::Race, "data race on " + (first == second ? first : first + ", which overlaps " + second),
      {earlier, later},
      has_blocks && block_of(earlier) == block_of(later)
          ? "Nothing orders the two. Put syncthreads() between them, or use atomic operations for both."
          : "Nothing orders the two. Give each thread its own element, use atomic operations for both, or "
            "split the kernel into two launches. A lock or a flag needs threadfence() before it is "
            "released.");
}

SanitizerError Findings::unset_read(const Trace& read, const Place& place) const {
  return make(Fault::UninitializedRead, "read of uninitialized " + describe(place, read), {read},
              "Shared and local arrays start with no defined contents. Store to the element first.");
}

SanitizerError Findings::divergent_barrier(const Trace& waiting, const Trace& other) const {
  return make(
      Fault::DivergentBarrier, "divergent barrier", {waiting, other},
      "Every thread of a block must come to the same barrier. Move it out of the branch or the loop, or "
      "have the threads that take no part `return` first.");
}

SanitizerError Findings::absent_lane(const Trace& waiting, std::uint32_t mask, const Trace& other) const {
  return make(
      Fault::AbsentLane,
      fmt::format("the mask {:#010x} of a warp operation names lane {}, which does not arrive", mask,
                  lane_of(other)),
      {waiting, other},
      "Every lane in the mask must do the same operation with the same mask. Move it out of the branch, "
      "or find the mask with ballot_sync() before the branch.");
}

SanitizerError Findings::unnamed_lane(const Trace& waiting, std::uint32_t mask) const {
  return make(
      Fault::AbsentLane,
      fmt::format("lane {} does a warp operation whose mask {:#010x} leaves it out", lane_of(waiting), mask),
      {waiting}, "Add the lane to the mask, or keep it from the operation.");
}

}  // namespace cudapy::runtime::cpu
