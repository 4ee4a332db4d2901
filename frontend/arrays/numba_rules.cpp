#include "frontend/arrays/numba_rules.h"

#include "frontend/arrays/state.h"
#include "frontend/arrays/ufuncs.h"

namespace cudapy::lowering::arrays {

bool in_numbas_kernel(const Context& context) {
  const bool is_entry = context.options.rules == Rules::Numba && context.dialect == nullptr;
  return follows_numba(context) && (is_entry || state_of(context).in_numbas_kernel);
}

Object call_in_numbas_kernel(Context& context, const Object& function, const Objects& arguments) {
  const Override within(state_of(context).in_numbas_kernel, true);
  return call(context, function, {arguments});
}

bool rounds_to_floats(const Context& context) {
  State& state = state_of(context);
  const bool does = in_numbas_kernel(context) && !state.choices.rounds_to_integers;
  state.has_rounded_to_float |= does;
  return does;
}

}  // namespace cudapy::lowering::arrays
