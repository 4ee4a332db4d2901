#pragma once

/// Marks a name that `libcudapy.so` exports. Everything else, LLVM included, stays hidden.
#define CUDAPY_API __attribute__((visibility("default")))
