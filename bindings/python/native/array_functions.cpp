#include "array_functions.h"

#include <algorithm>
#include <cudapy/error.hpp>
#include <cudapy/host_visible.hpp>
#include <cudapy/unset.hpp>
#include <ranges>
#include <utility>
#include <vector>

#include "array_object.h"
#include "bind_runtime.h"
#include "dlpack.h"
#include "dtypes.h"
#include "interchange.h"
#include "numpy_objects.h"
#include "observer.h"
#include "recordings.h"

namespace cudapy::python {
namespace {

/// One argument, which converts to the type of the parameter that takes it.
struct Argument {
  PyObject* object;

  operator PyObject*() const { return object; }
  operator std::int64_t() const { return to_integer(object); }
  operator bool() const { return is_true(object); }
};

const NdArray& native(PyObject* object) {
  const NdArray* array = as_array(object);
  if (array == nullptr) {
    throw Error(ErrorKind::Type, "expected a CudaArray, not " + describe_type_of(object));
  }
  return *array;
}

Order to_order(PyObject* order) {
  if (PyUnicode_Check(order) != 0) {
    if (PyUnicode_CompareWithASCIIString(order, "C") == 0) {
      return Order::C;
    }
    if (PyUnicode_CompareWithASCIIString(order, "F") == 0) {
      return Order::Fortran;
    }
  }
  throw Error(ErrorKind::Value,
              "order must be 'C' or 'F', not " + to_string(Ref::checked(PyObject_Repr(order)).get()));
}

/// The stream that `device=` and `stream=` choose between them.
Stream place(PyObject* device, PyObject* stream) {
  std::optional<Stream> chosen = to_stream(stream);
  if (!chosen) {
    return current_stream(to_device(device));
  }
  if (device != Py_None && to_device(device) != chosen->device()) {
    throw Error(ErrorKind::Value, "the stream is on " + chosen->device().name() + ", but the array is for " +
                                      to_device(device).name());
  }
  return *std::move(chosen);
}

DType to_element(PyObject* dtype) {
  DType element = to_dtype(dtype);
  if (element.row() != nullptr) {
    throw Error(ErrorKind::Type, "a ragged array is made from its rows, as in CudaArray([[1], [2, 3]])");
  }
  return element;
}

Ref announced(NdArray allocated, bool is_zero) {
  if (is_observed() && own_recording() != nullptr) {
    own_recording()->recording.note_allocation(allocated, is_zero);
  }
  return to_python(std::move(allocated));
}

Ref empty(PyObject* shape, PyObject* dtype, PyObject* order, PyObject* device, PyObject* stream) {
  return announced(NdArray::empty(to_dims(shape), to_element(dtype), place(device, stream), to_order(order)),
                   false);
}

Ref unset(PyObject* shape, PyObject* dtype, PyObject* order, PyObject* device, PyObject* stream) {
  return announced(unset_array(to_dims(shape), to_element(dtype), place(device, stream), to_order(order)),
                   false);
}

Ref zeros(PyObject* shape, PyObject* dtype, PyObject* order, PyObject* device, PyObject* stream) {
  return announced(NdArray::zeros(to_dims(shape), to_element(dtype), place(device, stream), to_order(order)),
                   true);
}

Ref pinned(PyObject* shape, PyObject* dtype, PyObject* order) {
  return to_python(NdArray::pinned(to_dims(shape), to_element(dtype), to_order(order)));
}

Ref both_views(const HostVisible& memory) {
  return make_tuple(to_python(memory.on_host), to_python(memory.on_device));
}

Ref managed(PyObject* shape, PyObject* dtype, PyObject* order) {
  return both_views(managed_array(to_dims(shape), to_element(dtype), current_device(), to_order(order)));
}

Ref mapped(PyObject* host) { return both_views(mapped_array(native(host), current_device())); }

Ref ragged(PyObject* rows, PyObject* element, PyObject* device, PyObject* stream) {
  const Ref items = Ref::checked(PySequence_Tuple(rows));
  std::vector<NdArray> arrays;
  for (PyObject* row : Items(items.get())) {
    arrays.push_back(native(row));
  }
  return to_python(NdArray::ragged(std::move(arrays), to_dtype(element), place(device, stream)));
}

Ref rows(PyObject* array) {
  return map_to_tuple(native(array).rows(), [](const NdArray& row) { return to_python(row); });
}

Ref numpy_dtype(PyObject* dtype) { return to_numpy_dtype(to_dtype(dtype)); }
Ref view_ndarray(PyObject* ndarray) { return to_python(view_of_ndarray(ndarray)); }
Ref view_dlpack(PyObject* object) { return to_python(import_dlpack(object)); }

Ref view_foreign(PyObject* object) {
  std::optional<NdArray> array = import_array(object);
  return array ? to_python(*std::move(array)) : none();
}

Ref view(PyObject* base, std::int64_t offset, PyObject* shape, PyObject* strides, PyObject* dtype) {
  const NdArray& array = native(base);
  return to_python(
      array.view({static_cast<std::byte*>(array.data()) + offset,
                  dtype == Py_None ? array.dtype() : to_element(dtype), to_dims(shape), to_dims(strides)}));
}

NdArray select_along(const NdArray& array, int axis, PyObject* part) {
  if (PySlice_Check(part) == 0) {
    const Py_ssize_t position = PyNumber_AsSsize_t(part, PyExc_IndexError);
    if (position == -1 && PyErr_Occurred() != nullptr) {
      throw PythonError();
    }
    return array.index(axis, position);
  }
  Py_ssize_t start = 0;
  Py_ssize_t stop = 0;
  Py_ssize_t step = 0;
  if (PySlice_Unpack(part, &start, &stop, &step) != 0) {
    throw PythonError();
  }
  const Py_ssize_t count = PySlice_AdjustIndices(array.shape()[axis], &start, &stop, step);
  return array.slice(axis, start, count, step);
}

/// `key` is a tuple of integers, slices, None and `...`.
Ref basic_view(PyObject* base, PyObject* key) {
  NdArray array = native(base);
  const Items parts(key);
  const auto gaps = std::ranges::count(parts, Py_Ellipsis);
  const int indexed = static_cast<int>(std::ssize(parts) - gaps - std::ranges::count(parts, Py_None));
  if (gaps > 1) {
    throw Error(ErrorKind::Index, "an index can have only one ellipsis ('...')");
  }
  const int spare = array.rank() - indexed;
  if (spare < 0) {
    throw Error(ErrorKind::Index, "too many indices: the array has " + std::to_string(array.rank()) +
                                      " dimensions, but " + std::to_string(indexed) + " were indexed");
  }
  // From the last, so that the axes still to come keep their numbers.
  int axis = gaps > 0 ? array.rank() : indexed;
  for (PyObject* part : std::views::reverse(parts)) {
    if (part == Py_Ellipsis) {
      axis -= spare;
    } else {
      array = part == Py_None ? array.insert_axis(axis) : select_along(array, --axis, part);
    }
  }
  return to_python(std::move(array));
}

Ref transpose(PyObject* array, PyObject* axes) {
  return to_python(axes == Py_None ? native(array).transpose() : native(array).transpose(to_dims(axes)));
}

Ref reshaped_view(PyObject* array, PyObject* shape) {
  std::optional<NdArray> result = native(array).reshaped_view(to_dims(shape));
  return result ? to_python(*std::move(result)) : none();
}

Ref reinterpret(PyObject* array, PyObject* dtype) {
  return to_python(native(array).reinterpret(to_dtype(dtype)));
}
Ref broadcast_to(PyObject* array, PyObject* shape) {
  return to_python(native(array).broadcast_to(to_dims(shape)));
}
Ref producer(PyObject* array) { return to_python(native(array).producer()); }

Ref selected_stream_on(PyObject* device) {
  const Stream* const selected = selected_stream(to_device(device));
  return selected != nullptr ? to_python(*selected) : none();
}

Ref is_contiguous(PyObject* array, PyObject* order) {
  return Ref::borrow(native(array).is_contiguous(to_order(order)) ? Py_True : Py_False);
}

Ref assign(PyObject* target, PyObject* source, PyObject* stream, bool wait) {
  const std::optional<Stream> chosen = to_stream(stream);
  const Completion completion = wait ? Completion::Wait : Completion::Async;
  if (is_observed() &&
      observe_assign(native(target), native(source), chosen ? &*chosen : nullptr, completion)) {
    return none();
  }
  if (chosen) {
    native(target).assign(native(source), *chosen, completion);
  } else {
    native(target).assign(native(source));
  }
  return none();
}

Ref convert(PyObject* array, PyObject* dtype, PyObject* order, PyObject* device, PyObject* stream) {
  return to_python(native(array).astype(to_dtype(dtype), place(device, stream), to_order(order)));
}

Ref to_capsule(PyObject* array, bool versioned, bool copied) {
  return versioned ? dlpack::versioned_capsule(native(array), copied ? dlpack::kCopied : 0)
                   : dlpack::legacy_capsule(native(array));
}

Ref share_with_numpy(PyObject* array) { return ndarray_over(native(array), array); }

/// Appends what a launch over the array depends on. Returns false if a kernel cannot take it as it is.
bool describe_layout(const NdArray& array, const NdArray* out, std::vector<std::int64_t>& words) {
  if (!array.dtype().is_scalar() || !array.is_addressable()) {
    return false;
  }
  if (out != nullptr && out != &array && array.may_overlap(*out) &&
      (array.data() != out->data() || array.dtype() != out->dtype() || array.shape() != out->shape() ||
       array.strides() != out->strides())) {
    return false;
  }
  const Device device = array.device();
  words.insert(words.end(), {static_cast<std::int64_t>(array.dtype().scalar()),
                             device.is_gpu() ? device.ordinal() : -1, array.rank()});
  words.insert(words.end(), array.shape().begin(), array.shape().end());
  words.insert(words.end(), array.strides().begin(), array.strides().end());
  return true;
}

Ref layout_key(PyObject* operands, PyObject* output) {
  constexpr std::int64_t kInt = -1;
  constexpr std::int64_t kFloat = -2;
  constexpr std::int64_t kOutput = -3;
  thread_local std::vector<std::int64_t> words;
  words.clear();
  const NdArray* const out = as_array(output);
  if (out != nullptr) {
    words.push_back(kOutput);
  }
  bool is_plain = out == nullptr ? output == Py_None : !out->read_only() && describe_layout(*out, out, words);
  for (PyObject* operand : Items(operands)) {
    if (const NdArray* const array = as_array(operand)) {
      is_plain = is_plain && !is_of_subclass(operand) && describe_layout(*array, out, words);
    } else {
      is_plain = is_plain && (PyLong_CheckExact(operand) || PyFloat_CheckExact(operand));
      words.push_back(PyLong_CheckExact(operand) ? kInt : kFloat);
    }
  }
  const auto bytes = static_cast<Py_ssize_t>(words.size() * sizeof(std::int64_t));
  return is_plain
             ? Ref::checked(PyBytes_FromStringAndSize(reinterpret_cast<const char*>(words.data()), bytes))
             : none();
}

template <typename... Parameters>
Ref call_with(Ref (*function)(Parameters...), Items arguments) {
  if (arguments.size() != sizeof...(Parameters)) {
    throw Error(ErrorKind::Type, "expected " + std::to_string(sizeof...(Parameters)) + " arguments");
  }
  return [&]<std::size_t... At>(std::index_sequence<At...>) {
    return function(Argument{arguments[At]}...);
  }(std::index_sequence_for<Parameters...>());
}

template <auto Function>
PyMethodDef positional(const char* name) {
  const auto entry = +[](PyObject* /*module*/, PyObject* const* values, Py_ssize_t count) {
    return guarded([&] { return call_with(Function, Items(values, count)); });
  };
  return {name, reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(entry)), METH_FASTCALL, nullptr};
}

}  // namespace

