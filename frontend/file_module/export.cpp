// From a file's objects to the compiler's values.
#include <fmt/format.h>

#include <cudapy/builtins.hpp>

#include "frontend/file_module/library.h"
#include "frontend/file_module/objects.h"

namespace cudapy::file_module {
namespace {

constexpr int kMaxNesting = 64;
constexpr std::int64_t kMaxItems = 1'000'000;

/// One of cudapy's own modules, which hold types as well as the names that the compiler knows.
class Package final : public Namespace {
 public:
  Package(std::shared_ptr<const Heap> heap, std::string path)
      : heap_(std::move(heap)), path_(std::move(path)) {}

  std::optional<Value> lookup(std::string_view name, Guards& /*guards*/) const override {
    const std::string path = fmt::format("{}.{}", path_, name);
    return builtin_kind(path) && !is_package(path) ? value::Builtin{path}
                                                   : heap_->export_value(library_member(path_, name));
  }

 private:
  std::shared_ptr<const Heap> heap_;
  std::string path_;
};

value::Opaque changed_by(const Sequence& sequence) {
  return {fmt::format("a value that line {} may change when the file runs", sequence.spoiled_at)};
}

/// Appends the elements in C order. Returns a part of the array that is no longer known, if any.
const Sequence* append_elements(const Sequence& array, std::string& bytes) {
  for (const Object& item : array.items) {
    const Sequence* row = as_shared<Sequence>(item);
    if (row == nullptr) {
      bytes += to_bytes(number_of(item));
    } else if (const Sequence* spoiled = append_elements(*row, bytes)) {
      return spoiled;
    }
  }
  return array.spoiled_at != 0 ? &array : nullptr;
}

}  // namespace

class Heap::Exporter {
 public:
  explicit Exporter(const Heap& heap) : heap_(heap.shared_from_this()) {}

  template <typename Same>
  Value operator()(const Same& same) const {
    return same;
  }
  Value operator()(const Number& number) const { return to_value(number); }
  Value operator()(const Type& type) const {
    return type.scalar ? Value(DType(*type.scalar)) : value::Annotation{type.text};
  }
  Value operator()(const Library& name) const {
    if (is_package(name.path)) {
      return std::shared_ptr<const Namespace>(std::make_shared<Package>(heap_, name.path));
    }
    return value::Builtin{name.path};
  }
  Value operator()(Decorator* /*decorator*/) const { return value::Opaque{"a decorator"}; }
  Value operator()(Scope* scope) const { return share<Namespace>(scope); }
  Value operator()(FunctionObject* function) const { return share<Function>(function); }
  Value operator()(ClassObject* of_class) const {
    return of_class->aggregate ? Value(share<Class>(of_class)) : share<Namespace>(of_class->members);
  }

  Value operator()(Sequence* sequence) const {
    if (sequence->kind == Sequence::Kind::Dict) {
      return value::Opaque{"a dict"};
    }
    if (sequence->spoiled_at != 0) {
      return changed_by(*sequence);
    }
    if (sequence->kind == Sequence::Kind::List) {
      return value::Partial{{value::Builtin{"cudapy._frozen_list"}, aggregate(*sequence)}};
    }
    return sequence->kind == Sequence::Kind::Array ? table(*sequence) : aggregate(*sequence);
  }

 private:
  template <typename Interface>
  std::shared_ptr<const Interface> share(const Interface* object) const {
    return object != nullptr ? std::shared_ptr<const Interface>(heap_, object) : nullptr;
  }

  Value aggregate(const Sequence& sequence) const {
    items_ += std::ssize(sequence.items);
    if (depth_ == kMaxNesting || items_ > kMaxItems) {
      return value::Opaque{"a structure that is too large or nested too deeply"};
    }
    value::Aggregate result{.of_class = share<Class>(sequence.of_class)};
    ++depth_;
    for (const Object& item : sequence.items) {
      result.items.push_back(std::visit(*this, item));
    }
    --depth_;
    return result;
  }

  /// An array always has the same origin, by which the compiler knows it again.
  Value table(const Sequence& array) const {
    const std::scoped_lock lock(heap_->tables_mutex_);
    if (!heap_->tables_.contains(&array)) {
      const auto bytes = std::make_shared<std::string>();
      // Beyond a string's inline buffer, so that the elements are aligned as any allocation is.
      bytes->reserve(2 * sizeof(std::string));
      if (const Sequence* spoiled = append_elements(array, *bytes)) {
        return changed_by(*spoiled);
      }
      heap_->tables_[&array] = {array.dtype, array.shape(), {bytes, bytes->data()}};
    }
    return heap_->tables_.at(&array);
  }

  std::shared_ptr<const Heap> heap_;
  mutable int depth_ = 0;
  mutable std::int64_t items_ = 0;
};

Value Heap::export_value(const Object& object) const { return std::visit(Exporter(*this), object); }

}  // namespace cudapy::file_module
