#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "ir/module.h"

namespace cudapy::ir {

enum class Locations : std::uint8_t { Omit, Show };

/// All that code generation depends on, except source locations if they are omitted.
std::string print(const Module& module, Locations locations = Locations::Omit);

/// Reads `print`'s output, and verifies it. Bad text is a `Compile` error.
Module parse(std::string_view text);

}  // namespace cudapy::ir
