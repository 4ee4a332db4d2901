#pragma once

#include "ir/module.h"

namespace cudapy::ir {

/// Gives the kernel's accesses that differ by a constant one base address, and joins aligned neighbours into
/// accesses of up to 16 bytes. No byte is touched that was not before.
void merge_accesses(Module& module);

}  // namespace cudapy::ir
