#include <unistd.h>

#include <set>

#include "frontend/file_module/evaluator.h"
#include "frontend/file_module/library.h"
#include "frontend/file_module/sequences.h"
#include "frontend/syntax/encoding.h"

namespace cudapy::file_module {

Object Evaluator::import_module(const std::string& name) {
  if (std::optional<Object> library = import_library(name)) {
    return std::move(*library);
  }
  // A module that imports itself, by any path, meets this first answer.
  const auto [known, is_new] = modules_.try_emplace(
      name, value::Opaque{"from the module '" + name + "', which only Python can import"});
  const std::string path = folder_.value_or("") + name + ".py";
  if (is_new && folder_ && access(path.c_str(), R_OK) == 0) {
    known->second = load(syntax::read_source(path));
  }
  return known->second;
}

void Evaluator::import(const ast::Import& statement, Scope& scope) {
  for (const ast::Alias& alias : statement.names) {
    const std::string name = alias.asname.empty() ? alias.name.substr(0, alias.name.find('.')) : alias.name;
    scope.bind(alias.asname.empty() ? name : alias.asname, import_module(name));
  }
}

void Evaluator::import(const ast::ImportFrom& statement, Scope& scope) {
  if (statement.level > 1 || statement.module.empty()) {
    throw GiveUp{"it imports from a package"};
  }
  if (statement.module == "__future__") {
    return;
  }
  const Object module = import_module(statement.module);
  for (const ast::Alias& alias : statement.names) {
    if (alias.name == "*") {
      import_all(module, scope);
    } else {
      scope.bind(alias.asname.empty() ? alias.name : alias.asname,
                 as<value::Opaque>(module) != nullptr ? module : attribute(heap_, module, alias.name));
    }
  }
}

void Evaluator::import_all(const Object& module, Scope& scope) {
  if (const Scope* file = as_shared<Scope>(module)) {
    for (const std::string& name : file->names()) {
      if (!name.starts_with('_')) {
        scope.bind(name, *file->find(name));
      }
    }
  } else if (const auto* library = as<Library>(module)) {
    // A library cannot list its names, but only those that the file spells can matter.
    std::set<std::string_view> asked;
    heap_.spend(std::ssize(scope.tree().exprs) / 8);
    for (const ast::Expr& expr : scope.tree().exprs) {
      const auto* name = expr.as<ast::Name>();
      if (name != nullptr && asked.insert(name->id).second && is_exported(library->path, name->id)) {
        scope.bind(name->id, library_member(library->path, name->id));
      }
    }
  }
}

}  // namespace cudapy::file_module
