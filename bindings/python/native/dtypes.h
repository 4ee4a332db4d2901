// Between the compiler's types and those of NumPy and `cudapy.types`.
#pragma once

#include <cudapy/argument_type.hpp>
#include <cudapy/dtype.hpp>

#include "python.h"

namespace cudapy::python {

/// Takes what `np.dtype` does, our types and Numba's, and named tuple and dataclass classes. Byte order is
/// ignored. Raises `TypeError` for a dtype that kernels lack.
DType to_dtype(PyObject* dtype);
Ref to_numpy_dtype(const DType& dtype);

/// Takes a type such as `float32`, `float32[:, :]` or Python's `float`, or a tuple of types.
ArgumentType to_argument_type(PyObject* type);
Ref to_python_type(const ArgumentType& type);

}  // namespace cudapy::python
