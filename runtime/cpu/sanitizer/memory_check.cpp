#include "runtime/cpu/sanitizer/memory_check.h"

#include <algorithm>
#include <array>
#include <mutex>
#include <utility>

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
      unset_local_bytes_(locals_.size()),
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
  std::ranges::fill(unset_local_bytes_, 0);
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
  unset_local_bytes_[thread] += static_cast<std::int64_t>(end - address);
  // An earlier call may have had its array in the same place.
  while (code_.traits.calls && address < end) {
    ShadowPage& page = own_.page_of(address);
    page.fit(address | end);
    if (Trace* writes = page.find(Slot::Write)) {
      writes[address % ShadowPage::kBytes >> page.cell_shift()] = {};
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

Place MemoryCheck::place_of(const Visit& visit, Touch touch) const {
  return place_of(touch.thread, visit.page_address + touch.cell * visit.page.cell_bytes());
}

void MemoryCheck::report_unset_read() const {
  if (unset_read_) {
    throw SanitizerError(*unset_read_);
  }
}

void MemoryCheck::look_closely(const Visit& visit, Touch touch, const Trace& earlier) {
  // A compare-and-swap loop starts from a plain read, which it does not trust.
  const Op ops[] = {kinds_[earlier.instruction].op, kinds_[visit.instruction].op};
  const bool is_guess =
      std::ranges::count(ops, Op::Load) != 0 && std::ranges::count(ops, Op::CompareSwap) != 0;
  if (!is_guess && !order_.precedes(earlier, touch.thread)) {
    throw findings_.race(earlier, order_.trace(touch.thread, visit.instruction), place_of(visit, touch));
  }
}

void MemoryCheck::check_against(const Visit& visit, Slot slot) {
  const Trace* traces = visit.page.find(slot);
  if (traces == nullptr) {
    return;
  }
  const BlockOrder::Barriers barriers = order_.barriers();
  for (const Touch touch : visit.touches) {
    const Trace& earlier = traces[touch.cell];
    if (earlier.time >= visit.since && !barriers.put_first(earlier, touch.thread)) [[unlikely]] {
      look_closely(visit, touch, earlier);
    }
  }
}

void MemoryCheck::write(const Visit& visit) {
  const BlockOrder::Barriers barriers = order_.barriers();
  const Trace model = order_.trace(0, visit.instruction);
  const Time since = visit.since;
  Trace* writes = visit.page.get(Slot::Write);
  for (const Touch touch : visit.touches) {
    Trace& last = writes[touch.cell];
    if (last.time >= since && !barriers.put_first(last, touch.thread)) [[unlikely]] {
      look_closely(visit, touch, last);
    }
    last = {model.thread + touch.thread, model.time, model.instruction};
  }
  // Whatever must follow this write also follows what came before it, which would be costly to show again.
  for (const Slot slot : {Slot::Read, Slot::OtherRead, Slot::Atomic, Slot::OtherAtomic}) {
    if (Trace* traces = visit.page.find(slot); traces != nullptr && code_.traits.uses_fences) {
      std::ranges::for_each(visit.touches, [&](Touch touch) { traces[touch.cell].time = 0; });
    }
  }
}

void MemoryCheck::remember(const Visit& visit, Slot slot, Slot other_slot) {
  const BlockOrder::Barriers barriers = order_.barriers();
  const Trace model = order_.trace(0, visit.instruction);
  const Time since = visit.since;
  Trace* firsts = visit.page.get(slot);
  for (const Touch touch : visit.touches) {
    const auto is_spent = [&](const Trace& old) {
      return old.time < since || barriers.put_first(old, touch.thread) ||
             (code_.traits.uses_warps && order_.plainly_precedes(old, touch.thread));
    };
    Trace* place = &firsts[touch.cell];
    if (!is_spent(*place)) {
      Trace& second = visit.page.get(other_slot)[touch.cell];
      if (order_.distance(second, touch.thread) > order_.distance(*place, touch.thread) &&
          !is_spent(second)) {
        *place = second;
      }
      place = &second;
    }
    *place = {model.thread + touch.thread, model.time, model.instruction};
  }
}

void MemoryCheck::check_set(const Visit& visit) {
  const abi::AccessKind kind = kinds_[visit.instruction];
  for (const Touch touch : visit.touches) {
    const Trace own = order_.trace(touch.thread, visit.instruction);
    const auto has = [&](Slot slot) {
      const Trace* traces = visit.page.find(slot);
      return traces != nullptr && traces[touch.cell].time >= visit.since &&
             (visit.space == Space::Shared || traces[touch.cell].thread == own.thread);
    };
    if (has(Slot::Write) || has(Slot::Atomic)) {
      continue;
    }
    if (kind.needs_value && !unset_read_) {
      unset_read_ = findings_.unset_read(own, place_of(visit, touch));
    }
    if (kind.op != Op::Load) {
      // Marked at once, so that no later lane counts the cell again.
      visit.page.get(kind.op == Op::Store || visit.space == Space::Local ? Slot::Write
                                                                         : Slot::Atomic)[touch.cell] = own;
      (visit.space == Space::Shared ? unset_shared_bytes_ : unset_local_bytes_[touch.thread]) -=
          static_cast<std::int64_t>(visit.page.cell_bytes());
    }
  }
}

void MemoryCheck::check(const Visit& visit) {
  const Op op = kinds_[visit.instruction].op;
  if (visit.space == Space::Local || (visit.space == Space::Shared && !shared_is_all_set())) {
    check_set(visit);
  }
  if (visit.space == Space::Local) {
    return;
  }
  if (op != Op::Load) {
    check_against(visit, Slot::Read);
    check_against(visit, Slot::OtherRead);
  }
  if (op == Op::Load || op == Op::Store) {
    check_against(visit, Slot::Atomic);
    check_against(visit, Slot::OtherAtomic);
  }
  if (op == Op::Store) {
    write(visit);
  } else {
    check_against(visit, Slot::Write);
    remember(visit, op == Op::Load ? Slot::Read : Slot::Atomic,
             op == Op::Load ? Slot::OtherRead : Slot::OtherAtomic);
  }
}

bool MemoryCheck::add_unshared(ShadowPage& page, const Trace& first, const std::uintptr_t* addresses,
                               std::uint32_t lanes) const {
  const abi::AccessKind& kind = kinds_[first.instruction];
  const int count = std::countr_one(lanes);
  const std::uintptr_t begin = addresses[0] % ShadowPage::kBytes;
  const std::uintptr_t end = begin + std::uintptr_t{kind.bytes} * count;
  std::uintptr_t gaps = std::uint64_t{lanes} >> count;
  for (std::uintptr_t lane = 0; std::cmp_less(lane, count); ++lane) {
    gaps |= addresses[lane] - addresses[0] - lane * kind.bytes;
  }
  const Slot slot = kind.op == Op::Load ? Slot::Read : kind.op == Op::Store ? Slot::Write : Slot::Atomic;
  return gaps == 0 && end <= ShadowPage::kBytes &&
         page.add_unshared({first, static_cast<std::uint16_t>(begin), static_cast<std::uint16_t>(end),
                            static_cast<std::uint16_t>(kind.bytes), slot});
}

// The first lane is active, and the accesses all lie in one page and one space.
void MemoryCheck::access_page(std::uint32_t first_thread, std::uint32_t instruction,
                              const std::uintptr_t* addresses, std::uint32_t lanes, std::uintptr_t bytes) {
  const Space space = space_of(first_thread, addresses[0]);
  ShadowPage& page = (space == Space::Global ? global_ : own_).page_of(addresses[0]);
  std::unique_lock lock(page, std::defer_lock);
  if (space == Space::Global) {
    lock.lock();
    if (bytes == kinds_[instruction].bytes &&
        add_unshared(page, order_.trace(first_thread, instruction), addresses, lanes)) {
      return;
    }
  }
  std::uintptr_t multiple = bytes;
  for_each_lane(lanes, [&](int lane) { multiple |= addresses[lane]; });
  page.fit(multiple);

  std::array<Touch, abi::kWarpSize> touches;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  const int shift = page.cell_shift();
  for (std::uintptr_t offset = 0; offset < bytes; offset += page.cell_bytes()) {
    std::size_t count = 0;
    for_each_lane(lanes, [&](int lane) {
      touches[count++] = {first_thread + lane, static_cast<std::uint32_t>(
                                                   (addresses[lane] + offset) % ShadowPage::kBytes >> shift)};
    });
    check({instruction, space, page, addresses[0] & -ShadowPage::kBytes,
           space == Space::Global ? 1 : order_.began(), std::span(touches).first(count)});
  }
}

void MemoryCheck::access(std::uint32_t first_thread, std::uint32_t instruction,
                         const std::uintptr_t* addresses, std::uint32_t lanes) {
  const abi::AccessKind& kind = kinds_[instruction];
  const std::uintptr_t bytes = kind.bytes;
  if (kind.op == Op::Atomic || kind.op == Op::CompareSwap) {
    for_each_lane(lanes, [&](int lane) { order_.exchange(first_thread + lane, addresses[lane]); });
  }
  while (lanes != 0) {
    const int leader = std::countr_zero(lanes);
    // Shared memory has its pages to itself, so the lanes in one page are in one space.
    const std::uintptr_t page = addresses[leader] & -ShadowPage::kBytes;
    std::uint32_t together = 0;
    for (std::uint32_t rest = lanes;
         rest != 0 && addresses[std::countr_zero(rest)] - page <= ShadowPage::kBytes - bytes;
         rest &= rest - 1) {
      together |= rest & -rest;
    }
    if (together != 0) {
      access_page(first_thread + leader, instruction, addresses + leader, together >> leader, bytes);
    } else {
      const std::uintptr_t next_page = page + ShadowPage::kBytes;
      access_page(first_thread + leader, instruction, addresses + leader, 1, next_page - addresses[leader]);
      access_page(first_thread + leader, instruction, &next_page, 1, addresses[leader] + bytes - next_page);
    }
    lanes &= ~(together | 1U << leader);
  }
}

}  // namespace cudapy::runtime::cpu
