#include <fmt/format.h>

#include <algorithm>
#include <cudapy/bound_call.hpp>
#include <utility>

#include "runtime/calls/launch.h"
#include "runtime/calls/staging.h"
#include "runtime/derive/derivatives.h"
#include "runtime/derive/launch.h"
#include "runtime/jit/host_call.h"
#include "runtime/jit/host_plan.h"
#include "runtime/variants/geometry.h"

namespace cudapy {
namespace {

using Item = Arguments::Item;

/// A launch that writes one row of so many keeps no more than the program does, and exact sums would go over
/// them all.
constexpr std::uintptr_t kRowsOfAHistory = 8;

std::optional<NdArray> array_of(const Arguments& arguments, const Item& item) {
  if (item.kind == Item::Kind::HostArray) {
    return runtime::view_of(arguments.host_array(item));
  }
  return item.array != nullptr ? std::optional(*item.array) : std::nullopt;
}

bool is_array(const Item& item) {
  return item.kind == Item::Kind::DeviceArray || item.kind == Item::Kind::HostArray;
}

}  // namespace

/// The arguments and the captured arrays of one run.
class BoundCall::Filled {
 public:
  Filled(const BoundCall& bound, Arrays arrays)
      : scope_(bound.device_), route_(*bound.route_), arguments_(bound.arguments_) {
    if (arrays.size() != bound.operands_.size()) {
      throw Error(ErrorKind::Value, fmt::format("the call has {} operands, but was given {}",
                                                bound.operands_.size(), arrays.size()));
    }
    for (std::size_t index = 0; index < arrays.size(); ++index) {
      if (bound.operands_[index].is_array) {
        add(bound.operands_[index], arrays[index]);
      }
    }
  }

  runtime::Call call() const { return {.route = route_, .arguments = arguments_, .tables = &tables_}; }

 private:
  void add(const Operand& operand, const NdArray* array) {
    if (array == nullptr) {
      throw Error(ErrorKind::Value, fmt::format("the operand '{}' needs an array", operand.name));
    }
    if (operand.item) {
      arguments_.replace(*operand.item, *array);
    } else if (operand.is_host_array && !array->device().is_gpu()) {
      tables_.add(HostArray{array->data(), array->dtype(), array->rank(), array->shape().data(),
                            array->strides().data(), !array->read_only()});
    } else {
      tables_.add(*array);
    }
  }

