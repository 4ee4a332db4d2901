#include "native_type.h"

#include <structmember.h>

namespace cudapy::python {

PyTypeObject* add_callable_type(PyObject* module, CallableType type) {
  static PyMemberDef members[] = {{"__vectorcalloffset__", T_PYSSIZET, sizeof(PyObject), READONLY, nullptr},
                                  {}};
  type.slots.insert(type.slots.end(),
                    {slot(Py_tp_call, PyVectorcall_Call), {Py_tp_members, members}, {0, nullptr}});
  PyType_Spec spec{.name = type.name,
                   .basicsize = static_cast<int>(type.size),
                   .flags = static_cast<unsigned>(type.flags | Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC |
                                                  Py_TPFLAGS_HAVE_VECTORCALL),
                   .slots = type.slots.data()};
  auto* const made = reinterpret_cast<PyTypeObject*>(Ref::checked(PyType_FromSpec(&spec)).release());
  if (PyModule_AddType(module, made) != 0) {
    throw PythonError();
  }
  return made;
}

void free_instance(PyObject* self) {
  PyTypeObject* const type = Py_TYPE(self);
  type->tp_free(self);
  Py_DECREF(type);
}

PyMethodDef method_with_keywords(const char* name, KeywordMethod* method, const char* documentation) {
  return {name, reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(method)),
          METH_FASTCALL | METH_KEYWORDS, documentation};
}

}  // namespace cudapy::python
