// The host's end of what kernels on one GPU report: the first failed check, and the lines that they print.
#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>

#include "codegen/binary.h"
#include "runtime/cuda/context.h"
#include "runtime/report.h"

namespace cudapy::runtime::cuda {

class Reports {
 public:
  /// The hidden parameters of a kernel that reports.
  struct Channel {
    CUdeviceptr status = 0;
    std::uint32_t executable = 0;
  };
  enum class Output : std::uint8_t { None, Prints };

  explicit Reports(Context& context) : context_(context) {}

  /// The kernel's reports can be read for as long as `reporter` lives.
  Channel open_channel(const std::shared_ptr<const Reporter>& reporter, Output output);

  bool has_failure() const {
    codegen::FailureRecord* record = record_.load(std::memory_order_acquire);
    return record != nullptr && std::atomic_ref(record->ready).load(std::memory_order_acquire) != 0;
  }
  bool may_have_output() const { return launched_printers_ || captured_printers_; }

  /// Hold the result while enqueueing a kernel that prints, so that the buffer is not emptied under it.
  std::unique_lock<std::mutex> expect_output(bool captured);

  /// Prints, then throws the failure, if any. It blocks until the GPU is idle, so wait for that first.
  void deliver();

 private:
  struct Delivery {
    std::string output;
    bool overflowed = false;
    std::optional<Error> failure;
    /// Those that were consulted. They hold the host's objects, so they must not be dropped under our lock.
    std::set<std::shared_ptr<const Reporter>> reporters;
  };

  void start();
  void start_printing();
  void write_status(std::size_t offset, std::size_t bytes);
  void read(void* target, CUdeviceptr source, std::size_t bytes);
  const Reporter* consult(std::uint64_t executable, Delivery& delivery) const;
  void decode(std::span<const ir::Word> words, Delivery& delivery) const;
  void take_output(Delivery& delivery);
  void take_failure(Delivery& delivery);
  Delivery take_delivery();

  Context& context_;
  std::mutex mutex_;
  std::atomic<codegen::FailureRecord*> record_ = nullptr;
  codegen::DeviceStatus blank_status_ = {};
  CUdeviceptr status_ = 0;
  OwnedStream stream_;  ///< Ordered with no other.
  std::map<std::uint32_t, std::weak_ptr<const Reporter>> reporters_;
  std::uint32_t next_executable_ = 1;
  std::atomic<bool> launched_printers_ = false;
  std::atomic<bool> captured_printers_ = false;  ///< Another library may replay them at any time.
};

}  // namespace cudapy::runtime::cuda
