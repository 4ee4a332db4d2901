// What a variant takes for granted about its launches.
#pragma once

#include <array>
#include <cstdint>
#include <cudapy/options.hpp>
#include <optional>
#include <vector>

#include "ir/analysis/proofs.h"
#include "ir/type.h"

namespace cudapy::ir {

/// The widest access that a GPU thread can make.
inline constexpr std::int64_t kVectorBytes = 16;

/// A launch may be widened only if its grid would fit the device with blocks like this.
inline constexpr Dim3 kLeastWidenedBlock{8, 4};

struct ParamLayout {
  bool unit = false;       ///< A stride of 1.
  bool aligned = false;    ///< A pointer, or a stride in bytes, that is a multiple of `kVectorBytes`.
  bool exclusive = false;  ///< See `Param`.
  friend bool operator==(const ParamLayout&, const ParamLayout&) = default;
};

/// The facts about memory and threads. A launch gets a variant that has exactly its own.
struct Layout {
  std::vector<ParamLayout> params;
  std::optional<Dim3> block;
  bool free = false;                 ///< See `Schedule::free_layout`.
  std::array<int, 3> axes{0, 1, 2};  ///< See `Schedule::axes`.
  /// The axes of the code on which the hardware may run more threads than were asked for.
  std::array<bool, 3> overshoots{};
  bool is_turned = false;       ///< See `turn_grid`.
  bool narrow_threads = false;  ///< Every hardware thread's index fits an i32.
  bool tuned = false;
  bool simd =
      false;      ///< A CPU launch has enough threads, in long enough rows, to fill vectors on every core.
  int lanes = 1;  ///< The most logical threads for each GPU thread that leave the device full.
  friend bool operator==(const Layout&, const Layout&) = default;
};

using Constants = std::vector<std::optional<Word>>;

struct Facts {
  Layout layout;
  Constants constants;  ///< For each parameter, or empty.
  Proofs proofs;
};

/// One launch that has the facts. It guides the choices of tuning, which are right for any such launch.
struct Sample {
  /// The module's own parameters, then the thread counts on each axis of the code.
  std::vector<Word> params;
  Dim3 threads;  ///< On each axis of the code.
};

}  // namespace cudapy::ir
