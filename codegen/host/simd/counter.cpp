#include "codegen/host/simd/counter.h"

#include "codegen/emit/support.h"
#include "ir/analysis/flow.h"

namespace cudapy::codegen::host {

using llvm::Value;

Counter::Counter(Builder& builder, const ir::Function& kernel, const ir::Inst& loop, const Lanes& lanes,
                 GangValues& values)
    : builder_(builder),
      loop_(loop),
      lanes_(lanes),
      values_(values),
      id_(ir::counter_of(kernel, loop)),
      element_(values.type_of(id_, loop.hints.narrow)) {
  const Spread& start = values_[loop.operands[0]];
  const bool steps_alike = values_[loop.operands[2]].is_uniform();
  uniform_ = start.is_uniform() && steps_alike && values_[loop.operands[1]].is_uniform();
  relative_ = start.progression && steps_alike;
  Value* initial = relative_ ? builder_.getInt64(0) : values_.get(start, element_);
  initial = steps_alike ? initial : lanes_.splat(initial);
  state_ = stack_slot(builder_, initial->getType());
  builder_.CreateStore(initial, state_);
}

Value* Counter::shaped(const Spread& value) {
  Value* own = values_.get(value, element_);
  return uniform_ ? own : lanes_.splat(own);
}

Range Counter::range() {
  Value* stop = shaped(values_[loop_.operands[1]]);
  return {builder_, loop_.hints, stop, shaped(values_[loop_.operands[2]])};
}

Value* Counter::distance() {
  Value* start = values_.get(loop_.operands[0]);
  Value* difference = builder_.CreateSub(values_.get(loop_.operands[1]), start);
  return builder_.CreateBinaryIntrinsic(llvm::Intrinsic::abs, difference, builder_.getFalse());
}

Spread Counter::at(Value* state) {
  if (!relative_) {
    return {.held = state};
  }
  const ir::ValueId start = loop_.operands[0];
  Progression moved = *values_[start].progression;
  moved.base = builder_.CreateAdd(moved.base, state);
  // The recipe may outlive this object.
  return values_.derive(moved, start,
                        [&builder = builder_, &lanes = lanes_, &values = values_, start, state] {
                          Value* first = values.vector(start);
                          return builder.CreateAdd(first, lanes.splat(state));
                        });
}

Spread Counter::includes(const Spread& counter) {
  const std::optional<Progression> stop = values_.progression_of(loop_.operands[1]);
  std::optional<Progression> below;
  if (counter.progression && stop && loop_.hints.regular) {
    below = values_.progressions().order(ir::Op::Lt, loop_.hints, *counter.progression, *stop);
  }
  return values_.derive(below, {}, [this, counter] {
    Value* own = shaped(counter);
    return range().includes(own);
  });
}

Spread Counter::begin() { return includes(values_[loop_.operands[0]]); }

void Counter::define() { values_.define(id_, at(builder_.CreateLoad(state_->getAllocatedType(), state_))); }

Spread Counter::advance() {
  llvm::Type* type = state_->getAllocatedType();
  Value* step = values_.get(values_[loop_.operands[2]], type->getScalarType());
  const bool no_overflow = uniform_ && loop_.hints.narrow;
  Value* state = builder_.CreateLoad(type, state_);
  Value* next = builder_.CreateAdd(state, type->isVectorTy() ? lanes_.splat(step) : step, "",
                                   no_overflow && loop_.hints.natural, no_overflow);
  builder_.CreateStore(next, state_);
  if (loop_.hints.narrow) {
    return includes(at(next));
  }
  Value* current = shaped(values_[id_]);
  Value* following = shaped(at(next));
  return {.held = range().goes_on(current, following)};
}

}  // namespace cudapy::codegen::host
