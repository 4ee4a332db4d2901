#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "frontend/lowering/atom.h"
#include "ir/builder.h"

namespace cudapy::lowering {

/// One IR function under construction, written in atoms. Operations on constants emit nothing.
class Code {
 public:
  /// A place in a region, to which emission can be rewound.
  struct Mark {
    ir::RegionId region;
    std::size_t insts = 0;
  };

  explicit Code(std::string name);

  ir::Function& function() { return function_; }
  ir::Builder& builder() { return builder_; }

  ir::ValueId id_of(Atom atom);
  ir::Values ids_of(const Atoms& atoms);
  Atom atom_of(ir::ValueId id) const { return Atom::computed(function_.type_of(id), id); }
  Atom add_param(ir::Type type);

  Atom value(ir::Op op, ir::Type type, const Atoms& operands, std::int64_t attribute = 0);
  Atoms values(ir::Op op, const std::vector<ir::Type>& types, const Atoms& operands, std::int64_t attribute);
  void effect(ir::Op op, const Atoms& operands = {}, std::int64_t attribute = 0);
  /// Emits `return` or `fail`, which ends the path.
  void leave(ir::Op op, const Atoms& operands = {}, std::int64_t attribute = 0);

  Atom unary(ir::Op op, Atom operand) { return value(op, operand.type, {operand}); }
  Atom binary(ir::Op op, Atom left, Atom right);
  Atom select(Atom condition, Atom if_true, Atom if_false);
  Atom convert(Atom operand, ir::Type type);
  Atom bitcast(Atom operand, ir::Type type);
  Atom query(ir::Op op, int axis = 0) { return value(op, ir::Type::I64, {}, axis); }
  /// On floats of any one type. Constants go through the host's library, where it has the function.
  Atom math(ir::MathFunction function, const Atoms& operands);

  Atom add(Atom left, Atom right) { return binary(ir::Op::Add, left, right); }
  Atom sub(Atom left, Atom right) { return binary(ir::Op::Sub, left, right); }
  Atom mul(Atom left, Atom right) { return binary(ir::Op::Mul, left, right); }
  Atom less(Atom left, Atom right) { return binary(ir::Op::Lt, left, right); }
  Atom at_most(Atom left, Atom right) { return binary(ir::Op::Le, left, right); }
  Atom equal(Atom left, Atom right) { return binary(ir::Op::Eq, left, right); }
  Atom differ(Atom left, Atom right) { return binary(ir::Op::Ne, left, right); }
  Atom both(Atom left, Atom right) { return binary(ir::Op::And, left, right); }
  Atom either(Atom left, Atom right) { return binary(ir::Op::Or, left, right); }
  Atom invert(Atom operand) { return unary(ir::Op::Not, operand); }

  /// A load, an atomic or a compare-and-swap. The operands start with the pointer and the offset.
  Atom read(ir::Op op, ir::Type type, const Atoms& operands, ir::Access access, std::int64_t attribute = 0);
  void store(Atom pointer, Atom offset, Atom stored, ir::Access access);

  /// False once the current path has left its region, or waits at a junction for its exit.
  bool reachable() const { return reachable_; }
  void end_path() { reachable_ = false; }
  ir::RegionId region() const { return builder_.region(); }
  void move_to(ir::RegionId region);

  Mark mark() const { return {region(), function_[region()].insts.size()}; }
  void rewind(Mark mark);
  /// Replaces the last instruction of `parent`, a construct, by the contents of its region `inner`.
  void dissolve(ir::RegionId inner, ir::RegionId parent);
  /// Whether the region is so cheap and harmless that it may run when it is not needed.
  bool is_speculable(ir::RegionId region) const;
  /// Closes the regions whose end no path reaches.
  void seal();

 private:
  ir::Function function_;
  ir::Builder builder_{function_};
  bool reachable_ = true;
  std::unordered_map<std::uint32_t, ir::RegionId> dissolved_into_;
};

}  // namespace cudapy::lowering
