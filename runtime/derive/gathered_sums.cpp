#include "runtime/derive/gathered_sums.h"

#include <bit>

#include "ir/core_copies.h"
#include "ir/facts.h"
#include "runtime/derive/placement.h"

namespace cudapy::runtime {
namespace {

Program& adder_of(ir::Type type) {
  static std::mutex mutex;
  // Never destroyed, since other threads may still be launching when the process exits.
  static auto* const programs = new std::map<ir::Type, Program>;
  const std::lock_guard lock(mutex);
  const auto known = programs->find(type);
  return (known != programs->end() ? known : programs->try_emplace(type, ir::add_gathered(type)).first)
      ->second;
}

}  // namespace

GatheredSums::GatheredSums(const ir::Module& module, const ir::Gatherings& gatherings, std::int64_t threads,
                           std::vector<ir::Word>& words, const Stream& stream)
    : stream_(stream) {
  for (const auto& [param, gathering] : gatherings) {
    const ir::ByteRange range = ir::array_at(module, param).bytes(words);
    const ir::Word size = ir::byte_size(gathering.type);
    const ir::Word first = range.begin / size * size;
    const ir::Word count = range.empty() ? 0 : (range.end - first) / size;
    const std::int64_t distance =
        ir::distance_between_copies(static_cast<std::int64_t>(range.end - range.begin) * gathering.ratio()) /
        static_cast<std::int64_t>(size) / gathering.ratio();
    std::int64_t copies =
        gathering.copies == ir::Copies::ByCore ? stream.device().properties().processors : 1;
    if (gathering.copies == ir::Copies::ByThread) {
      copies = threads;
      words.push_back(distance * size * gathering.ratio());
    }
    const Scalar wide = gathering.type == ir::Type::F64 ? Scalar::Float64 : Scalar::Float32;
    Sum& sum = sums_.emplace_back(
        Sum{gathering.type, NdArray::zeros({copies * distance}, wide, stream), {first, count, 1}});
    add_vector(sum.words, sum.memory);
    sum.words.push_back(distance);
    sum.memory.before_use(stream);
    words[param] = std::bit_cast<ir::Word>(sum.memory.data()) + (words[param] - first) * gathering.ratio();
  }
}

void GatheredSums::add_to_arrays(bool sanitize) const {
  for (const Sum& sum : sums_) {
    adder_of(sum.type).launch(stream_, {{.extent = static_cast<std::int64_t>(sum.words[1])}, sum.words},
                              sanitize);
    sum.memory.after_use(stream_);
  }
}

}  // namespace cudapy::runtime
