#include "live_values.h"

#include <cudapy/arguments.hpp>

#include "array_object.h"
#include "dtypes.h"
#include "guards.h"
#include "interchange.h"
#include "kernel_object.h"
#include "live_class.h"
#include "live_function.h"
#include "numpy_objects.h"
#include "twins.h"

namespace cudapy::python {
namespace {

constexpr const char* kReflection = "cudapy._reflection";
constexpr int kMaxNesting = 64;

/// The attributes of a module or of any other object.
class Attributes final : public Namespace {
 public:
  explicit Attributes(PyObject* owner) : owner_(owner) {}
  PyObject* object() const { return owner_; }

  std::optional<Value> lookup(std::string_view name, Guards& guards) const override {
    return watch_attribute(owner_, name, guards);
  }

  std::shared_ptr<const Class> of_class() const override {
    static PackageName captured_class(kReflection, "captured_class");
    const Ref type = captured_class(owner_);
    return type.is_none() ? nullptr : to_class(type.get());
  }

  std::optional<Value> constructor() const override {
    static PackageName constructor_of(kReflection, "constructor_of");
    const Ref callee = constructor_of(owner_);
    if (callee.is_none()) {
      return std::nullopt;
    }
    return callee.get() == owner_ ? Value(to_class(owner_)) : to_value(callee.get());
  }

 private:
  PyObject* owner_;
};

class Entries final : public Namespace {
 public:
  explicit Entries(PyObject* dict) : dict_(dict) {}
  PyObject* object() const { return dict_; }

  std::optional<Value> lookup(std::string_view /*name*/, Guards& /*guards*/) const override {
    return std::nullopt;
  }

  std::optional<std::vector<Value>> keys(Guards& guards) const override {
    std::vector<Value> converted;
    for (const Ref& key : watch_keys(dict_, guards)) {
      converted.push_back(to_value(key.get()));
    }
    return converted;
  }

  Value item(std::size_t position, Guards& guards) const override {
    return watch_entry(dict_, keys_of(dict_).at(position), guards);
  }

 private:
  PyObject* dict_;
};

/// One of cudapy's own modules, which mix the compiler's names with Python's objects and do not change.
class PackageModule final : public Namespace {
 public:
  explicit PackageModule(PyObject* module) : module_(module) {}
  PyObject* object() const { return module_; }

  std::optional<Value> lookup(std::string_view name, Guards& /*guards*/) const override {
    static PackageName package_member(kReflection, "package_member");
    return to_value(package_member(module_, to_str(name)).get());
  }

