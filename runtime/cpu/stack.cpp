#include "runtime/cpu/stack.h"

#include <pthread.h>
#include <sys/mman.h>

#include <chrono>
#include <cudapy/error.hpp>
#include <semaphore>
#include <string>

namespace cudapy::runtime::cpu {
namespace {

/// For the runtime's own calls, and the host's.
constexpr std::int64_t kReserve = 128 << 10;
constexpr std::int64_t kMegabyte = 1 << 20;

std::uintptr_t find_stack_bottom() {
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) {
    return 0;
  }
  void* bottom = nullptr;
  std::size_t size = 0;
  pthread_attr_getstack(&attributes, &bottom, &size);
  pthread_attr_destroy(&attributes);
  return reinterpret_cast<std::uintptr_t>(bottom);
}

std::int64_t free_stack_bytes() {
  thread_local const std::uintptr_t bottom = find_stack_bottom();
  const auto here = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
  return bottom == 0 ? 0 : static_cast<std::int64_t>(here - bottom);
}

[[noreturn]] void throw_no_room(std::size_t bytes) {
  throw Error(ErrorKind::Memory, "no room for the kernel's stack of " + std::to_string(bytes / kMegabyte) +
                                     " MB on the CPU; lower max_depth, or use smaller local arrays");
}

/// Address space whose pages cost memory only once they are touched. The lowest is a guard.
class Stack {
 public:
  explicit Stack(std::size_t bytes)
      : bytes_(bytes),
        base_(mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0)) {
    if (base_ == MAP_FAILED) {
      throw_no_room(bytes);
    }
    mprotect(base_, 1, PROT_NONE);
  }
  Stack(const Stack&) = delete;
  Stack& operator=(const Stack&) = delete;
  ~Stack() { munmap(base_, bytes_); }

  pthread_t start_thread(void* (*body)(void*), void* argument) const {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, base_, bytes_);
    pthread_t thread{};
    const int status = pthread_create(&thread, &attributes, body, argument);
    pthread_attr_destroy(&attributes);
    if (status != 0) {
      throw_no_room(bytes_);
    }
    return thread;
  }

 private:
  std::size_t bytes_;
  void* base_;
};

struct Errand {
  const std::function<void()>& work;
  std::binary_semaphore done{0};
};

}  // namespace

void run_with_stack(std::int64_t bytes, const std::function<void()>& work,
                    const std::function<void()>& while_waiting) {
  if (bytes + kReserve <= free_stack_bytes()) {
    work();
    return;
  }
  const Stack stack((bytes / kMegabyte + 2) * kMegabyte);
  Errand errand{work};
  const pthread_t thread = stack.start_thread(
      [](void* argument) -> void* {
        static_cast<Errand*>(argument)->work();
        static_cast<Errand*>(argument)->done.release();
        return nullptr;
      },
      &errand);
  while (!errand.done.try_acquire_for(std::chrono::milliseconds(20))) {
    while_waiting();
  }
  pthread_join(thread, nullptr);
}

}  // namespace cudapy::runtime::cpu
