#include "runtime/cuda/executable.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <cudapy/error.hpp>

#include "ir/analysis/traits.h"
#include "runtime/cuda/function.h"
#include "runtime/cuda/gpu.h"
#include "runtime/scratch.h"

namespace cudapy::runtime::cuda {
namespace {

std::atomic<std::uint64_t> last_serial = 0;

/// What must outlast the kernel's last launch.
struct Code {
  OwnedModule module;
  std::shared_ptr<const Reporter> reporter;
};

/// The largest "N bytes stack frame" in the log of the driver's compiler; 0 if it names none.
std::int64_t largest_logged_frame(const std::string& log) {
  constexpr std::string_view kLabel = " bytes stack frame";
  std::int64_t largest = 0;
  for (std::size_t at = log.find(kLabel); at != std::string::npos && at > 0; at = log.find(kLabel, at + 1)) {
    const std::size_t digits = log.find_last_not_of("0123456789", at - 1) + 1;
    largest = std::max<std::int64_t>(largest, std::strtoll(&log[digits], nullptr, 10));
  }
  return largest;
}

/// For when the driver took the code from its cache: saved registers, local arrays, and room for spills.
std::int64_t estimated_frame(const ir::Module& module, const ir::Traits& traits, int registers) {
  constexpr std::int64_t kLinkage = 64;
  std::size_t values = 0;
  for (const ir::Function& function : std::span(module.functions).subspan(1)) {
    values = std::max(values, function.values.size());
  }
  return kLinkage + traits.local_bytes + 4 * (registers + static_cast<std::int64_t>(values));
}

class GpuExecutable final : public Executable, public std::enable_shared_from_this<GpuExecutable> {
 public:
  GpuExecutable(Gpu& gpu, const ir::Module& module, const ir::Traits& traits, LoadedImage image)
      : gpu_(gpu),
        function_(
            gpu,
            GpuFunction::find(gpu.context(), image.module.get(), codegen::entry_symbol(module.kernel().name)),
            module.kernel().name),
        code_(std::make_shared<Code>(Code{std::move(image.module), std::make_shared<Reporter>(module)})),
        syncs_grid_(traits.uses_grid_barrier) {
    if (traits.may_fail || traits.prints) {
      number_ = gpu.reports().enrol(code_->reporter,
                                    traits.prints ? Reports::Output::Prints : Reports::Output::None);
    }
    if (traits.recurses) {
      const std::int64_t logged = largest_logged_frame(image.log);
      const std::int64_t frame =
          logged > 0 ? logged
                     : estimated_frame(module, traits, function_.attribute(CU_FUNC_ATTRIBUTE_NUM_REGS));
      const std::int64_t frames = module.options.max_depth + std::ssize(module.functions) + 2;
      stack_ = {function_.attribute(CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES) + frames * frame,
                module.kernel().name, module.options.max_depth};
    }
  }
  GpuExecutable(const GpuExecutable&) = delete;
  GpuExecutable& operator=(const GpuExecutable&) = delete;
  ~GpuExecutable() override { gpu_.retire(std::move(code_)); }

  void launch(const Stream& stream, const Dispatch& dispatch, std::span<const ir::Word> params) override {
    gpu_.admit(stream);
    if (stream.queue().kind() == Queue::Kind::Capturing) [[unlikely]] {
      stream.keep_alive(shared_from_this());
    }
    if (stack_.bytes > 0 && !has_stack_) [[unlikely]] {
      has_stack_ = static_cast<GpuQueue&>(stream.queue()).reserve_stack(stack_);
    }
    if (!syncs_grid_) {
      enqueue(stream, dispatch, params, nullptr);
      return;
    }
    const NdArray barrier = NdArray::zeros({codegen::kGridBarrierBytes}, Scalar::UInt8, stream);
    barrier.before_use(stream);
    enqueue(stream, dispatch, params, barrier.data());
    barrier.after_use(stream);
  }

  std::optional<ResourceUsage> usage(const Dispatch& dispatch) const override {
    return function_.usage(dispatch);
  }

 private:
  static constexpr std::size_t kUsualParams = 96;
  static constexpr std::size_t kHiddenParams = 3;

  /// Words are little-endian, so a word's address is also that of any narrower value in it.
  void send(const Queue& queue, const Dispatch& dispatch, std::span<ir::Word> words) {
    GpuBatch* const batch = GpuBatch::current_for(queue);
    if (batch != nullptr && !syncs_grid_ && dispatch.shared_bytes <= accepted_shared_bytes_ &&
        dispatch.block.volume() <= accepted_threads_) {
      batch->launch(serial_, function_.handle(), dispatch, words);
      return;
    }
    Scratch<void*, kUsualParams> addresses(words.size());
    std::ranges::transform(words, addresses.span().begin(), [](ir::Word& word) { return &word; });
    function_.launch(stream_of(queue), dispatch, addresses.span().data(),
                     syncs_grid_ ? GpuFunction::Mode::Cooperative : GpuFunction::Mode::Plain);
    accepted_shared_bytes_.store(dispatch.shared_bytes, std::memory_order_relaxed);
    accepted_threads_.store(dispatch.block.volume(), std::memory_order_relaxed);
  }

  void enqueue(const Stream& stream, const Dispatch& dispatch, std::span<const ir::Word> params,
               void* barrier) {
    Scratch<ir::Word, kUsualParams> room(params.size() + kHiddenParams);
    const std::span<ir::Word> words = room.span();
    auto next = std::ranges::copy(params, words.begin()).out;
    Reports::Address mailbox;
    if (number_ != 0) {
      mailbox = gpu_.reports().address_for(stream);
      *next++ = std::bit_cast<ir::Word>(mailbox.status);
      *next++ = number_;
    }
    *next++ = std::bit_cast<ir::Word>(barrier);
    send(stream.queue(), dispatch, {words.begin(), next});
    if (stream.queue().kind() == Queue::Kind::Borrowed) {
      stream.keep_alive(shared_from_this());
      if (mailbox.lease) {
        stream.keep_alive(std::move(mailbox.lease));
      }
    }
  }

  Gpu& gpu_;
  GpuFunction function_;
  std::shared_ptr<const Code> code_;
  std::uint32_t number_ = 0;  ///< By which it signs its reports; 0 if it makes none.
  StackNeed stack_;
  std::atomic<bool> has_stack_ = false;
  bool syncs_grid_;
  const std::uint64_t serial_ = ++last_serial;
  // Of a launch that the driver has taken.
  std::atomic<std::int64_t> accepted_shared_bytes_ = 0;
  std::atomic<std::int64_t> accepted_threads_ = 0;
};

}  // namespace

std::shared_ptr<Executable> load_executable(Gpu& gpu, const ir::Module& module, std::string_view ptx) {
  const ir::Traits traits = ir::find_traits(module);
  LoadedImage image =
      load_image(gpu.context(), std::string(ptx), traits.recurses ? Log::Verbose : Log::Errors);
  if (!image.module) {
    throw Error(traits.uses_asm ? ErrorKind::Compile : ErrorKind::Device,
                fmt::format("the driver refused the PTX of kernel '{}'{}: {}", module.kernel().name,
                            traits.uses_asm ? ", which has inline assembly" : "", image.log));
  }
  return std::make_shared<GpuExecutable>(gpu, module, traits, std::move(image));
}

}  // namespace cudapy::runtime::cuda
