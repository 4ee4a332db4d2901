// Python types whose instances are called through vectorcall, for which pybind11's are too slow.
#pragma once

#include <cstddef>
#include <vector>

#include "python.h"

namespace cudapy::python {

struct CallableType {
  const char* name = nullptr;
  std::size_t size = 0;
  unsigned long flags = 0;
  std::vector<PyType_Slot> slots;
};

/// Instances start with a `PyObject` and then their `vectorcallfunc`. They take part in garbage collection.
PyTypeObject* add_callable_type(PyObject* module, CallableType type);

/// The last step of `tp_dealloc`.
void free_instance(PyObject* self);

template <typename Function>
PyType_Slot slot(int number, Function* function) {
  return {number, reinterpret_cast<void*>(function)};
}

using KeywordMethod = PyObject*(PyObject* self, PyObject* const* values, Py_ssize_t count,
                                PyObject* keywords);
PyMethodDef method_with_keywords(const char* name, KeywordMethod* method,
                                 const char* documentation = nullptr);

}  // namespace cudapy::python
