#pragma once

#include "frontend/lowering/context.h"

namespace cudapy::lowering {

Object get_attribute(Context& context, const Object& object, std::string_view name);
void set_attribute(Context& context, const Object& object, std::string_view name, const Object& value);

}  // namespace cudapy::lowering
