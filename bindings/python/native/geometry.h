// The two ways to write a launch's geometry.
#pragma once

#include <cudapy/options.hpp>
#include <cudapy/stream.hpp>
#include <optional>
#include <string_view>

#include "argument_reader.h"

namespace cudapy::python {

struct LaunchSettings {
  Geometry geometry;
  std::optional<Stream> stream;
};

/// `k(nx, ny, nz, stream=, shared_bytes=)`, or `k(shape)`.
LaunchSettings settings_from_count(const CallObjects& call);
/// `k[grid, block, stream, shared_bytes]`.
LaunchSettings settings_from_grid(PyObject* key);

/// An integer, or a tuple or list of up to three. `what` names it in errors.
Dim3 to_dim3(PyObject* extent, std::string_view what);

}  // namespace cudapy::python