  const DeviceScope scope_;  ///< With only numbers and host arrays, a call runs on the current device.
  const runtime::Route& route_;
  Arguments arguments_;
  Arguments tables_;
};

BoundCall::BoundCall(std::shared_ptr<const runtime::Route> route, const Geometry* geometry,
                     const Arguments& arguments, TableReader read_table,
                     std::vector<std::optional<NdArray>>& arrays)
    : route_(std::move(route)),
      geometry_(geometry != nullptr ? std::optional(*geometry) : std::nullopt),
      arguments_(arguments),
      device_(Device::cpu()) {
  runtime::Lowering& lowering = *route_->lowering;
  const runtime::ArgumentPacker& packer = route_->packer;
  const Arguments tables = runtime::read_tables(lowering, read_table);
  device_ = runtime::device_of({.route = *route_, .arguments = arguments, .tables = &tables});

  const ir::Traits& traits = lowering.program.traits();
  operands_.reserve(arguments.items().size() + lowering.tables.size());
  arrays.reserve(operands_.capacity());
  auto parameter = packer.arrays().begin();
  const auto add_array = [&](const Arguments& list, const Item& item, Operand operand) {
    operand.name = parameter->name;
    operand.word = parameter->word;
    operand.is_array = true;
    operand.is_host_array = item.kind == Item::Kind::HostArray;
    operand.written = traits.written[parameter->word];
    operand.unrepeatable =
        geometry != nullptr && lowering.program.derivatives().unrepeatable()[parameter->word];
    if (operand.written && operand.is_host_array && list.host_array(item).written != nullptr) {
      *list.host_array(item).written = true;
    }
    operands_.push_back(std::move(operand));
    arrays.push_back(array_of(list, item));
  };

  const std::span<const Item> items = arguments.items();
  for (std::size_t position = 0, step = 0; position < items.size(); ++step) {
    const std::size_t next = runtime::next_item(arguments, position);
    const bool is_ragged = items[position].kind == Item::Kind::Rows;
    if (items[position].kind == Item::Kind::Scalar) {
      operands_.push_back(
          {.name = packer.name_of_item(step), .item = position, .is_fixed = packer.compiles_in(step)});
      arrays.emplace_back();
    } else if (is_ragged || is_array(items[position])) {
      for (std::size_t part = position; part < next; ++part) {
        if (is_array(items[part])) {
          add_array(arguments, items[part], {.item = part, .is_fixed = is_ragged});
        }
      }
      ++parameter;
    }
    position = next;
  }
  for (std::size_t index = 0; index < lowering.tables.size(); ++index, ++parameter) {
    add_array(tables, tables.items()[index], {.origin = lowering.tables[index].origin});
  }
}

const std::string& BoundCall::name() const { return route_->lowering->program.module().kernel().name; }

bool BoundCall::prints() const { return geometry_ && route_->lowering->program.traits().prints; }

bool BoundCall::is_current() const { return route_->lowering->broken_guard() == nullptr; }

std::pair<std::uintptr_t, std::uintptr_t> BoundCall::written_range(Arrays arrays, std::size_t operand) const {
  constexpr double kElementsWorthAnalysis = 4;
  const NdArray& array = *arrays[operand];
  const auto [low, high] = array.address_range();
  if (!geometry_ || operands_.at(operand).is_fixed || operands_[operand].is_host_array ||
      static_cast<double>(array.size()) < kElementsWorthAnalysis * runtime::thread_total(geometry_->extent) *
                                              runtime::thread_total(geometry_->block.value_or(1))) {
    return {low, high};
  }
  const std::vector<ir::Word> words = runtime::parameters_of(Filled(*this, arrays).call());
  const ir::Interval bytes =
      route_->lowering->program.written_bytes(device_, {*geometry_, words})[operands_[operand].word];
  const ir::Interval reached = (bytes + ir::Interval::point(reinterpret_cast<std::uintptr_t>(array.data()))) &
                               ir::Interval{low, ir::Wide{high} - 1};
  return reached.empty() ? std::pair(low, low)
                         : std::pair(static_cast<std::uintptr_t>(reached.low),
                                     static_cast<std::uintptr_t>(reached.high + 1));
}

Result BoundCall::run(Arrays arrays, const Stream* stream) {
  if (!geometry_ && !trace_) {
    std::int64_t allowance = runtime::kUsualAllowance;
    return run_first(arrays, allowance);
  }
  const Filled filled(*this, arrays);
  if (!geometry_) {
    return trace_->replay(filled.call());
  }
  if (is_exact_) {
    runtime::run_staged(filled.call(), stream, runtime::Effects::Last,
                        [&](const Stream& chosen, auto /*arrays*/, auto words, bool sanitize) {
                          route_->lowering->program.derivatives().launch_exactly(chosen, {*geometry_, words},
                                                                                 sanitize);
                        });
  } else {
    runtime::launch(filled.call(), *geometry_, stream);
  }
  return {Value(value::None{})};
}

Result BoundCall::run_first(Arrays arrays, std::int64_t& allowance) {
  if (!geometry_) {
    const Filled filled(*this, arrays);
    if (!route_->lowering->host_plan->is_traced) {
      return runtime::call_host_code(filled.call());
    }
    auto [result, trace] = runtime::record_call(filled.call(), allowance);
    trace_ = std::move(trace);
    return std::move(result);
  }
  std::int64_t bytes = 0;
  bool fills_a_history = false;
  for (std::size_t at = 0; at < operands_.size(); ++at) {
    if (operands_[at].unrepeatable) {
      const auto [low, high] = written_range(arrays, at);
      bytes += static_cast<std::int64_t>(high - low);
      fills_a_history = fills_a_history || std::cmp_less(kRowsOfAHistory * (high - low), arrays[at]->bytes());
    }
  }
  if (bytes != 0 && !fills_a_history) {
    const std::vector<ir::Word> words = runtime::parameters_of(Filled(*this, arrays).call());
    is_exact_ = route_->lowering->program.derivatives().is_to_be_exact({*geometry_, words}, bytes, allowance);
    std::ranges::for_each(operands_, [&](Operand& operand) { operand.unrepeatable &= !is_exact_; });
  }
  return run(arrays);
}

const runtime::Trace& BoundCall::trace() const {
  if (!trace_) {
    throw Error(ErrorKind::Value,
                "a jit call has derivatives only if it is bound on as_traced_function(), and has been run");
  }
  return *trace_;
}

BoundCall::Needs BoundCall::needs(DerivativeMode mode, Arrays arrays, const std::vector<bool>& active,
                                  const std::vector<bool>& tangents) const {
  if (geometry_) {
    return {runtime::needs_of(mode, Filled(*this, arrays).call(), active, tangents)};
  }
  runtime::Trace::Spread spread = trace().spread(mode, active, tangents);
  return {std::move(spread.operands), std::move(spread.outputs)};
}

std::vector<std::optional<NdArray>> BoundCall::push_forward(Arrays arrays, Arrays tangents) const {
  const Filled filled(*this, arrays);
  if (!geometry_) {
    return trace().push(filled.call(), tangents);
  }
  runtime::launch_derivative(DerivativeMode::Forward, filled.call(), *geometry_, nullptr, tangents);
  return {};
}

void BoundCall::pull_back(Arrays arrays, Arrays shadows, Arrays cotangents,
                          std::span<const ShadowState> states) const {
  const Filled filled(*this, arrays);
  if (!geometry_) {
    trace().pull(filled.call(), shadows, cotangents);
    return;
  }
  runtime::launch_derivative(DerivativeMode::Reverse, filled.call(), *geometry_, nullptr, shadows, states);
}

}  // namespace cudapy
