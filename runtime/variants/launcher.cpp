#include "runtime/variants/launcher.h"

#include <algorithm>
#include <cudapy/host.hpp>

#include "runtime/scratch.h"
#include "runtime/variants/signature.h"

namespace cudapy::runtime {
namespace {

constexpr std::size_t kMaxPlans = 4096;

using Words = Scratch<ir::Word, 256>;

ir::Target tuned_for(const Subject& subject, ir::Target target) {
  if (subject.prepared.options.tuning == Tuning::Gpu && !target.sanitize) {
    target.kind = ir::Target::Kind::Gpu;
  }
  return target;
}

}  // namespace

std::size_t Launcher::SignatureHash::operator()(std::span<const ir::Word> signature) const {
  return std::hash<std::string_view>()(
      {reinterpret_cast<const char*>(signature.data()), signature.size_bytes()});
}

bool Launcher::SignatureEqual::operator()(std::span<const ir::Word> a, std::span<const ir::Word> b) const {
  return std::equal(a.data(), a.data() + a.size(), b.data(), b.data() + b.size());
}

Launcher::Launcher(const Subject& subject, DeviceBackend& backend, const ir::Target& target)
    : subject_(subject),
      machine_{tuned_for(subject, target), backend.properties()},
      library_(subject, machine_, backend) {}

void Launcher::launch(const Stream& stream, const LaunchInput& input) {
  Words signature(signature_size(subject_));
  write_signature(subject_, input, signature.span());
  const std::optional<Plan> known = recall(signature.span());
  const Plan& plan = known ? *known : make_plan(input, signature.span());
  if (plan.variant == nullptr) {
    return;
  }

  const ir::Prologue& prologue = plan.variant->prologue;
  Words workspace(prologue.workspace());
  const std::span<ir::Word> words = workspace.span();
  std::ranges::copy(input.params, words.begin());
  for (int axis = 0; axis < 3; ++axis) {
    words[input.params.size() + axis] = plan.dispatch.threads[axis];
  }
  plan.variant->executable->launch(stream, plan.dispatch, prologue.run(words));
}

std::optional<Launcher::Plan> Launcher::recall(std::span<const ir::Word> signature) {
  const std::lock_guard lock(plans_mutex_);
  if (latest_ == nullptr || !SignatureEqual()(latest_->first, signature)) {
    const auto found = plans_.find(signature);
    if (found == plans_.end()) {
      return std::nullopt;
    }
    latest_ = &*found;
  }
  return latest_->second;
}

void Launcher::remember(std::span<const ir::Word> signature, const Plan& plan) {
  const std::lock_guard lock(plans_mutex_);
  if (plans_.size() >= kMaxPlans) {
    latest_ = nullptr;
    plans_.clear();
  }
  plans_.emplace(Signature(signature.begin(), signature.end()), plan);
}

Launcher::Plan Launcher::plan_for(const Survey& survey, Tier tier) {
  const Variant& variant = library_.obtain(survey, tier);
  Plan plan{&variant, survey.dispatch(variant.schedule)};
  plan.dispatch.shared_bytes += variant.added_shared_bytes;
  return plan;
}

template <typename Choose>
Launcher::Plan Launcher::survey_launch(const LaunchInput& input, const Choose& choose) {
  const std::optional<Shape> shape = shape_of(subject_, input.geometry, machine_.properties);
  if (!shape) {
    return {};
  }
  const Blocking blocking;
  const Survey survey(subject_, machine_, input, *shape);
  const std::lock_guard lock(library_mutex_);
  return choose(survey);
}

Launcher::Plan Launcher::make_plan(const LaunchInput& input, std::span<const ir::Word> signature) {
  if (const std::optional<std::string> doubt = doubt_about(subject_, input.geometry);
      doubt && !has_warned_.exchange(true)) {
    host().warn(*doubt);
  }
  return survey_launch(input, [&](const Survey& survey) {
    // A kernel that is launched only once should not wait for tuning.
    if (survey.settled_tier() == Tier::Tuned && !survey.repays_at_once() &&
        !std::exchange(has_run_large_, true)) {
      library_.watch(survey);
      return plan_for(survey, Tier::Quick);
    }
    const Plan plan = plan_for(survey, survey.settled_tier());
    remember(signature, plan);
    return plan;
  });
}

Launcher::Plan Launcher::settled_plan(const LaunchInput& input) {
  return survey_launch(input, [&](const Survey& survey) { return plan_for(survey, survey.settled_tier()); });
}

}  // namespace cudapy::runtime
