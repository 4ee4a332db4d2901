// `cudapy.Launch`: a kernel with its geometry. Calling it runs the kernel.
#pragma once

#include "geometry.h"
#include "python.h"

namespace cudapy::python {

Ref make_launch(PyObject* kernel, LaunchSettings settings);

void add_launch_type(PyObject* module);

}  // namespace cudapy::python
