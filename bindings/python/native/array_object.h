// The native base of `cudapy.CudaArray`: a Python object that holds an `NdArray`.
#pragma once

#include <cudapy/ndarray.hpp>

#include "python.h"

namespace cudapy::python {

/// Null unless `object` is a `CudaArray`. The array lives, unchanged, as long as the object.
const NdArray* as_array(PyObject* object);
/// A new `CudaArray`.
Ref to_python(NdArray array);

void add_array_type(PyObject* module);

}  // namespace cudapy::python
