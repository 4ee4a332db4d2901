#include "frontend/prelude/prelude.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <mutex>

#include "frontend/syntax/parser.h"
#include "ir/diagnostic.h"

namespace cudapy::lowering {
namespace {

constexpr std::string_view kNamePrefix = "<cudapy prelude>/";

constexpr std::pair<std::string_view, std::string_view> kFiles[] = {
#include "prelude.inc"
};

class PreludeFunction : public Function {
 public:
  PreludeFunction(Definition definition, const Namespace& names)
      : definition_(std::move(definition)), names_(names) {}

  Definition definition(Guards& /*guards*/) const override { return definition_; }
  const Namespace& free_names() const override { return names_; }
  std::optional<Value> default_of(std::string_view /*parameter*/, Guards& /*guards*/) const override {
    return {};
  }
  std::optional<Value> annotation_of(std::string_view /*parameter*/, Guards& /*guards*/) const override {
    return {};
  }

 private:
  Definition definition_;
  const Namespace& names_;
};

/// A file's top level holds only imports of built-ins, integer constants and plain functions.
class PreludeFile : public Namespace {
 public:
  PreludeFile(std::string_view name, std::string_view text)
      : tree_(frontend::parse(std::make_shared<SourceFile>(
            SourceFile{fmt::format("{}{}.py", kNamePrefix, name), std::string(text)}))) {
    for (const ast::Stmt* stmt : tree_->body) {
      define(*stmt);
    }
  }

  std::optional<Value> lookup(std::string_view name, Guards& /*guards*/) const override {
    const auto found = values_.find(name);
    return found == values_.end() ? std::nullopt : std::optional(found->second);
  }

 private:
  void define(const ast::Stmt& stmt) {
    if (const auto* def = stmt.as<ast::FunctionDef>()) {
      const Function::Definition definition{
          .source = tree_->source, .name = def->name, .line = stmt.span.line};
      values_[def->name] =
          std::shared_ptr<const Function>(std::make_shared<PreludeFunction>(definition, *this));
    } else if (const auto* import = stmt.as<ast::Import>()) {
      bind(import->names, "");
    } else if (const auto* from = stmt.as<ast::ImportFrom>()) {
      bind(from->names, from->module + ".");
    } else if (const auto* assign = stmt.as<ast::Assign>()) {
      const ast::Integer& number = *assign->value->as<ast::Constant>()->as<ast::Integer>();
      values_[assign->targets.front()->as<ast::Name>()->id] = static_cast<std::int64_t>(number.value);
    }
  }

  void bind(const std::vector<ast::Alias>& aliases, const std::string& prefix) {
    for (const ast::Alias& alias : aliases) {
      values_[alias.asname.empty() ? alias.name : alias.asname] = value::Builtin{prefix + alias.name};
    }
  }

  std::shared_ptr<const ast::Tree> tree_;
  std::map<std::string, Value, std::less<>> values_;
};

}  // namespace

std::shared_ptr<const Function> prelude_function(std::string_view file, std::string_view name) {
  static std::once_flag loaded[std::size(kFiles)];
  static std::optional<PreludeFile> files[std::size(kFiles)];
  const std::size_t index =
      std::ranges::find(kFiles, file, &std::pair<std::string_view, std::string_view>::first) - kFiles;
  std::optional<Value> function;
  if (index < std::size(kFiles)) {
    std::call_once(loaded[index], [&] { files[index].emplace(file, kFiles[index].second); });
    Guards unused;
    function = files[index]->lookup(name, unused);
  }
  if (!function) {
    ir::internal_error(fmt::format("the prelude has no {}.{}", file, name));
  }
  return *function->as<std::shared_ptr<const Function>>();
}

bool is_prelude(const SourceFile& source) { return source.name.starts_with(kNamePrefix); }

}  // namespace cudapy::lowering
