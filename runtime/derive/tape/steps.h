// The things that a program does to arrays, each with its replay and its derivatives.
#pragma once

#include "runtime/derive/tape/shadows.h"

namespace cudapy::runtime::tape {

/// The bytes of each allocation that a step uses, in the order of its `uses`.
using Memory = std::vector<NdArray>;

class Step {
 public:
  /// Of an allocation that was there before it.
  struct Use {
    std::shared_ptr<Allocation> allocation;
    bool is_written = false;
    bool is_needed = false;        ///< `pull` reads what it held before.
    bool is_first = false;         ///< No step before this has used the allocation, which is no input.
    bool is_unrepeatable = false;  ///< A replay might fill it differently.
    Contents outcome;              ///< What it then held afterwards.
  };
  struct Write {
    std::size_t use = 0;
    Span span;  ///< The bytes that may change.
  };

  virtual ~Step() = default;

  /// Gives the memory of each of `made`.
  virtual Memory replay(const Memory& memory) = 0;
  /// Turns the cotangents of the memory after it into those of the memory before it. `before` has the
  /// contents of each use that is needed.
  virtual void pull(std::span<const Contents> before, Shadows& shadows) = 0;

  /// `uses.size()` for an allocation that it does not use.
  std::size_t use_of(const Place& place) const;
  void add_write(const Place& place, Span span);

  std::vector<Use> uses;
  std::vector<Write> writes;
  std::vector<std::shared_ptr<Allocation>> made;
};

/// An assignment, with any broadcast and cast.
class Copy final : public Step {
 public:
  Memory replay(const Memory& memory) override;
  void pull(std::span<const Contents> before, Shadows& shadows) override;
  void push(Shadows& tangents) const;

  Place target;
  Place source;
  bool carries = false;
  bool clears = false;  ///< The target had a derivative.
};

/// A launch or a jit call.
class Call final : public Step {
 public:
  struct Operand {
    /// Of an array, or of a number with a derivative, whose value `bound` has. Else it has no allocation.
    Place place;
    bool is_shadowed = false;  ///< It holds a derivative before the call or after it.
  };

  explicit Call(BoundCall call) : bound(std::move(call)), operands(bound.operands().size()) {}

  Memory replay(const Memory& memory) override;
  void pull(std::span<const Contents> before, Shadows& shadows) override;
  /// A launch also does its usual work. A jit call has done it, and takes the memory as it was before.
  void push(const Memory& memory, Shadows& tangents) const;
  bool is_differentiated() const;

  BoundCall bound;
  std::vector<Operand> operands;
  std::vector<Operand> outputs;
  /// Copies, by operand, since such an array is many allocations.
  std::vector<std::pair<std::size_t, NdArray>> ragged;

 private:
  class Arrays;

  Arrays arrays_in(const Memory& memory) const;
  Arrays shadows_in(Shadows& shadows) const;
  /// Allocates the shadows that it finds to be unset. Empty if there is nothing to gain.
  std::vector<ShadowState> prepare_shadows(Shadows& shadows) const;
  /// Whether it is a number whose own shadow is not what a call takes for one.
  bool needs_cell(std::size_t operand) const;
};

/// A part of a result that is an array, a float or a complex number, as an array on that device.
NdArray as_array_on(Device device, const Result& leaf);

}  // namespace cudapy::runtime::tape
