#include "runtime/arrays/copy_plan.h"

#include <algorithm>
#include <bit>

namespace cudapy::runtime {
namespace {

void merge_axes(CopyPlan& plan) {
  std::vector<CopyAxis> merged;
  for (const CopyAxis& axis : plan.axes) {
    if (axis.extent == 1) {
      continue;
    }
    if (!merged.empty() && axis.target_stride == merged.back().target_stride * merged.back().extent &&
        axis.source_stride == merged.back().source_stride * merged.back().extent) {
      merged.back().extent *= axis.extent;
    } else {
      merged.push_back(axis);
    }
  }
  if (merged.empty()) {
    merged.push_back({1, plan.target_item_bytes, plan.source_item_bytes});
  }
  plan.axes = std::move(merged);
}

}  // namespace

CopyPlan CopyPlan::between(const ArrayLayout& target, const ArrayLayout& source) {
  CopyPlan plan = {static_cast<std::byte*>(target.data), static_cast<std::byte*>(source.data),
                   target.dtype.size(), source.dtype.size()};
  for (std::size_t at = target.shape.size(); at-- > 0;) {
    CopyAxis axis = {target.shape[at], target.strides[at], source.strides[at]};
    if (axis.target_stride < 0) {
      plan.target += (axis.extent - 1) * axis.target_stride;
      plan.source += (axis.extent - 1) * axis.source_stride;
      axis = {axis.extent, -axis.target_stride, -axis.source_stride};
    }
    plan.axes.push_back(axis);
  }
  std::ranges::sort(plan.axes, {}, &CopyAxis::target_stride);
  merge_axes(plan);
  return plan;
}

std::int64_t CopyPlan::elements() const {
  std::int64_t count = 1;
  for (const CopyAxis& axis : axes) {
    count *= axis.extent;
  }
  return count;
}

bool CopyPlan::target_is_dense() const {
  return axes.size() == 1 && axes[0].target_stride == target_item_bytes;
}
bool CopyPlan::is_dense() const { return target_is_dense() && axes[0].source_stride == source_item_bytes; }

CopyPlan CopyPlan::in_words() const {
  std::uint64_t multiples = sizeof(std::uint64_t) | target_item_bytes |
                            reinterpret_cast<std::uintptr_t>(target) |
                            reinterpret_cast<std::uintptr_t>(source);
  for (const CopyAxis& axis : axes) {
    multiples |= static_cast<std::uint64_t>(axis.target_stride | axis.source_stride);
  }
  const std::int64_t word = std::int64_t{1} << std::countr_zero(multiples);
  CopyPlan plan = {target, source, word, word, axes};
  plan.axes.insert(plan.axes.begin(), {target_item_bytes / word, word, word});
  merge_axes(plan);
  return plan;
}

}  // namespace cudapy::runtime
