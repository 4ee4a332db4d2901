#pragma once

#include <cstdint>

#include "ir/facts.h"
#include "ir/module.h"
#include "ir/remarks.h"

namespace cudapy::ir {

/// Puts before each of the kernel's innermost `for` loops a fast one, which does several iterations at a
/// time, and leaves the rest to the loop as it was. The fast loop has no check on an index that follows the
/// counter, since both ends are tested before it. If it writes nothing, its other indices are clamped, and a
/// bad one hands the iterations back to the checked loop. So failures are reported as before. If the loop has
/// branches, the loads of a group of iterations come first. Bounds of 64 bits that come from data are tested
/// too, so that the fast loop can count in 32.
///
/// `copies` is how many times the code will be multiplied afterwards.
void split_loops(Module& module, const Sample& sample, std::int64_t copies, Remarks& remarks);

}  // namespace cudapy::ir
