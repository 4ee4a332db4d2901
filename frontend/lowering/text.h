// Text for `print`, `assert` and `raise`. The words stay on the host, and only numbers leave the device.
#pragma once

#include "frontend/lowering/context.h"

namespace cudapy::lowering {

struct Text {
  Message message;
  Atoms values;

  void append(std::string_view words);
  /// As `format(object, specification)` would write it.
  void append(Context& context, const Object& object, std::string_view specification = {});
};

/// A plain string if all of it is known at compile time, else a `Kind::Text`.
Object evaluate_f_string(Context& context, const ast::JoinedStr& node);

}  // namespace cudapy::lowering
