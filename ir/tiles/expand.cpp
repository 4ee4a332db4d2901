#include "ir/tiles/expand.h"

#include <algorithm>
#include <functional>
#include <set>

#include "ir/analysis/alignment.h"
#include "ir/analysis/flow.h"
#include "ir/facts.h"
#include "ir/rewrite/rewriter.h"
#include "ir/rewrite/threads.h"
#include "ir/tiles/fetches.h"
#include "ir/tiles/products.h"
#include "ir/tiles/rings.h"

namespace cudapy::ir {
namespace {

using namespace tiles;  // NOLINT(google-build-using-namespace)

class Expander : public Rewriter {
 public:
  Expander(Module& module, const Target& target, Remarks& remarks)
      : Rewriter(module, 0),
        allocations_(module.allocations),
        target_(target),
        remarks_(remarks),
        origins_(module),
        alignments_(module),
        rings_(has_async_copies(target) ? plan_rings(module, origins_, target, remarks) : Rings()) {
    if (!rings_.loops.empty()) {
      allocations_[rings_.arena].bytes = rings_.end;
    }
    int& cap = module.options.max_registers;
    cap = cap == 0 ? rings_.occupancy.max_registers : cap;
    source().walk(Function::kBody, [&](InstId, const Inst& inst) { survey(inst); });
    // With no facts about the block, the assembler would leave room for the largest.
    if (cap == 0 && !module.schedule.block) {
      cap = static_cast<int>(std::min(kRegistersPerThread, kRegistersPerProcessor / threads_));
    }
  }

 private:
  void survey(const Inst& inst) {
    if (inst.op == Op::Product) {
      uses_groups_ = uses_groups_ || engine_of(inst) == Engine::Groups;
      threads_ = Product::of(source(), inst.operands, inst.results.size()).threads;
      return;
    }
    std::ranges::for_each(inst.operands, [&](ValueId operand) { turned_.erase(operand); });
    if (inst.op == Op::Fetch) {
      const Fetch fetch = Fetch::of(source(), inst.operands);
      const Matrix& matrix = fetch.source;
      threads_ = fetch.threads;
      if (!fetch.panels.is_plain() && source().constant(matrix.line_stride) == kElementBytes &&
          source().constant(matrix.place_stride) != kElementBytes) {
        turned_.insert(inst.result());
      }
    }
  }

  Engine engine_of(const Inst& inst) const {
    return engine_for(Product::of(source(), inst.operands, inst.results.size()), inst.attribute_as<Type>(),
                      target_);
  }

  bool overlaps() const { return ring_ != nullptr && !ring_->overlapped.empty(); }
  Small thread() { return {out(), place_in_block(out(), module().schedule).own}; }
  ValueId advance(ValueId pointer, ValueId bytes) {
    return out().value(Op::PtrAdd, Type::Ptr, {pointer, bytes});
  }

  // The assembler keeps descriptors in a warp's own registers only if it can see that the lanes agree.
  void rewrite_body() override {
    warp_ = thread() / kWarpSize;
    if (uses_groups_) {
      const ValueId own = out().convert(warp_, Type::I32);
      warp_ = out().convert(
          shuffle(out(), ShuffleMode::Index, out().integer(-1, Type::U32), own, out().integer(0)), Type::I64);
    }
    Rewriter::rewrite_body();
  }

  void rewrite(InstId id) override {
    const Inst& inst = source()[id];
    if (const auto ring = rings_.loops.find(id); ring != rings_.loops.end()) {
      write_ring(id, ring->second);
    } else if (inst.op == Op::Fetch) {
      write_fetch(id);
    } else if (inst.op == Op::Product) {
      write_product(inst);
    } else if (inst.op == Op::Check && overlaps()) {
      write_check_under_product(inst);
    } else if (inst.op == Op::Barrier || inst.op == Op::BarrierReduce || inst.op == Op::GridBarrier) {
      if (inst.op != Op::Barrier || ring_ == nullptr || !ring_->only_reads) {
        await_copies();
        publish();
        copy(id, inst);
      }
    } else if (!inst.regions.empty() && !nesting()[id].converges && !nesting()[id].escapes) {
      const bool were_pending = std::exchange(has_pending_copies_, false);
      copy(id, inst);
      has_pending_copies_ = were_pending;
    } else {
      if (has(inst.op, Effect::Steers)) {
        await_copies();
      }
      copy(id, inst);
    }
  }

