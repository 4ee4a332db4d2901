#pragma once

#include <vector>

#include "ir/function.h"

namespace cudapy::ir {

/// For each parameter, whether integer arithmetic takes it to an address, a check, a loop's bounds, a
/// divisor, a shift count or a branch.
std::vector<bool> find_steering_params(const Function& function);

}  // namespace cudapy::ir
