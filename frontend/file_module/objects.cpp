#include "frontend/file_module/objects.h"

#include <fmt/format.h>

#include <algorithm>

namespace cudapy::file_module {
namespace {

constexpr std::int64_t kStepsPerStatement = 1'000'000;
constexpr std::int64_t kStepsPerFile = 3'000'000;
/// What each statement still gets after that, so that definitions are never lost.
constexpr std::int64_t kSpareSteps = 1'000;
constexpr int kScopeSteps = 4;

[[noreturn]] void wrong_kind(const Object& object, std::string_view wanted) {
  const auto* opaque = as<value::Opaque>(object);
  throw GiveUp{opaque != nullptr ? "it uses " + opaque->description
                                 : fmt::format("it needs {} where it has something else", wanted)};
}

}  // namespace

const Number& number_of(const Object& object) {
  if (as<Number>(object) == nullptr) {
    wrong_kind(object, "a number");
  }
  return std::get<Number>(object);
}

const std::string& string_of(const Object& object) {
  if (as<std::string>(object) == nullptr) {
    wrong_kind(object, "a string");
  }
  return std::get<std::string>(object);
}

const std::vector<Object>& items_of(const Object& object) {
  const Sequence* sequence = as_shared<Sequence>(object);
  if (sequence == nullptr || sequence->kind == Sequence::Kind::Dict) {
    wrong_kind(object, "a sequence");
  }
  if (sequence->spoiled_at != 0) {
    throw GiveUp{fmt::format("it uses a value that line {} may change", sequence->spoiled_at)};
  }
  return sequence->items;
}

bool truth(const Object& object) {
  if (const auto* text = as<std::string>(object)) {
    return !text->empty();
  }
  if (const Sequence* sequence = as_shared<Sequence>(object);
      sequence && sequence->kind <= Sequence::Kind::List) {
    return !items_of(object).empty();
  }
  return as<value::None>(object) == nullptr && number_of(object).as_complex() != 0.0;
}

bool Sequence::is_mutable() const {
  return kind != Kind::Tuple && (of_class == nullptr || of_class->aggregate == Class::Kind::Dataclass);
}

std::vector<std::int64_t> Sequence::shape() const {
  std::vector<std::int64_t> extents;
  for (const Sequence* row = this; row != nullptr;
       row = row->items.empty() ? nullptr : as_shared<Sequence>(row->items.front())) {
    extents.push_back(std::ssize(row->items));
  }
  return extents;
}

const Object* Call::find(std::size_t position, std::string_view name) const {
  const auto keyword = keywords.find(name);
  const Object* found = position < positional.size() ? &positional[position]
                        : keyword != keywords.end()  ? &keyword->second
                                                     : nullptr;
  return found != nullptr && as<value::None>(*found) == nullptr ? found : nullptr;
}

const Object& Call::at(std::size_t position) const {
  if (position >= positional.size()) {
    throw GiveUp{"a call has too few positional arguments"};
  }
  return positional[position];
}

void Call::allow(std::size_t positional_count, std::initializer_list<std::string_view> names) const {
  if (positional.size() > positional_count) {
    throw GiveUp{fmt::format("a call has {} positional arguments", positional.size())};
  }
  for (const auto& [name, argument] : keywords) {
    if (std::ranges::find(names, name) == names.end()) {
      throw GiveUp{fmt::format("it passes '{}'", name)};
    }
  }
}

const Object* Scope::find(std::string_view name) const {
  if (const auto owner = owners_.find(name); owner != owners_.end()) {
    return owner->second->find(name);
  }
  if (const auto found = objects_.find(name); found != objects_.end()) {
    return &found->second;
  }
  return parent_ != nullptr ? parent_->find(name) : nullptr;
}

void Scope::bind(const std::string& name, Object object) {
  if (const auto owner = owners_.find(name); owner != owners_.end()) {
    owner->second->bind(name, std::move(object));
  } else if (objects_.insert_or_assign(name, std::move(object)).second) {
    order_.push_back(name);
  }
}

std::optional<Value> Scope::lookup(std::string_view name, Guards& /*guards*/) const {
  const Object* object = find(name);
  return object != nullptr ? std::optional(heap_.export_value(*object)) : std::nullopt;
}

std::optional<Value> FunctionObject::default_of(std::string_view parameter, Guards& guards) const {
  return defaults->lookup(parameter, guards);
}

std::vector<Class::Field> ClassObject::fields() const {
  const auto exported = [&](const std::optional<Object>& object) {
    return object ? std::optional(heap->export_value(*object)) : std::nullopt;
  };
  std::vector<Field> result;
  result.reserve(slots.size());
  for (const Slot& slot : slots) {
    result.push_back({slot.name, exported(slot.annotation), exported(slot.default_value)});
  }
  return result;
}

std::optional<Class::Member> ClassObject::member(std::string_view name, Guards& /*guards*/) const {
  const Object* object = members->find(name);
  if (object == nullptr) {
    return std::nullopt;
  }
  const FunctionObject* function = as_shared<FunctionObject>(*object);
  return Member{function != nullptr ? function->role : Member::Kind::Attribute, heap->export_value(*object)};
}

void Heap::spend(Integer steps) {
  if (steps > limit_ - spent_) {
    throw GiveUp{"it takes too many steps"};
  }
  spent_ += static_cast<std::int64_t>(steps);
}

void Heap::refuel() { limit_ = spent_ + std::clamp(kStepsPerFile - spent_, kSpareSteps, kStepsPerStatement); }

Sequence* Heap::add(Sequence sequence) {
  spend(1 + std::ssize(sequence.items));
  return &sequences_.emplace_back(std::move(sequence));
}

ClassObject* Heap::add(ClassObject of_class) {
  spend(std::ssize(of_class.slots));
  of_class.heap = this;
  return &classes_.emplace_back(std::move(of_class));
}

Scope* Heap::add_scope(Scope& parent) {
  spend(kScopeSteps);
  return &scopes_.emplace_back(*this, &parent.tree(), &parent);
}

Scope* Heap::add_module(std::shared_ptr<const ast::Tree> tree) {
  return &scopes_.emplace_back(*this, trees_.emplace_back(std::move(tree)).get(), nullptr);
}

}  // namespace cudapy::file_module
