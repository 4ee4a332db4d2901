#pragma once

#include <cstdint>

#include "codegen/emit/unit.h"

namespace cudapy::codegen::nvptx {

/// Whether all the threads of a warp come to each barrier together, which allows its faster form.
enum class Arrival : std::uint8_t { Together, Apart };

/// A barrier of the block or the warp, a shuffle, a vote, a match or `activemask`.
Results emit_collective(Builder& builder, const ir::Inst& inst, Operands operands, Arrival arrival);

}  // namespace cudapy::codegen::nvptx
