#include "ir/analysis/coverage.h"

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <set>

#include "ir/analysis/accesses.h"
#include "ir/analysis/block_values.h"
#include "ir/analysis/dependence.h"
#include "ir/analysis/flow.h"
#include "ir/analysis/interval.h"
#include "ir/analysis/nesting.h"
#include "ir/analysis/waiting.h"
#include "ir/fold.h"

namespace cudapy::ir {
namespace {

constexpr std::int64_t kMaxTrips = 64;
/// Dynamic shared memory is followed this far.
constexpr std::int64_t kMaxDynamicBytes = std::int64_t{32} * 1024;
/// Steps of one thread, for each array: a few hundred microseconds.
constexpr std::int64_t kMaxWork = 200'000;

/// Who is sure to see that a piece of the array has been written: a thread by its number, or one of these.
using Witness = std::int16_t;
constexpr Witness kNobody = -1;
constexpr Witness kEveryone = -2;

/// What holds for the threads that are at one place in the code.
struct Path {
  Threads present;  ///< Those that may be.
  std::vector<Witness> pieces;
  bool is_full = false;

  bool shows(std::size_t piece, Witness thread) const {
    return pieces[piece] == kEveryone || pieces[piece] == thread;
  }

  void join(Path other) {
    if (other.present.none()) {
      return;
    }
    if (present.none()) {
      *this = std::move(other);
      return;
    }
    for (std::size_t piece = 0; piece < pieces.size() && !(is_full && other.is_full); ++piece) {
      const Witness thread = std::max(pieces[piece], other.pieces[piece]);
      const auto sees = [&](const Path& path) { return !path.present[thread] || path.shows(piece, thread); };
      pieces[piece] = thread < 0 || (sees(*this) && sees(other)) ? thread : kNobody;
    }
    present |= other.present;
    is_full = is_full && other.is_full;
  }
};

bool is_dynamic(const Module& module, std::int64_t allocation) {
  return module.allocations[allocation].space == Space::DynamicShared;
}

/// Whether the two allocations name the same memory.
bool is_same(const Module& module, std::int64_t one, std::int64_t other) {
  return one == other || (is_dynamic(module, one) && is_dynamic(module, other));
}

struct Analyses {
  explicit Analyses(const Module& module)
      : origins(module), nesting(module.kernel()), dependence(module.kernel(), nesting, differs_in_block) {
    for (const InstId loop : find_waiting_loops(module, module.kernel())) {
      if (dependence.control(loop) != 0) {
        polled.insert(&module.kernel()[loop]);
      }
    }
  }

  bool may_end_thread(const Inst& inst) const {
    return may_fail(inst) || inst.op == Op::Call || inst.op == Op::Asm || polled.contains(&inst);
  }

  OriginTable origins;
  Nesting nesting;
  Dependence dependence;
  std::set<const Inst*> polled;  ///< A thread may leave these loops because another has failed.
};

class BlockWalk {
 public:
  BlockWalk(const Module& module, const Analyses& analyses, const Dim3& block, std::uint32_t allocation)
      : module_(module),
        kernel_(module.kernel()),
        analyses_(analyses),
        allocation_(allocation),
        threads_(block.volume()),
        values_(kernel_, block, work_) {
    kernel_.walk(Function::kBody, [&](InstId id, const Inst& inst) {
      const bool accesses = info(inst.op).shape == Shape::Memory && touches(inst.operands[0]);
      piece_bytes_ =
          accesses ? std::min<std::int64_t>(piece_bytes_, byte_size(kernel_.type_of(inst.moved_value())))
                   : piece_bytes_;
      const bool uses = std::ranges::any_of(inst.operands, [&](ValueId operand) { return touches(operand); });
      for (InstId around = id; uses && around; around = analyses.nesting.parent(around)) {
        holds_use_[around.index] = true;
      }
    });
  }

  bool may_read_unset() {
    const std::int64_t bytes =
        is_dynamic(module_, allocation_) ? kMaxDynamicBytes : module_.allocations[allocation_].bytes;
    visit_region(Function::kBody,
                 {values_.everyone(), std::vector((bytes + piece_bytes_ - 1) / piece_bytes_, kNobody)}, true);
    return is_hopeless();
  }

 private:
  bool is_hopeless() const { return unproved_ || work_ > kMaxWork; }

  bool touches(ValueId pointer) const {
    return std::ranges::any_of(analyses_.origins.of(pointer).allocations,
                               [&](std::uint32_t other) { return is_same(module_, other, allocation_); });
  }

