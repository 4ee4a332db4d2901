// Any bytes as a Python file: parsed, printed, and worked out as a module.
#include "frontend/syntax/parser.h"

#include "frontend/file_module.h"
#include "frontend/syntax/print.h"
#include "tests/libfuzzer/fuzzer.h"

namespace cudapy {
namespace {

void read_python(std::string_view text) {
  const auto source = std::make_shared<const SourceFile>(SourceFile{"fuzz.py", std::string(text)});
  const auto tree = frontend::parse(source);
  ast::print(tree->body);

  const auto module = frontend::FileModule::load(source);
  Guards guards;
  for (const ast::Expr& expr : tree->exprs) {
    if (const auto* name = expr.as<ast::Name>()) {
      module->lookup(name->id, guards);
    }
  }
  for (const std::string& name : module->kernel_names()) {
    module->function(name);
  }
}

}  // namespace
}  // namespace cudapy

CUDAPY_FUZZ(cudapy::read_python)