 private:
  PyObject* module_;
};

template <typename Kind>
Value namespace_of(PyObject* object) {
  return std::shared_ptr<const Namespace>(Twins<Kind>::of(object, object));
}

Value sized(Scalar scalar, const void* bytes) {
  Arguments packed;
  packed.add_scalar(scalar, bytes);
  const Arguments::Item& item = packed.items().front();
  return scalar == Scalar::Bool ? Value(item.bits[0] != 0)
                                : value::Sized{scalar, {item.bits[0], item.bits[1]}};
}

Value integer(PyObject* object) {
  int overflow = 0;
  const std::int64_t number = PyLong_AsLongLongAndOverflow(object, &overflow);
  if (overflow == 0) {
    return number;
  }
  return value::LongInteger{to_string(Ref::checked(PyNumber_ToBase(object, 16)).get())};
}

Value table(PyObject* object, const DType& dtype, std::span<const std::int64_t> shape) {
  return value::CapturedArray{dtype, {shape.begin(), shape.end()}, keep_alive(object)};
}

Value table(PyObject* object, const NdArray& array) { return table(object, array.dtype(), array.shape()); }

Value convert(PyObject* object, int depth);

Value aggregate(PyObject* sequence, std::shared_ptr<const Class> of_class, int depth) {
  if (depth == kMaxNesting) {
    return value::Opaque{"a structure that is nested too deeply"};
  }
  value::Aggregate converted{.of_class = std::move(of_class)};
  const Ref items = Ref::checked(PySequence_Tuple(sequence));
  converted.items.reserve(Items(items.get()).size());
  for (PyObject* item : Items(items.get())) {
    converted.items.push_back(convert(item, depth + 1));
  }
  return converted;
}

/// `parts` are the function and its arguments, of which the last have the names `keywords`.
Value partial(PyObject* parts, PyObject* keywords, int depth) {
  Value converted = aggregate(parts, nullptr, depth);
  const auto* const items = converted.as<value::Aggregate>();
  if (items == nullptr) {
    return converted;
  }
  value::Partial bound{items->items};
  for (PyObject* name : Items(keywords)) {
    bound.keywords.push_back(to_string(name));
  }
  return bound;
}

Value classified(PyObject* object, int depth) {
  static PackageName classify(kReflection, "classify");
  const Ref answer = classify(object);
  const std::string kind = to_string(Items(answer.get())[0]);
  PyObject* const subject = Items(answer.get())[1];
  if (kind == "builtin") {
    return value::Builtin{to_string(subject)};
  }
  if (kind == "function") {
    return to_function(subject);
  }
  if (kind == "same as") {
    return convert(subject, depth + 1);
  }
  if (kind == "dtype") {
    return to_dtype(subject);
  }
  if (kind == "annotation") {
    return value::Annotation{to_string(subject)};
  }
  if (kind == "class") {
    return to_class(subject);
  }
  if (kind == "instance") {
    return aggregate(subject, to_class(reinterpret_cast<PyObject*>(Py_TYPE(object))), depth);
  }
  if (kind == "partial") {
    return partial(Items(subject)[0], Items(subject)[1], depth);
  }
  if (kind == "exception") {
    return RaisedClass{to_string(subject), keep_alive(object)};
  }
  if (kind == "ndarray") {
    const HostArray array = host_array_of(object);
    return table(object, array.dtype, {array.shape, static_cast<std::size_t>(array.rank)});
  }
  if (kind == "foreign array") {
    return table(object, import_array(object).value());
  }
  if (kind == "package") {
    return namespace_of<PackageModule>(object);
  }
  return kind == "namespace" ? namespace_of<Attributes>(object) : value::Opaque{to_string(subject)};
}

Value convert(PyObject* object, int depth) {
  if (object == Py_None) {
    return value::None{};
  }
  if (object == Py_Ellipsis) {
    return value::Ellipsis{};
  }
  if (std::optional<Value> number = to_number(object)) {
    return std::move(*number);
  }
  if (PyUnicode_Check(object) != 0) {
    return to_string(object);
  }
  if (PyTuple_CheckExact(object) != 0) {
    return aggregate(object, nullptr, depth);
  }
  if (PyList_Check(object) != 0) {
    return value::Partial{{value::Builtin{"cudapy._frozen_list"}, aggregate(object, nullptr, depth)}};
  }
  if (PyDict_CheckExact(object)) {
    return namespace_of<Entries>(object);
  }
  if (const std::optional<Scalar> scalar = scalar_of_dtype(object)) {
    return DType(*scalar);
  }
  if (const NdArray* const array = as_array(object)) {
    // A differentiated number says whether it stands for one of Python's.
    const Ref is_weak = is_of_subclass(object) ? optional_attribute(object, "_is_weak") : Ref();
    if (is_weak && array->rank() == 0) {
      return value::Partial{
          {value::Builtin{"cudapy._kept_number"}, table(object, *array), is_true(is_weak.get())}};
    }
    return table(object, *array);
  }
  if (const Kernel* const kernel = as_kernel(object)) {
    return std::shared_ptr<const Function>(keep_alive(object), kernel->function().get());
  }
  return is_known_function(object) ? to_function(object) : classified(object, depth);
}

}  // namespace

Value to_value(PyObject* object) { return convert(object, 0); }

std::optional<Value> to_number(PyObject* object) {
  if (PyBool_Check(object)) {
    return object == Py_True;
  }
  if (PyLong_Check(object) != 0) {
    return integer(object);
  }
  if (const std::optional<Scalar> scalar = numpy_scalar_type(object)) {
    return sized(*scalar, numpy_scalar_bytes(object));
  }
  if (PyFloat_Check(object) != 0) {
    return PyFloat_AS_DOUBLE(object);
  }
  if (PyComplex_Check(object) != 0) {
    return std::complex(PyComplex_RealAsDouble(object), PyComplex_ImagAsDouble(object));
  }
  if (is_numpy_generic(object) && std::string_view(Py_TYPE(object)->tp_name).ends_with("bfloat16")) {
    return sized(Scalar::BFloat16, numpy_scalar_bytes(object));
  }
  return std::nullopt;
}

}  // namespace cudapy::python
