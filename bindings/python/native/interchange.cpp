#include "interchange.h"

#include <algorithm>
#include <array>
#include <cudapy/error.hpp>
#include <string>

#include "array_object.h"
#include "bind_runtime.h"
#include "dlpack.h"
#include "dtypes.h"

namespace cudapy::python {
namespace {

PackageName request_capsule("cudapy._interchange", "request_capsule");
PackageName prefers_dlpack("cudapy._interchange", "prefers_dlpack");
PackageName interface_dtype("cudapy._interchange", "interface_dtype");
PackageName empty_array_device("cudapy._interchange", "empty_array_device");
PackageName stream_owner("cudapy._interchange", "stream_owner");

/// How to read the arrays of one type.
struct Protocols {
  PyObject* type = nullptr;
  const dlpack::ExchangeTable* table = nullptr;
  bool prefers_dlpack = false;
};

const dlpack::ExchangeTable* find_table(PyObject* type) {
  const Ref capsule = optional_attribute(type, "__dlpack_c_exchange_api__");
  if (!capsule || PyCapsule_IsValid(capsule.get(), dlpack::ExchangeTable::kName) == 0) {
    return nullptr;
  }
  const auto* table = static_cast<const dlpack::ExchangeTable*>(
      PyCapsule_GetPointer(capsule.get(), dlpack::ExchangeTable::kName));
  while (table != nullptr && table->version.major != dlpack::kMajorVersion) {
    table = table->older;
  }
  return table;
}

Protocols protocols_of(PyObject* object) {
  static std::array<Protocols, 4> recent;
  auto* const type = reinterpret_cast<PyObject*>(Py_TYPE(object));
  if (const auto* found = std::ranges::find(recent, type, &Protocols::type); found != recent.end()) {
    return *found;
  }
  const Protocols found = {type, find_table(type), is_true(prefers_dlpack(type).get())};
  PyObject* dropped = recent.back().type;
  std::shift_right(recent.begin(), recent.end(), 1);
  recent.front() = found;
  Py_INCREF(type);
  Py_XDECREF(dropped);
  return found;
}

void check_table_call(int status) {
  if (status != 0) {
    throw PythonError();
  }
}

/// PyTorch conjugates and negates views lazily, and its table hands over the memory as it is.
void refuse_lazy_view(PyObject* object, const ArrayLayout& layout) {
  const auto refuse_if = [&](const char* test, const std::string& remedy) {
    const Ref method = optional_attribute(object, test);
    if (method && is_true(call(method).get())) {
      throw Error(ErrorKind::Value,
                  "the tensor is a lazy view whose memory holds other values; call " + remedy);
    }
  };
  if (layout.dtype == Scalar::Complex64 || layout.dtype == Scalar::Complex128) {
    refuse_if("is_conj", "resolve_conj()");
  }
  // A negated view is the imaginary part of a conjugated one, so no axis of it is dense.
  if (std::ranges::count(layout.strides, layout.dtype.size()) == 0) {
    refuse_if("is_neg", "resolve_neg()");
  }
}

Stream working_stream(const dlpack::ExchangeTable& table, const dlpack::Tensor& tensor) {
  const Device device = dlpack::device_of(tensor);
  void* handle = nullptr;
  if (device.is_gpu()) {
    check_table_call(table.current_stream(dlpack::DeviceType::Cuda, tensor.device_id, &handle));
  }
  return Stream::borrow(device, reinterpret_cast<std::uintptr_t>(handle));
}

NdArray wrap(dlpack::Imported imported, ArrayLayout layout, const Stream& producer) {
  layout.read_only = imported.read_only;
  return NdArray::wrap(std::move(layout), producer, std::move(imported.owner));
}

NdArray import_through(const dlpack::ExchangeTable& table, PyObject* object) {
  dlpack::VersionedTensor* managed = nullptr;
  check_table_call(table.export_owned(object, &managed));
  dlpack::Imported imported = dlpack::adopt(managed);
  const Stream stream = working_stream(table, *imported.tensor);
  ArrayLayout layout = dlpack::layout_of(*imported.tensor);
  refuse_lazy_view(object, layout);
  return wrap(std::move(imported), std::move(layout), stream);
}

NdArray import_capsule(PyObject* object) {
  const Ref answer = request_capsule(object);
  const Items parts(answer.get());
  dlpack::Imported imported = dlpack::consume(parts[0]);
  imported.read_only = imported.read_only || is_true(parts[2]);
  const Device device = dlpack::device_of(*imported.tensor);
  ArrayLayout layout = dlpack::layout_of(*imported.tensor);
  return wrap(std::move(imported), std::move(layout),
              to_stream(parts[1]).value_or(Stream::default_of(device)));
}

/// One `__cuda_array_interface__`.
class Interface {
 public:
  Interface(PyObject* object, Ref entries) : object_(object), entries_(std::move(entries)) {
    if (PyDict_Check(entries_.get()) == 0) {
      refuse("it is not a dict");
    }
  }

