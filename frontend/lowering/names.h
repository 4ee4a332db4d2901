// Name resolution: locals, enclosing functions, the host's names, the thread names, and Python's built-ins.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "frontend/lowering/context.h"

namespace cudapy::lowering {

/// The slot of a local of that environment, or of one that encloses it.
std::optional<Slot> find_slot(const Environment& environment, std::string_view name);
/// The variables of enclosing functions that the code mentions.
std::vector<Slot> captured_slots(const Capture& code);

Object read_name(Context& context, std::string_view name);
/// Converts the value if the name is annotated.
void write_name(Context& context, std::string_view name, const Object& value);

/// A host value as an object. An array becomes a hidden argument of the kernel.
Object import_value(Context& context, const Value& value);
/// The pointer and the strides of a captured array, within `unit`.
const Atoms& table_atoms(Context& context, Unit& unit, std::size_t table);

/// `; did you mean 'x'?`, or nothing if no candidate is close.
std::string suggestion(std::string_view name, const std::vector<std::string>& candidates);
/// `a, b, c`.
std::string listing(const std::vector<std::string>& names);

}  // namespace cudapy::lowering
