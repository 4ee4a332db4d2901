#include "codegen/emit/arithmetic.h"

#include <llvm/IR/PatternMatch.h>

#include <cmath>

#include "codegen/emit/support.h"
#include "ir/diagnostic.h"

namespace cudapy::codegen {
namespace {

using ir::Op;
using ir::Type;
using llvm::Value;
namespace intrinsic = llvm::Intrinsic;

bool is_short_float(Type type) { return type == Type::F16 || type == Type::BF16; }

const llvm::APInt* as_constant(Value* value) {
  const llvm::APInt* number = nullptr;
  return llvm::PatternMatch::match(value, llvm::PatternMatch::m_APInt(number)) ? number : nullptr;
}

[[noreturn]] void unexpected(Op op) {
  ir::internal_error("no arithmetic for `" + std::string(ir::info(op).name) + "`");
}

}  // namespace

bool computes_narrow(const ir::Inst& inst) {
  switch (inst.op) {
    case Op::MulHigh:
    case Op::PopCount:
    case Op::LeadingZeros:
    case Op::TrailingZeros:
    case Op::BitReverse:
    case Op::Bitcast:
      return false;
    default:
      return inst.hints.narrow;
  }
}

Arithmetic::Arithmetic(Unit& unit, Target& target, Lanes lanes)
    : builder_(unit.builder()), target_(target), lanes_(lanes) {
  if (unit.source().options.fastmath) {
    // Under these two, a NaN or an infinity would be poison.
    liberties_.setFast();
    liberties_.setNoNaNs(false);
    liberties_.setNoInfs(false);
  }
}

Value* Arithmetic::compute(const ir::Function& function, const ir::Inst& inst, Operands operands) {
  const Type type = function.type_of(inst.operands.back());
  const Type result = function.type_of(inst.result());
  switch (inst.op) {
    case Op::Select:
      return builder_.CreateSelect(operands[0], operands[1], operands[2]);
    case Op::PtrAdd:
      return builder_.CreatePtrAdd(operands[0], operands[1]);
    case Op::Math:
      return target_.math(inst.attribute_as<ir::MathFunction>(), operands);
    case Op::Convert: {
      const auto held_as = [&](Type own) { return own == Type::I64 && inst.hints.narrow ? Type::I32 : own; };
      return convert(operands[0], held_as(type), held_as(result));
    }
    case Op::Bitcast:
      return from_word(builder_, to_word(builder_, operands[0], type), result);
    default:
      break;
  }
  if (ir::is_float(type)) {
    return is_short_float(type) ? on_short_floats(inst.op, type, operands) : on_floats(inst.op, operands);
  }
  ir::Hints hints = type == Type::I64 ? inst.hints : ir::Hints{};
  if (lanes_ == Lanes::SomeIdle) {
    hints.narrow = false;
    hints.regular = false;
  }
  return on_integers(inst.op, type, hints, operands);
}

Value* Arithmetic::on_integers(Op op, Type type, ir::Hints hints, Operands operands) {
  Value* left = operands.front();
  Value* right = operands.back();
  const bool is_signed = ir::is_signed(type);
  const bool no_overflow = hints.narrow;
  switch (op) {
    case Op::Add:
      return builder_.CreateAdd(left, right, "", no_overflow && hints.natural, no_overflow);
    case Op::Sub:
      return builder_.CreateSub(left, right, "", false, no_overflow);
    case Op::Mul:
      return builder_.CreateMul(left, right, "", no_overflow && hints.natural, no_overflow);
    case Op::Neg:
      return builder_.CreateNeg(left, "", no_overflow);
    case Op::Abs:
      return is_signed ? builder_.CreateBinaryIntrinsic(intrinsic::abs, left, builder_.getFalse()) : left;
    case Op::FloorDiv:
    case Op::Mod:
      return divide(op, type, hints, left, right);
    case Op::Min:
      return builder_.CreateBinaryIntrinsic(is_signed ? intrinsic::smin : intrinsic::umin, left, right);
    case Op::Max:
      return builder_.CreateBinaryIntrinsic(is_signed ? intrinsic::smax : intrinsic::umax, left, right);
    case Op::MulHigh:
      return multiply_high(type, left, right);
    case Op::And:
      return builder_.CreateAnd(left, right);
    case Op::Or:
      return builder_.CreateOr(left, right);
    case Op::Xor:
      return builder_.CreateXor(left, right);
    case Op::Not:
      return builder_.CreateNot(left);
    case Op::Shl:
    case Op::Shr:
      return shift(op, type, hints, left, right);
    case Op::PopCount:
      return builder_.CreateUnaryIntrinsic(intrinsic::ctpop, left);
    case Op::LeadingZeros:
      return builder_.CreateBinaryIntrinsic(intrinsic::ctlz, left, builder_.getFalse());
    case Op::TrailingZeros:
      return builder_.CreateBinaryIntrinsic(intrinsic::cttz, left, builder_.getFalse());
    case Op::BitReverse:
      return builder_.CreateUnaryIntrinsic(intrinsic::bitreverse, left);
    case Op::Eq:
      return builder_.CreateICmpEQ(left, right);
    case Op::Ne:
      return builder_.CreateICmpNE(left, right);
    case Op::Lt:
      return is_signed ? builder_.CreateICmpSLT(left, right) : builder_.CreateICmpULT(left, right);
    case Op::Le:
      return is_signed ? builder_.CreateICmpSLE(left, right) : builder_.CreateICmpULE(left, right);
    default:
      unexpected(op);
  }
}

Value* Arithmetic::divide(Op op, Type type, ir::Hints hints, Value* left, Value* right) {
  const bool is_signed = ir::is_signed(type) && !hints.natural;
  Value* zero = integer_like(left, 0);
  Value* one = integer_like(left, 1);
  if (const llvm::APInt* known = as_constant(right); known && known->isPowerOf2() && !known->isNegative()) {
    return op == Op::Mod ? builder_.CreateAnd(left, *known - 1)
           : is_signed   ? builder_.CreateAShr(left, known->logBase2())
                         : builder_.CreateLShr(left, known->logBase2());
  }

  // The divisors that trap, 0 and -1, are replaced by 1. Both then leave no remainder, as they should, and
  // their quotient is the product.
  Value* traps = llvm::Constant::getNullValue(shaped_like(builder_.getInt1Ty(), left));
  if (is_signed && !(hints.narrow && hints.regular && op == Op::FloorDiv)) {
    traps = builder_.CreateICmpULE(builder_.CreateAdd(right, one), one);
  } else if (!hints.regular) {
    traps = builder_.CreateICmpEQ(right, zero);
  }
  Value* divisor = builder_.CreateSelect(traps, one, right);
  auto [quotient, remainder] = divide_truncating(is_signed, left, divisor);
  if (is_signed) {
    Value* rounded_up = builder_.CreateAnd(builder_.CreateIsNotNull(remainder),
                                           builder_.CreateIsNeg(builder_.CreateXor(remainder, divisor)));
    quotient = builder_.CreateSub(quotient, builder_.CreateZExt(rounded_up, left->getType()));
    remainder = builder_.CreateAdd(remainder, builder_.CreateSelect(rounded_up, divisor, zero));
  }
  return op == Op::Mod ? remainder : builder_.CreateSelect(traps, builder_.CreateMul(left, right), quotient);
}

std::pair<Value*, Value*> Arithmetic::divide_truncating(bool is_signed, Value* left, Value* right) {
  llvm::Type* type = left->getType();
  if (!type->isVectorTy() || type->getScalarSizeInBits() > 32 || as_constant(right) != nullptr) {
    Value* quotient = is_signed ? builder_.CreateSDiv(left, right) : builder_.CreateUDiv(left, right);
    return {quotient, is_signed ? builder_.CreateSRem(left, right) : builder_.CreateURem(left, right)};
  }
  // Vector units divide only floats. In doubles, a quotient of 32-bit integers never rounds to an integer.
  llvm::Type* real = shaped_like(builder_.getDoubleTy(), left);
  const auto to_real = is_signed ? llvm::Instruction::SIToFP : llvm::Instruction::UIToFP;
  Value* ratio = builder_.CreateFDiv(builder_.CreateCast(to_real, left, real),
                                     builder_.CreateCast(to_real, right, real));
  Value* quotient = is_signed ? builder_.CreateFPToSI(ratio, type) : builder_.CreateFPToUI(ratio, type);
  return {quotient, builder_.CreateSub(left, builder_.CreateMul(quotient, right))};
}

Value* Arithmetic::shift(Op op, Type type, ir::Hints hints, Value* value, Value* count) {
  Value* last_bit = integer_like(count, value->getType()->getScalarSizeInBits() - 1);
  if (op == Op::Shr && ir::is_signed(type) && !hints.natural) {
    return builder_.CreateAShr(
        value, hints.regular ? count : builder_.CreateBinaryIntrinsic(intrinsic::umin, count, last_bit));
  }
  Value* shifted = op == Op::Shl ? builder_.CreateShl(value, count, "", false, hints.narrow)
                                 : builder_.CreateLShr(value, count);
  return hints.regular ? shifted
                       : builder_.CreateSelect(builder_.CreateICmpULE(count, last_bit), shifted,
                                               integer_like(value, 0));
}

Value* Arithmetic::multiply_high(Type type, Value* left, Value* right) {
  const int width = ir::bit_width(type);
  llvm::Type* wide = shaped_like(builder_.getIntNTy(2 * width), left);
  Value* product = builder_.CreateMul(builder_.CreateIntCast(left, wide, ir::is_signed(type)),
                                      builder_.CreateIntCast(right, wide, ir::is_signed(type)));
  return builder_.CreateTrunc(builder_.CreateLShr(product, width), left->getType());
}

Value* Arithmetic::on_floats(Op op, Operands operands) {
  const Builder::FastMathFlagGuard restore(builder_);
  builder_.setFastMathFlags(liberties_);
  Value* left = operands.front();
  Value* right = operands.back();
  const auto call = [&](intrinsic::ID id) {
    return builder_.CreateIntrinsic(id, {left->getType()}, operands);
  };
  switch (op) {
    case Op::Add:
      return builder_.CreateFAdd(left, right);
    case Op::Sub:
      return builder_.CreateFSub(left, right);
    case Op::Mul:
      return builder_.CreateFMul(left, right);
    case Op::Div:
      return builder_.CreateFDiv(left, right);
    case Op::Neg:
      return builder_.CreateFNeg(left);
    case Op::Abs:
      return call(intrinsic::fabs);
    case Op::Fma:
      return call(intrinsic::fma);
    case Op::Sqrt:
      return call(intrinsic::sqrt);
    case Op::Floor:
      return call(intrinsic::floor);
    case Op::Ceil:
      return call(intrinsic::ceil);
    case Op::Trunc:
      return call(intrinsic::trunc);
    case Op::Rint:
      return call(intrinsic::rint);
    case Op::CopySign:
      return call(intrinsic::copysign);
    case Op::Eq:
      return builder_.CreateFCmpOEQ(left, right);
    case Op::Ne:
      return builder_.CreateFCmpUNE(left, right);
    case Op::Lt:
      return builder_.CreateFCmpOLT(left, right);
    case Op::Le:
      return builder_.CreateFCmpOLE(left, right);
    default:
      unexpected(op);
  }
}

// An f32 has more than twice the digits of either short type, so rounding twice is harmless for all but fma.
Value* Arithmetic::on_short_floats(Op op, Type type, Operands operands) {
  if (Value* fused = op == Op::Fma ? target_.fuse_short_floats(type, operands) : nullptr) {
    return fused;
  }
  Results widened;
  for (Value* operand : operands) {
    widened.push_back(convert(operand, type, op == Op::Fma ? Type::F64 : Type::F32));
  }
  Value* result = op == Op::Fma ? fused_to_odd(widened) : on_floats(op, widened);
  return ir::info(op).shape == ir::Shape::Compare ? result : round_to_short_float(result, type);
}

// The product of two short floats is exact in a double, and Knuth's two-sum gives the error of the addition.
Value* Arithmetic::fused_to_odd(Operands operands) {
  Value* product = builder_.CreateFMul(operands[0], operands[1]);
  Value* sum = builder_.CreateFAdd(product, operands[2]);
  Value* addend_part = builder_.CreateFSub(sum, product);
  Value* product_error = builder_.CreateFSub(product, builder_.CreateFSub(sum, addend_part));
  Value* error = builder_.CreateFAdd(product_error, builder_.CreateFSub(operands[2], addend_part));
  Value* zero = real_like(sum, 0);
  return make_odd(sum, builder_.CreateFCmpONE(error, zero),
                  builder_.CreateFCmpOLT(builder_.CreateFMul(error, sum), zero));
}

// A value rounded to odd can be rounded again, to fewer digits, with the result of a single rounding.
Value* Arithmetic::make_odd(Value* rounded, Value* inexact, Value* overshot) {
  Value* bits = bits_of(builder_, rounded);
  Value* truncated = builder_.CreateSub(bits, builder_.CreateZExt(overshot, bits->getType()));
  Value* odd = builder_.CreateOr(truncated, builder_.CreateZExt(inexact, bits->getType()));
  return builder_.CreateBitCast(odd, rounded->getType());
}

Value* Arithmetic::widen_short_float(Value* value, Type type) {
  llvm::Type* single = shaped_like(builder_.getFloatTy(), value);
  if (type == Type::F16) {
    return builder_.CreateFPExt(value, single);
  }
  Value* bits = builder_.CreateZExt(value, shaped_like(builder_.getInt32Ty(), value));
  return builder_.CreateBitCast(builder_.CreateShl(bits, 16), single);
}

Value* Arithmetic::round_to_short_float(Value* value, Type type) {
  Value* single = builder_.CreateFPTrunc(value, shaped_like(builder_.getFloatTy(), value));
  if (single != value) {
    Value* back = builder_.CreateFPExt(single, value->getType());
    Value* overshot = builder_.CreateFCmpOGT(builder_.CreateUnaryIntrinsic(intrinsic::fabs, back),
                                             builder_.CreateUnaryIntrinsic(intrinsic::fabs, value));
    single = make_odd(single, builder_.CreateFCmpONE(back, value), overshot);
  }
  if (type == Type::F16) {
    return builder_.CreateFPTrunc(single, shaped_like(builder_.getHalfTy(), value));
  }
  if (Value* rounded = target_.round_to_bf16(single)) {
    return rounded;
  }
  constexpr std::int64_t kBelowHalf = 0x7FFF;
  constexpr std::int64_t kQuietBit = 0x400000;
  Value* bits = bits_of(builder_, single);
  Value* last_kept = builder_.CreateAnd(builder_.CreateLShr(bits, 16), 1);
  Value* nearest = builder_.CreateAdd(bits, builder_.CreateAdd(last_kept, integer_like(bits, kBelowHalf)));
  Value* chosen = builder_.CreateSelect(builder_.CreateFCmpUNO(single, single),
                                        builder_.CreateOr(bits, kQuietBit), nearest);
  return builder_.CreateTrunc(builder_.CreateLShr(chosen, 16), shaped_like(builder_.getInt16Ty(), value));
}

Value* Arithmetic::integer_to_float(Value* value, Type from, Type to) {
  if (!is_short_float(to)) {
    llvm::Type* result = shaped_like(value_type(builder_.getContext(), to), value);
    return ir::is_signed(from) ? builder_.CreateSIToFP(value, result) : builder_.CreateUIToFP(value, result);
  }
  // An integer that an f32 cannot hold overflows an f16 either way.
  if (to == Type::F16 || ir::bit_width(from) <= 16) {
    return round_to_short_float(integer_to_float(value, from, Type::F32), to);
  }
  if (ir::bit_width(from) == 64) {
    constexpr std::int64_t kDropped = 0x7FF;
    constexpr std::int64_t kExactBelow = std::int64_t{1} << 53;
    Value* sticky = builder_.CreateAdd(builder_.CreateAnd(value, kDropped), integer_like(value, kDropped));
    Value* odd = builder_.CreateAnd(builder_.CreateOr(value, sticky), integer_like(value, ~kDropped));
    Value* magnitude = on_integers(Op::Abs, from, {}, value);
    value = builder_.CreateSelect(builder_.CreateICmpULT(magnitude, integer_like(value, kExactBelow)), value,
                                  odd);
  }
  return round_to_short_float(integer_to_float(value, from, Type::F64), to);
}

Value* Arithmetic::float_to_integer(Value* value, Type to) {
  const bool is_signed = ir::is_signed(to);
  const int width = ir::bit_width(to);
  llvm::Type* result = shaped_like(builder_.getIntNTy(width), value);
  if (!result->isVectorTy()) {
    return builder_.CreateIntrinsic(is_signed ? intrinsic::fptosi_sat : intrinsic::fptoui_sat,
                                    {result, value->getType()}, {value});
  }
  // LLVM would saturate a vector one lane at a time.
  const double limit = std::ldexp(1.0, is_signed ? width - 1 : width);
  const llvm::APInt highest =
      is_signed ? llvm::APInt::getSignedMaxValue(width) : llvm::APInt::getMaxValue(width);
  Value* plain = is_signed ? builder_.CreateFPToSI(value, result) : builder_.CreateFPToUI(value, result);
  Value* capped = builder_.CreateSelect(builder_.CreateFCmpOGE(value, real_like(value, limit)),
                                        llvm::ConstantInt::get(result, highest), plain);
  Value* clamped =
      builder_.CreateSelect(builder_.CreateFCmpOLE(value, real_like(value, is_signed ? -limit : 0)),
                            llvm::ConstantInt::get(result, ~highest), capped);
  return builder_.CreateSelect(builder_.CreateFCmpUNO(value, value), integer_like(plain, 0), clamped);
}

Value* Arithmetic::convert(Value* value, Type from, Type to) {
  if (from == to) {
    return value;
  }
  if (is_short_float(from)) {
    return convert(widen_short_float(value, from), Type::F32, to);
  }
  if (to == Type::Bool) {
    return ir::is_float(from) ? builder_.CreateFCmpUNE(value, real_like(value, 0))
                              : builder_.CreateIsNotNull(value);
  }
  llvm::Type* result = shaped_like(value_type(builder_.getContext(), to), value);
  if (!ir::is_float(from)) {
    return ir::is_float(to) ? integer_to_float(value, from, to)
                            : builder_.CreateIntCast(value, result, ir::is_signed(from));
  }
  if (!ir::is_float(to)) {
    return float_to_integer(value, to);
  }
  return is_short_float(to) ? round_to_short_float(value, to) : builder_.CreateFPCast(value, result);
}

Value* Arithmetic::combine(ir::AtomicOp op, Type type, Value* old, Value* operand) {
  if (op == ir::AtomicOp::Exchange) {
    return operand;
  }
  if (is_short_float(type)) {
    Value* single = combine(op, Type::F32, widen_short_float(old, type), widen_short_float(operand, type));
    return round_to_short_float(single, type);
  }
  const bool is_float = ir::is_float(type);
  const auto apply = [&](Op basic, Value* left, Value* right) {
    return is_float ? on_floats(basic, {left, right}) : on_integers(basic, type, {}, {left, right});
  };
  Value* zero = llvm::Constant::getNullValue(old->getType());
  Value* one = is_float ? real_like(old, 1) : integer_like(old, 1);
  switch (op) {
    case ir::AtomicOp::And:
      return apply(Op::And, old, operand);
    case ir::AtomicOp::Or:
      return apply(Op::Or, old, operand);
    case ir::AtomicOp::Xor:
      return apply(Op::Xor, old, operand);
    case ir::AtomicOp::Min:
      return is_float ? builder_.CreateMinNum(old, operand) : apply(Op::Min, old, operand);
    case ir::AtomicOp::Max:
      return is_float ? builder_.CreateMaxNum(old, operand) : apply(Op::Max, old, operand);
    case ir::AtomicOp::Lower:
      return builder_.CreateSelect(builder_.CreateFCmpOLT(operand, old), operand, old);
    case ir::AtomicOp::Raise:
      return builder_.CreateSelect(builder_.CreateFCmpOLT(old, operand), operand, old);
    case ir::AtomicOp::Inc:
      return builder_.CreateSelect(apply(Op::Le, operand, old), zero, apply(Op::Add, old, one));
    case ir::AtomicOp::Dec:
      return builder_.CreateSelect(builder_.CreateOr(apply(Op::Eq, old, zero), apply(Op::Lt, operand, old)),
                                   operand, apply(Op::Sub, old, one));
    default:
      return apply(Op::Add, old, operand);
  }
}

}  // namespace cudapy::codegen
