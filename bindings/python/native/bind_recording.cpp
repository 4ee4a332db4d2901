#include "bind_recording.h"

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <algorithm>

#include "array_object.h"
#include "bind_runtime.h"
#include "jit_call.h"
#include "observer.h"
#include "recordings.h"

namespace py = pybind11;

namespace cudapy::python {
namespace {

py::object to_object(Ref object) { return py::reinterpret_steal<py::object>(object.release()); }

/// Null for each `None`.
std::vector<const NdArray*> to_arrays(const py::list& objects) {
  std::vector<const NdArray*> arrays;
  for (PyObject* object : Items(objects.ptr())) {
    arrays.push_back(as_array(object));
  }
  return arrays;
}

Ref array_or_none(const std::optional<NdArray>& array) { return array ? to_python(*array) : none(); }

/// The positions of the operands that have a property.
template <bool BoundCall::Operand::* Flag>
py::list operands_with(const BoundCall& call) {
  py::list positions;
  for (std::size_t index = 0; index < call.operands().size(); ++index) {
    if (call.operands()[index].*Flag) {
      positions.append(index);
    }
  }
  return positions;
}

py::object with_bound(py::handle callable, const py::tuple& positional, const py::dict& keywords,
                      py::handle substitute, py::handle use, bool for_derivatives) {
  const py::tuple values =
      keywords.empty() ? positional : py::tuple(positional + py::tuple(keywords.attr("values")()));
  const py::tuple names(keywords);
  const CallObjects given{Items(values.ptr()).begin(), positional.size(),
                          names.empty() ? nullptr : names.ptr(), substitute.ptr()};
  return to_object(with_binding(
      callable.ptr(), given, for_derivatives ? Lowered::ForDerivatives : Lowered::AsUsual,
      [&](Binding& binding) {
        py::dict sources;
        for (std::size_t index = 0; index < binding.arrays.size(); ++index) {
          if (PyObject* const source = binding.source_of(binding.call.operands()[index])) {
            sources[py::int_(index)] = py::handle(source);
          }
        }
        const py::list arrays(to_object(map_to_tuple(binding.arrays, array_or_none)));
        const auto stream = binding.stream != nullptr ? std::optional(*binding.stream) : std::nullopt;
        return Ref::checked(use(std::move(binding.call), arrays, sources, stream).release().ptr());
      }));
}

py::object run(BoundCall& call, const py::list& arrays) {
  return to_object(to_python(call.run(to_arrays(arrays)),
                             [](const Result::Array& result) { return to_python(result.array); }));
}

/// The positions of the operands that vary afterwards, and of those that `pull` reads.
auto needs(const BoundCall& call, const py::list& arrays, const std::vector<std::size_t>& active) {
  std::vector<bool> mask(call.operands().size());
  for (const std::size_t index : active) {
    mask.at(index) = true;
  }
  std::pair<std::vector<std::size_t>, std::vector<std::size_t>> found;
  for (std::size_t index = 0;
       const DerivativeNeed& need : call.needs(DerivativeMode::Reverse, to_arrays(arrays), mask).operands) {
    found.first.insert(found.first.end(), need.varies ? 1 : 0, index);
    found.second.insert(found.second.end(), need.read ? 1 : 0, index++);
  }
  return found;
}

/// `states` is empty, or has the fields of a `ShadowState` for each operand.
void pull(const BoundCall& call, const py::list& arrays, const py::list& shadows,
          const std::vector<std::array<bool, 3>>& states) {
  std::vector<ShadowState> given;
  given.reserve(states.size());
  for (const auto [is_unset, is_spent, is_steady] : states) {
    given.push_back({is_unset, is_spent, is_steady});
  }
  call.pull_back(to_arrays(arrays), to_arrays(shadows), {}, given);
}

void bind_calls(py::module_& module) {
  using Operand = BoundCall::Operand;
  py::class_<BoundCall>(module, "BoundCall")
      .def_property_readonly("device", &BoundCall::device)
      .def_property_readonly("is_launch", &BoundCall::is_launch)
      .def_property_readonly("is_current", &BoundCall::is_current)
      .def_property_readonly("written", operands_with<&Operand::written>)
      .def_property_readonly("fixed", operands_with<&Operand::is_fixed>)
      .def("name", [](const BoundCall& call, std::size_t index) { return call.operands()[index].name; })
      .def("needs", needs)
      .def("pull", pull)
      .def("run", run);
  module.def("with_bound", with_bound);
}

const NdArray& native(py::handle array) {
  const NdArray* const found = as_array(array.ptr());
  return found != nullptr ? *found : throw py::type_error("expected a CudaArray");
}

std::unique_ptr<ThreadRecording> make_recording(bool is_reverse, Device device, std::int64_t budget,
                                                const py::object& add, const py::object& are_equal) {
  const auto given = [](const NdArray& array) { return to_object(to_python(array)); };
  Recording::Arithmetic arithmetic{
      [=](const NdArray& target, const NdArray& values) { add(given(target), given(values)); },
      [=](const NdArray& first, const NdArray& second) {
        return is_true(are_equal(given(first), given(second)).ptr());
      }};
  return std::make_unique<ThreadRecording>(is_reverse ? DerivativeMode::Reverse : DerivativeMode::Forward,
                                           device, budget, std::move(arithmetic));
}

void bind_class(py::module_& module) {
  using Self = ThreadRecording;
  py::class_<Self>(module, "Recording")
      .def(py::init(&make_recording))
      .def("start", start_recording)
      .def_static("stop", stop_recording)
      .def_readwrite("is_stopped", &Self::is_stopped)
      .def_property_readonly("failure", [](const Self& self) { return self.recording.failure(); })
      .def_property_readonly("replays", [](const Self& self) { return self.recording.replays(); })
      .def("join", [](Self& self, Device device) { self.recording.join(device); })
      .def("is_differentiated",
           [](const Self& self, py::handle array) { return self.recording.is_differentiated(native(array)); })
      .def("is_tangent",
           [](const Self& self, py::handle array) { return self.recording.is_tangent(native(array)); })
      .def("check_view", [](const Self& self, py::handle array) { self.recording.check_view(native(array)); })
      .def("before_export",
           [](Self& self, py::handle array, std::string_view action) {
             const StanceScope unobserved(Stance::Unobserved);
             self.recording.before_unseen_use(native(array), action, true);
           })
      .def("mark_input",
           [](Self& self, py::handle array) { return self.recording.mark_input(native(array)); })
      .def("mark", [](Self& self, py::handle array) { return self.recording.mark(native(array)); })
      .def("add_to_shadow", [](Self& self, Recording::Mark mark,
                               py::handle values) { self.recording.add_to_shadow(mark, native(values)); })
      .def("shadow",
           [](Self& self, Recording::Mark mark) { return to_object(to_python(self.recording.shadow(mark))); })
      .def("drop_shadows", [](Self& self) { self.recording.drop_shadows(); })
      .def("detach", [](Self& self) { self.recording.detach(); })
      .def("pull_back", [](Self& self, bool is_last_use) {
        const StanceScope unobserved(Stance::Unobserved);
        self.recording.pull_back(is_last_use ? Recording::Use::Last : Recording::Use::Repeated);
      });
  module.def("recording", own_recording, py::return_value_policy::reference);
  module.def(
      "recordings", [] { return std::vector(recordings().begin(), recordings().end()); },
      py::return_value_policy::reference);
  module.def("is_observed", is_observed);
}

/// Calls and subscripts of the class's instances go straight to its native base, past its methods in Python.
void call_natively(const py::type& of_class) {
  auto* const type = reinterpret_cast<PyTypeObject*>(of_class.ptr());
  const PyTypeObject* native = type;
  while (native->tp_base != &PyBaseObject_Type) {
    native = native->tp_base;
  }
  type->tp_call = PyVectorcall_Call;
  type->tp_flags |= Py_TPFLAGS_HAVE_VECTORCALL;
  type->tp_as_mapping->mp_subscript = native->tp_as_mapping->mp_subscript;
  PyType_Modified(type);
}

}  // namespace

void bind_recording(PyObject* module) {
  auto scope = py::reinterpret_borrow<py::module_>(module);
  bind_calls(scope);
  bind_class(scope);
  scope.def("unobserved", [](py::handle function, const py::args& arguments) {
    const StanceScope unobserved(Stance::Unobserved);
    return function(*arguments);
  });
  scope.def("call_natively", call_natively);
}

}  // namespace cudapy::python
