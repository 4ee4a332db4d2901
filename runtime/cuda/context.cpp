#include "runtime/cuda/context.h"

#include <fmt/format.h>
#include <sys/mman.h>

#include <chrono>
#include <cudapy/error.hpp>
#include <cudapy/host.hpp>
#include <thread>

#include "runtime/cuda/launch_batch.h"

namespace cudapy::runtime::cuda {
namespace {

std::atomic<bool> wait_was_interrupted = false;

}  // namespace

CUcontext Context::handle() {
  CUcontext context = handle_.load(std::memory_order_acquire);
  if (context == nullptr) [[unlikely]] {
    // Threads that race here get the same context.
    const Blocking blocking;
    check(driver().cuDevicePrimaryCtxRetain(&context, device_), fmt::format("start cuda:{}", ordinal_));
    unsigned long long id = 0;
    check(driver().cuCtxGetId(context, &id), fmt::format("start cuda:{}", ordinal_));
    id_ = id;
    handle_.store(context, std::memory_order_release);
  }
  return context;
}

bool Context::is_current() const {
  unsigned long long id = 0;
  return driver().cuCtxGetId(nullptr, &id) == CUDA_SUCCESS && id == id_;
}

bool Context::was_reset() const {
  unsigned long long id = 0;
  const CUresult result = driver().cuCtxGetId(handle_, &id);
  return result == CUDA_SUCCESS ? id != id_ : result == CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

bool Context::is_alive() const {
  unsigned long long id = 0;
  return !was_reset() && driver().cuCtxGetId(handle_, &id) != CUDA_ERROR_DEINITIALIZED;
}

int Context::attribute(CUdevice_attribute name) const {
  int value = 0;
  check(driver().cuDeviceGetAttribute(&value, name, device_), "read a GPU's properties");
  return value;
}

void Context::begin_capture(CUstream stream) {
  const Blocking blocking;
  const ContextScope scope(*this);
  const std::lock_guard lock(capture_mutex_);
  check(driver().cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED), "begin a capture");
  ++captures_;
}

CUresult Context::end_capture(CUstream stream, CUgraph& graph) {
  const ContextScope scope(*this);
  const CUresult result = driver().cuStreamEndCapture(stream, &graph);
  --captures_;
  return result;
}

bool Context::synchronize() {
  const Blocking blocking;
  const HousekeepingScope scope(*this);
  const std::lock_guard lock(capture_mutex_);
  const bool whole = captures_ == 0;
  check(whole ? driver().cuCtxSynchronize() : driver().cuStreamSynchronize(nullptr), "finish the GPU's work");
  return whole;
}

ContextScope::ContextScope(Context& context) {
  if (GpuBatch* const batch = GpuBatch::current()) {
    batch->interrupt();
  }
  if (is_forked()) [[unlikely]] {
    refuse_forked();
  }
  CUcontext wanted = context.handle();
  if (context.is_current()) {
    return;
  }
  if (context.was_reset()) {
    throw Error(
        ErrorKind::Device,
        fmt::format(
            "another library has reset cuda:{}, as numba.cuda.close() and cudaDeviceReset() do, and "
            "cudapy's arrays and kernels there are gone; restart the process, and leave out the reset",
            context.ordinal()));
  }
  check(driver().cuCtxGetCurrent(&previous_), "find this thread's GPU");
  if (previous_ != wanted) {
    check(driver().cuCtxSetCurrent(wanted), "select a GPU");
    // To the CUDA runtime, a thread with no context is on the first GPU already.
    restores_ = previous_ != nullptr || context.ordinal() != 0;
  }
}

ContextScope::~ContextScope() {
  if (restores_) {
    driver().cuCtxSetCurrent(previous_);
  }
}

HousekeepingScope::HousekeepingScope(Context& context) : scope_(context) {
  driver().cuThreadExchangeStreamCaptureMode(&mode_);
}

HousekeepingScope::~HousekeepingScope() { driver().cuThreadExchangeStreamCaptureMode(&mode_); }

void release_in(Context& context, const std::function<void()>& release) noexcept {
  try {
    const HousekeepingScope scope(context);
    release();
  } catch (const Error&) {
    return;
  }
}

OwnedEvent create_event(Context& context, CUevent_flags flags) {
  const ContextScope scope(context);
  CUevent event = nullptr;
  check(driver().cuEventCreate(&event, flags), "create an event");
  return {event, {&context}};
}

OwnedStream create_stream(Context& context, CUstream_flags flags) {
  const HousekeepingScope scope(context);
  CUstream stream = nullptr;
  check(driver().cuStreamCreate(&stream, flags), "create a stream");
  return {stream, {&context}};
}

PinnedBlock allocate_pinned_block(Context& context, std::int64_t bytes) {
  const HousekeepingScope scope(context);
  void* block = nullptr;
  check(driver().cuMemHostAlloc(&block, bytes, CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP),
        fmt::format("allocate {} bytes of pinned memory", bytes));
  return {block, {&context}};
}

MappedPages map_pages(Context& context, std::size_t bytes) {
  constexpr std::string_view kAction = "map host memory for a kernel's reports";
  const HousekeepingScope scope(context);
  void* pages =
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
  if (pages == MAP_FAILED) {
    fail(CUDA_ERROR_OUT_OF_MEMORY, kAction);
  }
  // After a fork, a write would otherwise move this process to a copy that the GPU does not see.
  madvise(pages, bytes, MADV_DONTFORK);
  const CUresult result = driver().cuMemHostRegister(pages, bytes, CU_MEMHOSTREGISTER_DEVICEMAP);
  if (result != CUDA_SUCCESS) {
    munmap(pages, bytes);
    fail(result, kAction);
  }
  CUdeviceptr address = 0;
  check(driver().cuMemHostGetDevicePointer(&address, pages, 0), kAction);
  return {pages, pointer_to(address)};
}

bool last_wait_was_interrupted() { return wait_was_interrupted; }

void wait_until_done(const std::function<CUresult()>& query) {
  using namespace std::chrono_literals;
  using Clock = std::chrono::steady_clock;
  // Within this, a system call would delay the end of the wait by a share that shows.
  constexpr auto kBusyTime = 1ms;
  // Past this, a nap is too short to matter beside the wait.
  constexpr auto kSpinTime = 50ms;
  constexpr auto kNap = 100us;

  if (is_done(query())) {
    return;
  }
  const Blocking blocking;
  const Clock::time_point start = Clock::now();
  Clock::time_point last_look = start;
  while (!is_done(query())) {
    const Clock::time_point now = Clock::now();
    if (now - start < kBusyTime) {
      continue;
    }
    if (now - start < kSpinTime) {
      std::this_thread::yield();
    } else if (now - last_look < kSpinTime) {
      std::this_thread::sleep_for(kNap);
    } else if (host().interrupted()) {
      wait_was_interrupted = true;
      throw Error(ErrorKind::Interrupt, "interrupted while waiting for the GPU");
    } else {
      last_look = now;
    }
  }
  wait_was_interrupted = false;
}

}  // namespace cudapy::runtime::cuda
