#pragma once

#include "ir/builder.h"

namespace cudapy::ir {

/// Puts a pure instruction into canonical form, in place, and returns a simpler value that equals it, if
/// there is one. Every identity holds bit for bit, and keeps only the hints that still hold.
ValueId apply_identities(Builder& builder, Inst& inst, Type type);

}  // namespace cudapy::ir
