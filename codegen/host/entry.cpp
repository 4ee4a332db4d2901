#include "codegen/host/entry.h"

#include <array>

#include "codegen/emit/support.h"
#include "codegen/host/fields.h"
#include "codegen/host/resumable.h"

namespace cudapy::codegen::host {
namespace {

using llvm::Value;
using Triple = std::array<Value*, 3>;

llvm::Function* begin_entry(Unit& unit, const std::string& name, llvm::Type* result,
                            llvm::ArrayRef<llvm::Type*> params) {
  llvm::Function* entry =
      unit.begin_function(llvm::FunctionType::get(result, params, /*isVarArg=*/false), name);
  entry->setLinkage(llvm::Function::ExternalLinkage);
  return entry;
}

Results load_params(Unit& unit, const Fields& launch) {
  const ir::Function& kernel = unit.source().kernel();
  const Fields words(unit.builder(), launch.pointer(offsetof(LaunchFrame, params)));
  Results params;
  for (const ir::ValueId param : kernel.params()) {
    const ir::Type type = kernel.type_of(param);
    params.push_back(type == ir::Type::Ptr ? words.pointer(params.size() * sizeof(ir::Word))
                                           : from_word(unit.builder(), words.word(0, params.size()), type));
  }
  return params;
}

/// The strand is a local variable, which dissolves into registers once the kernel is inlined.
class BlockLoops {
 public:
  BlockLoops(Unit& unit, llvm::Function& kernel, int lanes, Value* model)
      : builder_(unit.builder()),
        schedule_(unit.source().schedule),
        kernel_(kernel),
        lanes_(lanes),
        slot_(stack_slot(builder_,
                         llvm::ArrayType::get(builder_.getInt64Ty(), sizeof(Strand) / sizeof(ir::Word)))),
        strand_(builder_, slot_),
        launch_(builder_, Fields(builder_, model).pointer(offsetof(Strand, launch))),
        arguments_(load_params(unit, launch_)),
        row_threads_(launch_.word(offsetof(LaunchFrame, row_threads))) {
    arguments_.push_back(slot_);
    for (const std::size_t field :
         {offsetof(Strand, launch), offsetof(Strand, owner), offsetof(Strand, shared)}) {
      strand_.store(Fields(builder_, model).pointer(field), field);
    }
    strand_.store(builder_.getInt64(kBudget), offsetof(Strand, budget));
    strand_.store(builder_.getInt32(0), offsetof(Strand, aborted));
    for (int axis = 0; axis < 3; ++axis) {
      grid_[axis] = launch_.word(offsetof(LaunchFrame, grid), axis);
      block_[axis] = block_extent(axis);
    }
  }

  void run(Value* first, Value* end) {
    for (int axis = 0; axis < 3; ++axis) {
      strand_.store(builder_.CreateURem(quotient(first, axis), grid_[axis]), offsetof(Strand, block), axis);
    }
    count_up(builder_, first, end, 1, [&](Value*) {
      run_axis(2);
      advance_block();
    });
  }

 private:
  Value* block_extent(int axis) const {
    if (schedule_.free_layout && axis > 0) {
      return builder_.getInt64(1);
    }
    return schedule_.block && !schedule_.free_layout ? builder_.getInt64((*schedule_.block)[axis])
                                                     : launch_.word(offsetof(LaunchFrame, block), axis);
  }

  Value* quotient(Value* index, int axis) const {
    return axis == 0 ? index : builder_.CreateUDiv(quotient(index, axis - 1), grid_[axis - 1]);
  }

  void advance_block() {
    Value* carry = builder_.getTrue();
    for (int axis = 0; axis < 3; ++axis) {
      Value* next = builder_.CreateAdd(strand_.word(offsetof(Strand, block), axis),
                                       builder_.CreateZExt(carry, builder_.getInt64Ty()));
      carry = builder_.CreateICmpEQ(next, grid_[axis]);
      strand_.store(builder_.CreateSelect(carry, builder_.getInt64(0), next), offsetof(Strand, block), axis);
    }
  }

  void run_axis(int axis) {
    Value* origin = builder_.CreateNSWMul(strand_.word(offsetof(Strand, block), axis), block_[axis]);
    Value* count = block_[axis];
    if (axis == 0 && schedule_.free_layout) {
      count = builder_.CreateBinaryIntrinsic(llvm::Intrinsic::smin, count,
                                             builder_.CreateSub(row_threads_, origin));
    }
    count_up(builder_, builder_.getInt64(0), count, axis == 0 ? lanes_ : 1, [&](Value* thread) {
      strand_.store(thread, offsetof(Strand, thread), axis);
      strand_.store(builder_.CreateNSWAdd(origin, thread), offsetof(Strand, global), axis);
      if (axis > 0) {
        run_axis(axis - 1);
      } else {
        run_strand(builder_.CreateSub(count, thread));
      }
    });
  }

  void run_strand(Value* threads_left) {
    strand_.store(
        builder_.CreateBinaryIntrinsic(llvm::Intrinsic::smin, threads_left, builder_.getInt64(lanes_)),
        offsetof(Strand, lanes));
    builder_.CreateCall(&kernel_, arguments_);
    Value* aborted = strand_.load(builder_.getInt32Ty(), offsetof(Strand, aborted));
    if_rarely(builder_, builder_.CreateIsNotNull(aborted), [&] { builder_.CreateRetVoid(); });
  }

  Builder& builder_;
  const ir::Schedule& schedule_;
  llvm::Function& kernel_;
  int lanes_;
  Value* slot_;
  Fields strand_;
  Fields launch_;
  Results arguments_;
  Value* row_threads_;
  Triple grid_{};
  Triple block_{};
};

}  // namespace

void emit_run_blocks(Unit& unit, llvm::Function& kernel, int lanes) {
  Builder& builder = unit.builder();
  kernel.addFnAttr(llvm::Attribute::AlwaysInline);
  llvm::Function* entry = begin_entry(unit, entry_symbol(unit.source().kernel().name), builder.getVoidTy(),
                                      {builder.getPtrTy(), builder.getInt64Ty(), builder.getInt64Ty()});
  BlockLoops(unit, kernel, lanes, entry->getArg(0)).run(entry->getArg(1), entry->getArg(2));
  builder.CreateRetVoid();
}

void emit_start(Unit& unit, llvm::Function& kernel) {
  Builder& builder = unit.builder();
  llvm::Function* resumable = make_resumable(unit, kernel);
  Value* strand =
      begin_entry(unit, entry_symbol(unit.source().kernel().name), builder.getPtrTy(), builder.getPtrTy())
          ->getArg(0);
  Results arguments =
      load_params(unit, Fields(builder, Fields(builder, strand).pointer(offsetof(Strand, launch))));
  arguments.push_back(strand);
  builder.CreateRet(builder.CreateCall(resumable, arguments));

  Value* handle =
      begin_entry(unit, std::string(kResumeSymbol), builder.getVoidTy(), builder.getPtrTy())->getArg(0);
  builder.CreateIntrinsic(llvm::Intrinsic::coro_resume, {}, {handle});
  builder.CreateRetVoid();
}

}  // namespace cudapy::codegen::host
