#pragma once

#include <cudapy/kernel.hpp>
#include <optional>

#include "request.h"

namespace cudapy::dump {

/// The arguments that a listing is made for. With a geometry, they are those of one launch, whose arrays
/// have addresses but no memory.
struct Scenario {
  Arguments arguments;
  std::optional<Geometry> geometry;
};

/// Says on standard error what it has to assume.
Scenario make_scenario(const Kernel& kernel, const Request& request);

}  // namespace cudapy::dump
