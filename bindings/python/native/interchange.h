// Other libraries' arrays, taken without a copy through DLPack or the CUDA Array Interface.
#pragma once

#include <cudapy/ndarray.hpp>
#include <optional>

#include "python.h"

namespace cudapy::python {

/// A view of `object`'s memory that keeps it alive, if it offers either protocol. The view's `producer` is the
/// stream that its library is working in. Never waits for a device.
std::optional<NdArray> import_array(PyObject* object);

}  // namespace cudapy::python
