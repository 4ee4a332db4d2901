#include "python_host.h"

#include <unistd.h>

#include <cudapy/host.hpp>

#include "python.h"

namespace cudapy::python {
namespace {

class PythonHost final : public Host {
 public:
  void warn(std::string_view message) override {
    static PackageName warn_user("cudapy.errors", "warn");
    if (interpreter_is_alive()) {
      const Gil gil;
      warn_user(to_str(message));
    }
  }

  void print(std::string_view text) override {
    if (!interpreter_is_alive()) {
      Host::print(text);
      return;
    }
    const Gil gil;
    PyObject* const output = PySys_GetObject("stdout");
    if (output != nullptr && output != Py_None) {
      call(attribute(output, "write"), to_str(text));
    }
  }

  void* begin_blocking() override {
    return interpreter_is_alive() && PyGILState_Check() != 0 ? PyEval_SaveThread() : nullptr;
  }

  void end_blocking(void* token) override {
    if (token == nullptr) {
      return;
    }
    try {
      PyEval_RestoreThread(static_cast<PyThreadState*>(token));
    } catch (...) {
      park_thread();
    }
  }

  /// The exception that a signal handler raises stays pending, and takes the place of the `Interrupt` error.
  bool interrupted() override {
    const bool is_main_thread = gettid() == getpid();
    if (!is_main_thread || !interpreter_is_alive() || PyGILState_GetThisThreadState() == nullptr) {
      return false;
    }
    const Gil gil;
    return PyErr_Occurred() != nullptr || PyErr_CheckSignals() != 0;
  }
};

}  // namespace

void install_python_host() {
  // Never destroyed, since arrays may be freed at exit.
  static auto* const python_host = new PythonHost;
  set_host(*python_host);
}

void park_thread() {
  while (true) {
    pause();
  }
}

}  // namespace cudapy::python
