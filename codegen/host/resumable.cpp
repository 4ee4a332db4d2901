#include "codegen/host/resumable.h"

#include <llvm/ADT/MapVector.h>
#include <llvm/IR/InstIterator.h>

#include "codegen/emit/support.h"
#include "codegen/host/fields.h"

namespace cudapy::codegen::host {
namespace {

using llvm::Value;
namespace intrinsic = llvm::Intrinsic;

constexpr std::string_view kMarker = "cudapy.suspend";

/// Each function that may stop, and the coroutine that replaces it.
using Coroutines = llvm::MapVector<llvm::Function*, llvm::Function*>;

/// A function that returns something takes, as a coroutine, a last parameter to store it through.
llvm::Function* declare_coroutine(Unit& unit, llvm::Function& plain) {
  llvm::SmallVector<llvm::Type*> params(plain.getFunctionType()->params());
  llvm::Type* pointer = unit.builder().getPtrTy();
  if (!plain.getReturnType()->isVoidTy()) {
    params.push_back(pointer);
  }
  llvm::Function* coroutine =
      llvm::Function::Create(llvm::FunctionType::get(pointer, params, /*isVarArg=*/false),
                             llvm::Function::InternalLinkage, plain.getName() + ".resumable", unit.module());
  coroutine->setDoesNotThrow();
  coroutine->setPresplitCoroutine();
  return coroutine;
}

void add_callers(Unit& unit, llvm::Function& callee, Coroutines& coroutines) {
  for (llvm::User* user : callee.users()) {
    llvm::Function* caller = llvm::cast<llvm::CallInst>(user)->getFunction();
    if (!coroutines.contains(caller)) {
      coroutines[caller] = declare_coroutine(unit, *caller);
      add_callers(unit, *caller, coroutines);
    }
  }
}

class Converter {
 public:
  Converter(Unit& unit, llvm::Function& plain, const Coroutines& coroutines)
      : unit_(unit),
        builder_(unit.builder()),
        coroutines_(coroutines),
        function_(*coroutines.lookup(&plain)),
        strand_pointer_(function_.getArg(plain.arg_size() - 1)),
        strand_(builder_, strand_pointer_) {
    function_.splice(function_.end(), &plain);
    function_.setSubprogram(plain.getSubprogram());
    plain.setSubprogram(nullptr);
    for (llvm::Argument& argument : plain.args()) {
      argument.replaceAllUsesWith(function_.getArg(argument.getArgNo()));
    }
  }

  void run() {
    llvm::SmallVector<llvm::Instruction*> original(llvm::make_pointer_range(llvm::instructions(function_)));
    emit_prologue();
    for (llvm::Instruction* inst : original) {
      if (auto* exit = llvm::dyn_cast<llvm::ReturnInst>(inst)) {
        convert_return(*exit);
      } else if (auto* call = llvm::dyn_cast<llvm::CallInst>(inst)) {
        convert_call(*call);
      }
    }
  }

 private:
  /// Leaves the builder at the open end of the instructions before `inst`, and gives the block of the rest.
  llvm::BasicBlock* cut_before(llvm::Instruction& inst) {
    llvm::BasicBlock* before = inst.getParent();
    llvm::BasicBlock* rest = before->splitBasicBlock(&inst);
    before->getTerminator()->eraseFromParent();
    builder_.SetInsertPoint(before);
    return rest;
  }

  void emit_prologue() {
    llvm::BasicBlock* body = cut_before(*function_.getEntryBlock().getFirstNonPHIOrDbgOrAlloca());
    unit_.resume_function(function_);
    Value* null = llvm::ConstantPointerNull::get(builder_.getPtrTy());
    Value* id = builder_.CreateIntrinsic(intrinsic::coro_id, {}, {builder_.getInt32(0), null, null, null});
    Value* bytes = builder_.CreateIntrinsic(intrinsic::coro_size, {builder_.getInt64Ty()}, {});
    Value* frame = call_external(unit_, kPushFrame.name, builder_.getPtrTy(), {strand_pointer_, bytes});
    if_rarely(builder_, builder_.CreateIsNull(frame), [&] { builder_.CreateRet(null); });
    Value* handle = builder_.CreateIntrinsic(intrinsic::coro_begin, {}, {id, frame});
    builder_.CreateBr(body);

    leave_ = new_block(builder_, "leave");
    builder_.SetInsertPoint(leave_);
    builder_.CreateIntrinsic(intrinsic::coro_end, {},
                             {handle, builder_.getFalse(), llvm::ConstantTokenNone::get(unit_.context())});
    builder_.CreateRet(handle);
  }

