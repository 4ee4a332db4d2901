#include "python.h"

namespace cudapy::python {

bool interpreter_is_alive() {
#if PY_VERSION_HEX >= 0x030D0000
  return Py_IsInitialized() != 0 && Py_IsFinalizing() == 0;
#else
  return Py_IsInitialized() != 0 && _Py_IsFinalizing() == 0;
#endif
}

std::shared_ptr<const void> keep_alive(PyObject* object) { return {share<Ref>(Ref::borrow(object)), object}; }

Ref none() { return Ref::borrow(Py_None); }

Ref import_from(const char* module, const char* name) {
  return attribute(Ref::checked(PyImport_ImportModule(module)).get(), name);
}

Ref attribute(PyObject* object, const char* name) {
  return Ref::checked(PyObject_GetAttrString(object, name));
}

Ref optional_attribute(PyObject* object, PyObject* name) {
  PyObject* found = PyObject_GetAttr(object, name);
  if (found == nullptr && PyErr_ExceptionMatches(PyExc_AttributeError) != 0) {
    PyErr_Clear();
    return {};
  }
  return Ref::checked(found);
}

Ref optional_attribute(PyObject* object, const char* name) {
  return optional_attribute(object, to_str(name).get());
}

Ref to_str(std::string_view text) {
  return Ref::checked(PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "replace"));
}

Ref to_int(long long number) { return Ref::checked(PyLong_FromLongLong(number)); }

std::string to_string(PyObject* text) {
  const Ref bytes = Ref::checked(PyUnicode_AsEncodedString(text, "utf-8", "backslashreplace"));
  return {PyBytes_AS_STRING(bytes.get()), static_cast<std::size_t>(PyBytes_GET_SIZE(bytes.get()))};
}

long long to_integer(PyObject* number) {
  const long long result = PyLong_AsLongLong(number);
  if (result == -1 && PyErr_Occurred() != nullptr) {
    throw PythonError();
  }
  return result;
}

bool is_true(PyObject* object) {
  const int truth = PyObject_IsTrue(object);
  if (truth < 0) {
    throw PythonError();
  }
  return truth != 0;
}

std::string describe_type_of(PyObject* object) {
  if (object == Py_None) {
    return "None";
  }
  const std::string name = Py_TYPE(object)->tp_name;
  return (std::string_view("aeioAEIO").find(name.front()) == std::string_view::npos ? "a " : "an ") + name;
}

}  // namespace cudapy::python
