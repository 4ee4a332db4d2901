// CPython's C API with ownership and exceptions. Unless it says otherwise, all of this needs the GIL.
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <exception>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

namespace cudapy::python {

/// Carries a Python exception, already set on this thread, through C++ frames.
class PythonError : public std::exception {
 public:
  const char* what() const noexcept override { return "a Python exception is pending"; }
};

/// An owning reference, or null.
class Ref {
 public:
  Ref() = default;
  Ref(const Ref& other) : object_(Py_XNewRef(other.object_)) {}
  Ref(Ref&& other) noexcept : object_(other.release()) {}
  Ref& operator=(Ref other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~Ref() { Py_XDECREF(object_); }

  static Ref borrow(PyObject* object) { return Ref(Py_XNewRef(object)); }
  /// Takes over the result of a C API call, and throws if the call failed.
  static Ref checked(PyObject* result) {
    if (result == nullptr) {
      throw PythonError();
    }
    return Ref(result);
  }

  PyObject* get() const { return object_; }
  PyObject* release() { return std::exchange(object_, nullptr); }
  explicit operator bool() const { return object_ != nullptr; }
  bool is_none() const { return object_ == Py_None; }

 private:
  explicit Ref(PyObject* object) : object_(object) {}

  PyObject* object_ = nullptr;
};

/// Holds the GIL, whether or not this thread had it.
class Gil {
 public:
  Gil() : state_(PyGILState_Ensure()) {}
  Gil(const Gil&) = delete;
  Gil& operator=(const Gil&) = delete;
  ~Gil() { PyGILState_Release(state_); }

 private:
  PyGILState_STATE state_;
};

/// False once the interpreter has begun to shut down. Needs no GIL.
bool interpreter_is_alive();

/// Deletes something that holds Python objects, from any thread. At shutdown it is left alone.
struct DeleteWithGil {
  template <typename T>
  void operator()(const T* holder) const {
    if (interpreter_is_alive()) {
      const Gil gil;
      delete holder;
    }
  }
};

/// A shared `T` whose last owner may let go on any thread.
template <typename T, typename... Values>
std::shared_ptr<T> share(Values&&... values) {
  return std::shared_ptr<T>(new T(std::forward<Values>(values)...), DeleteWithGil());
}

/// Points at `object` and keeps it alive. The last owner may let go on any thread.
std::shared_ptr<const void> keep_alive(PyObject* object);
/// The object behind a result of `keep_alive`.
inline PyObject* object_of(const std::shared_ptr<const void>& handle) {
  return static_cast<PyObject*>(const_cast<void*>(handle.get()));
}

/// Sets the Python exception that stands for the C++ exception being handled.
void raise_current_exception() noexcept;

/// Runs the body of a C API slot: a `Ref` becomes its result, and an exception becomes Python's.
template <typename Body>
PyObject* guarded(Body&& body) noexcept {
  try {
    return body().release();
  } catch (...) {
    raise_current_exception();
    return nullptr;
  }
}

Ref none();
Ref import_from(const char* module, const char* name);
Ref attribute(PyObject* object, const char* name);
/// Null if there is no such attribute.
Ref optional_attribute(PyObject* object, PyObject* name);
Ref optional_attribute(PyObject* object, const char* name);
Ref to_str(std::string_view text);
Ref to_int(long long number);
std::string to_string(PyObject* text);
long long to_integer(PyObject* number);
bool is_true(PyObject* object);
/// "a dict", "an int": for messages.
std::string describe_type_of(PyObject* object);

inline PyObject* pointer_of(PyObject* object) { return object; }
inline PyObject* pointer_of(const Ref& object) { return object.get(); }

template <typename... Objects>
Ref call(const Ref& function, const Objects&... arguments) {
  return Ref::checked(PyObject_CallFunctionObjArgs(function.get(), pointer_of(arguments)..., nullptr));
}

template <typename... Objects>
Ref make_tuple(const Objects&... items) {
  return Ref::checked(PyTuple_Pack(sizeof...(Objects), pointer_of(items)...));
}

/// A tuple of `convert(item)` for each of `items`.
template <typename Items, typename Convert>
Ref map_to_tuple(const Items& items, Convert&& convert) {
  Ref tuple = Ref::checked(PyTuple_New(static_cast<Py_ssize_t>(items.size())));
  Py_ssize_t index = 0;
  for (const auto& item : items) {
    PyTuple_SET_ITEM(tuple.get(), index++, convert(item).release());
  }
  return tuple;
}

/// The items of a tuple or a list, borrowed.
struct Items {
  explicit Items(PyObject* sequence)
      : first(PySequence_Fast_ITEMS(sequence)),
        count(static_cast<std::size_t>(PySequence_Fast_GET_SIZE(sequence))) {}
  Items(PyObject* const* items, std::size_t size) : first(items), count(size) {}

  PyObject* const* begin() const { return first; }
  PyObject* const* end() const { return first + count; }
  std::size_t size() const { return count; }
  PyObject* operator[](std::size_t index) const { return first[index]; }

  PyObject* const* first;
  std::size_t count;
};

/// A function of the Python package, looked up at its first use. It is never released, so it suits a global.
class PackageName {
 public:
  constexpr PackageName(const char* module, const char* name) : module_(module), name_(name) {}

  PyObject* get() {
    if (object_ == nullptr) {
      object_ = import_from(module_, name_).release();
    }
    return object_;
  }
  template <typename... Objects>
  Ref operator()(const Objects&... arguments) {
    return call(Ref::borrow(get()), arguments...);
  }

 private:
  const char* module_;
  const char* name_;
  PyObject* object_ = nullptr;
};

}  // namespace cudapy::python
