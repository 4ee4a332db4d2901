// Numbers as Python's `format` writes them. An empty specification gives `str`, which for a float narrower
// than 64 bits is NumPy's: the shortest digits that name it in its own precision.
#pragma once

#include <string>
#include <string_view>

#include "ir/type.h"

namespace cudapy::runtime {

/// Both throw a `Value` error for a specification that Python refuses.
std::string format_scalar(ir::Type type, ir::Word bits, std::string_view specification);
std::string format_complex(ir::Type part, ir::Word real, ir::Word imaginary, std::string_view specification);

}  // namespace cudapy::runtime
