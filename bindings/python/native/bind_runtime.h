// Devices, streams, events, graphs and arrays in the native module.
#pragma once

#include <cudapy/device.hpp>
#include <cudapy/stream.hpp>
#include <optional>

#include "python.h"

namespace cudapy::python {

void bind_runtime(PyObject* module);

/// Takes a device or its name. `None` and null mean the current device.
Device to_device(PyObject* device);
Ref to_python(Device device);

/// Takes a `cudapy.Stream`, PyTorch's, CuPy's or Numba's stream, anything with `__cuda_stream__`, or a raw
/// handle. Null, `None` and 0 choose no stream. Raises `TypeError` for anything else.
std::optional<Stream> to_stream(PyObject* stream);
Ref to_python(Stream stream);

}  // namespace cudapy::python
