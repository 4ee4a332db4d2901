// Several atomic additions of one type, each to an address that a group of lanes has in common. Their terms
// are summed by shuffles that serve all at once, and the sums end in different lanes, which add them
// together.
#pragma once

#include <span>

#include "ir/rewrite/numbering_builder.h"

namespace cudapy::ir {

/// The operands of `additions` are values of `out`, and all of the warp is present. A group is half of it,
/// unless `spans_warp`. There are at most 16 additions.
void add_jointly(NumberingBuilder& out, std::span<const Inst> additions, ValueId spans_warp);

}  // namespace cudapy::ir
