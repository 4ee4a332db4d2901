#include "ir/pipeline.h"

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <span>
#include <string>

#include "ir/analysis/coverage.h"
#include "ir/analysis/obstacles.h"
#include "ir/derive/marks.h"
#include "ir/diagnostic.h"
#include "ir/passes/apply_facts.h"
#include "ir/passes/atomics/combine.h"
#include "ir/passes/atomics/match.h"
#include "ir/passes/atomics/merge.h"
#include "ir/passes/atomics/neighbours.h"
#include "ir/passes/batch_exits.h"
#include "ir/passes/clear_locals.h"
#include "ir/passes/clear_shared.h"
#include "ir/passes/count_loops.h"
#include "ir/passes/divide.h"
#include "ir/passes/flatten_exits.h"
#include "ir/passes/guard.h"
#include "ir/passes/hoist.h"
#include "ir/passes/join_checks.h"
#include "ir/passes/keep_elements.h"
#include "ir/passes/limit_registers.h"
#include "ir/passes/merge_accesses.h"
#include "ir/passes/merge_stores.h"
#include "ir/passes/narrow_floats.h"
#include "ir/passes/place_shared.h"
#include "ir/passes/poll.h"
#include "ir/passes/promote_locals.h"
#include "ir/passes/prune.h"
#include "ir/passes/rebase_loops.h"
#include "ir/passes/refill_lanes.h"
#include "ir/passes/saturate_counts.h"
#include "ir/passes/simplify.h"
#include "ir/passes/split_conditions.h"
#include "ir/passes/split_loops.h"
#include "ir/passes/spread_banks.h"
#include "ir/passes/spread_loops.h"
#include "ir/passes/stage_rows.h"
#include "ir/passes/test_indices.h"
#include "ir/passes/try_threads.h"
#include "ir/passes/turn_grid.h"
#include "ir/passes/unroll.h"
#include "ir/passes/widen/coarsen.h"
#include "ir/passes/widen/widen.h"
#include "ir/tiles/expand.h"
#include "ir/verify.h"

