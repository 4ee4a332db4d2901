#include "codegen/nvptx/libdevice.h"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/IntrinsicsNVPTX.h>
#include <llvm/Linker/Linker.h>

#include <array>
#include <map>

#include "codegen/emit/support.h"
#include "codegen/nvptx/powers.h"
#include "ir/analysis/nesting.h"
#include "ir/diagnostic.h"

asm(".pushsection .rodata\n"
    ".balign 16\n"
    ".hidden cudapy_libdevice_begin, cudapy_libdevice_end\n"
    "cudapy_libdevice_begin:\n"
    ".incbin \"" CUDAPY_LIBDEVICE
    "\"\n"
    "cudapy_libdevice_end:\n"
    ".popsection\n");

extern "C" const char cudapy_libdevice_begin[];
extern "C" const char cudapy_libdevice_end[];

namespace cudapy::codegen::nvptx {
namespace {

constexpr llvm::StringLiteral kPrefix = "__nv_";

bool has_fast_form(ir::MathFunction function) {
  using enum ir::MathFunction;
  return llvm::is_contained({Exp, Exp10, Log, Log2, Log10, Pow, Sin, Cos, Tan}, function);
}

/// The library's `fmod` of doubles goes bit by bit. A quotient below 2**53 is right or one too large, and
/// either way a multiply-add gives the rest exactly.
llvm::Value* remainder_by_division(Builder& builder, llvm::Value* dividend, llvm::Value* divisor,
                                   llvm::function_ref<llvm::Value*()> otherwise) {
  llvm::Value* whole = builder.CreateUnaryIntrinsic(llvm::Intrinsic::fabs, dividend);
  llvm::Value* part = builder.CreateUnaryIntrinsic(llvm::Intrinsic::fabs, divisor);
  llvm::Value* times = builder.CreateUnaryIntrinsic(llvm::Intrinsic::trunc, builder.CreateFDiv(whole, part));
  const auto subtract = [&] {
    llvm::Value* rest = builder.CreateFMA(builder.CreateFNeg(times), part, whole);
    rest = builder.CreateSelect(builder.CreateFCmpOLT(rest, real_like(rest, 0)),
                                builder.CreateFAdd(rest, part), rest);
    return builder.CreateCopySign(rest, dividend);
  };
  llvm::Value* is_usual =
      builder.CreateAnd(builder.CreateFCmpOLT(times, real_like(times, 0x1p52)),
                        builder.CreateFCmpOLT(part, llvm::ConstantFP::getInfinity(part->getType())));
  return usually(builder, is_usual, subtract, otherwise);
}

/// The library asks how it is being compiled. Division and roots are exact.
void answer_reflection(llvm::Module& module, int sm, bool flushes) {
  llvm::Function* reflect = module.getFunction("__nvvm_reflect");
  if (reflect == nullptr) {
    return;
  }
  for (llvm::User* user : llvm::make_early_inc_range(reflect->users())) {
    auto* call = llvm::cast<llvm::CallInst>(user);
    llvm::StringRef question;
    llvm::getConstantStringInfo(call->getArgOperand(0)->stripPointerCasts(), question);
    const bool is_so = question.starts_with("__CUDA_PREC_") || (flushes && question == "__CUDA_FTZ");
    const int answer = question == "__CUDA_ARCH" ? 10 * sm : static_cast<int>(is_so);
    call->replaceAllUsesWith(llvm::ConstantInt::get(call->getType(), answer));
    call->eraseFromParent();
  }
}

/// `first` and `second` are a sine and a cosine of one angle, in either order.
void compute_together(llvm::CallInst& first, llvm::CallInst& second, bool is_sine_first) {
  Builder builder(&first);
  llvm::Type* type = first.getType();
  const std::array<llvm::Value*, 2> slots{stack_slot(builder, type), stack_slot(builder, type)};
  const llvm::FunctionCallee both = first.getModule()->getOrInsertFunction(
      type->isFloatTy() ? "__nv_sincosf" : "__nv_sincos", builder.getVoidTy(), type, builder.getPtrTy(),
      builder.getPtrTy());
  builder.CreateCall(both, {first.getArgOperand(0), slots[0], slots[1]});
  first.replaceAllUsesWith(builder.CreateLoad(type, slots[is_sine_first ? 0 : 1]));
  second.replaceAllUsesWith(builder.CreateLoad(type, slots[is_sine_first ? 1 : 0]));
  first.eraseFromParent();
  second.eraseFromParent();
}

/// The library's `sincos` gives the bits of its `sin` and its `cos`, and reduces the angle only once.
void pair_sines(llvm::Function* sine, llvm::Function* cosine) {
  if (sine == nullptr || cosine == nullptr) {
    return;
  }
  std::map<llvm::Function*, llvm::DominatorTree> trees;
  for (llvm::User* user : llvm::make_early_inc_range(sine->users())) {
    auto* one = llvm::cast<llvm::CallInst>(user);
    llvm::Value* angle = one->getArgOperand(0);
    if (llvm::isa<llvm::Constant>(angle)) {
      continue;
    }
    const llvm::DominatorTree& tree =
        trees.try_emplace(one->getFunction(), *one->getFunction()).first->second;
    const auto partner = llvm::find_if(angle->users(), [&](llvm::User* candidate) {
      auto* other = llvm::dyn_cast<llvm::CallInst>(candidate);
      return other != nullptr && other->getCalledFunction() == cosine &&
             (tree.dominates(one, other) || tree.dominates(other, one));
    });
    if (partner != angle->user_end()) {
      auto* other = llvm::cast<llvm::CallInst>(*partner);
      const bool is_sine_first = tree.dominates(one, other);
      compute_together(is_sine_first ? *one : *other, is_sine_first ? *other : *one, is_sine_first);
    }
  }
}

/// Lifts calls out of loops while each is still one instruction. Their branches would keep them there.
void hoist_calls(Unit& unit) {
  for (llvm::Function& function : unit.module()) {
    if (function.isDeclaration() && function.getName().starts_with(kPrefix)) {
      function.setDoesNotAccessMemory();
      function.setDoesNotThrow();
      function.setWillReturn();
      function.setSpeculatable();
    }
  }
  unit.optimize("function(loop-mssa(licm<allowspeculation>))");
}

/// A sine ends in two multiply-adds that depend on the quadrant. LLVM would compute both and choose among the
/// halves of the results, where the assembler puts each under a predicate.
void keep_conditional(llvm::Function* function) {
  if (function == nullptr) {
    return;
  }
  for (llvm::BasicBlock& block : *function) {
    auto* call = llvm::dyn_cast<llvm::CallInst>(&block.front());
    if (call != nullptr && call->getIntrinsicID() == llvm::Intrinsic::nvvm_fma_rn_d && block.size() == 2) {
      call->setCalledOperand(llvm::InlineAsm::get(call->getFunctionType(), "fma.rn.f64 $0, $1, $2, $3;",
                                                  "=d,d,d,d",
                                                  /*hasSideEffects=*/false));
      call->setDoesNotAccessMemory();
      call->addFnAttr(llvm::Attribute::WillReturn);
    }
  }
}

void make_private(llvm::Module& module) {
  for (llvm::Function& function : module) {
    const bool is_entry = function.getCallingConv() == llvm::CallingConv::PTX_Kernel;
    if (!function.isDeclaration() && !is_entry && function.getName().starts_with("__")) {
      function.setLinkage(llvm::Function::InternalLinkage);
      if (!function.hasFnAttribute(llvm::Attribute::NoInline)) {
        function.addFnAttr(llvm::Attribute::AlwaysInline);
      }
    }
  }
}

}  // namespace

bool has_nvccs_fastmath(const ir::Module& module) {
  return module.options.fastmath && module.options.rules == Rules::Numba;
}

llvm::Value* call_libdevice(Unit& unit, ir::MathFunction function, Operands operands) {
  llvm::Type* type = operands[0]->getType();
  const bool single = type->isFloatTy();
  if (single && function == ir::MathFunction::Exp2) {
    return single_exp2(unit.builder(), operands[0], unit.source().options.fastmath);
  }
  if (single && function == ir::MathFunction::Tanh && has_nvccs_fastmath(unit.source())) {
    llvm::CallInst* call = unit.builder().CreateIntrinsic(llvm::Intrinsic::tanh, {type}, operands);
    call->setHasApproxFunc(true);
    return call;
  }
  const bool fast = single && unit.source().options.fastmath && has_fast_form(function);
  const std::string name =
      kPrefix.str() + (fast ? "fast_" : "") + std::string(ir::info(function).name) + (single ? "f" : "");
  const llvm::SmallVector<llvm::Type*, 2> params(operands.size(), type);
  const auto call = [&]() -> llvm::Value* {
    return unit.builder().CreateCall(
        unit.module().getOrInsertFunction(name, llvm::FunctionType::get(type, params, /*isVarArg=*/false)),
        operands);
  };
  if (!single && function == ir::MathFunction::Fmod) {
    return remainder_by_division(unit.builder(), operands[0], operands[1], call);
  }
  llvm::Value* result = call();
  if (fast || (function != ir::MathFunction::Pow && function != ir::MathFunction::Exp10)) {
    return result;
  }
  llvm::Value* base = function == ir::MathFunction::Pow ? operands.front() : real_like(result, 10);
  return exact_power(unit.builder(), base, operands.back(), result);
}

bool link_libdevice(Unit& unit, int sm) {
  llvm::Module& module = unit.module();
  const auto is_wanted = [](const llvm::Function& function) {
    return function.isDeclaration() && function.getName().starts_with(kPrefix);
  };
  if (llvm::none_of(module, is_wanted)) {
    return false;
  }
  if (ir::Nesting(unit.source().kernel()).whole().has_loop) {
    hoist_calls(unit);
  }
  pair_sines(module.getFunction("__nv_sin"), module.getFunction("__nv_cos"));
  pair_sines(module.getFunction("__nv_sinf"), module.getFunction("__nv_cosf"));
  const llvm::StringRef bitcode(cudapy_libdevice_begin, cudapy_libdevice_end - cudapy_libdevice_begin);
  auto library = llvm::getLazyBitcodeModule({bitcode, "libdevice"}, unit.context());
  if (!library) {
    ir::internal_error("cannot read libdevice: " + llvm::toString(library.takeError()));
  }
  (*library)->setTargetTriple(module.getTargetTriple());
  (*library)->setDataLayout(module.getDataLayout());
  if (llvm::Linker::linkModules(module, std::move(*library), llvm::Linker::LinkOnlyNeeded)) {
    ir::internal_error("cannot link libdevice");
  }
  answer_reflection(module, sm, has_nvccs_fastmath(unit.source()));
  keep_conditional(module.getFunction("__nv_sin"));
  keep_conditional(module.getFunction("__nv_cos"));
  make_private(module);
  return true;
}

}  // namespace cudapy::codegen::nvptx
