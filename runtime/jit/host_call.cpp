#include "runtime/jit/host_call.h"

#include <algorithm>
#include <bit>
#include <random>
#include <utility>

#include "runtime/arrays/storage.h"
#include "runtime/backend.h"
#include "runtime/jit/delegation.h"
#include "runtime/jit/host_arguments.h"
#include "runtime/jit/host_plan.h"
#include "runtime/jit/trace/recorder.h"
#include "runtime/queue.h"
#include "runtime/server.h"

namespace cudapy::runtime {
namespace {

using ir::Service;
using Words = std::span<const ir::Word>;

/// Fetching so small an array costs less than sending the others, which may be large.
constexpr std::int64_t kMostBytesToFetch = 16 << 10;
constexpr ir::Word kGpuThreadsPerProcessor = 4096;
constexpr ir::Word kCpuThreadsPerCore = 512;
constexpr ir::Word kGpuRowThreads = 1024;
constexpr ir::Word kCpuRowThreads = 32;

std::int64_t as_integer(ir::Word word) { return static_cast<std::int64_t>(word); }

Dims take_dims(Words& words, int count) {
  Dims dims;
  for (; count > 0; --count, words = words.subspan(1)) {
    dims.push_back(as_integer(words.front()));
  }
  return dims;
}

/// The state of `np.random` in host code. A seed gives the words that it gives in NumPy.
struct Twister {
  std::mt19937 words{std::random_device()()};
  ir::Word spare = 0;
};

Value take_scalar(const ArgumentType& type, Words& words) {
  const Scalar scalar = type.dtype.scalar();
  const bool is_complex = scalar >= Scalar::Complex64;
  const value::Sized sized{scalar, {words[0], is_complex ? words[1] : 0}};
  words = words.subspan(is_complex ? 2 : 1);
  if (scalar == Scalar::Bool || scalar == Scalar::Int64) {
    return scalar == Scalar::Bool ? Value(sized.bits[0] != 0) : Value(as_integer(sized.bits[0]));
  }
  if (!type.weak) {
    return sized;
  }
  const auto real = std::bit_cast<double>(sized.bits[0]);
  return is_complex ? Value(std::complex(real, std::bit_cast<double>(sized.bits[1]))) : Value(real);
}

std::size_t word_count(const ArgumentType& type) {
  if (type.kind == ArgumentType::Kind::Scalar) {
    return type.dtype.scalar() >= Scalar::Complex64 ? 2 : 1;
  }
  std::size_t count = type.kind == ArgumentType::Kind::Array ? 1 + 2 * type.rank : (type.is_choice ? 1 : 0);
  for (const ArgumentType& item : type.items) {
    count += word_count(item);
  }
  return count;
}

class Session final : public Server {
 public:
  Session(HostPlan& plan, const HostArguments& arguments, trace::Record* record)
      : plan_(plan),
        stream_(arguments.stream),
        has_device_inputs_(arguments.has_device_inputs),
        sanitize_(sanitizing() && !stream_.is_capturing()),
        version_(
            plan.version({is_like_gpu(), has_device_inputs_ && (is_like_gpu() || stream_.is_capturing())})),
        space_(choose_sides(), stream_) {
    if (record != nullptr) {
      recorder_.emplace(*record, space_, stream_);
    }
  }

  Result run(const Call& call, std::span<Operand> operands) {
    // Where the host alone works on the arguments in their place, only a view of one in the result needs
    // them.
    const bool stay_put = version_.is_host_only && !is_like_gpu() && !recorder_ && !stream_.is_capturing();
    if (stay_put) {
      unadopted_ = operands;
    } else {
      space_.adopt(operands);
    }
    if (recorder_) {
      recorder_->note_arguments(call, operands);
    }
    std::vector<ir::Word> words(call.route.packer.word_count());
    call.route.packer.write_scalars(call.arguments, words.data());
    for (std::size_t i = 0; i < operands.size(); ++i) {
      ArgumentPacker::write_array(call.route.packer.arrays()[i], operands[i].array, words.data());
      if (!stay_put && needs_all_on_host() && operands[i].array.size() > 0) {
        acquire(std::bit_cast<ir::Word>(operands[i].array.data()), 0, operands[i].written);
      }
    }
    try {
      version_.host->launch(Stream::default_of(Device::cpu()), {{.extent = 1}, words});
      Device::cpu().backend().raise_known_failure();
      end_batch();
    } catch (...) {
      batch_.reset();
      space_.store_back();
      throw;
    }
    space_.store_back();
    Words leaves = returned_;
    Result result = take_result(plan_.result, leaves, space_.sides().results);
    if (recorder_) {
      recorder_->note_result(result);
    }
    if (!has_device_inputs_ && !stream_.is_capturing()) {
      stream_.synchronize();
    }
    return result;
  }

