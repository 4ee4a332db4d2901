// Python's objects as the compiler's values.
#pragma once

#include <cudapy/value.hpp>
#include <optional>

#include "python.h"

namespace cudapy::python {

/// What kernels cannot use becomes `Opaque`. A `Table` has its array as its origin.
Value to_value(PyObject* object);

/// Absent unless it is a number, Python's or NumPy's. An integer beyond 64 bits is `Opaque`.
std::optional<Value> to_number(PyObject* object);

}  // namespace cudapy::python