  /// The first byte that each thread accesses, if that is known.
  Column places_of(const Inst& access) {
    Column places(threads_, access.access.displacement);
    const auto advance = [&](ValueId distance, Word scale) {
      const Column& column = values_.of(distance);
      places.resize(column.empty() ? 0 : places.size());
      for (std::size_t thread = 0; thread < places.size(); ++thread) {
        places[thread] += at(column, thread) * scale;
      }
    };
    advance(access.operands[1], access.access.scale);
    ValueId pointer = access.operands[0];
    while (const Inst* moved = kernel_.defined_by(pointer, Op::PtrAdd)) {
      advance(moved->operands[1], 1);
      pointer = moved->operands[0];
    }
    work_ += std::ssize(places);
    return kernel_.defined_by(pointer, Op::Address) != nullptr ? places : Column();
  }

  void visit_access(const Inst& inst, Path& path) {
    const Column places = places_of(inst);
    const bool reads = has(inst.op, Effect::Reads);
    const auto count = static_cast<std::size_t>(bytes_moved(kernel_, inst) / piece_bytes_);
    unproved_ = unproved_ || (reads && places.empty());
    for (std::size_t thread = 0; thread < places.size(); ++thread) {
      const std::size_t first = places[thread] / piece_bytes_;
      const bool is_followed = places[thread] % piece_bytes_ == 0 && first < path.pieces.size() &&
                               first + count <= path.pieces.size();
      for (std::size_t piece = first; path.present[thread] && piece - first < count; ++piece) {
        if (reads) {
          unproved_ = unproved_ || !is_followed || !path.shows(piece, static_cast<Witness>(thread));
        } else if (is_followed && path.pieces[piece] == kNobody) {
          path.pieces[piece] = static_cast<Witness>(thread);
        }
      }
    }
  }

  void visit_plain(const Inst& inst, Path& path) {
    for (std::size_t i = 0; i < inst.operands.size() && inst.op != Op::PtrAdd && inst.op != Op::Select; ++i) {
      if (touches(inst.operands[i])) {
        unproved_ = unproved_ || i != 0 || info(inst.op).shape != Shape::Memory;
        if (!unproved_) {
          visit_access(inst, path);
        }
      }
    }
  }

  void publish(Path& path) {
    std::ranges::replace_if(path.pieces, [](Witness witness) { return witness >= 0; }, kEveryone);
    path.is_full = !is_dynamic(module_, allocation_) && std::ranges::count(path.pieces, kNobody) == 0;
    work_ += std::ssize(path.pieces) / 16;
  }

  /// `together`: if one thread of the block gets here, all do.
  void visit_region(RegionId region, Path path, bool together) {
    for (const InstId id : kernel_[region].insts) {
      const Inst& inst = kernel_[id];
      if (path.present.none() || is_hopeless()) {
        return;
      }
      ++work_;
      if (inst.target) {
        work_ += std::ssize(path.pieces) / 16;
        (inst.op == Op::Break ? broken_ : continued_)[inst.target].join(std::move(path));
        return;
      }
      if (!inst.regions.empty()) {
        together = visit_construct(id, path, together);
      } else if (path.is_full) {
        continue;
      } else if (together &&
                 (inst.op == Op::Barrier || inst.op == Op::BarrierReduce || inst.op == Op::GridBarrier)) {
        publish(path);
      } else {
        visit_plain(inst, path);
        together = together && !analyses_.may_end_thread(inst);
      }
    }
  }

  /// Returns whether the threads are together after it.
  bool visit_construct(InstId id, Path& path, bool together) {
    const Inst& inst = kernel_[id];
    const Contents& contents = analyses_.nesting[id];
    const bool parts = analyses_.dependence.control(id) != 0;
    const auto ends = [&](const Inst& inner) { return analyses_.may_end_thread(inner); };
    const bool fails = ends(inst) || std::ranges::any_of(inst.regions, [&](RegionId region) {
                         return kernel_.contains(region, ends);
                       });
    const bool stays_together = together && !fails && !(parts && contents.escapes);
    if (!contents.escapes && (path.is_full || (!holds_use_[id.index] && !contents.converges))) {
      return stays_together;
    }
    broken_[id] = {};
    if (inst.op == Op::Scope) {
      visit_region(inst.regions[0], std::move(path), together);
    } else if (inst.op == Op::If) {
      visit_arms(inst, path, together && !parts);
    } else {
      visit_loop(id, std::move(path), together && !parts && !fails);
    }
    path = std::move(broken_[id]);
    return stays_together;
  }

