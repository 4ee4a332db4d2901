// Runs the cases in `tests/ir/passes/`. A case is a few settings, a module, and what the passes make of it:
//
//   ; passes: unroll prune     the passes to run, by their names in `pipeline.cpp`
//   ; threads: 4096 1 1        the launch
//   ; params: 0 4096 1         its arguments, from which the proofs and the sample follow
//   ; block: 32 1 1            without this, the layout is free
//   ; target: cpu              rather than a GPU
//   ; host-passes: ...         in the place of all those, for a jit function on a GPU's arrays
//   ; traced                   with that, for a call that is differentiated; its passages follow the program
//   ; in-order                 instead of passes, `run_in_order`
//   ; derive: reverse 0 3      instead of passes, the derivative by these parameters
//   ; rounds: 4                with that, an adjoint's code for the launch, in at most this many rounds
//   module ...
//   ; gives
//   module ...
//
// Other lines that start with `;` are comments. With `CUDAPY_REFRESH=1`, what follows `; gives` is rewritten.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <map>
#include <set>
#include <sstream>

#include "ir/analysis/ranges.h"
#include "ir/derive/derive.h"
#include "ir/derive/own_elements.h"
#include "ir/passes/host/pipeline.h"
#include "ir/passes/keep_order.h"
#include "ir/pipeline.h"
#include "ir/text.h"

namespace cudapy::ir {
namespace {

constexpr std::string_view kDivider = "; gives\n";

struct Case {
  explicit Case(const std::filesystem::path& path) {
    std::ifstream file(path);
    const std::string text{std::istreambuf_iterator<char>(file), {}};
    head = text.substr(0, text.find(kDivider));
    expected = text.substr(std::min(head.size() + kDivider.size(), text.size()));
    std::istringstream lines(head);
    for (std::string line; std::getline(lines, line);) {
      if (!line.starts_with(';')) {
        module += line + '\n';
        continue;
      }
      std::istringstream words(line.substr(1));
      std::string key;
      words >> key;
      settings[key].assign(std::istream_iterator<std::string>(words), {});
    }
  }

  Dim3 extent(const std::string& key) {
    Dim3 result;
    for (int axis = 0; axis < std::ssize(settings[key]); ++axis) {
      result[axis] = std::stoll(settings[key][axis]);
    }
    return result;
  }