  void suspend(llvm::BasicBlock* resumed) {
    Value* outcome = builder_.CreateIntrinsic(
        intrinsic::coro_suspend, {}, {llvm::ConstantTokenNone::get(unit_.context()), builder_.getFalse()});
    builder_.CreateSwitch(outcome, leave_)->addCase(builder_.getInt8(0), resumed);
  }

  void convert_return(llvm::ReturnInst& exit) {
    builder_.SetInsertPoint(&exit);
    if (exit.getReturnValue() != nullptr) {
      builder_.CreateStore(exit.getReturnValue(), function_.getArg(function_.arg_size() - 1));
    }
    strand_.store(builder_.getInt32(Strand::kEnded), offsetof(Strand, stop));
    builder_.CreateBr(leave_);
    exit.eraseFromParent();
  }

  void convert_call(llvm::CallInst& call) {
    llvm::Function* callee = call.getCalledFunction();
    if (callee->getName() == llvm::StringRef(kMarker)) {
      suspend(cut_before(call));
      call.eraseFromParent();
    } else if (llvm::Function* coroutine = coroutines_.lookup(callee)) {
      drive(call, *coroutine);
    }
  }

  /// Starts the callee, and passes on each of its stops until it ends.
  void drive(llvm::CallInst& call, llvm::Function& callee) {
    llvm::BasicBlock* rest = cut_before(call);
    builder_.SetCurrentDebugLocation(call.getDebugLoc());
    Value* result = stack_slot(builder_, call.getType());
    Results arguments(call.args());
    arguments.push_back(result);
    Value* handle = builder_.CreateCall(&callee, arguments);
    branch_rarely(builder_, builder_.CreateIsNull(handle), leave_);

    llvm::BasicBlock* test = new_block(builder_);
    llvm::BasicBlock* stopped = new_block(builder_);
    llvm::BasicBlock* resumed = new_block(builder_);
    builder_.CreateBr(test);
    builder_.SetInsertPoint(test);
    Value* stop = strand_.load(builder_.getInt32Ty(), offsetof(Strand, stop));
    builder_.CreateCondBr(builder_.CreateICmpEQ(stop, builder_.getInt32(Strand::kEnded)), rest, stopped);
    builder_.SetInsertPoint(stopped);
    suspend(resumed);
    builder_.SetInsertPoint(resumed);
    builder_.CreateIntrinsic(intrinsic::coro_resume, {}, {handle});
    builder_.CreateBr(test);

    builder_.SetInsertPoint(&call);
    Value* depth = strand_.load(builder_.getInt32Ty(), offsetof(Strand, depth));
    strand_.store(builder_.CreateSub(depth, builder_.getInt32(1)), offsetof(Strand, depth));
    call.replaceAllUsesWith(builder_.CreateLoad(call.getType(), result));
    call.eraseFromParent();
  }

  Unit& unit_;
  Builder& builder_;
  const Coroutines& coroutines_;
  llvm::Function& function_;
  Value* strand_pointer_;
  Fields strand_;
  llvm::BasicBlock* leave_ = nullptr;
};

}  // namespace

void mark_suspension(Unit& unit) { call_external(unit, kMarker, unit.builder().getVoidTy(), {}); }

llvm::Function* make_resumable(Unit& unit, llvm::Function& kernel) {
  Coroutines coroutines;
  coroutines[&kernel] = declare_coroutine(unit, kernel);
  if (llvm::Function* marker = unit.module().getFunction(kMarker)) {
    add_callers(unit, *marker, coroutines);
  }
  for (const auto& [plain, coroutine] : coroutines) {
    Converter(unit, *plain, coroutines).run();
  }
  llvm::Function* resumable = coroutines.lookup(&kernel);
  for (const auto& [plain, coroutine] : coroutines) {
    plain->eraseFromParent();
  }
  return resumable;
}

}  // namespace cudapy::codegen::host
