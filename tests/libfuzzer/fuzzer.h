#pragma once

#include <cstddef>
#include <cstdint>
#include <cudapy/error.hpp>
#include <string_view>

/// Defines libFuzzer's entry point. Bad input may be refused with an `Error`, but not with an internal one.
#define CUDAPY_FUZZ(function)                                                         \
  extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) { \
    try {                                                                             \
      function(std::string_view(reinterpret_cast<const char*>(data), size));          \
    } catch (const cudapy::Error& error) {                                            \
      if (error.kind() == cudapy::ErrorKind::Internal) {                              \
        throw;                                                                        \
      }                                                                               \
    }                                                                                 \
    return 0;                                                                         \
  }
