#include "frontend/file_module.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "frontend/file_module/evaluator.h"
#include "frontend/signature.h"
#include "frontend/syntax/encoding.h"
#include "ir/diagnostic.h"

namespace cudapy::frontend {
namespace {

using file_module::as_shared;
using file_module::FunctionObject;

/// A signature that cannot be read counts too, so that compiling the function says what is wrong with it.
bool has_kernel_comment(const Function& function) {
  try {
    Guards guards;
    const Signature signature = declared_signature(function, guards);
    return signature.c_style && signature.result.kind == DeclaredType::Kind::Void;
  } catch (const Error&) {
    return true;
  }
}

class LoadedModule final : public FileModule {
 public:
  LoadedModule(const std::shared_ptr<const SourceFile>& source, std::optional<std::string> folder)
      : heap_(std::make_shared<file_module::Heap>()),
        globals_(file_module::Evaluator(*heap_, std::move(folder)).load(source)) {}

  std::optional<Value> lookup(std::string_view name, Guards& guards) const override {
    return globals_->lookup(name, guards);
  }

  std::vector<std::string> function_names() const override {
    std::vector<std::string> names;
    std::ranges::copy_if(globals_->names(), std::back_inserter(names),
                         [&](const std::string& name) { return find(name) != nullptr; });
    return names;
  }

  std::vector<std::string> kernel_names() const override {
    std::set<const FunctionObject*> named;
    for (const std::string& name : function_names()) {
      named.insert(find(name));
    }
    // A kernel is listed once, and under the name of its function only if it has none of its own.
    std::set<const FunctionObject*> listed;
    std::vector<std::string> names;
    for (const std::string& name : function_names()) {
      const FunctionObject* function = find(name);
      const bool is_kernel =
          function->options || (function->compiled != nullptr ? !named.contains(function->compiled)
                                                              : has_kernel_comment(*function));
      if (is_kernel && listed.insert(function).second) {
        names.push_back(name);
      }
    }
    return names;
  }

  FileFunction function(std::string_view name) const override {
    const FunctionObject* function = find(name);
    if (function == nullptr) {
      fail_to_find(name);
    }
    if (!function->options && function->compiled != nullptr) {
      function = function->compiled;
    }
    if (!function->problem.empty()) {
      throw ir::compile_error(*function->source.source, function->source.line, 0,
                              fmt::format("cannot read the options of '{}': {}", name, function->problem));
    }
    return {{heap_, function}, function->options.value_or(KernelOptions{})};
  }

 private:
  const FunctionObject* find(std::string_view name) const {
    const file_module::Object* object = globals_->find(name);
    return object != nullptr ? as_shared<FunctionObject>(*object) : nullptr;
  }

  [[noreturn]] void fail_to_find(std::string_view name) const {
    const std::string& file = globals_->tree().source->name;
    const file_module::Object* object = globals_->find(name);
    if (const auto* opaque = object != nullptr ? file_module::as<value::Opaque>(*object) : nullptr) {
      throw Error(ErrorKind::Value, fmt::format("'{}' in {} is {}", name, file, opaque->description));
    }
    const std::vector<std::string> names = function_names();
    throw Error(ErrorKind::Value, fmt::format("{} defines no function '{}'; it has {}{}", file, name,
                                              names.empty() ? "none" : "", fmt::join(names, ", ")));
  }

  std::shared_ptr<file_module::Heap> heap_;
  const file_module::Scope* globals_;
};

}  // namespace

std::shared_ptr<const FileModule> FileModule::load(const std::shared_ptr<const SourceFile>& source) {
  return std::make_shared<LoadedModule>(source, std::nullopt);
}

std::shared_ptr<const FileModule> FileModule::read(const std::string& path) {
  return std::make_shared<LoadedModule>(syntax::read_source(path), path.substr(0, path.rfind('/') + 1));
}

}  // namespace cudapy::frontend
