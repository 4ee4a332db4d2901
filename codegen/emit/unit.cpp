#include "codegen/emit/unit.h"

#include <llvm-c/Error.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <llvm/IR/DIBuilder.h>
#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/DiagnosticPrinter.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Target/TargetMachine.h>

#include <optional>

#include "codegen/emit/listing.h"
#include "codegen/emit/machines.h"
#include "ir/diagnostic.h"

namespace cudapy::codegen {
namespace {

/// Debug information that holds source lines and nothing else.
class LineTables {
 public:
  LineTables(const ir::Module& source, llvm::Module& module) : debug_(module) {
    for (const auto& file : source.files) {
      files_.push_back(debug_.createFile(file_label(file->name), ""));
    }
    debug_.createCompileUnit(llvm::dwarf::DW_LANG_Python, files_.front(), "cudapy", /*isOptimized=*/true, "",
                             0, "", llvm::DICompileUnit::DebugDirectivesOnly);
    module.addModuleFlag(llvm::Module::Warning, "Debug Info Version", llvm::DEBUG_METADATA_VERSION);
  }

  void describe(llvm::Function& function) {
    function.setSubprogram(debug_.createFunction(
        files_.front(), function.getName(), "", files_.front(), 0,
        debug_.createSubroutineType(debug_.getOrCreateTypeArray({})), 0, llvm::DINode::FlagZero,
        llvm::DISubprogram::SPFlagDefinition | llvm::DISubprogram::SPFlagOptimized));
    debug_.finalizeSubprogram(function.getSubprogram());
  }

  llvm::DebugLoc locate(const llvm::Function& function, ir::Location location) {
    llvm::DIScope* scope = function.getSubprogram();
    if (location.file != 0 && location.file < files_.size()) {
      scope = debug_.createLexicalBlockFile(scope, files_[location.file]);
    }
    return llvm::DILocation::get(function.getContext(), location.line, 0, scope);
  }

 private:
  llvm::DIBuilder debug_;
  std::vector<llvm::DIFile*> files_;
};

void collect_error(const llvm::DiagnosticInfo* diagnostic, void* errors) {
  if (diagnostic->getSeverity() == llvm::DS_Error) {
    llvm::raw_string_ostream stream(*static_cast<std::string*>(errors));
    llvm::DiagnosticPrinterRawOStream printer(stream);
    diagnostic->print(printer);
  }
}

}  // namespace

struct Unit::State {
  State(const Machine& description, Output wanted) : machine(description), output(wanted) {}

  void throw_errors() const {
    if (!errors.empty()) {
      throw Error(ErrorKind::Compile, "LLVM could not compile the kernel: " + errors);
    }
  }

  MachineLease machine;
  Output output;
  std::string errors;
  llvm::LLVMContext context;
  llvm::Module module{"kernel", context};
  Builder builder{context};
  std::optional<LineTables> lines;
  bool verified = false;
  /// Still set after a fatal error, which unwinds through LLVM without running its destructors.
  bool inside_llvm = false;
};

Unit::Unit(const ir::Module& source, const Machine& machine, Output output)
    : source_(source),
      traits_(ir::find_traits(source)),
      state_(std::make_unique<State>(machine, output)),
      module_(&state_->module),
      builder_(&state_->builder) {
  context().setDiagnosticHandlerCallBack(collect_error, &state_->errors);
  context().setDiscardValueNames(output != Output::Llvm);
  module_->setTargetTriple(state_->machine->getTargetTriple());
  module_->setDataLayout(state_->machine->createDataLayout());
  if ((source.options.lineinfo || output == Output::Assembly) && !source.files.empty()) {
    state_->lines.emplace(source, *module_);
  }
}

Unit::~Unit() {
  if (state_->inside_llvm) {
    // LLVM's objects are in no state to be destroyed or reused.
    [[maybe_unused]] const State* abandoned = state_.release();
  }
}

llvm::Function* Unit::begin_function(llvm::FunctionType* type, const llvm::Twine& name) {
  llvm::Function* function = llvm::Function::Create(type, llvm::Function::InternalLinkage, name, module_);
  function->setDoesNotThrow();
  llvm::BasicBlock::Create(context(), "entry", function);
  if (state_->lines) {
    state_->lines->describe(*function);
  }
  resume_function(*function);
  return function;
}

void Unit::resume_function(llvm::Function& function) {
  builder_->SetInsertPoint(&function.getEntryBlock());
  if (state_->lines) {
    builder_->SetCurrentDebugLocation(state_->lines->locate(function, {}));
  }
}

void Unit::set_location(ir::Location location) {
  if (state_->lines && location.line != 0) {
    const llvm::Function& function = *builder_->GetInsertBlock()->getParent();
    builder_->SetCurrentDebugLocation(state_->lines->locate(function, location));
  }
}

void Unit::optimize(std::string_view passes) {
  std::string defects;
  llvm::raw_string_ostream stream(defects);
  if (!std::exchange(state_->verified, true) && llvm::verifyModule(*module_, &stream)) {
    ir::internal_error("invalid LLVM IR: " + defects);
  }

  const std::unique_ptr<LLVMOpaquePassBuilderOptions, decltype(&LLVMDisposePassBuilderOptions)> options(
      LLVMCreatePassBuilderOptions(), LLVMDisposePassBuilderOptions);
  state_->inside_llvm = true;
  LLVMErrorRef error =
      LLVMRunPasses(llvm::wrap(module_), std::string(passes).c_str(),
                    reinterpret_cast<LLVMTargetMachineRef>(state_->machine.get()), options.get());
  state_->inside_llvm = false;
  if (error != nullptr) {
    ir::internal_error(llvm::toString(llvm::unwrap(error)));
  }
  state_->throw_errors();
}

std::string Unit::finish() {
  llvm::SmallString<0> text;
  llvm::raw_svector_ostream stream(text);
  if (state_->output == Output::Llvm) {
    module_->print(stream, nullptr);
    return std::string(text);
  }

  const bool textual = state_->output == Output::Assembly || module_->getTargetTriple().isNVPTX();
  const auto format = textual ? llvm::CodeGenFileType::AssemblyFile : llvm::CodeGenFileType::ObjectFile;
  auto passes = std::make_unique<llvm::legacy::PassManager>();
  if (state_->machine->addPassesToEmitFile(*passes, stream, nullptr, format)) {
    ir::internal_error("LLVM cannot write this kind of file");
  }
  state_->inside_llvm = true;
  passes->run(*module_);
  passes.reset();
  state_->inside_llvm = false;
  state_->throw_errors();
  return state_->output == Output::Assembly ? show_source_lines(text.str(), source_) : std::string(text);
}

}  // namespace cudapy::codegen