  ir::Word serve(std::int64_t service, Words words) override {
    switch (static_cast<Service>(service)) {
      case Service::Allocate:
        return allocate(words);
      case Service::Collect:
        space_.collect(words);
        break;
      case Service::Launch:
        if (launches_++ == kLaunchesBeforeHolding && !recorder_) {
          batch_ = stream_.queue().begin_batch();
        }
        version_.kernels[words[0]]->launch(space_, sanitize_ ? Stream::default_of(Device::cpu()) : stream_,
                                           words.subspan(1), sanitize_, recorder_ ? &*recorder_ : nullptr);
        break;
      case Service::Acquire:
        acquire(words[0], as_integer(words[1]), words[2] != 0);
        break;
      case Service::PrefersHost:
        return prefers_host(words[0], words.subspan(1)) ? 1 : 0;
      case Service::ThreadsToFill:
        return std::bit_floor(stream_.device().properties().processors *
                              (is_like_gpu() ? kGpuThreadsPerProcessor : kCpuThreadsPerCore));
      case Service::RowThreads:
        return is_like_gpu() ? kGpuRowThreads : kCpuRowThreads;
      case Service::Processors:
        return stream_.device().properties().processors;
      case Service::Counter:
        return words[0] != 0 ? space_.counter() : 0;
      case Service::CanDelegate:
        return can_delegate(stream_) ? 1 : 0;
      case Service::Delegate:
        delegate(plan_.delegations[words[0]], words.subspan(1));
        break;
      case Service::Answer:
        return answers_[words[0]];
      case Service::Draw:
        return drawn(twister().words());
      case Service::Seed:
        twister() = {std::mt19937(words[0])};
        return drawn(0);
      case Service::SwapSpare:
        return drawn(std::exchange(twister().spare, words[0]));
      case Service::Passage:
        return recorder_->note_passage(*version_.passages[words[0]], words.subspan(1));
      case Service::Sources:
        recorder_->note_sources(words);
        break;
      case Service::Settle:
      case Service::LikeGpu:
        // The host passes have answered these.
        break;
      case Service::Return:
        returned_.assign(words.begin(), words.end());
        break;
    }
    return 0;
  }

 private:
  bool is_like_gpu() const { return stream_.device().is_gpu() || plan_.imitates_gpu; }

  void end_batch() {
    launches_ = 0;
    if (const std::unique_ptr<Batch> batch = std::move(batch_)) {
      batch->finish();
    }
  }

  bool needs_all_on_host() const { return version_.is_host_only && version_.accesses_memory; }

  AddressSpace::Sides choose_sides() const {
    if (!is_like_gpu()) {
      return {};
    }
    const bool needs_host = version_.accesses_memory || sanitize_ || !has_device_inputs_;
    return {.kernels = sanitize_ ? Side::Host : Side::Device,
            .results = has_device_inputs_ ? Side::Device : Side::Host,
            .addresses = needs_host ? Side::Host : Side::Device};
  }

  ir::Word allocate(Words words) {
    const auto contents = words[0] != 0 ? Buffer::Contents::Zeros : Buffer::Contents::Unset;
    Words extents = words.subspan(2);
    const Dims shape = take_dims(extents, static_cast<int>(extents.size()));
    const ir::Word address = space_.allocate(checked_bytes(shape, as_integer(words[1])), contents);
    if (recorder_) {
      recorder_->note_allocation(address, contents);
    }
    if (needs_all_on_host()) {
      acquire(address, 0, true);
    }
    return address;
  }

  void acquire(ir::Word address, std::int64_t bytes, bool writes) {
    if (stream_.is_capturing()) {
      throw Error(ErrorKind::Value,
                  "a graph cannot capture a jit function whose host code reads or writes elements, or needs "
                  "the value "
                  "of a reduction; explain() shows where");
    }
    const auto [buffer, offset] = space_.find(address);
    const Intent intent = writes ? Intent::Write : Intent::Read;
    if (buffer != nullptr && (bytes == 0 || !is_like_gpu())) {
      buffer->acquire(Side::Host, intent);
    } else if (buffer != nullptr) {
      buffer->acquire_part(offset, bytes, intent);
    }
  }

  bool prefers_host(ir::Word elements, Words addresses) {
    const auto is_at_hand = [&](ir::Word address) {
      const Buffer* buffer = space_.find(address).buffer;
      return buffer == nullptr || buffer->is_blank() || buffer->is_current(Side::Host) ||
             buffer->size() <= kMostBytesToFetch;
    };
    return as_integer(elements) <= ir::kMostElementsOnHost && space_.sides().results == Side::Host &&
           !stream_.is_capturing() && std::ranges::all_of(addresses, is_at_hand);
  }

  Twister& twister() {
    if (twister_ == nullptr) {
      if (stream_.is_capturing()) {
        throw Error(ErrorKind::Value,
                    "a graph would replay the same numbers from np.random; draw them from a generator of "
                    "cudapy.random, and pass them in");
      }
      thread_local Twister own;
      twister_ = &own;
    }
    return *twister_;
  }

