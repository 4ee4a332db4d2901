#pragma once

#include <map>
#include <string>

#include "ir/builder.h"
#include "ir/derive/activity.h"

namespace cudapy::ir {

/// Appends a parameter to the module's kernel.
ValueId add_kernel_param(Module& module, Type type, Param param);
/// The same for an array of rank 1. Returns its pointer.
ValueId add_vector_param(Module& module, const std::string& name, std::int64_t item_bytes);
/// The parameter that a pointer is some way from, or the number of parameters.
std::uint32_t param_under(const Function& code, ValueId pointer);
/// Returns the number of a new local array.
std::int64_t add_local_array(Module& module, std::string name, Type type, std::int64_t count);

/// The parameters and allocations in which a derivative keeps the shadows of what is active.
class Shadows {
 public:
  /// Adds them to `derivative`, whose module starts with the parameters and allocations of `source`.
  Shadows(const Module& source, const Activity& activity, DerivativeMode mode, Entry entry,
          Derivative& derivative);

  /// The shadow of a pointer, or the address of a float's. None if it has none.
  ValueId of_param(std::size_t param) const { return params_[param]; }
  /// The shadow of each active allocation, other than dynamic shared memory.
  const std::map<std::int64_t, std::int64_t>& allocations() const { return allocations_; }
  ValueId address(Builder& out, std::int64_t allocation) const;
  /// What stands for `dynamicsharedbytes`, if that now counts the shadow too.
  ValueId shared_bytes() const { return shared_bytes_; }

 private:
  void add_params(const Module& source, const Activity& activity, Derivative& derivative);
  void add_allocations(const Module& source, const Activity& activity, DerivativeMode mode,
                       Derivative& derivative);

  Values params_;
  std::map<std::int64_t, std::int64_t> allocations_;
  ValueId shared_bytes_;
};

}  // namespace cudapy::ir
