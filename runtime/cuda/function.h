// Code loaded on a GPU, whoever compiled it.
#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <string>

#include "runtime/cuda/context.h"
#include "runtime/executable.h"

namespace cudapy::runtime::cuda {

class Gpu;

struct LoadedImage {
  OwnedModule module;  ///< Null if the driver refused the code.
  std::string log;     ///< Why it did; else what its compiler said, if that was asked for and it had to run.
};

enum class Log : std::uint8_t { Errors, Verbose };

/// `image` is PTX or a cubin.
LoadedImage load_image(Context& context, const std::string& image, Log log = Log::Errors);

/// A kernel's entry point. It must not outlive its module.
class GpuFunction {
 public:
  enum class Mode : std::uint8_t { Plain, Cooperative };

  /// Null if the module has no such entry.
  static CUfunction find(Context& context, CUmodule module, const std::string& symbol);

  GpuFunction(Gpu& gpu, CUfunction function, std::string name);

  void launch(CUstream stream, const Dispatch& dispatch, void** params, Mode mode) const;
  CUfunction handle() const { return function_; }
  ResourceUsage usage(const Dispatch& dispatch) const;
  int attribute(CUfunction_attribute name) const;

 private:
  void allow_shared(std::int64_t dynamic_bytes) const;
  [[noreturn]] void explain_refusal(CUresult result, const Dispatch& dispatch) const;

  Gpu& gpu_;
  CUfunction function_;
  std::string name_;
  /// The dynamic shared memory that a launch may have without asking the driver first.
  mutable std::atomic<std::int64_t> allowed_shared_ = 0;
};

}  // namespace cudapy::runtime::cuda
