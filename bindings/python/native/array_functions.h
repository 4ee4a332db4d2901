// The functions on arrays that the package builds `CudaArray` from. `_native.pyi` gives their signatures.
#pragma once

#include "python.h"

namespace cudapy::python {

void add_array_functions(PyObject* module);

}  // namespace cudapy::python
