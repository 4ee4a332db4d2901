#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "codegen/binary.h"
#include "ir/module.h"
#include "runtime/executable.h"

namespace cudapy::runtime::cpu {

/// The cores that this process may run on.
int core_count();

/// Takes the site and the values of one `print`. Called on any thread, but by one at a time.
using PrintSink = std::function<void(std::int64_t site, std::span<const ir::Word> values)>;

/// A variant's object code, loaded into this process. The code is freed with it.
class LoadedKernel {
 public:
  /// `binary` is what `codegen::compile` gave for `module`, which need not outlive the call.
  LoadedKernel(const ir::Module& module, std::string_view binary);
  ~LoadedKernel();

  /// Runs a launch to its end, on the calling thread and the pool, and gives the first failed check.
  /// Throws `Interrupt`, `Memory` and `Sanitizer` errors. Several threads may call it at once.
  std::optional<codegen::FailureRecord> run(const Dispatch& dispatch, std::span<const ir::Word> params,
                                            const PrintSink& print) const;

 private:
  struct State;
  std::unique_ptr<const State> state_;
};

}  // namespace cudapy::runtime::cpu