namespace cudapy::ir {
namespace {

struct Job {
  const Module& input;
  Module& module;
  Specialization& result;
  const Target& target;
  Facts& facts;  ///< This and the sample describe the threads as the code now has them.
  Sample& sample;
  const PassObserver& observer;
  std::string_view owner;   ///< The pass that these passes are a part of, if any.
  std::int64_t copies = 1;  ///< How many times the code will be multiplied.
};

struct Pass {
  std::string_view name;
  bool (*applies)(const Job&);
  void (*run)(const Job&);
};

void run_passes(std::span<const Pass> passes, const Job& job);

bool always(const Job& /*job*/) { return true; }
bool on_gpu(const Job& job) { return job.target.is_gpu(); }
bool not_sanitized(const Job& job) { return !job.target.sanitize; }
bool hides_memory(const Job& job) { return not_sanitized(job) && job.module.options.checks; }
bool is_marked(const Job& job) { return has_marks(job.module); }
bool had_panels(const Job& job) { return has_panels(job.input); }
bool on_cpu(const Job& job) { return !job.target.is_gpu(); }
bool fills_vectors(const Job& job) { return job.facts.layout.simd; }
bool is_turned(const Job& job) { return job.facts.layout.is_turned; }
bool not_widened(const Job& job) { return job.module.schedule.widening == Dim3(); }
bool tuned_for_gpu(const Job& job) { return on_gpu(job) && job.facts.layout.tuned; }
bool tuned_one_to_one(const Job& job) { return tuned_for_gpu(job) && not_widened(job); }
bool tuned_with_locals(const Job& job) { return tuned_for_gpu(job) && has_small_locals(job.module); }
bool tuned_from_locals(const Job& job) { return tuned_for_gpu(job) && has_small_locals(job.input); }
bool may_promote(const Job& job) {
  return job.facts.layout.tuned && not_sanitized(job) && has_small_locals(job.module);
}
bool tuned_freely(const Job& job) { return tuned_for_gpu(job) && job.facts.layout.free; }
bool tuned_with_checks(const Job& job) { return tuned_for_gpu(job) && job.module.options.checks; }
bool tuned_in_blocks(const Job& job) { return tuned_for_gpu(job) && !job.facts.layout.free; }
bool is_one_row(const Job& job) {
  return tuned_freely(job) && not_widened(job) &&
         job.facts.layout.overshoots == std::array{true, false, false};
}
bool keeps_grid(const Job& job) {
  return tuned_one_to_one(job) && !(job.facts.layout.free && job.module.schedule.block);
}
bool may_merge_stores(const Job& job) {
  return tuned_one_to_one(job) || (fills_vectors(job) && not_sanitized(job));
}
bool has_lanes(const Job& job) { return on_gpu(job) && job.result.obstacle_to_widening.empty(); }
bool may_widen(const Job& job) { return has_lanes(job) && job.facts.layout.free; }
bool may_coarsen(const Job& job) { return has_lanes(job) && !job.facts.layout.free; }

void run_simplify(const Job& job) { simplify(job.module); }
void run_unroll(const Job& job) { unroll_constant_loops(job.module); }
void run_split(const Job& job) { split_loops(job.module, job.sample, job.copies, job.result.remarks); }
void prune_prepared(const Job& job) { prune(job.module, UnusedLoads::Keep); }
void prune_variant(const Job& job) {
  prune(job.module, job.target.sanitize ? UnusedLoads::Keep : UnusedLoads::Remove);
}

void run_promote(const Job& job) {
  promote_locals(job.module, on_gpu(job) ? VaryingIndices::Select : VaryingIndices::Decline,
                 job.result.remarks);
  prune(job.module);
}

void run_keep(const Job& job) { keep_elements(job.module, job.result.remarks); }
void run_merge_stores(const Job& job) { merge_stores(job.module, job.result.remarks); }

void run_spread(const Job& job) {
  job.result.sizing.threads = spread_loops(job.module, job.input, job.facts.layout, job.sample,
                                           job.target.processors, job.result.remarks);
}

void run_combine(const Job& job) {
  job.result.sizing.most_blocks =
      combine_atomics(job.module, job.facts.layout, job.sample, job.target.processors, job.result.remarks);
}

constexpr Pass kPreparation[] = {
    {"erase-marks", is_marked, [](const Job& job) { erase_marks(job.module); }},
    {"simplify", always, run_simplify},
    {"prune", always, prune_prepared},
    {"split-conditions", always, [](const Job& job) { split_conditions(job.module); }},
    {"canonicalize", always, [](const Job& job) { canonicalize(job.module); }},
    {"prune", always, prune_prepared},
    {"count-loops", always, [](const Job& job) { count_loops(job.module); }},
    {"prune", always, prune_prepared},
    {"narrow-floats", always, [](const Job& job) { narrow_floats(job.module); }},
    {"simplify", always, run_simplify},
};

// `widen` and `coarsen` run these on the code for their lanes, before and after they choose how many.
constexpr Pass kBeforeLanes[] = {
    {"simplify", always, run_simplify},
    {"prune", always, prune_variant},
    {"rebase-loops", always, [](const Job& job) { rebase_loops(job.module); }},
    {"unroll", always, run_unroll},
    {"prune", always, prune_variant},
    {"keep-elements", always, run_keep},
    {"promote-locals", may_promote, run_promote},
    {"merge-stores", always, run_merge_stores},
    {"prune", always, prune_variant},
};
constexpr Pass kAfterLanes[] = {
    {"split-loops", always, run_split},
    {"prune", always, prune_variant},
};

Stages stages_of(const Job& job, std::string_view owner) {
  const auto run = [&job, owner](std::span<const Pass> passes, Module& module, std::int64_t copies) {
    run_passes(passes, {job.input, module, job.result, job.target, job.facts, job.sample, job.observer, owner,
                        copies});
  };
  return {[run](Module& module) { run(kBeforeLanes, module, 1); },
          [run](Module& module, std::int64_t lanes) { run(kAfterLanes, module, lanes); }};
}

constexpr Pass kSpecialization[] = {
    {"apply-facts", always, [](const Job& job) { apply_facts(job.module, job.facts); }},
    {"prune", always, prune_variant},
    {"expand-tiles", had_panels,
     [](const Job& job) { expand_tiles(job.module, job.target, job.result.remarks); }},
    {"prune", had_panels, prune_variant},
    {"spread-loops", tuned_freely, run_spread},
    {"unroll", tuned_with_locals, run_unroll},
    {"prune", tuned_with_locals, prune_variant},
    {"store-at-exits", tuned_with_locals, [](const Job& job) { store_at_exits(job.module); }},
    {"promote-locals", may_promote, run_promote},
    {"flatten-exits", tuned_from_locals, [](const Job& job) { flatten_exits(job.module); }},
    {"clear-locals", not_sanitized,
     [](const Job& job) { clear_locals(job.module, job.input, job.result.remarks); }},
    {"place-shared", on_gpu,
     [](const Job& job) { job.result.added_shared_bytes = place_shared(job.module); }},
    {"find-unset-shared", hides_memory,
     [](const Job& job) {
       job.result.zeroed_shared = find_unset_shared_reads(job.module, job.facts.layout);
     }},
    {"simd", fills_vectors, [](const Job& job) { job.module.schedule.simd = true; }},
    {"find-obstacle", on_gpu,
     [](const Job& job) {
       job.result.obstacle_to_widening = obstacle_to_widening(find_traits(job.module), job.facts.layout);
     }},
    {"widen", may_widen,
     [](const Job& job) {
       widen(job.module, job.facts.layout, job.sample, job.target.processors, stages_of(job, "widen"));
     }},
    {"coarsen", may_coarsen,
     [](const Job& job) { coarsen_blocks(job.module, job.facts.layout, stages_of(job, "coarsen")); }},
    {"stage-rows", is_one_row,
     [](const Job& job) { stage_rows(job.module, job.sample, job.result.remarks); }},
    {"unroll", tuned_one_to_one, run_unroll},
    {"try-threads", tuned_in_blocks, [](const Job& job) { try_threads(job.module, job.result.remarks); }},
    {"prune", tuned_one_to_one, prune_variant},
    {"keep-elements", tuned_one_to_one, run_keep},
    {"promote-locals", may_promote, run_promote},
    {"merge-stores", may_merge_stores, run_merge_stores},
    {"prune", tuned_one_to_one, prune_variant},
    {"refill-lanes", is_one_row,
     [](const Job& job) { refill_lanes(job.module, job.facts.layout, job.result.remarks); }},
    {"limit-registers", keeps_grid,
     [](const Job& job) { limit_registers(job.module, job.sample, job.target, job.result.remarks); }},
    {"split-loops", tuned_one_to_one, run_split},
    {"test-indices", tuned_one_to_one, [](const Job& job) { test_indices(job.module, job.result.remarks); }},
    {"prune", tuned_for_gpu, prune_variant},
    {"merge-accesses", tuned_for_gpu, [](const Job& job) { merge_accesses(job.module); }},
    {"spread-banks", tuned_in_blocks, [](const Job& job) { spread_banks(job.module, job.result.remarks); }},
    {"divide", on_gpu, [](const Job& job) { divide_by_multiplying(job.module); }},
    {"batch-exits", tuned_one_to_one, [](const Job& job) { batch_exits(job.module); }},
    {"saturate-counts", tuned_one_to_one, [](const Job& job) { saturate_counts(job.module); }},
    {"guard", not_widened, [](const Job& job) { guard_threads(job.module, job.facts.layout); }},
    {"merge-atomics", tuned_for_gpu, [](const Job& job) { merge_atomics(job.module); }},
    {"pass-to-neighbours", tuned_freely,
     [](const Job& job) { pass_to_neighbours(job.module, job.sample, job.target.processors); }},
    {"match-atomics", tuned_for_gpu,
     [](const Job& job) {
       match_atomics(job.module, job.sample, job.target.processors, job.result.remarks);
     }},
    {"combine-atomics", tuned_for_gpu, run_combine},
    {"promote-locals", may_promote, run_promote},
    {"join-checks", tuned_with_checks, [](const Job& job) { join_checks(job.module); }},
    {"poll", always, [](const Job& job) { add_polls(job.module); }},
    {"clear-shared", always,
     [](const Job& job) {
       clear_shared(job.module, job.result.zeroed_shared, job.target, job.result.remarks);
     }},
    {"turn-grid", is_turned, [](const Job& job) { turn_grid(job.module); }},
    {"hoist", on_gpu, [](const Job& job) { job.result.prologue = hoist_invariants(job.module); }},
    {"keep-params", on_cpu, [](const Job& job) { job.result.prologue = identity_prologue(job.module); }},
};

/// In `kSpecialization`, every row of the first name comes before every row of the second.
struct Order {
  std::string_view earlier;
  std::string_view later;
};

constexpr Order kOrders[] = {
    // Proofs name the instructions of the prepared module, and the thread counts are parameters only
    // afterwards.
    {"apply-facts", "prune"},
    {"apply-facts", "widen"},
    {"apply-facts", "coarsen"},
    {"apply-facts", "guard"},
    // Strides decide how tiles are fetched, and a ring is more shared memory.
    {"apply-facts", "expand-tiles"},
    {"expand-tiles", "place-shared"},
    {"expand-tiles", "clear-locals"},
    // A `renew` shows that a local array carries nothing between iterations. Widening cannot copy one.
    {"spread-loops", "clear-locals"},
    {"spread-loops", "find-obstacle"},
    {"store-at-exits", "promote-locals"},
    {"clear-locals", "find-obstacle"},
    {"find-obstacle", "widen"},
    {"find-obstacle", "coarsen"},
    // The lanes' accesses are joined, by the alignments that shared arrays were given.
    {"widen", "merge-accesses"},
    {"coarsen", "merge-accesses"},
    {"place-shared", "merge-accesses"},
    // A shared array is shuffled in pieces as wide as its widest access.
    {"merge-accesses", "spread-banks"},
    // Tiles are judged where they will lie, before tuning hides their loops. Every thread of the final block
    // clears.
    {"place-shared", "find-unset-shared"},
    {"find-unset-shared", "split-loops"},
    {"find-unset-shared", "coarsen"},
    {"guard", "clear-shared"},
    {"coarsen", "clear-shared"},
    // Every thread of a block must come to its end, and none may have seen the others before.
    {"guard", "combine-atomics"},
    {"widen", "combine-atomics"},
    {"merge-atomics", "pass-to-neighbours"},
    {"merge-atomics", "match-atomics"},
    {"match-atomics", "combine-atomics"},
    {"refill-lanes", "guard"},
    {"keep-elements", "refill-lanes"},
    {"stage-rows", "split-loops"},
    // The host computes the reciprocals, and the thread counts are the last parameters only until then.
    {"divide", "hoist"},
    {"combine-atomics", "hoist"},
    {"guard", "hoist"},
    // These add the last uses of a thread's place.
    {"guard", "turn-grid"},
    {"combine-atomics", "turn-grid"},
    {"clear-shared", "turn-grid"},
};

constexpr bool is_kept(const Order& order) {
  const auto* first_later = std::ranges::find(kSpecialization, order.later, &Pass::name);
  const auto* end = std::end(kSpecialization);
  return first_later != end &&
         std::ranges::count(std::begin(kSpecialization), first_later, order.earlier, &Pass::name) > 0 &&
         std::ranges::count(first_later, end, order.earlier, &Pass::name) == 0;
}
static_assert(std::ranges::all_of(kOrders, is_kept));

constexpr std::span<const Pass> kTables[] = {kSpecialization, kBeforeLanes, kAfterLanes, kPreparation};

/// `CUDAPY_VERIFY=1` checks the IR after every pass. Otherwise only what enters and leaves is checked.
bool verifies_each_pass() {
  static const bool wanted = [] {
    const char* setting = std::getenv("CUDAPY_VERIFY");  // NOLINT(concurrency-mt-unsafe)
    return setting != nullptr && std::string_view(setting) == "1";
  }();
  return wanted;
}

void run_passes(std::span<const Pass> passes, const Job& job) {
  for (const Pass& pass : passes) {
    if (!pass.applies(job)) {
      continue;
    }
    const auto start = std::chrono::steady_clock::now();
    pass.run(job);
    const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
    if (verifies_each_pass()) {
      verify(job.module, pass.name);
    }
    if (job.observer) {
      job.observer(std::string(job.owner) + (job.owner.empty() ? "" : "/") + std::string(pass.name),
                   job.module, took.count());
    }
  }
}

}  // namespace

void prepare(Module& module, const PassObserver& observer) {
  verify(module, "lowering");
  Specialization unused;
  Facts none;
  Sample nothing;
  run_passes(kPreparation, {module, module, unused, {}, none, nothing, observer});
}

void prepare_with_marks(Module& module) {
  if (!has_marks(module)) {
    prepare(module);
    return;
  }
  simplify(module);
  prune(module, UnusedLoads::Keep);
  count_loops(module);
  prune(module, UnusedLoads::Keep);
}

Specialization specialize(const Module& prepared, const Target& target, const Facts& facts,
                          const Sample& sample, const PassObserver& observer) {
  Specialization result{prepared, {}};
  Facts known = facts;
  Sample seen = sample;
  run_passes(kSpecialization, {prepared, result.module, result, target, known, seen, observer});
  verify(result.module, "specialisation");
  return result;
}

std::vector<std::string_view> pass_names() {
  std::vector<std::string_view> names;
  for (const std::span<const Pass> table : kTables) {
    std::ranges::transform(table, std::back_inserter(names), &Pass::name);
  }
  return names;
}

void run_pass(std::string_view name, const Module& prepared, Specialization& state, const Target& target,
              Facts& facts, Sample& sample) {
  for (const std::span<const Pass> table : kTables) {
    if (const auto pass = std::ranges::find(table, name, &Pass::name); pass != table.end()) {
      pass->run({prepared, state.module, state, target, facts, sample, {}});
      verify(state.module, name);
      return;
    }
  }
  internal_error("there is no pass named " + std::string(name));
}

}  // namespace cudapy::ir
