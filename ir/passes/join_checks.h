#pragma once

#include "ir/module.h"

namespace cudapy::ir {

/// Tests checks that come together with one branch. The assembler moves a load down to its first use, so a
/// thread would otherwise wait for memory once for each coordinate of a point, or for each lane of a gather.
///
/// A check on floats, such as that of `int(x)`, also waits for the loads that follow it, since no proof rests
/// on a float. But without bounds checks a program may, so do not run this then.
void join_checks(Module& module);

}  // namespace cudapy::ir
