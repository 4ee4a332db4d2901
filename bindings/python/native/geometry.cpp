#include "geometry.h"

#include "bind_runtime.h"

namespace cudapy::python {
namespace {

constexpr std::string_view kThreadCount = "the thread count";
constexpr const char* kUsage =
    "a launch gives its threads first, and then its arguments: k(n)(args) or k[blocks, threads](args)";

[[noreturn]] void refuse_count(PyObject* count, std::string_view what) {
  const bool is_fraction = PyFloat_Check(count) != 0;
  std::string message = std::string(what) + " must be an integer, but it is " + describe_type_of(count);
  if (is_fraction) {
    message += "; divide with // or round up with math.ceil";
  }
  if (what == kThreadCount) {
    message += std::string(is_fraction ? ". Note that " : "; ") + kUsage;
  }
  throw Error(ErrorKind::Type, message);
}

std::int64_t to_count(PyObject* count, std::string_view what) {
  int overflow = 0;
  const std::int64_t number = PyLong_AsLongLongAndOverflow(count, &overflow);
  if (number >= 0) {
    return number;
  }
  if (PyErr_Occurred() != nullptr) {
    PyErr_Clear();
    refuse_count(count, what);
  }
  throw Error(ErrorKind::Value, std::string(what) + (overflow > 0 ? " is too large" : " cannot be negative") +
                                    ": it is " + to_string(Ref::checked(PyObject_Str(count)).get()));
}

Dim3 counts_to_dim3(Items counts, std::string_view what) {
  Dim3 extent;
  for (std::size_t axis = 0; axis < counts.size(); ++axis) {
    const std::int64_t count = to_count(counts[axis], what);
    if (axis == 3) {
      throw Error(ErrorKind::Value,
                  std::string(what) + " has " + std::to_string(counts.size()) + " axes, but the most is 3");
    }
    extent[static_cast<int>(axis)] = count;
  }
  return extent;
}

void read_keywords(const CallObjects& call, LaunchSettings& settings) {
  const Items keywords(call.keywords);
  for (std::size_t index = 0; index < keywords.size(); ++index) {
    PyObject* const value = call.values[call.positional + index];
    if (PyUnicode_CompareWithASCIIString(keywords[index], "stream") == 0) {
      settings.stream = to_stream(value);
    } else if (PyUnicode_CompareWithASCIIString(keywords[index], "shared_bytes") == 0) {
      settings.geometry.shared_bytes = to_count(value, "shared_bytes");
    } else {
      throw Error(ErrorKind::Type, "a thread count takes the keywords stream and shared_bytes, but not '" +
                                       to_string(keywords[index]) + "'; " + kUsage);
    }
  }
}

}  // namespace

Dim3 to_dim3(PyObject* extent, std::string_view what) {
  if (PyTuple_Check(extent) != 0) {
    return counts_to_dim3(Items(extent), what);
  }
  if (PyList_Check(extent) != 0) {
    return counts_to_dim3(Items(Ref::checked(PyList_AsTuple(extent)).get()), what);
  }
  return to_count(extent, what);
}

LaunchSettings settings_from_count(const CallObjects& call) {
  LaunchSettings settings;
  if (call.keywords != nullptr) {
    read_keywords(call, settings);
  }
  // A list here is far likelier to be a forgotten thread count than a shape.
  if (call.positional == 0 || PyList_Check(call.values[0]) != 0) {
    throw Error(ErrorKind::Type, std::string("the thread count is missing; ") + kUsage);
  }
  settings.geometry.extent = call.positional == 1
                                 ? to_dim3(call.values[0], kThreadCount)
                                 : counts_to_dim3({call.values, call.positional}, kThreadCount);
  return settings;
}

LaunchSettings settings_from_grid(PyObject* key) {
  if (PyTuple_Check(key) == 0 || PyTuple_GET_SIZE(key) < 2 || PyTuple_GET_SIZE(key) > 4) {
    throw Error(ErrorKind::Value,
                "write k[blocks, threads], with an optional stream and shared_bytes after them; for a plain "
                "thread count, write k(n)");
  }
  const Items parts(key);
  LaunchSettings settings{
      {.extent = to_dim3(parts[0], "the grid size"), .block = to_dim3(parts[1], "the block size")}};
  if (parts.size() > 2) {
    settings.stream = to_stream(parts[2]);
  }
  if (parts.size() > 3) {
    settings.geometry.shared_bytes = to_count(parts[3], "shared_bytes");
  }
  return settings;
}

}  // namespace cudapy::python
