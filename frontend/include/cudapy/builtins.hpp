// The dotted names that the compiler knows (see `value::Builtin`), so that a host need not list them again.
#pragma once

#include <cstdint>
#include <cudapy/export.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cudapy {

enum class BuiltinKind : std::uint8_t {
  Namespace,  ///< Has members: `math`, `cudapy.warp`, `cudapy.cuda.atomic`, `cudapy.threadIdx`.
  Function,   ///< `math.sin`, `cudapy.cuda.grid`.
  Value,      ///< `math.pi`, `cudapy.idx`, `cudapy.threadIdx.x`.
  Type,       ///< Stands for a `DType`: `numpy.float32`, `cudapy.double`.
};

/// Nothing if kernels cannot use `path`.
CUDAPY_API std::optional<BuiltinKind> builtin_kind(std::string_view path);

/// The public names directly inside the namespace `path`, sorted.
CUDAPY_API std::vector<std::string> builtin_members(std::string_view path);

}  // namespace cudapy
