#include "runtime/variants/library.h"

#include <fmt/format.h>

#include <algorithm>

#include "codegen/compile.h"
#include "ir/text.h"
#include "runtime/disk_cache.h"

namespace cudapy::runtime {
namespace {

/// For one layout, later variants assume only what all launches so far have had in common.
constexpr int kExactVariants = 2;
/// For one layout, a variant after this many assumes no proofs, and so is the last.
constexpr int kVariantsPerLayout = 8;
/// Past this many variants, a launch that fits none gets the one with the fewest facts.
constexpr std::size_t kMaxVariants = 64;

bool constants_hold(const ir::Constants& assumed, const ir::Constants& actual) {
  for (std::size_t i = 0; i < assumed.size(); ++i) {
    if (assumed[i] && (i >= actual.size() || actual[i] != assumed[i])) {
      return false;
    }
  }
  return true;
}

void keep_common(ir::Constants& constants, const ir::Constants& others) {
  for (std::size_t i = 0; i < constants.size(); ++i) {
    if (i >= others.size() || constants[i] != others[i]) {
      constants[i].reset();
    }
  }
}

}  // namespace

const Variant* VariantLibrary::find(const ir::Facts& facts) const {
  const auto found = std::ranges::find_if(variants_, [&](const Variant& variant) {
    return variant.facts.layout == facts.layout && constants_hold(variant.facts.constants, facts.constants) &&
           facts.proofs.implies(variant.facts.proofs);
  });
  return found != variants_.end() ? &*found : nullptr;
}

void VariantLibrary::watch(const LaunchAnalysis& analysis) {
  const ir::Constants constants = analysis.facts(Tier::Tuned).constants;
  steady_ = steady_.value_or(constants);
  keep_common(*steady_, constants);
}

ir::Facts VariantLibrary::generalize(ir::Facts facts) const {
  const auto is_sibling = [&](const Variant& variant) { return variant.facts.layout == facts.layout; };
  const auto siblings = std::ranges::count_if(variants_, is_sibling);
  if (steady_) {
    keep_common(facts.constants, *steady_);
  }
  if (siblings > 0) {
    facts.proofs.discard(ir::Proofs::kTrue | ir::Proofs::kFalse);
  }
  for (const Variant& variant : variants_) {
    if (siblings >= kExactVariants && is_sibling(variant)) {
      facts.proofs.intersect(variant.facts.proofs);
      facts.constants.clear();
    }
  }
  if (siblings >= kVariantsPerLayout - 1) {
    facts.proofs = {};
  }
  return facts;
}

const Variant& VariantLibrary::obtain(const LaunchAnalysis& analysis, Tier tier) {
  if (tier == Tier::Tuned) {
    watch(analysis);
  }
  ir::Facts facts = analysis.facts(tier);
  const Variant* found = find(facts);
  if (found == nullptr && variants_.size() >= kMaxVariants) {
    facts = analysis.fewest_facts();
    found = find(facts);
  }
  return found != nullptr ? *found : compile(analysis, generalize(std::move(facts)));
}

const Variant& VariantLibrary::compile(const LaunchAnalysis& analysis, ir::Facts facts) {
  ir::Specialization made =
      ir::specialize(kernel_.prepared, machine_.target, facts, analysis.sample(facts.layout));
  analysis.dispatch(made.module.schedule);
  const ir::Schedule schedule = made.module.schedule;
  // Code that was laid out for another kind of device runs in the blocks that it was given.
  made.module.schedule.free_layout = schedule.free_layout && machine_.target.kind == backend_.target().kind;
  LoadedCode code = load(made.module);
  return variants_.emplace_back(Variant{std::move(facts), schedule, std::move(made.sizing),
                                        std::move(made.prologue), made.added_shared_bytes, std::move(code)});
}

LoadedCode VariantLibrary::load(const ir::Module& module) {
  ir::Target target = backend_.target();
  target.sanitize = machine_.target.sanitize;
  const bool shows_lines = module.options.lineinfo || target.sanitize;
  std::string description =
      fmt::format("{} {} {} {} {} {}\n", target.is_gpu(), target.sm, target.sanitize,
                  static_cast<int>(module.options.tuning), static_cast<int>(module.options.rules),
                  codegen::target_fingerprint(target));
  description += ir::print(module, shows_lines ? ir::Locations::Show : ir::Locations::Omit);
  for (std::size_t i = 0; shows_lines && i < module.files.size(); ++i) {
    description += fmt::format("{} {}\n", module.files[i]->name.size(), module.files[i]->name);
  }

  // The order of the axes is not in the code, but the executable's reports depend on it.
  const std::string axes = fmt::format("{} {}", module.schedule.axes[0], module.schedule.axes[1]);
  const codegen::Digest digest = codegen::digest({description, axes});
  std::shared_ptr<Executable>& known = executables_[digest];
  if (known) {
    return {digest, known};
  }
  const std::optional<disk_cache::Key> key =
      disk_cache::enabled() ? std::optional(disk_cache::key_of(description)) : std::nullopt;
  if (const std::optional<std::string> stored = key ? disk_cache::get(*key) : std::nullopt) {
    known = backend_.load(module, *stored);
    return {digest, known};
  }
  const std::string binary = codegen::compile(module, target, codegen::Output::Binary);
  known = backend_.load(module, binary);
  if (key) {
    disk_cache::put(*key, binary);
  }
  return {digest, known};
}

}  // namespace cudapy::runtime
