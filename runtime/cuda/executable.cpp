#include "runtime/cuda/executable.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <cudapy/error.hpp>
#include <cudapy/host.hpp>

#include "ir/analysis/traits.h"
#include "runtime/cuda/function.h"
#include "runtime/cuda/gpu.h"
#include "runtime/scratch.h"

namespace cudapy::runtime::cuda {
namespace {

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

/// An overflow of a thread's stack would end the context, so the limit must cover the deepest recursion.
void reserve_stack(Gpu& gpu, const ir::Module& module, std::int64_t bytes) {
  static std::mutex mutex;
  const Blocking blocking;
  const HousekeepingScope scope(gpu.context());
  const std::lock_guard lock(mutex);
  std::size_t reserved = 0;
  check(driver().cuCtxGetLimit(&reserved, CU_LIMIT_STACK_SIZE), "read the stack size");
  if (bytes <= static_cast<std::int64_t>(reserved)) {
    return;
  }
  const CUresult result = driver().cuCtxSetLimit(CU_LIMIT_STACK_SIZE, bytes);
  if (result == CUDA_ERROR_OUT_OF_MEMORY || result == CUDA_ERROR_INVALID_VALUE) {
    throw Error(
        ErrorKind::Memory,
        fmt::format("kernel '{}' needs a stack of {} bytes in each thread to recurse {} calls deep, which "
                    "is more than this GPU can give; lower max_depth",
                    module.kernel().name, bytes, module.options.max_depth));
  }
  check(result, "raise the stack size");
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
        prints_(traits.prints),
        syncs_grid_(traits.uses_grid_barrier) {
    if (traits.may_fail || traits.prints) {
      channel_ = gpu.reports().open_channel(code_->reporter,
                                            traits.prints ? Reports::Output::Prints : Reports::Output::None);
    }
    if (traits.recurses) {
      const std::int64_t logged = largest_logged_frame(image.log);
      const std::int64_t frame =
          logged > 0 ? logged
                     : estimated_frame(module, traits, function_.attribute(CU_FUNC_ATTRIBUTE_NUM_REGS));
      const std::int64_t frames = module.options.max_depth + std::ssize(module.functions) + 2;
      reserve_stack(gpu, module, function_.attribute(CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES) + frames * frame);
    }
  }
  GpuExecutable(const GpuExecutable&) = delete;
  GpuExecutable& operator=(const GpuExecutable&) = delete;
  ~GpuExecutable() override { gpu_.retire(std::move(code_)); }

  void launch(const Stream& stream, const Dispatch& dispatch, std::span<const ir::Word> params) override {
    if (stream.is_capturing()) [[unlikely]] {
      stream.keep_alive(shared_from_this());
    } else {
      gpu_.raise_known_failure();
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
  void enqueue(const Stream& stream, const Dispatch& dispatch, std::span<const ir::Word> params,
               void* barrier) {
    Scratch<void*, kUsualParams> addresses(params.size() + kHiddenParams);
    void** const first = addresses.span().data();
    void** next = first;
    for (const ir::Word& word : params) {
      *next++ = const_cast<ir::Word*>(&word);
    }
    if (channel_.status != 0) {
      *next++ = &channel_.status;
      *next++ = &channel_.executable;
    }
    *next = static_cast<void*>(&barrier);
    const auto printing =
        prints_ ? gpu_.reports().expect_output(stream.is_capturing()) : std::unique_lock<std::mutex>();
    function_.launch(stream_of(stream.queue()), dispatch, first,
                     syncs_grid_ ? GpuFunction::Mode::Cooperative : GpuFunction::Mode::Plain);
  }

  Gpu& gpu_;
  GpuFunction function_;
  std::shared_ptr<const Code> code_;
  Reports::Channel channel_;
  bool prints_;
  bool syncs_grid_;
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