  /// Copies outside a ring stay in flight up to the next barrier, or a branch that may lead to one.
  void await_copies() {
    if (std::exchange(has_pending_copies_, false)) {
      out().effect(Op::AwaitCopies, {}, 0);
    }
  }

  void publish() {
    if (uses_groups_) {
      out().effect(Op::Publish);
    }
  }

  void meet() {
    publish();
    out().effect(Op::Barrier);
  }

  void fetch_into(ValueId buffer, const Inst& inst) {
    const auto oriented = [&](Fetch fetch) {
      if (turned_.contains(inst.result())) {
        std::swap(fetch.source.line_stride, fetch.source.place_stride);
        std::swap(fetch.source.lines, fetch.source.length);
        std::swap(fetch.panels.lines, fetch.panels.length);
      }
      return fetch;
    };
    const Matrix old = oriented(Fetch::of(source(), inst.operands)).source;
    const std::int64_t alignment =
        std::min({alignments_.of(old.pointer), alignments_.of(old.offset), alignments_.of(old.line_stride)});
    emit_fetch(out(), target_, thread(), oriented(Fetch::of(made(), map(inst.operands))),
               {inst.attribute_as<Type>(), is_global(origins_, old.pointer), alignment >= kVectorBytes},
               buffer);
  }

  void write_fetch(InstId id) {
    const Inst& inst = source()[id];
    if (ring_ != nullptr && ring_->starts.contains(id)) {
      bind(inst.result(), advance(slot_, out().integer(ring_->starts.at(id))));
      return;
    }
    bind(inst.result(), advance(map(inst.operands[0]), map(inst.operands[1])));
    fetch_into(map(inst.result()), inst);
    if (has_async_copies(target_)) {
      out().effect(Op::CommitCopies);
      has_pending_copies_ = true;
    }
  }

  void write_product(const Inst& inst) {
    const Product old = Product::of(source(), inst.operands, inst.results.size());
    Product product = Product::of(made(), map(inst.operands), inst.results.size());
    const auto orient = [&](Factor& factor, const Factor& model) {
      if (turned_.contains(model.pointer)) {
        factor = {factor.pointer, {factor.panels.length, factor.panels.lines}, !factor.is_turned};
      }
    };
    orient(product.right, old.right);
    if (product.left) {
      orient(*product.left, *old.left);
    }
    const Engine engine = engine_of(inst);
    if (target_.is_gpu()) {
      constexpr std::string_view kNotes[] = {
          "this GPU's tensor cores cannot take bfloat16",
          "the product runs on tensor cores, a warp at a time (mma.sync)",
          "the product runs on tensor cores, four warps at a time (wgmma)"};
      remarks_.push_back({inst.location, std::string(kNotes[static_cast<int>(engine)])});
    }
    Values sums = emit_product(out(), allocations_, engine, thread(), {out(), warp_}, product,
                               inst.attribute_as<Type>());
    if (&inst == fetches_under_) {
      fetch_next_();
    }
    if (engine == Engine::Groups) {
      // A product may take several instructions, and all but the last of this one must have ended.
      sums = await_products(sums, overlaps() ? 1 : 0);
    }
    bind(inst.results, sums);
  }

  Values await_products(const Values& sums, std::int64_t left) {
    const Inst inst{.op = Op::AwaitProducts, .attribute = left, .operands = sums};
    const InstId id = out().append(inst, std::vector(sums.size(), Type::F32));
    return made()[id].results;
  }

