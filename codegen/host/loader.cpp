#include "codegen/host/loader.h"

#include <dlfcn.h>
#include <llvm/ExecutionEngine/Orc/AbsoluteSymbols.h>
#include <llvm/ExecutionEngine/Orc/Core.h>
#include <llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h>
#include <llvm/ExecutionEngine/Orc/SelfExecutorProcessControl.h>

#include <cudapy/error.hpp>

#include "codegen/host/library.h"

namespace cudapy::codegen::host {
namespace {

namespace orc = llvm::orc;

[[noreturn]] void throw_link_error(const std::string& reason) {
  throw Error(ErrorKind::Device, "could not load the kernel's code for the CPU: " + reason);
}

template <typename T>
T expect(llvm::Expected<T> outcome) {
  if (!outcome) {
    throw_link_error(llvm::toString(outcome.takeError()));
  }
  return std::move(*outcome);
}

/// Defines only the symbols that the code asks for.
class Imports : public orc::DefinitionGenerator {
 public:
  explicit Imports(std::span<const Symbol> hooks) : hooks_(hooks.begin(), hooks.end()) {}

  llvm::Error tryToGenerate(orc::LookupState& /*state*/, orc::LookupKind /*kind*/, orc::JITDylib& library,
                            orc::JITDylibLookupFlags /*flags*/, const orc::SymbolLookupSet& wanted) override {
    orc::SymbolMap found;
    for (const auto& [name, flags] : wanted) {
      if (const void* address = find((*name).str())) {
        found[name] = {orc::ExecutorAddr::fromPtr(address), llvm::JITSymbolFlags::Exported};
      }
    }
    return found.empty() ? llvm::Error::success() : library.define(orc::absoluteSymbols(std::move(found)));
  }

 private:
  const void* find(const std::string& name) const {
    for (const std::vector<Symbol>* symbols : {&hooks_, &library()}) {
      for (const Symbol& symbol : *symbols) {
        if (symbol.name == name) {
          return symbol.address;
        }
      }
    }
    // LLVM calls the C library to copy memory, and for arithmetic that the processor lacks.
    return dlsym(RTLD_DEFAULT, name.c_str());
  }

  std::vector<Symbol> hooks_;
};

}  // namespace

/// Each piece of code has a session of its own, so no lock or thread is shared, and a `fork` is harmless.
struct LoadedCode::Session {
  Session() {
    session.setErrorReporter([this](llvm::Error error) { errors += llvm::toString(std::move(error)); });
  }
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session() { llvm::consumeError(session.endSession()); }

  std::string errors;
  orc::ExecutionSession session{expect(orc::SelfExecutorProcessControl::Create())};
  orc::ObjectLinkingLayer linker{session};
  orc::JITDylib& library = session.createBareJITDylib("kernel");
};

LoadedCode::LoadedCode(std::string_view object, std::span<const Symbol> hooks)
    : session_(std::make_unique<Session>()) {
  session_->library.addGenerator(std::make_unique<Imports>(hooks));
  if (llvm::Error error =
          session_->linker.add(session_->library, llvm::MemoryBuffer::getMemBufferCopy(object))) {
    throw_link_error(llvm::toString(std::move(error)));
  }
}

LoadedCode::~LoadedCode() = default;

void* LoadedCode::address_of(std::string_view name) const {
  auto symbol = session_->session.lookup({&session_->library}, llvm::StringRef(name));
  if (!symbol) {
    throw_link_error(session_->errors + llvm::toString(symbol.takeError()));
  }
  return symbol->getAddress().toPtr<void*>();
}

}  // namespace cudapy::codegen::host