  /// Earlier versions name no stream.
  bool orders_streams() const { return find("version") != nullptr && to_integer(find("version")) >= 3; }

  NdArray view() const {
    ArrayLayout layout = read_layout();
    const Device device = device_of(layout);
    return NdArray::wrap(std::move(layout), stream_on(device), keep_alive(object_));
  }

 private:
  [[noreturn]] void refuse(const std::string& reason) const {
    throw Error(ErrorKind::Value,
                "cannot use the __cuda_array_interface__ of " + describe_type_of(object_) + ": " + reason);
  }

  /// Null if it is missing or `None`.
  PyObject* find(const char* key) const {
    PyObject* value = PyDict_GetItemString(entries_.get(), key);
    return value == Py_None ? nullptr : value;
  }

  PyObject* require(const char* key) const {
    PyObject* value = find(key);
    if (value == nullptr) {
      refuse(std::string("it has no '") + key + "'");
    }
    return value;
  }

  ArrayLayout read_layout() const {
    PyObject* data = require("data");
    if (PyTuple_Check(data) == 0 || PyTuple_GET_SIZE(data) != 2) {
      refuse("its 'data' is not a pair of an address and a read-only flag");
    }
    if (find("mask") != nullptr) {
      refuse("kernels take no masked arrays; fill the masked elements first");
    }
    PyObject* address = PyTuple_GET_ITEM(data, 0);
    PyObject* fields = find("descr");
    ArrayLayout layout = {
        // NOLINTNEXTLINE(performance-no-int-to-ptr)
        .data = address == Py_None ? nullptr : reinterpret_cast<void*>(to_integer(address)),
        .dtype = to_dtype(
            interface_dtype(object_, require("typestr"), fields != nullptr ? fields : Py_None).get()),
        .shape = to_dims(require("shape")),
        .read_only = is_true(PyTuple_GET_ITEM(data, 1))};
    PyObject* strides = find("strides");
    layout.strides = strides != nullptr ? to_dims(strides) : dense_strides(layout.shape, layout.dtype.size());
    return layout;
  }

  Device device_of(const ArrayLayout& layout) const {
    if (layout.data == nullptr || std::ranges::count(layout.shape, 0) > 0) {
      return to_device(empty_array_device(object_).get());
    }
    const std::optional<Device> device = gpu_owning(layout.data);
    if (!device) {
      refuse("no GPU can reach its address");
    }
    return *device;
  }

  Stream stream_on(Device device) const {
    PyObject* entry = find("stream");
    const long long handle = entry != nullptr ? to_integer(entry) : 1;
    if (handle == 0) {
      refuse("its 'stream' is 0, which the protocol forbids; the default stream is 1");
    }
    return handle == 1 ? Stream::default_of(device)
                       : Stream::borrow(device, handle, keep_alive(stream_owner(object_).get()));
  }

  PyObject* object_;
  Ref entries_;
};

bool has_dlpack(PyObject* object) { return static_cast<bool>(optional_attribute(object, "__dlpack__")); }

}  // namespace

std::optional<NdArray> import_array(PyObject* object) {
  const Protocols protocols = protocols_of(object);
  if (protocols.table != nullptr) {
    return import_through(*protocols.table, object);
  }
  if (Ref entries =
          protocols.prefers_dlpack ? Ref() : optional_attribute(object, "__cuda_array_interface__")) {
    const Interface interface(object, std::move(entries));
    if (interface.orders_streams() || !has_dlpack(object)) {
      return interface.view();
    }
  }
  return has_dlpack(object) ? std::optional(import_capsule(object)) : std::nullopt;
}

NdArray import_dlpack(PyObject* object) {
  const Protocols protocols = protocols_of(object);
  return protocols.table != nullptr ? import_through(*protocols.table, object) : import_capsule(object);
}

}  // namespace cudapy::python