void add_array_functions(PyObject* module) {
  static PyMethodDef functions[] = {
      positional<empty>("empty"),
      positional<unset>("unset"),
      positional<zeros>("zeros"),
      positional<pinned>("pinned"),
      positional<managed>("managed"),
      positional<mapped>("mapped"),
      positional<ragged>("ragged"),
      positional<rows>("rows"),
      positional<numpy_dtype>("numpy_dtype"),
      positional<view_ndarray>("view_ndarray"),
      positional<view_dlpack>("view_dlpack"),
      positional<view_foreign>("view_foreign"),
      positional<view>("view"),
      positional<basic_view>("basic_view"),
      positional<transpose>("transpose"),
      positional<reshaped_view>("reshaped_view"),
      positional<reinterpret>("reinterpret"),
      positional<broadcast_to>("broadcast_to"),
      positional<producer>("producer"),
      positional<selected_stream_on>("selected_stream"),
      positional<is_contiguous>("is_contiguous"),
      positional<layout_key>("layout_key"),
      positional<share_with_numpy>("share_with_numpy"),
      positional<assign>("assign"),
      positional<convert>("convert"),
      positional<to_capsule>("to_capsule"),
      {},
  };
  if (PyModule_AddFunctions(module, functions) != 0) {
    throw PythonError();
  }
}

}  // namespace cudapy::python
