#include "ir/pipeline.h"

#include <chrono>
#include <cstdlib>
#include <span>

#include "ir/passes/apply_facts.h"
#include "ir/passes/clear_tables.h"
#include "ir/passes/divide.h"
#include "ir/passes/guard.h"
#include "ir/passes/hoist.h"
#include "ir/passes/merge_accesses.h"
#include "ir/passes/place_shared.h"
#include "ir/passes/poll.h"
#include "ir/passes/prune.h"
#include "ir/passes/simplify.h"
#include "ir/passes/split_loops.h"
#include "ir/passes/unroll.h"
#include "ir/passes/widen/coarsen.h"
#include "ir/passes/widen/widen.h"
#include "ir/verify.h"

namespace cudapy::ir {
namespace {

struct Job {
  const Module& input;
  Module& module;
  Specialization& result;
  const Target& target;
  const Facts& facts;
  const Sample& sample;
};

struct Pass {
  std::string_view name;
  bool (*applies)(const Job&);
  void (*run)(const Job&);
};

bool always(const Job& /*job*/) { return true; }
bool on_gpu(const Job& job) { return job.target.is_gpu(); }
bool not_sanitized(const Job& job) { return !job.target.sanitize; }
bool on_cpu(const Job& job) { return !job.target.is_gpu(); }
bool fills_vectors(const Job& job) { return job.facts.layout.simd; }
bool not_widened(const Job& job) { return job.module.schedule.widening == Dim3(); }
bool tuned_for_gpu(const Job& job) { return on_gpu(job) && job.facts.layout.tuned; }
bool tuned_one_to_one(const Job& job) { return tuned_for_gpu(job) && not_widened(job); }
bool may_widen(const Job& job) { return job.facts.layout.lanes > 1 && job.facts.layout.free; }
bool may_coarsen(const Job& job) { return job.facts.layout.lanes > 1 && !job.facts.layout.free; }

void prune_prepared(const Job& job) { prune(job.module, UnusedLoads::Keep); }
void prune_variant(const Job& job) {
  prune(job.module, job.target.sanitize ? UnusedLoads::Keep : UnusedLoads::Remove);
}

constexpr Pass kPreparation[] = {
    {"simplify", always, [](const Job& job) { simplify(job.module); }},
    {"prune", always, prune_prepared},
    {"canonicalize", always, [](const Job& job) { canonicalize(job.module); }},
    {"prune", always, prune_prepared},
    {"simplify", always, [](const Job& job) { simplify(job.module); }},
};

constexpr Pass kSpecialization[] = {
    {"apply-facts", always, [](const Job& job) { apply_facts(job.module, job.facts); }},
    {"clear-tables", not_sanitized, [](const Job& job) { clear_tables(job.module, job.input); }},
    {"prune", always, prune_variant},
    {"place-shared", on_gpu,
     [](const Job& job) { job.result.added_shared_bytes = place_shared(job.module); }},
    {"simd", fills_vectors, [](const Job& job) { job.module.schedule.simd = true; }},
    {"widen", may_widen, [](const Job& job) { widen(job.module, job.facts.layout, job.sample); }},
    {"coarsen", may_coarsen,
     [](const Job& job) { coarsen_blocks(job.module, job.facts.layout, job.sample); }},
    {"unroll", tuned_one_to_one, [](const Job& job) { unroll_constant_loops(job.module); }},
    {"prune", tuned_one_to_one, prune_variant},
    {"split-loops", tuned_one_to_one, [](const Job& job) { split_loops(job.module, job.sample); }},
    {"prune", tuned_for_gpu, prune_variant},
    {"merge-accesses", tuned_for_gpu, [](const Job& job) { merge_accesses(job.module); }},
    {"divide", on_gpu, [](const Job& job) { divide_by_multiplying(job.module); }},
    {"guard", not_widened, [](const Job& job) { guard_threads(job.module, job.facts.layout); }},
    {"poll", always, [](const Job& job) { add_polls(job.module); }},
    {"hoist", on_gpu, [](const Job& job) { job.result.prologue = hoist_invariants(job.module); }},
    {"keep-params", on_cpu, [](const Job& job) { job.result.prologue = identity_prologue(job.module); }},
};

/// `CUDAPY_VERIFY=1` checks the IR after every pass. Otherwise only what enters and leaves is checked.
bool verifies_each_pass() {
  static const bool wanted = [] {
    const char* setting = std::getenv("CUDAPY_VERIFY");  // NOLINT(concurrency-mt-unsafe)
    return setting != nullptr && std::string_view(setting) == "1";
  }();
  return wanted;
}

void run_passes(std::span<const Pass> passes, const Job& job, const PassObserver& observer) {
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
    if (observer) {
      observer(pass.name, job.module, took.count());
    }
  }
}

}  // namespace

void prepare(Module& module, const PassObserver& observer) {
  verify(module, "lowering");
  Specialization unused;
  run_passes(kPreparation, {module, module, unused, {}, {}, {}}, observer);
}

Specialization specialize(const Module& prepared, const Target& target, const Facts& facts,
                          const Sample& sample, const PassObserver& observer) {
  Specialization result{prepared, {}};
  run_passes(kSpecialization, {prepared, result.module, result, target, facts, sample}, observer);
  verify(result.module, "specialisation");
  return result;
}

}  // namespace cudapy::ir