  /// Where the delegate cannot use the GPU, the arrays come to the host.
  void delegate(const frontend::Delegation& delegation, Words words) {
    end_batch();
    const Side side = can_delegate(stream_) ? space_.sides().kernels : Side::Host;
    Delegate& delegate = delegate_for(delegation, stream_);
    const StreamScope scope(stream_on(side, stream_));
    const Result arguments = take_result(delegation.arguments, words, side);
    const std::vector<NdArray> results = delegate.call(delegation.name, arguments);
    answers_.clear();
    std::vector<ir::Word> addresses;
    for (std::size_t i = 0; i < delegation.results.size(); ++i) {
      const NdArray dense = as_declared(delegation, delegation.results[i], results.at(i));
      addresses.push_back(answers_.emplace_back(space_.add_result(dense, side)));
      answers_.insert(answers_.end(), dense.shape().begin(), dense.shape().end());
    }
    if (recorder_) {
      recorder_->note_delegation(delegation, side, arguments, addresses, results);
    }
  }

  /// Answers a request for random bits.
  ir::Word drawn(ir::Word word) {
    if (recorder_) {
      recorder_->note_draw(word);
    }
    return word;
  }

  Result::Array take_array(const ArgumentType& type, Words& words, Side side) {
    const ir::Word address = words.front();
    words = words.subspan(1);
    ArrayLayout layout{
        .dtype = type.dtype, .shape = take_dims(words, type.rank), .strides = take_dims(words, type.rank)};
    if (recorder_) {
      recorder_->note_array(address, layout);
    }
    if (std::ranges::count(layout.shape, 0) > 0) {
      return {NdArray::empty(layout.shape, layout.dtype, stream_on(side, stream_)), !has_device_inputs_};
    }
    if (space_.find(address).buffer == nullptr) {
      space_.adopt(std::exchange(unadopted_, {}));
    }
    const auto [buffer, offset] = space_.find(address);
    if (buffer == nullptr) {
      throw Error(ErrorKind::Value,
                  "a jit function cannot return a local array, or a row of a ragged one; return its copy()");
    }
    const NdArray& bytes = buffer->acquire(side, Intent::Read);
    layout.data = static_cast<std::byte*>(bytes.data()) + offset;
    return {bytes.view(std::move(layout)), !has_device_inputs_, buffer->is_borrowed()};
  }

  Result take_result(const ArgumentType& type, Words& words, Side side) {
    if (type.kind == ArgumentType::Kind::Array) {
      return {take_array(type, words, side)};
    }
    if (type.kind != ArgumentType::Kind::Aggregate) {
      if (recorder_) {
        recorder_->note_value(type, words.size());
      }
      return {type.kind == ArgumentType::Kind::Scalar ? take_scalar(type, words) : type.constant};
    }
    if (type.is_choice) {
      const std::size_t position = type.items.size() == 1 ? 0 : words.front();
      Words chosen = std::exchange(words, words.subspan(word_count(type))).subspan(1);
      for (std::size_t i = 0; i < position; ++i) {
        chosen = chosen.subspan(word_count(type.items[i]));
      }
      return take_result(type.items[position], chosen, side);
    }
    Result::Aggregate aggregate{type.of_class};
    for (const ArgumentType& item : type.items) {
      aggregate.items.push_back(take_result(item, words, side));
    }
    return {std::move(aggregate)};
  }

  HostPlan& plan_;
  const Stream stream_;
  const bool has_device_inputs_;
  const bool sanitize_;
  const HostPlan::Version& version_;
  AddressSpace space_;
  std::span<Operand> unadopted_;
  std::optional<trace::Recorder> recorder_;
  std::int64_t launches_ = 0;
  std::unique_ptr<Batch> batch_;
  Twister* twister_ = nullptr;
  std::vector<ir::Word> answers_;
  std::vector<ir::Word> returned_;
};

Result run(const Call& call, trace::Record* record) {
  HostArguments arguments(call);
  Result result = Session(*call.route.lowering->host_plan, arguments, record).run(call, arguments.operands);
  arguments.staging.copy_back_in_place();
  return result;
}

}  // namespace

Result call_host_code(const Call& call) {
  std::int64_t allowance = kUsualAllowance;
  return call.route.lowering->host_plan->is_traced ? record_call(call, allowance).first : run(call, nullptr);
}

std::pair<Result, std::shared_ptr<const Trace>> record_call(const Call& call, std::int64_t& allowance) {
  trace::Record record{.lowering = call.route.lowering, .allowance = allowance};
  Result result = run(call, &record);
  allowance = record.allowance;
  return {std::move(result), std::make_shared<const Trace>(std::move(record))};
}

}  // namespace cudapy::runtime
