// The IR's values, as a gang holds them.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "codegen/emit/arithmetic.h"
#include "codegen/host/simd/lanes.h"
#include "codegen/host/simd/progression.h"

namespace cudapy::codegen::host {

/// A value in every lane. An i64 may be held as an `i32`.
struct Spread {
  /// A scalar for a value that is the same in every lane, or a vector. Null if `recipe` gives the vector.
  llvm::Value* held = nullptr;
  /// A value with a progression seldom needs its vector, so that is emitted only where it is used.
  std::function<llvm::Value*()> recipe;
  int recipe_size = 0;
  std::optional<Progression> progression;

  bool is_uniform() const { return held != nullptr && !held->getType()->isVectorTy(); }
};

class GangValues {
 public:
  GangValues(Unit& unit, Target& target, const Lanes& lanes);

  const Spread& operator[](ir::ValueId id) const { return values_[id.index]; }
  void define(ir::ValueId id, Spread value) { values_[id.index] = std::move(value); }
  Progressions& progressions() { return progressions_; }
  Arithmetic& scalar_arithmetic() { return exact_; }

  /// The element type of a value in a width.
  llvm::Type* type_of(ir::ValueId id, bool narrow = false) const;
  /// A scalar if the value is uniform, else a vector.
  llvm::Value* get(const Spread& value, llvm::Type* element);
  llvm::Value* get(ir::ValueId id, bool narrow = false) { return get((*this)[id], type_of(id, narrow)); }
  llvm::Value* vector(ir::ValueId id, bool narrow = false) { return lanes_.splat(get(id, narrow)); }
  /// The lanes in which a bool is true.
  llvm::Value* mask_of(const Spread& condition);
  /// Its progression, which a uniform value of a suitable type always has.
  std::optional<Progression> progression_of(ir::ValueId id);

  /// A value that is computed by `recipe`, now or on demand, from `inputs`.
  Spread derive(std::optional<Progression> progression, llvm::ArrayRef<ir::ValueId> inputs,
                std::function<llvm::Value*()> recipe) const;

  /// Whether the hints of the instruction in hand may be false for every lane, since none need have run it.
  enum class Run : std::uint8_t { Surely, Speculatively };

  Spread compute_uniform(const ir::Inst& inst, Run run);
  Spread compute_varying(const ir::Inst& inst);
  Spread select(ir::ValueId condition, ir::ValueId if_true, ir::ValueId if_false, bool narrow);

 private:
  bool lacks_vector_form(const ir::Inst& inst) const;
  llvm::Value* compute_by_lane(const ir::Inst& inst);
  llvm::Value* resized(llvm::Value* value, llvm::Type* element);

  Builder& builder_;
  const ir::Function& kernel_;
  const Lanes& lanes_;
  Arithmetic exact_;
  Arithmetic tolerant_;
  Progressions progressions_;
  std::vector<Spread> values_;
};

}  // namespace cudapy::codegen::host
