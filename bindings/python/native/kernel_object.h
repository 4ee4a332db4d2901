// The native base of `cudapy.Kernel`. Calling or subscripting it gives a launch.
#pragma once

#include <cudapy/kernel.hpp>

#include "python.h"

namespace cudapy::python {

/// Null unless `object` is a kernel.
const Kernel* as_kernel(PyObject* object);

void add_kernel_type(PyObject* module);

}  // namespace cudapy::python