  /// A thread must not end while tensor cores write its registers.
  void write_check_under_product(const Inst& check) {
    const Values operands = map(check.operands);
    out().when(out().unary(Op::Not, operands[0]), [&] {
      await_products({}, 0);
      out().effect(Op::Fail, {operands.begin() + 1, operands.end()}, check.attribute);
    });
  }

  // Rings.

  ValueId slot_at(const Ring& ring, Small stage) {
    return advance(out().value(Op::Address, Type::Ptr, {}, rings_.arena),
                   stage * ring.slot_bytes + rings_.start);
  }

  /// Goes on only if `condition` holds.
  void require(ValueId condition, InstId scope) {
    if (made().constant(condition) != Word{1}) {
      out().when(out().unary(Op::Not, condition), [&] { out().break_to(scope); });
    }
  }

  /// How far the loop has to go is more than `distance`.
  ValueId goes_beyond(const Inst& loop, ValueId counter, ValueId distance) {
    const bool falls = static_cast<std::int64_t>(made().constant(map(loop.operands[2])).value_or(0)) < 0;
    const ValueId rest = out().binary(Op::Sub, map(loop.operands[1]), counter);
    return falls ? out().binary(Op::Lt, rest, distance) : out().binary(Op::Lt, distance, rest);
  }

  /// Starts the fetches of the iteration that is `lead` after that of `counter`, if there is one. Either way
  /// it makes one group of copies.
  void fetch_ahead(const Inst& loop, const Ring& ring, ValueId counter, ValueId lead, ValueId slot) {
    const Hints small{.narrow = loop.hints.narrow && loop.hints.natural};
    const ValueId distance = out().binary(Op::Mul, lead, map(loop.operands[2]));
    Values rebound{counter_of(source(), loop)};
    for (const InstId id : ring.early) {
      rebound.insert(rebound.end(), source()[id].results.begin(), source()[id].results.end());
    }
    const Values own = map(rebound);
    const InstId scope = out().open_scope();
    out().fill(out().region_of(scope), [&] {
      require(goes_beyond(loop, counter, distance), scope);
      bind(counter_of(source(), loop), out().hinted(Op::Add, counter, distance, small));
      for (const InstId id : ring.early) {
        run_early(id, ring, slot, scope);
      }
      out().break_to(scope);
    });
    bind(rebound, own);
    out().set_location(loop.location);
    out().effect(Op::CommitCopies);
  }

  void run_early(InstId id, const Ring& ring, ValueId slot, InstId scope) {
    Inst inst = source()[id];
    out().set_location(inst.location);
    if (inst.op == Op::Check) {
      require(map(inst.operands[0]), scope);
    } else if (inst.op == Op::Fetch) {
      fetch_into(advance(slot, out().integer(ring.starts.at(id))), inst);
    } else {
      if (may_fail(inst)) {
        const ValueId index = map(inst.operands[0]);
        const ValueId extent = map(inst.operands[1]);
        require(out().binary(Op::Lt, index, extent), scope);
        require(out().binary(Op::Le, out().unary(Op::Neg, extent), index), scope);
        inst.attribute = kNoSite;
      }
      copy(id, inst);
    }
  }

