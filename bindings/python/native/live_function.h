#pragma once

#include <cudapy/value.hpp>
#include <memory>

#include "python.h"

namespace cudapy::python {

/// `function` is a `def` or a `lambda`. The result owns one reference, to `python_function` of it.
std::shared_ptr<const Function> to_function(PyObject* function);
/// The function behind a result of `to_function`: the one given, or one that cannot be told from it.
PyObject* python_function(const Function& function);

/// Whether `object` is a function that the compiler is using now.
bool is_known_function(PyObject* object);

}  // namespace cudapy::python
