#include "frontend/jit/fusion.h"

#include <algorithm>

#include "frontend/arrays/broadcasting.h"
#include "frontend/jit/expressions.h"
#include "frontend/lowering/memory.h"
#include "frontend/lowering/types.h"

namespace cudapy::lowering::jit {
namespace {

/// A formula that reads more arrays is not computed again for each of several views.
constexpr std::size_t kMostArraysToReread = 4;

/// Evaluates each node of a graph of expressions once.
class Evaluation {
 public:
  Evaluation(State& state, const Objects& leaves, const Objects& values)
      : state_(state), leaves_(leaves), values_(values) {}

  Object of(const Object& node) {
    if (const auto leaf = std::ranges::find(leaves_, node); leaf != leaves_.end()) {
      return values_[leaf - leaves_.begin()];
    }
    const Expression& expression = expression_of(state_, node);
    if (!known_.contains(&expression)) {
      Objects elements;
      for (const Object& operand : expression.operands) {
        elements.push_back(of(operand));
      }
      const Override checks(state_.context.options.checks, expression.checks);
      known_.emplace(&expression, cast(state_.context, expression.compute(elements), expression.dtype));
    }
    return known_.at(&expression);
  }

 private:
  State& state_;
  const Objects& leaves_;
  const Objects& values_;
  std::map<const Expression*, Object> known_;
};

Object tuple_of(const Atoms& shape) {
  Objects extents;
  for (const Atom extent : shape) {
    extents.emplace_back(Number::of(extent));
  }
  return Object::tuple(std::move(extents));
}

Objects broadcast(State& state, Objects operands, const Atoms& shape) {
  for (Object& operand : operands) {
    if (operand.is(Kind::Array)) {
      operand = arrays::broadcast(state.context.code(), operand.view(), shape);
    }
  }
  return operands;
}

class Fusion {
 public:
  explicit Fusion(State& state) : state_(state) {}
  Fusion(State& state, const Object& value, const Atoms& shape) : state_(state) {
    consume(state, value);
    if (is_array(value)) {
      arrays::require_broadcast(state.context, header_of(state, value).shape, shape);
    }
    const Part whole = part_for(value, {value}, shape);
    parts_.push_back(whole);
    // One kernel takes in one product, or else reductions.
    const bool has_folds = value.is(Kind::Deferred) && expression_of(state, value).has_folds;
    for (const Object& step : steps_) {
      Expression& expression = expression_of(state, step);
      expression.uses += !expression.has_folds && (has_folds || step != steps_.back()) ? 2 : 1;
    }
  }

  bool has_steps() const { return !steps_.empty(); }
  /// Its operands lack the results of the steps.
  const Fused& whole() const { return parts_.back().fused; }

  Object listed() const {
    Objects rows;
    for (std::size_t i = 0; i < parts_.size(); ++i) {
      const Expression* step = i < steps_.size() ? &expression_of(state_, steps_[i]) : nullptr;
      rows.push_back(Object::tuple({step != nullptr ? *step->recipe : Object::none(),
                                    step != nullptr ? Object::of_host(step->dtype) : Object::none(),
                                    tuple_of(parts_[i].shape), by_position(state_, parts_[i].fused.compute),
                                    Object::tuple(parts_[i].fused.operands), tuple_of(parts_[i].needs)}));
    }
    return Object::tuple(std::move(rows));
  }

  /// For a value with no steps, which has been consumed.
  Fused plainly(const Object& value, const Atoms& shape) { return part_for(value, {value}, shape).fused; }

  struct Leaves {
    Objects stored;
    Objects steps;
    std::set<const Expression*> seen;
  };

  Leaves leaves_of(const Objects& values) const {
    Leaves leaves;
    for (const Object& value : values) {
      find_leaves(value, leaves);
    }
    return leaves;
  }

 private:
  struct Part {
    Fused fused;  ///< It computes from its operands, followed by the results that it needs.
    Atoms shape;
    Atoms needs;
  };

  void find_leaves(const Object& node, Leaves& leaves) const {
    if (!node.is(Kind::Deferred)) {
      if (std::ranges::find(leaves.stored, node) == leaves.stored.end()) {
        leaves.stored.push_back(node);
      }
      return;
    }
    const Expression& expression = expression_of(state_, node);
    if (!leaves.seen.insert(&expression).second) {
      return;
    }
    if (expression.recipe) {
      leaves.steps.push_back(node);
      return;
    }
    for (const Object& operand : expression.operands) {
      find_leaves(operand, leaves);
    }
  }

  /// Computes `root`, whose leaves are those of `sources`.
  Part part_for(const Object& root, const Objects& sources, const Atoms& shape) {
    Leaves leaves = leaves_of(sources);
    Part part{.fused = {.operands = broadcast(state_, leaves.stored, shape)}, .shape = shape};
    for (const Object& step : leaves.steps) {
      part.needs.push_back(Atom::integer(number_of(step)));
      leaves.stored.push_back(step);
    }
    part.fused.compute = [&state = state_, root, all = std::move(leaves.stored)](const Objects& values) {
      return Evaluation(state, all, values).of(root);
    };
    return part;
  }

