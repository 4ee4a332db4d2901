#pragma once

namespace cudapy::python {

/// Makes the library release the GIL while it blocks, notice Ctrl-C, and use Python's warnings and output.
void install_python_host();

/// Stops this thread for good. CPython ends a daemon thread that wants the GIL during shutdown by unwinding
/// it, which C++ frames do not survive.
[[noreturn]] void park_thread();

}  // namespace cudapy::python