  // An iteration waits for its own copies, and then the barrier shows that all threads have theirs, and that
  // all have left the slot that is filled next. That is the last iteration's, or if its product goes on, the
  // one before.
  void write_ring(InstId id, const Ring& ring) {
    const Inst& loop = source()[id];
    const std::int64_t lead = rings_.occupancy.stages - (ring.overlapped.empty() ? 1 : 2);
    const ValueId zero = out().integer(0);
    meet();
    out().repeat(zero, out().integer(lead), out().integer(1), [&](ValueId stage) {
      fetch_ahead(loop, ring, map(loop.operands[0]), stage, slot_at(ring, {out(), stage}));
    });
    has_pending_copies_ = false;

    Values initial = map(initial_values(loop));
    initial.push_back(zero);
    const InstId fresh =
        out().open_for(map(loop.operands[0]), map(loop.operands[1]), map(loop.operands[2]), initial);
    const Values params = made()[out().region_of(fresh)].params;
    const Values& old_params = source()[loop.regions[0]].params;
    made()[fresh].hints = loop.hints;
    for (std::size_t i = 0; i < params.size(); ++i) {
      made()[params[i]].narrow = i == old_params.size() || source()[old_params[i]].narrow;
    }
    out().fill(out().region_of(fresh), [&] {
      const Small stage(out(), params.back());
      const auto later = [&](std::int64_t count) -> Small {
        return {out(),
                out().select(stage < rings_.occupancy.stages - count, stage + count,
                             out().hinted(Op::Sub, stage, out().integer(rings_.occupancy.stages - count),
                                          {.narrow = true}))};
      };
      out().effect(Op::AwaitCopies, {}, lead - 1);
      meet();
      fetch_next_ = [&] {
        fetch_ahead(loop, ring, params[0], out().integer(lead), slot_at(ring, later(lead)));
      };
      fetches_under_ = first_group_product(loop, ring);
      if (fetches_under_ == nullptr) {
        fetch_next_();
      }
      bind(old_params, params);
      ring_ = &ring;
      slot_ = slot_at(ring, stage);
      Values carried = copy_iteration(id);
      ring_ = nullptr;
      if (!out().closed()) {
        await_copies();
        await_last_product(loop, ring, params[0]);
        carried.push_back(later(1));
        out().continue_to(fresh, carried);
      }
    });
    bind(loop.results, Values(made()[fresh].results));
    finish_ring(loop, ring);
  }

  /// The product, if any, that has started before an iteration starts its copies, and hides their cost.
  const Inst* first_group_product(const Inst& loop, const Ring& ring) const {
    for (const InstId id : source()[loop.regions[0]].insts) {
      if (const Inst& inst = source()[id]; inst.op == Op::Product) {
        return ring.only_reads && ring.overlapped.empty() && engine_of(inst) == Engine::Groups ? &inst
                                                                                               : nullptr;
      }
    }
    return nullptr;
  }

  // The wait after the loop is not enough. Where the sums may also be the zeros of a loop that never ran,
  // NVIDIA's assembler moves their first use to the loop's exit, which is before that wait.
  void await_last_product(const Inst& loop, const Ring& ring, ValueId counter) {
    if (!ring.overlapped.empty()) {
      out().when(out().unary(Op::Not, goes_beyond(loop, counter, map(loop.operands[2]))),
                 [&] { await_products({}, 0); });
    }
  }

  void finish_ring(const Inst& loop, const Ring& ring) {
    for (const InstId product : ring.overlapped) {
      const Values& next = source().exit_of(loop.regions[0]).operands;
      Values sums;
      for (const ValueId sum : source()[product].results) {
        sums.push_back(loop.results[std::ranges::find(next, sum) - next.begin()]);
      }
      bind(sums, await_products(map(sums), 0));
    }
    out().effect(Op::AwaitCopies, {}, 0);
    meet();
  }

  std::vector<Allocation>& allocations_;
  const Target& target_;
  Remarks& remarks_;
  OriginTable origins_;
  Alignments alignments_;
  Rings rings_;
  bool uses_groups_ = false;
  std::int64_t threads_ = 1;
  /// The fetches whose matrices are contiguous down their columns, and that only products read.
  std::set<ValueId> turned_;

  ValueId warp_;
  bool has_pending_copies_ = false;
  const Ring* ring_ = nullptr;  ///< Of the loop whose body is being written.
  ValueId slot_;
  std::function<void()> fetch_next_;
  const Inst* fetches_under_ = nullptr;
};

}  // namespace

bool has_panels(const Module& module) {
  return module.kernel().contains(
      Function::kBody, [](const Inst& inst) { return inst.op == Op::Fetch || inst.op == Op::Product; });
}

void expand_tiles(Module& module, const Target& target, Remarks& remarks) {
  module.kernel() = Expander(module, target, remarks).run();
}

}  // namespace cudapy::ir
