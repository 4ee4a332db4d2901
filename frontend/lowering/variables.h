#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <unordered_map>
#include <utility>
#include <vector>

#include "frontend/lowering/object.h"

namespace cudapy::lowering {

/// Names a point of the program, call chain included. It stays the same when a loop is lowered again.
using Key = std::uint64_t;
Key mix(Key key, std::uint64_t more);
Key mix(Key key, const void* node);

struct Binding {
  Object object;
  ir::Location assigned;
};

/// What every variable and every mutable instance holds on the current path. Writes are logged, so that a
/// branch costs only as much as it changes.
class Variables {
 public:
  struct Mark {
    std::size_t writes = 0;
    Slot slots = 0;
  };

  /// The first of `count` new, unbound slots.
  Slot allocate(std::size_t count, Key key);
  const Binding& operator[](Slot slot) const { return bindings_[slot]; }
  void set(Slot slot, Binding binding);

  Key key_of(Slot slot) const { return keys_[slot]; }
  /// The latest slot that was allocated under that key.
  std::optional<Slot> slot_of(Key key) const;

  Mark mark() const { return {log_.size(), static_cast<Slot>(bindings_.size())}; }
  void undo(Mark mark);
  /// Sorted, and each once.
  std::vector<Slot> written_since(Mark mark) const;

 private:
  std::deque<Binding> bindings_;
  std::vector<Key> keys_;
  std::unordered_map<Key, Slot> slots_;
  std::vector<std::pair<Slot, Binding>> log_;
};

}  // namespace cudapy::lowering