  std::string head;
  std::string module;
  std::string expected;
  std::map<std::string, std::vector<std::string>> settings;
};

Sample sample_of(Case& given, const Module& module) {
  Sample sample{.threads = given.extent("threads:")};
  for (const std::string& word : given.settings["params:"]) {
    sample.params.push_back(std::stoll(word));
  }
  sample.params.resize(module.params.size());
  return sample;
}

Facts facts_of(Case& given, const Module& module, const Sample& sample) {
  const bool free = given.settings["block:"].empty();
  Facts facts{.layout = {.block = free ? std::nullopt : std::optional(given.extent("block:")),
                         .free = free,
                         .overshoots = {free, free && sample.threads.y > 1, false},
                         .narrow_threads = true,
                         .tuned = true,
                         .lanes = 32}};
  LaunchRanges ranges = LaunchRanges::any(module);
  for (std::size_t i = 0; i < module.params.size(); ++i) {
    facts.layout.params.push_back(
        {.aligned = module.params[i].alignment == kVectorBytes, .exclusive = module.params[i].exclusive});
    ranges.params[i] = Interval::point(number_of(Type::I64, sample.params[i]));
  }
  for (int axis = 0; axis < 3; ++axis) {
    ranges.threads[axis] = Interval::point(sample.threads[axis]);
    ranges.block[axis] = free ? ranges.block[axis] : Interval::point(given.extent("block:")[axis]);
    ranges.grid[axis] =
        free ? ranges.grid[axis] : Interval::point(sample.threads[axis] / given.extent("block:")[axis]);
  }
  facts.proofs = RangeAnalysis(module).run(ranges).proofs;
  return facts;
}

std::string run_derivative(Case& given, const Module& module) {
  const std::vector<std::string>& words = given.settings["derive:"];
  Wanted wanted{words[0] == "forward" ? DerivativeMode::Forward : DerivativeMode::Reverse,
                std::vector<bool>(module.params.size())};
  for (const std::string& param : std::span(words).subspan(1)) {
    wanted.active[std::stoul(param)] = true;
  }
  Derivative derivative = derive(module, wanted);
  if (given.settings["rounds:"].empty()) {
    return print(derivative.module) + (derivative.stacks ? print(derivative.stacks->measure) : "");
  }
  prepare(derivative.module);
  const Sample sample = sample_of(given, derivative.module);
  const Ownership ownership(derivative.module);
  std::string text;
  for (const UpdateRound& round :
       ownership
           .judge(ownership.abstract(sample.params), sample.threads, given.extent("block:"),
                  {static_cast<std::size_t>(given.extent("rounds:").x)})
           .rounds) {
    text += print(apply_round(derivative.module, round));
  }
  return text;
}

std::string run(Case& given) {
  if (!given.settings["host-passes:"].empty()) {
    Program program = parse_program(given.module);
    for (const std::string& pass : given.settings["host-passes:"]) {
      run_host_pass(pass, program,
                    {.like_gpu = true, .on_device = true, .is_traced = given.settings.contains("traced")});
    }
    std::string text = print(program);
    EXPECT_EQ(print(parse_program(text)), text);
    for (const Passage& passage : program.passages) {
      text += "\npassage\n" + print(passage.module);
    }
    return text;
  }
  const Module prepared = parse(given.module);
  if (given.settings.contains("in-order")) {
    return print(run_in_order(prepared));
  }
  if (given.settings.contains("derive:")) {
    return run_derivative(given, prepared);
  }
  Specialization state{prepared};
  Sample sample = sample_of(given, state.module);
  Facts facts = facts_of(given, state.module, sample);
  sample.params.insert(sample.params.end(),
                       {Word(sample.threads.x), Word(sample.threads.y), Word(sample.threads.z)});
  const Target target{.kind = given.settings["target:"].empty() ? Target::Kind::Gpu : Target::Kind::Cpu,
                      .sm = 90,
                      .processors = 132};
  for (const std::string& pass : given.settings["passes:"]) {
    if (pass != "apply-facts") {
      sample.params.resize(state.module.params.size());
    }
    run_pass(pass, prepared, state, target, facts, sample);
  }
  std::string text = print(state.module);
  for (const Remark& remark : state.remarks) {
    text += fmt::format("; remark: {}\n", remark.text);
  }
  return state.obstacle_to_widening.empty()
             ? text
             : fmt::format("{}; obstacle: {}\n", text, state.obstacle_to_widening);
}

std::vector<std::filesystem::path> case_files() {
  const std::set<std::filesystem::path> files{std::filesystem::directory_iterator("tests/ir/passes"), {}};
  return {files.begin(), files.end()};
}

TEST(PassFiles, GiveWhatTheySay) {
  const bool refreshes = std::getenv("CUDAPY_REFRESH") != nullptr;  // NOLINT(concurrency-mt-unsafe)
  for (const std::filesystem::path& path : case_files()) {
    SCOPED_TRACE(path.string());
    Case given(path);
    std::string text;
    ASSERT_NO_THROW(text = run(given));
    if (refreshes) {
      std::ofstream(path) << given.head << kDivider << text;
    } else {
      EXPECT_EQ(text, given.expected);
    }
  }
}

TEST(PassFiles, CoverEveryPass) {
  std::set<std::string, std::less<>> covered;
  for (const std::filesystem::path& path : case_files()) {
    for (const char* key : {"passes:", "host-passes:"}) {
      const std::vector<std::string> passes = Case(path).settings[key];
      covered.insert(passes.begin(), passes.end());
    }
  }
  std::vector<std::string_view> names = pass_names();
  std::ranges::copy(host_pass_names(), std::back_inserter(names));
  for (const std::string_view name : names) {
    EXPECT_TRUE(covered.contains(name)) << name << " has no case in tests/ir/passes";
  }
}

}  // namespace
}  // namespace cudapy::ir
