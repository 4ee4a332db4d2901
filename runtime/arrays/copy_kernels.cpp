#include "runtime/arrays/copy_kernels.h"

#include <array>
#include <bit>
#include <cudapy/argument_type.hpp>
#include <map>
#include <mutex>
#include <tuple>

#include "frontend/file_module.h"
#include "frontend/lower.h"
#include "runtime/program.h"

namespace cudapy::runtime {
namespace {

constexpr const char* kSource = R"(
def copy_line(target, source, convert):
    target[idx] = convert(source[idx])


def copy_strided(target, source, convert, source_start, axes):
    rest = idx
    target_at = 0
    source_at = source_start
    for extent, target_stride, source_stride in axes:
        position = rest % extent
        rest = rest // extent
        target_at += position * target_stride
        source_at += position * source_stride
    target[target_at] = convert(source[source_at])
)";

std::unique_ptr<Program> lower_copy(Scalar target, Scalar source, std::size_t rank) {
  using Kind = ArgumentType::Kind;
  static const auto& file = *new std::shared_ptr(
      frontend::FileModule::load(std::make_shared<const SourceFile>(SourceFile{"<array copy>", kSource})));
  std::vector<ArgumentType> arguments = {{.kind = Kind::Array, .dtype = target, .rank = 1},
                                         {.kind = Kind::Array, .dtype = source, .rank = 1},
                                         {.kind = Kind::Constant, .constant = DType(target)}};
  if (rank > 1) {
    const ArgumentType integer = {.kind = Kind::Scalar, .dtype = Scalar::Int64};
    const ArgumentType axis = {.kind = Kind::Aggregate, .items = {integer, integer, integer}};
    arguments.push_back(integer);
    arguments.push_back({.kind = Kind::Aggregate, .items = std::vector(rank, axis)});
  }
  const auto function = file->function(rank > 1 ? "copy_strided" : "copy_line").function;
  return std::make_unique<Program>(frontend::lower_kernel(function, arguments, {.checks = false}).module);
}

Program& copy_program(Scalar target, Scalar source, std::size_t rank) {
  static std::mutex mutex;
  static auto& programs = *new std::map<std::tuple<Scalar, Scalar, std::size_t>, std::unique_ptr<Program>>;
  const std::lock_guard lock(mutex);
  std::unique_ptr<Program>& program = programs[{target, source, rank}];
  if (!program) {
    program = lower_copy(target, source, rank);
  }
  return *program;
}

std::int64_t address_of(const std::byte* pointer) { return reinterpret_cast<std::intptr_t>(pointer); }

std::vector<std::int64_t> line_arguments(const CopyPlan& plan) {
  const CopyAxis& axis = plan.axes.front();
  return {address_of(plan.target), axis.extent, axis.target_stride / plan.target_item_bytes,
          address_of(plan.source), axis.extent, axis.source_stride / plan.source_item_bytes};
}

/// Each side is passed as the whole run of memory that it lies in.
std::vector<std::int64_t> strided_arguments(const CopyPlan& plan) {
  std::int64_t target_span = 1;
  std::int64_t source_span = 1;
  std::int64_t source_start = 0;
  std::vector<std::int64_t> axes;
  for (const CopyAxis& axis : plan.axes) {
    const std::int64_t target_stride = axis.target_stride / plan.target_item_bytes;
    const std::int64_t source_stride = axis.source_stride / plan.source_item_bytes;
    target_span += (axis.extent - 1) * target_stride;
    source_span += (axis.extent - 1) * std::abs(source_stride);
    source_start += (axis.extent - 1) * std::max<std::int64_t>(-source_stride, 0);
    axes.insert(axes.end(), {axis.extent, target_stride, source_stride});
  }
  const std::byte* source_low = plan.source - source_start * plan.source_item_bytes;
  std::vector<std::int64_t> arguments = {
      address_of(plan.target), target_span, 1, address_of(source_low), source_span, 1, source_start};
  arguments.insert(arguments.end(), axes.begin(), axes.end());
  return arguments;
}

}  // namespace

void launch_cast(const CopyPlan& plan, Scalar target, Scalar source, const Stream& stream) {
  const auto arguments = plan.axes.size() > 1 ? strided_arguments(plan) : line_arguments(plan);
  const std::vector<ir::Word> words(arguments.begin(), arguments.end());
  copy_program(target, source, plan.axes.size()).launch(stream, {{.extent = plan.elements()}, words});
}

void launch_move(const CopyPlan& plan, const Stream& stream) {
  constexpr std::array kWords = {Scalar::UInt8, Scalar::UInt16, Scalar::UInt32, Scalar::UInt64};
  const CopyPlan words = plan.in_words();
  const Scalar word = kWords.at(std::countr_zero(static_cast<std::uint64_t>(words.target_item_bytes)));
  launch_cast(words, word, word, stream);
}

}  // namespace cudapy::runtime
