// Most threads of a launch lie far from its edges, where guards hold, clamps do nothing and indices do not
// wrap.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "ir/analysis/linear.h"
#include "ir/facts.h"
#include "ir/module.h"
#include "ir/rewrite/numbering_builder.h"

namespace cudapy::ir {

/// The threads for which `factors . globalidx + rest >= 0`. The values in `rest` are launch invariants.
struct HalfSpace {
  std::array<std::int64_t, 3> factors{};
  Linear rest;
};

struct Interior {
  Function kernel;  ///< Right for the threads in all the half-spaces. It returns only at its end.
  std::vector<HalfSpace> bounds;
};

/// Settles each test on a thread's x or y that comes out one way across the middle of the sample.
Interior find_interior(const Module& module, const Sample& sample);

/// A box of threads: the least and the greatest index on each axis.
using ThreadBox = std::array<std::array<ValueId, 2>, 3>;

/// Emits the test that all of `box` is interior. `source` is the kernel that the bounds were found on, and
/// the builder's function has the same parameters.
ValueId emit_interior_test(NumberingBuilder& out, const Function& source,
                           const std::vector<HalfSpace>& bounds, const ThreadBox& box);

}  // namespace cudapy::ir
