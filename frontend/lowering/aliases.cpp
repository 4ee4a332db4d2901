#include "frontend/lowering/aliases.h"

#include <algorithm>

#include "frontend/lowering/junction.h"

namespace cudapy::lowering {
namespace {

void freeze_slot(Context& context, Slot slot) {
  const Object& state = context.variables[slot].object;
  if (state.is(Kind::Aggregate) && state.schema().writable) {
    context.variables.set(slot, {read_only(state), context.location});
  }
}

}  // namespace

bool may_alias(const Context& context, Slot first, Slot second) {
  return first != second && context.merged_instances.contains(std::max(first, second));
}

Object read_only(const Object& aggregate) {
  Schema schema = aggregate.schema();
  schema.writable = false;
  Object same = Object::aggregate(std::move(schema), aggregate.items, aggregate.kind);
  same.atoms = aggregate.atoms;
  return same;
}

void freeze_instances(Context& context, const Object& object) {
  visit_parts(object, [&](const Object& part) {
    if (!part.is(Kind::Instance)) {
      return;
    }
    const Slot slot = *part.schema().slot;
    freeze_slot(context, slot);
    for (const Key origin : part.schema().origins) {
      for (const Slot other : context.instances[origin]) {
        if (may_alias(context, slot, other)) {
          freeze_slot(context, other);
        }
      }
    }
    freeze_instances(context, Object(context.variables[slot].object));
  });
}

bool is_writable(Context& context, const Object& object) {
  return object.is(Kind::Instance) && object.schema().writable &&
         usable(context, context.variables[*object.schema().slot].object).schema().writable;
}

}  // namespace cudapy::lowering
