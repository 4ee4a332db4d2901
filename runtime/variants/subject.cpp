#include "runtime/variants/subject.h"

#include <utility>

#include "ir/pipeline.h"

namespace cudapy::runtime {
namespace {

ir::Module prepared_copy(ir::Module module) {
  ir::prepare(module);
  return module;
}

std::vector<ArrayParams> find_arrays(const ir::Module& module) {
  std::vector<ArrayParams> arrays;
  for (std::size_t i = 0; i < module.params.size(); ++i) {
    if (module.params[i].role == ir::Param::Role::Pointer) {
      arrays.push_back({.pointer = i});
    } else if (module.params[i].role == ir::Param::Role::Extent) {
      ++arrays.back().rank;
    }
  }
  return arrays;
}

}  // namespace

Subject::Subject(ir::Module module)
    : lowered(std::move(module)),
      declared(ir::find_traits(lowered)),
      prepared(prepared_copy(lowered)),
      traits(ir::find_traits(prepared)),
      ranges(prepared),
      contiguity(prepared),
      arrays(find_arrays(prepared)) {}

}  // namespace cudapy::runtime
