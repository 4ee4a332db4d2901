#include "runtime/cuda/reports.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <cudapy/host.hpp>
#include <vector>

namespace cudapy::runtime::cuda {
namespace {

using codegen::DeviceStatus;

constexpr std::uint64_t kPrintWords = std::uint64_t{1} << 21;
constexpr std::string_view kAction = "read a kernel's reports";

CUdeviceptr allocate_zeroed(std::size_t bytes, CUstream stream) {
  CUdeviceptr address = 0;
  check(driver().cuMemAlloc(&address, bytes), "allocate room for a kernel's reports");
  check(driver().cuMemsetD8Async(address, 0, bytes, stream), kAction);
  return address;
}

}  // namespace

void Reports::write_status(std::size_t offset, std::size_t bytes) {
  const auto* blank = reinterpret_cast<const std::byte*>(&blank_status_);
  check(driver().cuMemcpyHtoDAsync(status_ + offset, blank + offset, bytes, stream_.get()), kAction);
  check(driver().cuStreamSynchronize(stream_.get()), kAction);
}

void Reports::read(void* target, CUdeviceptr source, std::size_t bytes) {
  check(driver().cuMemcpyDtoHAsync(target, source, bytes, stream_.get()), kAction);
  check(driver().cuStreamSynchronize(stream_.get()), kAction);
}

void Reports::start() {
  stream_ = create_stream(context_, CU_STREAM_NON_BLOCKING);
  status_ = allocate_zeroed(sizeof(DeviceStatus), stream_.get());
  void* block = allocate_pinned_block(context_, sizeof(codegen::FailureRecord)).release();
  blank_status_.record = new (block) codegen::FailureRecord();
  write_status(0, sizeof(DeviceStatus));
  record_.store(blank_status_.record, std::memory_order_release);
}

void Reports::start_printing() {
  const CUdeviceptr buffer = allocate_zeroed(kPrintWords * sizeof(ir::Word), stream_.get());
  blank_status_.print_buffer = static_cast<ir::Word*>(pointer_to(buffer));
  blank_status_.print_capacity = kPrintWords;
  // Kernels that may fail could be running, so their part is left alone.
  constexpr std::size_t kFirst = offsetof(DeviceStatus, print_words);
  write_status(kFirst, sizeof(DeviceStatus) - kFirst);
}

Reports::Channel Reports::open_channel(const std::shared_ptr<const Reporter>& reporter, Output output) {
  const HousekeepingScope scope(context_);
  const std::lock_guard lock(mutex_);
  if (record_ == nullptr) {
    start();
  }
  if (output == Output::Prints && blank_status_.print_buffer == nullptr) {
    start_printing();
  }
  std::erase_if(reporters_, [](const auto& entry) { return entry.second.expired(); });
  reporters_.emplace(next_executable_, reporter);
  return {status_, next_executable_++};
}

std::unique_lock<std::mutex> Reports::expect_output(bool captured) {
  std::unique_lock lock(mutex_);
  (captured ? captured_printers_ : launched_printers_) = true;
  return lock;
}

const Reporter* Reports::consult(std::uint64_t executable, Delivery& delivery) const {
  const auto found = reporters_.find(static_cast<std::uint32_t>(executable));
  return found != reporters_.end() ? delivery.reporters.insert(found->second.lock()).first->get() : nullptr;
}

void Reports::decode(std::span<const ir::Word> words, Delivery& delivery) const {
  constexpr unsigned kHalfWord = 32;
  while (!words.empty() && words.front() != 0) {
    const Reporter* reporter = consult(words.front() >> kHalfWord, delivery);
    const std::int64_t site = std::int64_t{static_cast<std::uint32_t>(words.front())} - 1;
    if (reporter == nullptr || !reporter->has_site(site) || reporter->value_count(site) >= words.size()) {
      return;
    }
    const std::size_t count = reporter->value_count(site);
    delivery.output += reporter->message(site, words.subspan(1, count));
    words = words.subspan(1 + count);
  }
}

void Reports::take_output(Delivery& delivery) {
  launched_printers_ = false;
  DeviceStatus status = {};
  read(&status, status_, sizeof status);
  if (status.print_words == 0) {
    return;
  }
  delivery.overflowed = status.print_words > kPrintWords;
  std::vector<ir::Word> words(std::min(status.print_words, kPrintWords));
  const CUdeviceptr buffer = address_of(blank_status_.print_buffer);
  read(words.data(), buffer, words.size() * sizeof(ir::Word));
  check(driver().cuMemsetD8Async(buffer, 0, words.size() * sizeof(ir::Word), stream_.get()), kAction);
  write_status(offsetof(DeviceStatus, print_words), sizeof status.print_words);
  decode(words, delivery);
}

void Reports::take_failure(Delivery& delivery) {
  const codegen::FailureRecord record = *blank_status_.record;
  std::atomic_ref(blank_status_.record->ready).store(0);
  write_status(offsetof(DeviceStatus, failed), sizeof blank_status_.failed);
  const Reporter* reporter = consult(record.executable, delivery);
  delivery.failure = reporter != nullptr
                         ? reporter->failure(record)
                         : Error(ErrorKind::Internal, "a kernel that is no longer loaded failed a check");
}

Reports::Delivery Reports::take_delivery() {
  const Blocking blocking;
  const HousekeepingScope scope(context_);
  Delivery delivery;
  const std::lock_guard lock(mutex_);
  context_.synchronize();
  if (may_have_output()) {
    take_output(delivery);
  }
  if (has_failure()) {
    take_failure(delivery);
  }
  return delivery;
}

void Reports::deliver() {
  if (!has_failure() && !may_have_output()) {
    return;
  }
  const Delivery delivery = take_delivery();
  if (!delivery.output.empty()) {
    host().print(delivery.output);
  }
  if (delivery.overflowed) {
    host().warn(
        fmt::format("kernels printed more than the {} MiB that the GPU holds between synchronisations, so "
                    "later lines were dropped; print less, or synchronise more often",
                    kPrintWords * sizeof(ir::Word) >> 20U));
  }
  if (delivery.failure) {
    throw Error(*delivery.failure);
  }
}

}  // namespace cudapy::runtime::cuda
