#include <algorithm>

#include "frontend/file_module/evaluator.h"

namespace cudapy::file_module {
namespace {

bool is_exception(const Object& base) {
  const auto* library = as<Library>(base);
  return as<RaisedClass>(base) != nullptr ||
         (library != nullptr && (library->path.ends_with("Error") || library->path.ends_with("Exception")));
}

void inherit(ClassObject& made, const Object& base) {
  if (const ClassObject* parent = as_shared<ClassObject>(base)) {
    made.aggregate = parent->aggregate;
    made.generated = parent->generated;
    made.slots = parent->slots;
    for (const std::string& name : parent->members->names()) {
      made.members->bind(name, *parent->members->find(name));
    }
    return;
  }
  const auto* library = as<Library>(base);
  if (library != nullptr && library->path == "typing.NamedTuple") {
    made.aggregate = Class::Kind::NamedTuple;
  } else if (library == nullptr || library->path != "builtins.object") {
    throw GiveUp{"the class has a base from another module"};
  }
}

}  // namespace

FunctionObject* Evaluator::make_function(const ast::Arguments& parameters, int line, Scope& scope) {
  FunctionObject function;
  function.closure = &scope;
  function.defaults = heap_.add_namespace();
  function.source = {.source = scope.tree().source, .line = line};
  for (const ast::Arg* parameter : parameters.all()) {
    if (parameter->default_value != nullptr) {
      function.defaults->bind(parameter->name, evaluate_or_forget(*parameter->default_value, scope));
    }
  }
  return heap_.add(std::move(function));
}

void Evaluator::define(const ast::FunctionDef& def, int line, Scope& scope) {
  FunctionObject* function = make_function(*def.args, line, scope);
  function->def = &def;
  function->source.name = def.name;
  scope.bind(def.name, decorated(function, def.decorator_list, scope));
}

void Evaluator::define(const ast::ClassDef& def, Scope& scope) {
  const std::vector<Object> bases = evaluate_all(def.bases, scope);
  if (std::ranges::any_of(bases, is_exception)) {
    scope.bind(def.name, RaisedClass{def.name, nullptr});
    return;
  }
  if (bases.size() > 1 || !def.keywords.empty()) {
    throw GiveUp{"the class has several bases, or a metaclass"};
  }
  ClassObject made;
  made.class_name = def.name;
  made.members = heap_.add_namespace();
  if (!bases.empty()) {
    inherit(made, bases.front());
  }
  made.members->bind("__bases__", heap_.add(Sequence{.items = bases}));
  add_members(def, made, scope);
  scope.bind(def.name, decorated(heap_.add(std::move(made)), def.decorator_list, scope));
}

void Evaluator::add_members(const ast::ClassDef& def, ClassObject& made, Scope& scope) {
  Scope& body = *heap_.add_scope(scope);
  survey(def.body, body);
  for (const std::string& name : body.names()) {
    // A method does not see the names of its class.
    FunctionObject* method = as_shared<FunctionObject>(*body.find(name));
    if (method != nullptr && method->closure == &body) {
      method->closure = &scope;
    }
    made.members->bind(name, *body.find(name));
  }
  for (const ast::Stmt* stmt : def.body) {
    const auto* field = stmt->as<ast::AnnAssign>();
    const auto* name = field != nullptr ? field->target->as<ast::Name>() : nullptr;
    if (name == nullptr ||
        scope.tree().text(field->annotation->span).find("ClassVar") != std::string_view::npos) {
      continue;
    }
    auto slot = std::ranges::find(made.slots, name->id, &ClassObject::Slot::name);
    if (slot == made.slots.end()) {
      slot = made.slots.insert(slot, {.name = name->id});
    }
    if (Object annotation = evaluate_or_forget(*field->annotation, scope);
        as<value::Opaque>(annotation) == nullptr) {
      slot->annotation = std::move(annotation);
    } else {
      slot->annotation = std::string(scope.tree().text(field->annotation->span));
    }
    if (const Object* initial = made.members->find(name->id)) {
      slot->default_value = *initial;
    }
  }
}

Object Evaluator::decorated(Object subject, const ast::Exprs& decorators, Scope& scope) {
  const std::vector<Object> callees = evaluate_all(decorators, scope);
  for (auto callee = callees.rbegin(); callee != callees.rend(); ++callee) {
    subject = invoke(*callee, {{subject}, {}});
  }
  return subject;
}

}  // namespace cudapy::file_module
