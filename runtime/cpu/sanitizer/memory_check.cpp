#include "runtime/cpu/sanitizer/memory_check.h"

#include <algorithm>
#include <mutex>

#include "runtime/cpu/warp.h"

namespace cudapy::runtime::cpu {

using ir::Op;

MemoryCheck::MemoryCheck(const Launch& launch, BlockOrder& order, const std::byte* shared)
    : code_(launch.code()),
      findings_(code_, launch.frame()),
      order_(order),
      layout_(code_.module),
      kinds_(abi::classify_accesses(code_.module)),
      shared_(reinterpret_cast<std::uintptr_t>(shared)),
      shared_bytes_(layout_.static_bytes + launch.frame().dynamic_shared_bytes),
      used_shared_bytes_(launch.frame().dynamic_shared_bytes),
      locals_(code_.traits.uses_local ? launch.frame().block.volume() : 0),
      own_(own_memory_),
      global_(launch.sanitizer()->global_memory) {
  for (const ir::Allocation& allocation : code_.module.allocations) {
    used_shared_bytes_ += allocation.space == ir::Space::Shared ? allocation.bytes : 0;
  }
}

void MemoryCheck::begin() {
  unset_shared_bytes_ = used_shared_bytes_;
  for (std::vector<Local>& locals : locals_) {
    locals.clear();
  }
}

void MemoryCheck::add_local(std::uint32_t thread, std::size_t allocation, std::uintptr_t address) {
  const auto end_of = [&](const Local& local) {
    return local.address + code_.module.allocations[local.allocation].bytes;
  };
  const Local added{address, allocation};
  const std::uintptr_t end = end_of(added);
  std::erase_if(locals_[thread],
                [&](const Local& old) { return old.address < end && address < end_of(old); });
  locals_[thread].push_back(added);
  // An earlier call may have had its array in the same place.
  while (code_.traits.calls && address < end) {
    ShadowPage& page = own_.page_of(address);
    page.fit(address, end - address);
    if (Trace* writes = page.find(Slot::Write)) {
      writes[page.cell_of(address)] = {};
    }
    address += page.cell_bytes();
  }
}

MemoryCheck::Space MemoryCheck::space_of(std::uint32_t thread, std::uintptr_t address) const {
  if (address - shared_ < shared_bytes_) {
    return Space::Shared;
  }
  return !locals_.empty() && place_of(thread, address).allocation ? Space::Local : Space::Global;
}

Place MemoryCheck::place_of(std::uint32_t thread, std::uintptr_t address) const {
  const std::vector<ir::Allocation>& allocations = code_.module.allocations;
  for (std::size_t i = 0; address - shared_ < shared_bytes_ && i < allocations.size(); ++i) {
    const std::int64_t offset = static_cast<std::int64_t>(address - shared_) - layout_.offsets[i];
    const bool inside = allocations[i].space == ir::Space::DynamicShared ||
                        (allocations[i].space == ir::Space::Shared && offset < allocations[i].bytes);
    if (inside && offset >= 0) {
      return {address, i, offset};
    }
  }
  for (std::size_t i = 0; !locals_.empty() && i < locals_[thread].size(); ++i) {
    const Local& local = locals_[thread][i];
    if (address - local.address < static_cast<std::uintptr_t>(allocations[local.allocation].bytes)) {
      return {address, local.allocation, static_cast<std::int64_t>(address - local.address)};
    }
  }
  return {address};
}

void MemoryCheck::report_race(const Trace& earlier, const Step& step) const {
  // A compare-and-swap loop starts from a plain read, which it does not trust.
  const Op ops[] = {kinds_[earlier.instruction].op, step.kind.op};
  if (std::ranges::count(ops, Op::Load) == 0 || std::ranges::count(ops, Op::CompareSwap) == 0) {
    throw findings_.race(earlier, step.trace, place_of(step.thread, step.address));
  }
}

void MemoryCheck::report_unset_read() const {
  if (unset_read_) {
    throw SanitizerError(*unset_read_);
  }
}

// Traces from before `since` were left in the memory by another block.
inline void MemoryCheck::check_against(const Step& step, const ShadowPage& page, Slot slot, Time since) {
  if (const Trace* traces = page.find(slot)) {
    const Trace& earlier = traces[page.cell_of(step.address)];
    if (earlier.time >= since && !order_.precedes(earlier, step.thread)) [[unlikely]] {
      report_race(earlier, step);
    }
  }
}

inline void MemoryCheck::remember(const Step& step, ShadowPage& page, Slot slot, Slot other_slot,
                                  Time since) {
  const auto is_spent = [&](const Trace& old) {
    return old.time < since || order_.plainly_precedes(old, step.thread);
  };
  const std::size_t cell = page.cell_of(step.address);
  Trace& first = page.get(slot)[cell];
  if (is_spent(first)) {
    first = step.trace;
    return;
  }
  Trace& second = page.get(other_slot)[cell];
  if (!is_spent(second) && order_.distance(second, step.thread) > order_.distance(first, step.thread)) {
    first = second;
  }
  second = step.trace;
}

inline void MemoryCheck::check_set(const Step& step, Space space, ShadowPage& page) {
  const std::size_t cell = page.cell_of(step.address);
  const auto has = [&](Slot slot) {
    const Trace* traces = page.find(slot);
    return traces != nullptr && traces[cell].time >= order_.began() &&
           (space == Space::Shared || traces[cell].thread == step.trace.thread);
  };
  if (has(Slot::Write) || has(Slot::Atomic)) [[likely]] {
    return;
  }
  if (step.kind.needs_value && !unset_read_) {
    unset_read_ = findings_.unset_read(step.trace, place_of(step.thread, step.address));
  }
  if (space == Space::Shared && step.kind.op != Op::Load) {
    unset_shared_bytes_ -= static_cast<std::int64_t>(page.cell_bytes());
  }
}

inline void MemoryCheck::check_cell(const Step& step, Space space, ShadowPage& page) {
  const Op op = step.kind.op;
  if (space != Space::Global) {
    check_set(step, space, page);
  }
  const Time since = space == Space::Global ? 1 : order_.began();
  if (space != Space::Local) {
    check_against(step, page, Slot::Write, since);
    if (op != Op::Load) {
      check_against(step, page, Slot::Read, since);
      check_against(step, page, Slot::OtherRead, since);
    }
    if (op == Op::Load || op == Op::Store) {
      check_against(step, page, Slot::Atomic, since);
      check_against(step, page, Slot::OtherAtomic, since);
    }
  }

  if (op == Op::Load) {
    if (space != Space::Local) {
      remember(step, page, Slot::Read, Slot::OtherRead, since);
    }
  } else if (op != Op::Store && space != Space::Local) {
    remember(step, page, Slot::Atomic, Slot::OtherAtomic, since);
  } else {
    // Whatever must follow this write also follows what came before it.
    const std::size_t cell = page.cell_of(step.address);
    for (const Slot slot : {Slot::Read, Slot::OtherRead, Slot::Atomic, Slot::OtherAtomic}) {
      if (Trace* traces = page.find(slot)) {
        traces[cell].time = 0;
      }
    }
    page.get(Slot::Write)[cell] = step.trace;
  }
}

void MemoryCheck::access(std::uint32_t first_thread, std::uint32_t instruction,
                         const std::uintptr_t* addresses, std::uint32_t lanes) {
  const abi::AccessKind& kind = kinds_[instruction];
  // Neighbouring lanes mostly share a page, so its lock is kept from one to the next.
  std::unique_lock<ShadowPage> held;
  for_each_lane(lanes, [&](int lane) {
    const std::uint32_t thread = first_thread + lane;
    Step step{kind, thread, order_.trace(thread, instruction), addresses[lane]};
    const std::uintptr_t end = step.address + kind.bytes;
    const Space space = space_of(thread, step.address);
    if (kind.op == Op::Atomic || kind.op == Op::CompareSwap) {
      order_.exchange(thread, step.address);
    }
    while (step.address < end) {
      ShadowPage& page = (space == Space::Global ? global_ : own_).page_of(step.address);
      if (space == Space::Global && held.mutex() != &page) {
        held = {};
        held = std::unique_lock(page);
      }
      page.fit(step.address, end - step.address);
      check_cell(step, space, page);
      step.address += page.cell_bytes();
    }
  });
}

}  // namespace cudapy::runtime::cpu
