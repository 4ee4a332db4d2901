// The decorators whose meaning we know: cudapy's, Numba's, `dataclass`, and those of methods.
#pragma once

#include <string>
#include <string_view>

#include "frontend/file_module/objects.h"

namespace cudapy::file_module {

bool is_decorator(std::string_view path);

/// Decorates the first argument if it is a function or a class, and otherwise returns a `Decorator`.
Object call_decorator(Heap& heap, const std::string& path, const Call& call);

Object decorate(Heap& heap, const Decorator& decorator, const Object& subject);

}  // namespace cudapy::file_module
