#include "codegen/nvptx/tensor_cores.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <llvm/IR/InlineAsm.h>

#include "codegen/nvptx/address_spaces.h"
#include "ir/tiles/operands.h"

namespace cudapy::codegen::nvptx {
namespace {

using ir::Op;
using llvm::Value;

/// Inline PTX under construction. Results are named first.
class Assembly {
 public:
  explicit Assembly(Builder& builder) : builder_(builder) {}

  /// Each gives a list of operands, for the text. No result shares a register with an input that happens to
  /// be equal, since one instruction of the text may write it before the next reads that.
  std::string results(std::size_t count, llvm::Type* type) {
    outputs_.assign(count, type);
    constraints_.assign(count, fmt::format("=&{}", letter_of(type)));
    return names(0, count);
  }
  std::string inputs(Operands values) {
    for (Value* value : values) {
      arguments_.push_back(value);
      constraints_.emplace_back(1, letter_of(value->getType()));
    }
    return names(constraints_.size() - values.size(), values.size());
  }
  /// Results that start as these values, in the same registers.
  std::string updates(Operands values) {
    const std::string text = results(values.size(), builder_.getFloatTy());
    for (std::size_t i = 0; i < values.size(); ++i) {
      arguments_.push_back(values[i]);
      constraints_.push_back(std::to_string(i));
    }
    return text;
  }

  Results emit(const std::string& text) {
    llvm::Type* returned =
        outputs_.empty() ? builder_.getVoidTy() : llvm::StructType::get(builder_.getContext(), outputs_);
    std::vector<llvm::Type*> taken;
    std::ranges::transform(arguments_, std::back_inserter(taken), &Value::getType);
    constraints_.emplace_back("~{memory}");
    llvm::CallInst* call = builder_.CreateCall(
        llvm::InlineAsm::get(llvm::FunctionType::get(returned, taken, /*isVarArg=*/false), text,
                             fmt::format("{}", fmt::join(constraints_, ",")), /*hasSideEffects=*/true),
        arguments_);
    call->setConvergent();
    Results values;
    for (unsigned i = 0; i < outputs_.size(); ++i) {
      values.push_back(builder_.CreateExtractValue(call, i));
    }
    return values;
  }

 private:
  static char letter_of(const llvm::Type* type) {
    return type->isFloatTy() ? 'f' : (type->isIntegerTy(64) ? 'l' : 'r');
  }

  static std::string names(std::size_t first, std::size_t count) {
    std::string text;
    for (std::size_t i = 0; i < count; ++i) {
      text += fmt::format("{}${}", i == 0 ? "" : ",", first + i);
    }
    return text;
  }

