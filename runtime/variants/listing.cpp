#include "runtime/variants/listing.h"

#include <fmt/format.h>

#include "codegen/compile.h"
#include "ir/text.h"
#include "runtime/variants/survey.h"

namespace cudapy::runtime {
namespace {

constexpr int kImaginedProcessors = 132;

ir::Specialization specialize_for(const Subject& subject, const ir::Target& target, const LaunchInput* input,
                                  const ir::PassObserver& observer) {
  const bool imagined = target.is_gpu() && target.processors <= 1;
  const Machine machine{target, {.processors = imagined ? kImaginedProcessors : target.processors}};
  const std::optional<Shape> shape =
      input != nullptr ? shape_of(subject, input->geometry, machine.properties) : std::nullopt;
  if (shape) {
    const Survey survey(subject, machine, *input, *shape);
    const ir::Facts facts = survey.facts(survey.settled_tier());
    return ir::specialize(subject.prepared, target, facts, survey.sample(facts.layout), observer);
  }
  ir::Facts facts;
  if (subject.prepared.options.tuning != Tuning::Plain) {
    facts.proofs = subject.ranges.run(ir::LaunchRanges::any(subject.prepared)).proofs;
  }
  return ir::specialize(subject.prepared, target, facts, {}, observer);
}

std::string trace_passes(const Subject& subject, const ir::Target& target, const LaunchInput* input) {
  std::string text = "; lowered\n" + ir::print(subject.lowered, ir::Locations::Show);
  const ir::PassObserver show = [&](std::string_view pass, const ir::Module& module, double seconds) {
    text += fmt::format("\n; after {} ({:.0f} us)\n{}", pass, seconds * 1e6,
                        ir::print(module, ir::Locations::Show));
  };
  ir::Module copy = subject.lowered;
  ir::prepare(copy, show);
  specialize_for(subject, target, input, show);
  return text;
}

}  // namespace

std::string make_listing(const Subject& subject, Listing what, const ir::Target& target,
                         const LaunchInput* input) {
  if (what == Listing::Passes) {
    return trace_passes(subject, target, input);
  }
  if (what == Listing::Ir && input == nullptr) {
    return ir::print(subject.prepared, ir::Locations::Show);
  }
  const ir::Module module = specialize_for(subject, target, input, {}).module;
  if (what == Listing::Ir) {
    return ir::print(module, ir::Locations::Show);
  }
  return codegen::compile(module, target,
                          what == Listing::Llvm ? codegen::Output::Llvm : codegen::Output::Assembly);
}

}  // namespace cudapy::runtime
