// NumPy's arrays as arrays on the CPU device.
#pragma once

#include <cudapy/ndarray.hpp>

#include "python.h"

namespace cudapy::python {

bool is_ndarray(PyObject* object);
/// A view of a `numpy.ndarray` that keeps it alive. Raises `TypeError` unless its byte order is native.
NdArray view_of_ndarray(PyObject* ndarray);

}  // namespace cudapy::python