  void visit_arms(const Inst& branch, const Path& path, bool together) {
    const Column condition = values_.of(branch.operands[0]);
    for (int arm = 0; arm < 2; ++arm) {
      Path taken = path;
      for (std::size_t thread = 0; thread < threads_ && !condition.empty(); ++thread) {
        taken.present[thread] = path.present[thread] && (at(condition, thread) != 0) == (arm == 0);
      }
      visit_region(branch.regions[arm], std::move(taken), together);
    }
  }

  /// How often a loop goes round in each thread, if that is known and not often.
  Column trips_of(const Inst& loop) {
    Column trips(loop.op == Op::For ? threads_ : 0);
    std::array<Column, 3> bounds;
    for (std::size_t i = 0; i < bounds.size() && !trips.empty(); ++i) {
      bounds[i] = values_.of(loop.operands[i]);
      trips.resize(bounds[i].empty() ? 0 : threads_);
    }
    for (std::size_t thread = 0; thread < trips.size(); ++thread) {
      const auto bound = [&](std::size_t i) {
        return Interval::point(number_of(Type::I64, at(bounds[i], thread)));
      };
      const Wide count = max_trips(bound(0), bound(1), bound(2));
      if (count > kMaxTrips) {
        return {};
      }
      trips[thread] = static_cast<Word>(count);
    }
    return trips;
  }

  /// What is written stays written, so one visit with no counter speaks for every iteration of any loop.
  void visit_loop(InstId id, Path path, bool together) {
    const Inst& loop = kernel_[id];
    const Column trips = path.is_full || !holds_use_[id.index] ? Column() : trips_of(loop);
    if (trips.empty()) {
      if (loop.op == Op::For) {
        values_.bind(counter_of(kernel_, loop), {});
        broken_[id].join(path);
      }
      visit_region(loop.regions[0], std::move(path), together);
      return;
    }
    const Column start = values_.of(loop.operands[0]);
    const Column step = values_.of(loop.operands[2]);
    for (Word trip = 0; path.present.any(); ++trip) {
      Path ended = path;
      Column counter(std::max(start.size(), step.size()));
      for (std::size_t thread = 0; thread < threads_; ++thread) {
        (trip < trips[thread] ? ended : path).present[thread] = false;
        counter[thread % counter.size()] = at(start, thread) + trip * at(step, thread);
      }
      broken_[id].join(std::move(ended));
      values_.bind(counter_of(kernel_, loop), std::move(counter));
      continued_[id] = {};
      visit_region(loop.regions[0], std::move(path), together);
      path = std::move(continued_[id]);
    }
  }

  const Module& module_;
  const Function& kernel_;
  const Analyses& analyses_;
  std::uint32_t allocation_;
  std::size_t threads_;
  std::int64_t work_ = 0;
  BlockValues values_;
  std::vector<bool> holds_use_ = std::vector<bool>(kernel_.insts.size());
  std::int64_t piece_bytes_ = 8;
  std::map<InstId, Path> broken_;
  std::map<InstId, Path> continued_;
  bool unproved_ = false;
};

}  // namespace

std::vector<std::uint32_t> find_unset_shared_reads(const Module& module, const Layout& layout) {
  std::map<std::uint32_t, bool> named_by_helper;
  for (const Function& function : module.functions) {
    function.walk(Function::kBody, [&](InstId, const Inst& inst) {
      if (inst.op == Op::Address && !module.allocations[inst.attribute].filled &&
          (module.allocations[inst.attribute].space == Space::Shared || is_dynamic(module, inst.attribute))) {
        std::uint32_t first = 0;
        while (!is_same(module, first, inst.attribute)) {
          ++first;
        }
        named_by_helper[first] |= &function != &module.kernel();
      }
    });
  }
  if (named_by_helper.empty()) {
    return {};
  }
  const Analyses analyses(module);
  const std::optional<Dim3> block = layout.overshoots == std::array<bool, 3>{} ? layout.block : std::nullopt;
  std::vector<std::uint32_t> unset;
  for (const auto& [allocation, in_helper] : named_by_helper) {
    if (in_helper || !block || BlockWalk(module, analyses, *block, allocation).may_read_unset()) {
      unset.push_back(allocation);
    }
  }
  return unset;
}

}  // namespace cudapy::ir