  std::int64_t number_of(const Object& step) {
    if (const auto known = std::ranges::find(steps_, step); known != steps_.end()) {
      return known - steps_.begin();
    }
    const Expression& expression = expression_of(state_, step);
    const Object& root = expression.recipe->is_none() ? step : expression.operands.front();
    const Part part = part_for(root, expression.operands,
                               is_array(root) ? header_of(state_, root).shape : expression.shape);
    parts_.push_back(part);
    steps_.push_back(step);
    return std::ssize(steps_) - 1;
  }

  State& state_;
  Objects steps_;
  std::vector<Part> parts_;  ///< One for each step, and one for the whole.
};

}  // namespace

Fused fuse(State& state, const Object& value, const Atoms& shape) {
  const Fusion fusion(state, value, shape);
  Fused fused = fusion.whole();
  if (fusion.has_steps()) {
    fused.operands = state.call("steps.stored_operands", {fusion.listed()}).items;
  }
  return fused;
}

Object list_steps(State& state, const Object& value, const Atoms& shape) {
  return Fusion(state, value, shape).listed();
}

Object fuse_with_stores(State& state, const Object& value, const std::vector<RecentStore>& stores) {
  consume(state, value);
  Fusion fusion(state);
  Objects apart;
  Objects values{value};
  Objects targets;
  for (const RecentStore& each : stores) {
    const Fused fused = fusion.plainly(each.value, each.target.view().shape);
    apart.push_back(
        Object::tuple({each.target, by_position(state, fused.compute), Object::tuple(fused.operands)}));
    values.push_back(each.value);
    targets.push_back(each.target);
  }
  Objects operands = fusion.leaves_of(values).stored;
  std::erase_if(operands, [&](const Object& leaf) { return std::ranges::count(targets, leaf) > 0; });
  const auto compute = [&state, values, targets, sources = operands](const Objects& arguments) {
    const Objects& position = arguments[0].items;
    const auto places = arguments[1].items.begin() + std::ssize(sources);
    Objects leaves = sources;
    Objects elements = elements_at(state.context, {arguments[1].items.begin(), places}, position);
    for (std::ptrdiff_t i = 0; i < std::ssize(targets); ++i) {
      const Object element = Evaluation(state, leaves, elements).of(values[i + 1]);
      store(state.context, view_at(state.context, places[i].view(), position), element);
      leaves.push_back(targets[i]);
      elements.push_back(element);
    }
    return Evaluation(state, leaves, elements).of(values.front());
  };
  operands.insert(operands.end(), targets.begin(), targets.end());
  return Object::tuple({Object::tuple(std::move(apart)), state.add_callback({compute}),
                        Object::tuple(broadcast(state, operands, header_of(state, value).shape))});
}

std::optional<Object> defer_view(State& state, const Object& deferred,
                                 const std::function<Object(const Object&)>& view_of) {
  Expression& whole = expression_of(state, deferred);
  if (!state.on_host || whole.unit != state.context.unit || whole.opaque || whole.may_fail ||
      whole.stand_in || whole.decided || whole.list.lists != 0 || !whole.dtype.is_scalar()) {
    return std::nullopt;
  }
  Fusion fusion(state);
  const Fusion::Leaves leaves = fusion.leaves_of({deferred});
  const std::size_t arrays = std::ranges::count_if(leaves.stored, is_array);
  const bool is_heavy = whole.costly || arrays > kMostArraysToReread;
  if (!leaves.steps.empty() || (std::exchange(whole.is_viewed, true) && is_heavy)) {
    return std::nullopt;
  }
  consume(state, deferred);
  Fused fused = fusion.plainly(deferred, whole.shape);
  Expression part = whole;
  for (Object& operand : fused.operands) {
    if (is_array(operand)) {
      operand = view_of(operand);
      if (!operand.is(Kind::Array)) {
        return std::nullopt;
      }
      part.shape = operand.view().shape;
    }
  }
  part.compute = std::move(fused.compute);
  part.operands = std::move(fused.operands);
  part.is_viewed = false;
  return part.shape.empty() ? std::nullopt : std::optional(keep_deferred(state, std::move(part)));
}

bool reads_one_array(State& state, const Object& deferred) {
  Objects arrays = Fusion(state).leaves_of({deferred}).stored;
  std::erase_if(arrays, std::not_fn(is_array));
  return arrays.size() == 1 && !is_ramp(arrays.front().view());
}

Object by_position(State& state, Computation compute) {
  return state.add_callback({[&state, compute = std::move(compute)](const Objects& arguments) {
    return compute(elements_at(state.context, arguments[1].items, arguments[0].items));
  }});
}

}  // namespace cudapy::lowering::jit
