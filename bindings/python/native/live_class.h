#pragma once

#include <cudapy/value.hpp>
#include <memory>

#include "python.h"

namespace cudapy::python {

/// `type` is a named tuple or a dataclass.
std::shared_ptr<const Class> to_class(PyObject* type);
/// The class behind a result of `to_class`.
PyObject* python_class(const Class& of_class);

}  // namespace cudapy::python