  Builder& builder_;
  std::vector<llvm::Type*> outputs_;
  Results arguments_;
  std::vector<std::string> constraints_;
};

Value* shared_address(Builder& builder, Value* pointer) {
  return builder.CreatePtrToInt(builder.CreateAddrSpaceCast(pointer, builder.getPtrTy(kSharedSpace)),
                                builder.getInt32Ty());
}

/// Eight floats go into four words. As vectors, two that have just been rounded take one instruction.
Results as_words(Builder& builder, ir::Type type, Operands values) {
  if (values.size() == 4) {
    return {values.begin(), values.end()};
  }
  llvm::Type* element = type == ir::Type::F16 ? builder.getHalfTy() : builder.getBFloatTy();
  Results words;
  for (std::size_t i = 0; i < values.size(); i += 2) {
    Value* pair = llvm::PoisonValue::get(llvm::FixedVectorType::get(element, 2));
    for (std::size_t half = 0; half < 2; ++half) {
      pair = builder.CreateInsertElement(pair, builder.CreateBitCast(values[i + half], element), half);
    }
    words.push_back(builder.CreateBitCast(pair, builder.getInt32Ty()));
  }
  return words;
}

void copy(Builder& builder, Operands operands) {
  Value* from = builder.CreateAddrSpaceCast(operands[1], builder.getPtrTy(kGlobalSpace));
  Assembly assembly(builder);
  const std::string target = assembly.inputs({shared_address(builder, operands[0])});
  const std::string source = assembly.inputs({builder.CreatePtrToInt(from, builder.getInt64Ty())});
  const std::uint64_t width = llvm::cast<llvm::ConstantInt>(operands[3])->getZExtValue();
  const bool is_whole = operands[2] == builder.getInt32(width);
  assembly.emit(fmt::format("cp.async.{}.shared.global [{}], [{}], {}{};", width == 16 ? "cg" : "ca", target,
                            source, width, is_whole ? "" : ", " + assembly.inputs({operands[2]})));
}

Results load_matrices(Builder& builder, bool transposes, Value* pointer) {
  Assembly assembly(builder);
  const std::string words = assembly.results(4, builder.getInt32Ty());
  return assembly.emit(fmt::format("ldmatrix.sync.aligned.m8n8.x4{}.shared.b16 {{{}}}, [{}];",
                                   transposes ? ".trans" : "", words,
                                   assembly.inputs({shared_address(builder, pointer)})));
}

Results multiply_in_warp(Builder& builder, int sm, ir::Type type, Operands operands) {
  const Results left = as_words(builder, type, operands.drop_front(6));
  Results sums(operands.take_front(4));
  // Before sm_80, an instruction takes half of the contracted axis.
  const std::size_t halves = sm < 80 ? 1 : 2;
  for (std::size_t first = 0; first < 2; first += halves) {
    Assembly assembly(builder);
    const std::string own = assembly.updates(sums);
    const std::string lefts = assembly.inputs(Operands(left).slice(2 * first, 2 * halves));
    const std::string rights = assembly.inputs(operands.slice(4 + first, halves));
    sums = assembly.emit(
        fmt::format("mma.sync.aligned.m16n8k{0}.row.col.f32.{1}.{1}.f32 {{{2}}}, {{{3}}}, {{{4}}}, {{{2}}};",
                    8 * halves, ir::name_of(type), own, lefts, rights));
  }
  return sums;
}

// The whole chain is one piece of text, so that nothing which sets its registers can move in after the fence.
// The descriptors are made there too, or LLVM would keep each in two registers throughout a loop.
Results multiply_in_group(Builder& builder, const ir::Inst& inst, Operands operands) {
  const auto form = ir::tiles::GroupForm::of(inst.attribute);
  const auto take = [&](std::size_t count) {
    return std::exchange(operands, operands.drop_front(count)).take_front(count);
  };
  const Operands sums = take(inst.results.size());
  bool is_fresh =
      llvm::all_of(sums, [&](Value* sum) { return sum == llvm::Constant::getNullValue(sum->getType()); });
  Assembly assembly(builder);
  const std::string own =
      is_fresh ? assembly.results(sums.size(), builder.getFloatTy()) : assembly.updates(sums);

  std::string text = "{\n\t.reg .b32 start_a, start_b, low;\n\t.reg .b64 a, b;";
  const auto find_start = [&](char name) {
    text += fmt::format("\n\tbfe.u32 start_{}, {}, 4, 14;", name,
                        assembly.inputs({shared_address(builder, take(1)[0])}));
  };
  const auto describe = [&](char name) {
    const std::uint64_t bits = llvm::cast<llvm::ConstantInt>(take(1)[0])->getZExtValue();
    text += fmt::format("\n\tadd.u32 low, start_{0}, {1:#x};\n\tmov.b64 {0}, {{low, {2:#x}}};", name,
                        static_cast<std::uint32_t>(bits), bits >> 32);
    return std::string(1, name);
  };
  const bool is_held = form.has_left_in_registers;
  find_start('b');
  if (!is_held) {
    find_start('a');
  }
  text += "\n\twgmma.fence.sync.aligned;";
  while (!operands.empty()) {
    const std::string right = describe('b');
    const std::string left =
        is_held ? "{" + assembly.inputs(as_words(builder, form.type, take(8))) + "}" : describe('a');
    text += fmt::format(
        "\n\twgmma.mma_async.sync.aligned.m64n{0}k16.f32.{1}.{1} {{{2}}}, {3}, {4}, {5:d}, 1, 1, {6}{7:d};",
        2 * sums.size(), ir::name_of(form.type), own, left, right, !std::exchange(is_fresh, false),
        is_held ? "" : fmt::format("{:d}, ", form.turns_left), form.turns_right);
  }
  return assembly.emit(text + "\n\twgmma.commit_group.sync.aligned;\n\t}");
}

}  // namespace

Results emit_tile_instruction(Builder& builder, int sm, const ir::Inst& inst, Operands operands) {
  Assembly assembly(builder);
  switch (inst.op) {
    case Op::Copy:
      copy(builder, operands);
      return {};
    case Op::CommitCopies:
      return assembly.emit("cp.async.commit_group;");
    case Op::AwaitCopies:
      return assembly.emit(fmt::format("cp.async.wait_group {};", inst.attribute));
    case Op::Publish:
      return assembly.emit("fence.proxy.async.shared::cta;");
    case Op::LoadMatrices:
      return load_matrices(builder, inst.attribute != 0, operands[0]);
    case Op::WarpMultiply:
      return multiply_in_warp(builder, sm, inst.attribute_as<ir::Type>(), operands);
    case Op::GroupMultiply:
      return multiply_in_group(builder, inst, operands);
    default:
      assembly.updates(operands);
      return assembly.emit(fmt::format("wgmma.wait_group.sync.aligned {};", inst.attribute));
  }
}

void await_all_copies(Builder& builder) { Assembly(builder).emit("cp.async.wait_all;"); }

}  // namespace cudapy::codegen::nvptx
