// NVIDIA's compiler for CUDA C++. It is optional, and opened only when it is asked for.
#pragma once

#include <cudapy/raw_module.hpp>
#include <string>
#include <string_view>

namespace cudapy::runtime::cuda {

struct CompiledCuda {
  std::string ptx;
  std::string cubin;  ///< Empty if NVRTC does not know the architecture.
};

/// Throws a `Compile` error with NVRTC's log, or a `Device` error if NVRTC is not installed.
CompiledCuda compile_cuda(std::string_view source, int sm, const CudaOptions& options);

}  // namespace cudapy::runtime::cuda
