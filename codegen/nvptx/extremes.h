#pragma once

#include "codegen/emit/unit.h"

namespace cudapy::codegen::nvptx {

/// From sm_80 on, an `fmin` or `fmax` of `f32`s that gives a NaN if either is one is a single instruction.
/// Run it before optimising.
void join_extremes(Unit& unit, int sm);

}  // namespace cudapy::codegen::nvptx
