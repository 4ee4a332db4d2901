#pragma once

#include <memory>
#include <unordered_map>

#include "python.h"

namespace cudapy::python {

/// The C++ twin of each Python object that the compiler is using, so that one object is always one `Twin`.
/// A twin borrows its `object()`. Each handle from `of` owns one reference to that object, so whoever holds a
/// handle can report exactly that reference to the garbage collector.
template <typename Twin>
class Twins {
 public:
  /// `key` is the object itself, or something that it keeps alive and shares only with its equals.
  static std::shared_ptr<const Twin> of(PyObject* object, const void* key) {
    std::shared_ptr<const Twin> twin = known()[key].lock();
    if (!twin) {
      twin = std::shared_ptr<const Twin>(new Twin(object), [key](const Twin* last) {
        known().erase(key);
        delete last;
      });
      known()[key] = twin;
    }
    return {share<Handle>(Handle{Ref::borrow(twin->object()), twin}), twin.get()};
  }

  /// Null unless the key has a twin now.
  static std::shared_ptr<const Twin> find(const void* key) {
    const auto found = known().find(key);
    return found == known().end() ? nullptr : found->second.lock();
  }

 private:
  struct Handle {
    Ref object;
    std::shared_ptr<const Twin> twin;
  };

  static std::unordered_map<const void*, std::weak_ptr<const Twin>>& known() {
    static auto* const twins = new std::unordered_map<const void*, std::weak_ptr<const Twin>>;
    return *twins;
  }
};

}  // namespace cudapy::python
