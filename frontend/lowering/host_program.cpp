#include "frontend/lowering/host_program.h"

#include <algorithm>

#include "frontend/prelude/prelude.h"

namespace cudapy::lowering {
namespace {

template <typename Map, typename Ask>
const typename Map::mapped_type& remember(Map& answers, typename Map::key_type question, const Ask& ask) {
  const auto found = answers.find(question);
  return found != answers.end() ? found->second : answers.emplace(std::move(question), ask()).first->second;
}

}  // namespace

const HostFunction& HostProgram::function(const std::shared_ptr<const Function>& function) {
  return remember(functions_, function.get(), [&] {
    const Function::Definition definition = function->definition(guards_);
    HostFunction host{
        .function = function, .syntax = frontend::find_function(definition), .options = definition.options};
    if (!is_prelude(*definition.source)) {
      host.signature = frontend::declared_signature(*function, guards_);
      host.file = file_index(host.syntax.tree->source);
    }
    host.scope = host.syntax.def != nullptr ? &scope(*host.syntax.def) : &scope(*host.syntax.lambda);
    return host;
  });
}

const std::optional<Value>& HostProgram::lookup(const Namespace& names, std::string_view name) {
  return remember(names_, {&names, std::string(name)}, [&] { return names.lookup(name, guards_); });
}

const std::optional<Class::Member>& HostProgram::member(const std::shared_ptr<const Class>& of_class,
                                                        std::string_view name) {
  return remember(members_, {of_class, std::string(name)}, [&] { return of_class->member(name, guards_); });
}

const std::vector<Class::Field>& HostProgram::fields(const std::shared_ptr<const Class>& of_class) {
  return remember(fields_, of_class, [&] { return of_class->fields(); });
}

const Scope& HostProgram::scope(const ast::FunctionDef& def) {
  return scopes_.try_emplace(&def, def).first->second;
}

const Scope& HostProgram::scope(const ast::Lambda& lambda) {
  return scopes_.try_emplace(&lambda, lambda).first->second;
}

const Scope& HostProgram::scope(const ast::Expr& element, const std::vector<ast::Comprehension>& clauses) {
  const void* const key = clauses.empty() ? static_cast<const void*>(&element) : clauses.data();
  return scopes_.try_emplace(key, element, clauses).first->second;
}

const Namespace& HostProgram::keep(std::shared_ptr<const Namespace> names) {
  return **namespaces_.insert(std::move(names)).first;
}

std::size_t HostProgram::table_index(const value::CapturedArray& table, std::string name) {
  const auto is_same = [&](const value::CapturedArray& known) { return identical(known, table); };
  const std::size_t index = std::ranges::find_if(tables_, is_same) - tables_.begin();
  if (index == tables_.size()) {
    tables_.push_back(table);
    table_names_.push_back(std::move(name));
  }
  return index;
}

std::uint32_t HostProgram::file_index(const std::shared_ptr<const SourceFile>& source) {
  const std::size_t index = std::ranges::find(files_, source) - files_.begin();
  if (index == files_.size()) {
    files_.push_back(source);
  }
  return static_cast<std::uint32_t>(index);
}

}  // namespace cudapy::lowering
