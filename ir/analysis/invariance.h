#pragma once

#include <optional>
#include <span>
#include <vector>

#include "ir/function.h"

namespace cudapy::ir {

/// For each value, whether the host can compute it from the function's parameters alone.
std::vector<bool> find_invariants(const Function& function);

/// Those values, for the given parameters.
std::vector<std::optional<Word>> evaluate_invariants(const Function& function, std::span<const Word> params);

}  // namespace cudapy::ir
