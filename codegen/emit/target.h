// What differs between devices. Every hook emits at the unit's builder, and may add blocks, so long as it
// leaves the builder where execution goes on.
//
// Values have the LLVM types of `value_type`: a bool is `i1`, a bf16 is `i16`, and pointers are generic.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "codegen/emit/unit.h"

namespace cudapy::codegen {

/// A faster way through some iterations of a `for` with a constant step. Integers are held at their full
/// width.
class Shortcut {
 public:
  /// Gives a value from outside the loop, or of a pure op with no operands.
  using Reader = llvm::function_ref<llvm::Value*(ir::ValueId)>;

  /// Distances are those that the counter travels.
  struct Progress {
    llvm::Value* covered;
    llvm::Value* pause;  ///< How far the loop should go by itself before it tries again. Positive.
    Results carried;
  };

  virtual ~Shortcut() = default;
  /// Over a shorter distance it can do nothing.
  virtual std::int64_t least_distance() const = 0;
  /// Runs whole iterations within `distance`, perhaps none. `state` is the counter and the carried values.
  /// Call it once.
  virtual Progress run(Operands state, llvm::Value* distance, Reader read) = 0;
};

class Target {
 public:
  virtual ~Target() = default;

  /// Hidden parameters that follow the own parameters of the kernel and of every function that it calls.
  virtual std::vector<llvm::Type*> context_types() const = 0;
  /// Called in the first block of each function, the kernel first, with its hidden parameters.
  virtual void begin_function(Operands context) = 0;

  /// An op of shape `Query`, as an integer of `type`: `i32` if the result is known to fit, else `i64`.
  virtual llvm::Value* query(ir::Op op, int axis, llvm::Type* type) = 0;
  /// A generic pointer to a `Shared` or `DynamicShared` allocation.
  virtual llvm::Value* shared_address(std::size_t allocation) = 0;
  /// Where `Constant` allocations are put.
  virtual unsigned constant_address_space() const { return 0; }
  /// LLVM's name for the scope of atomic operations; empty for the whole system.
  virtual llvm::StringRef atomic_scope() const { return {}; }

  /// The operands are all `float` or all `double`.
  virtual llvm::Value* math(ir::MathFunction function, Operands operands) = 0;
  /// Rounds a `float` to the bits of a bf16 in hardware, or gives null to have it done with integers.
  virtual llvm::Value* round_to_bf16(llvm::Value* /*single*/) { return nullptr; }
  /// The `fma` of three f16 or three bf16 in hardware, or null to have it done in doubles.
  virtual llvm::Value* fuse_short_floats(ir::Type /*type*/, Operands /*operands*/) { return nullptr; }

  /// `words` are canonical `i64` words. The emitter ends the thread afterwards.
  virtual void report_failure(std::int64_t site, Operands words) = 0;
  virtual void print(std::int64_t site, Operands words) = 0;
  /// For `poll`: an `i1` that ends the thread if true, or null if it always goes on.
  virtual llvm::Value* poll() = 0;
  /// `fence`, `identify`, `sleep`, `asm` and every op that converges. `function` holds `inst`.
  /// Also `request`, which takes canonical words, and gives one more result that is as for `poll`.
  virtual Results effect(const ir::Function& function, const ir::Inst& inst, Operands operands) = 0;

  /// Whether loops should call `spend`.
  virtual bool is_metered() const { return false; }
  /// Announces `steps` (an `i64`) loop iterations or calls, so that a long run can be interrupted. The
  /// result is as for `poll`.
  virtual llvm::Value* spend(llvm::Value* /*steps*/) { return nullptr; }
  /// Called where a `for` is entered. Null if it has none.
  virtual std::unique_ptr<Shortcut> find_shortcut(const ir::Function& /*function*/, ir::InstId /*loop*/) {
    return nullptr;
  }
  /// Called where a `loop` goes round.
  virtual void before_repeating(const ir::Inst& /*loop*/) {}
  /// Called before every access to memory.
  virtual void observe(const ir::Function& /*function*/, const ir::Inst& /*access*/,
                       llvm::Value* /*address*/) {}
  /// Called before every `return`.
  virtual void observe_return(const ir::Inst& /*exit*/) {}
  /// Called once in each function for each `Local` allocation that it uses.
  virtual void observe_local(std::size_t /*allocation*/, llvm::Value* /*address*/) {}
  /// Whether no other thread can reach `address`, an offset from `pointer`, while this one updates it. The
  /// answer is a constant unless it is known only at run time.
  virtual llvm::Value* is_uncontended(const ir::Function& function, ir::ValueId pointer,
                                      llvm::Value* address) = 0;
};

}  // namespace cudapy::codegen
