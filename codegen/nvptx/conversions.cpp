#include "codegen/nvptx/conversions.h"

#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/IntrinsicsNVPTX.h>

#include "codegen/emit/support.h"

namespace cudapy::codegen::nvptx {
namespace {

using llvm::Value;
namespace intrinsic = llvm::Intrinsic;

bool is_whole(const Value* real) {
  const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(real);
  return call != nullptr &&
         llvm::is_contained({intrinsic::floor, intrinsic::ceil, intrinsic::trunc, intrinsic::rint},
                            call->getIntrinsicID());
}

Value* zero_for_nan(Builder& builder, Value* real, Value* result) {
  return builder.CreateSelect(builder.CreateFCmpUNO(real, real),
                              llvm::Constant::getNullValue(result->getType()), result);
}

void skip_way_back(llvm::IntrinsicInst& conversion) {
  Value* real = conversion.getArgOperand(0);
  for (llvm::User* user : conversion.users()) {
    if (auto* back = llvm::dyn_cast<llvm::SIToFPInst>(user);
        back != nullptr && back->getType()->isFloatTy()) {
      Builder builder(back);
      Value* clamped =
          builder.CreateMinNum(builder.CreateMaxNum(real, real_like(real, -0x1p63)), real_like(real, 0x1p63));
      // An integer has no negative zero.
      back->replaceAllUsesWith(zero_for_nan(builder, real, builder.CreateFAdd(clamped, real_like(real, 0))));
    }
  }
}

void replace(llvm::IntrinsicInst& conversion) {
  // By the source's width, then the result's, then its sign.
  constexpr intrinsic::ID kNative[2][2][2] = {{{intrinsic::nvvm_f2ui_rz, intrinsic::nvvm_f2i_rz},
                                               {intrinsic::nvvm_f2ull_rz, intrinsic::nvvm_f2ll_rz}},
                                              {{intrinsic::nvvm_d2ui_rz, intrinsic::nvvm_d2i_rz},
                                               {intrinsic::nvvm_d2ull_rz, intrinsic::nvvm_d2ll_rz}}};
  Value* real = conversion.getArgOperand(0);
  const bool from_wide = real->getType()->isDoubleTy();
  const bool to_wide = conversion.getType()->isIntegerTy(64);
  const bool is_signed = conversion.getIntrinsicID() == intrinsic::fptosi_sat;
  if (!from_wide && to_wide && is_signed && is_whole(real)) {
    skip_way_back(conversion);
  }
  Builder builder(&conversion);
  Value* native =
      builder.CreateIntrinsic(kNative[from_wide ? 1 : 0][to_wide ? 1 : 0][is_signed ? 1 : 0], {real});
  // With 64 bits on either side, a NaN gives the top bit.
  conversion.replaceAllUsesWith(from_wide || to_wide ? zero_for_nan(builder, real, native) : native);
  conversion.eraseFromParent();
}

}  // namespace

void convert_natively(Unit& unit) {
  for (llvm::Function& function : unit.module()) {
    if (llvm::is_contained({intrinsic::fptosi_sat, intrinsic::fptoui_sat}, function.getIntrinsicID()) &&
        function.getReturnType()->getScalarSizeInBits() >= 32) {
      for (llvm::User* user : llvm::make_early_inc_range(function.users())) {
        replace(*llvm::cast<llvm::IntrinsicInst>(user));
      }
    }
  }
}

}  // namespace cudapy::codegen::nvptx
