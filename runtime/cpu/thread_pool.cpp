#include "runtime/cpu/thread_pool.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <csignal>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

namespace cudapy::runtime::cpu {
namespace {

using namespace std::chrono_literals;

/// Launches often come in runs, and waking a sleeping thread takes about this long.
constexpr auto kSpinTime = 50us;
constexpr auto kWaitSlice = 20ms;

template <typename Ready>
void spin_briefly(const Ready& ready) {
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  while (!ready() && std::chrono::steady_clock::now() < deadline) {
    std::this_thread::yield();
  }
}

/// Threads started in its lifetime take no signals, which stay with the host program's threads.
class SignalsBlocked {
 public:
  SignalsBlocked() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous_);
  }
  SignalsBlocked(const SignalsBlocked&) = delete;
  SignalsBlocked& operator=(const SignalsBlocked&) = delete;
  ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &previous_, nullptr); }

 private:
  sigset_t previous_{};
};

struct Job {
  const std::function<void()>& work;
  int vacancies;
  std::atomic<int> running = 0;
};

/// Never destroyed: its threads may be asleep in it when the process exits.
class Pool {
 public:
  void post(Job& job) {
    {
      const std::lock_guard lock(mutex_);
      grow_to(job.vacancies);
      open_jobs_.push_back(&job);
      has_open_jobs_ = true;
    }
    posted_.notify_all();
  }

  void finish(Job& job, const std::function<void()>& while_waiting) {
    std::unique_lock lock(mutex_);
    close(job);
    lock.unlock();
    const auto done = [&] { return job.running == 0; };
    spin_briefly(done);
    lock.lock();
    while (!left_.wait_for(lock, kWaitSlice, done)) {
      lock.unlock();
      while_waiting();
      lock.lock();
    }
  }

 private:
  void grow_to(int workers) {
    if (workers_ >= workers) {
      return;
    }
    const SignalsBlocked blocked;
    try {
      for (; workers_ < workers; ++workers_) {
        std::thread([this] { serve(); }).detach();
      }
    } catch (const std::system_error&) {
      // The system allows no more threads. Those there are, or the caller alone, will do the work.
      return;
    }
  }

  void close(Job& job) {
    std::erase(open_jobs_, &job);
    has_open_jobs_ = !open_jobs_.empty();
  }

  Job& join_next() {
    spin_briefly([this] { return has_open_jobs_.load(); });
    std::unique_lock lock(mutex_);
    posted_.wait(lock, [this] { return !open_jobs_.empty(); });
    Job& job = *open_jobs_.front();
    ++job.running;
    if (--job.vacancies == 0) {
      close(job);
    }
    return job;
  }

  [[noreturn]] void serve() {
    pthread_setname_np(pthread_self(), "cudapy worker");
    while (true) {
      Job& job = join_next();
      job.work();
      const std::lock_guard lock(mutex_);
      close(job);
      --job.running;
      left_.notify_all();
    }
  }

  std::mutex mutex_;
  std::condition_variable posted_;
  std::condition_variable left_;
  std::vector<Job*> open_jobs_;
  std::atomic<bool> has_open_jobs_ = false;
  int workers_ = 0;
};

Pool& pool() {
  // A forked child has none of the workers, and may find the old pool locked.
  static Pool* current = [] {
    pthread_atfork(nullptr, nullptr, [] { current = new Pool; });
    return new Pool;
  }();
  return *current;
}

}  // namespace

int core_count() {
  static const int count = [] {
    cpu_set_t allowed;
    const bool known = sched_getaffinity(0, sizeof allowed, &allowed) == 0;
    return std::max(1, known ? CPU_COUNT(&allowed) : static_cast<int>(std::thread::hardware_concurrency()));
  }();
  return count;
}

void share_work(int helpers, const std::function<void()>& work, const std::function<void()>& while_waiting) {
  if (helpers <= 0) {
    work();
    return;
  }
  Job job{work, helpers};
  Pool& workers = pool();
  workers.post(job);
  work();
  workers.finish(job, while_waiting);
}

void parallel_for(std::int64_t count, const std::function<void(std::int64_t)>& body) {
  std::atomic<std::int64_t> next = 0;
  const auto drain = [&] {
    for (std::int64_t index = next++; index < count; index = next++) {
      body(index);
    }
  };
  share_work(static_cast<int>(std::min<std::int64_t>(count, core_count())) - 1, drain, [] {});
}

}  // namespace cudapy::runtime::cpu
