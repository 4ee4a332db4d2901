#include "ir/derive/reverse.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "ir/analysis/flow.h"
#include "ir/derive/checkpoints.h"
#include "ir/derive/partials.h"
#include "ir/derive/reversible.h"
#include "ir/derive/shadow_access.h"
#include "ir/derive/shuffles.h"
#include "ir/derive/single_exits.h"
#include "ir/derive/stacks.h"
#include "ir/rewrite/rewriter.h"

namespace cudapy::ir {
namespace {

class AdjointWriter {
 public:
  /// The kernel of `derivative` has the primal's parameters, and no code.
  AdjointWriter(const Primal& primal, Entry entry, Derivative& derivative)
      : primal_(primal),
        code_(primal.code),
        activity_(primal.activity),
        entry_(entry),
        derivative_(derivative),
        plan_(primal, entry),
        shadows_(primal.module, activity_, DerivativeMode::Reverse, entry, derivative),
        stacks_(primal, plan_, entry, derivative),
        out_(derivative.module.kernel()),
        sweeper_(primal, plan_, shadows_, out_),
        memory_(primal, shadows_, sweeper_, out_),
        adjoints_(code_.values.size()) {}

  void run() {
    if (derivative_.stacks) {
      derivative_.stacks->measure = derivative_.module;
      stacks_.write_measure(shadows_, derivative_.stacks->measure.kernel());
    }
    const std::span<const InstId> statements = statements_of(code_, Function::kBody);
    code_.walk(Function::kBody, [&](InstId id, const Inst& inst) {
      if (const InstId loop =
              inst.op == Op::Load && plan_.has_work(id) ? primal_.loop_that_rereads(id) : InstId()) {
        rereads_[inst.result()] = loop;
      }
    });
    stacks_.open(out_);
    sweeper_.after_iteration = [&](InstId loop) { stacks_.push(out_, loop, sweeper_); };
    sweeper_.emit(statements, plan_.sweep(), plan_.frame().saved);
    const Values& returned = code_.exit_of(Function::kBody).operands;
    Values results = sweeper_.map(returned);
    for (const ValueId result : returned) {
      if (is_float(code_.type_of(result))) {
        add(result, add_kernel_param(derivative_.module, code_.type_of(result), {}));
      }
    }
    for (const auto& [array, shadow] : shadows_.allocations()) {
      memory_.clear_if_local(array);
    }
    if (!primal_.overwritten.empty()) {
      out_.effect(Op::Barrier);
    }
    reverse_all(statements);
    hand_over_params(results);
    out_.effect(Op::Return, std::move(results));
  }

 private:
  bool is_active(ValueId value) const { return is_float(code_.type_of(value)) && activity_.is_active(value); }
  Type adjoint_type(ValueId value) const { return derivative_type(code_.type_of(value)); }
  ValueId take(ValueId value) { return std::exchange(adjoints_[value.index], {}); }

  void add(ValueId value, ValueId term) {
    if (term && is_active(value)) {
      adjoints_[value.index] =
          add_terms(out_, adjoints_[value.index], out_.convert(term, adjoint_type(value)));
    }
  }

  /// The adjoints of `values`, for a construct to pass on.
  Values gather(const Values& values) {
    Values sums;
    for (const ValueId value : values) {
      sums.push_back(adjoints_[value.index] ? adjoints_[value.index] : out_.constant(adjoint_type(value), 0));
    }
    return sums;
  }

  void scatter(const Values& values, const Values& sums) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      adjoints_[values[i].index] = sums[i];
    }
  }

  /// The active values from outside a construct that are used within it, and the `rereads_` that pass through
  /// it.
  Values crossing(InstId construct) const {
    std::set<ValueId> found;
    for (const RegionId region : code_[construct].regions) {
      code_.walk(region, [&](InstId, const Inst& inst) {
        const auto reread = inst.op == Op::Load ? rereads_.find(inst.result()) : rereads_.end();
        if (reread != rereads_.end() && !primal_.nesting.encloses(construct, reread->second)) {
          found.insert(inst.result());
        }
        std::ranges::copy_if(inst.operands, std::inserter(found, found.end()), [&](ValueId operand) {
          return is_active(operand) && !primal_.is_made_in(operand, construct);
        });
      });
    }
    return {found.begin(), found.end()};
  }

  void hand_over_params(Values& results) {
    out_.set_location({});
    for (std::size_t index = 0; index < code_.params().size(); ++index) {
      const ValueId param = code_.params()[index];
      const Type type = code_.type_of(param);
      if (entry_ == Entry::Call && is_float(type)) {
        results.push_back(out_.convert(gather({param})[0], type));
        out_.function().result_types.push_back(type);
      } else if (const ValueId adjoint = take(param)) {
        memory_.add_to_param(index, adjoint);
      }
    }
  }

  void reverse_all(std::span<const InstId> insts) {
    for (const InstId id : insts) {
      if (plan_.is_recomputed(id)) {
        sweeper_.copy(code_[id]);
      }
    }
    for (const InstId id : insts | std::views::reverse) {
      if (plan_.has_work(id)) {
        out_.set_location(code_[id].location);
        reverse(id, code_[id]);
      }
    }
  }

  void reverse(InstId id, const Inst& inst) {
    switch (inst.op) {
      case Op::If:
        return reverse_if(id);
      case Op::For:
      case Op::Loop:
        return reverse_loop(id);
      case Op::Load:
        return rereads_.contains(inst.result()) ? void() : memory_.add(inst, take(inst.result()));
      case Op::Store:
        return reverse_store(id);
      case Op::Atomic:
        return add(inst.operands[2], memory_.read(inst));
      case Op::Renew:
        return primal_.outermost_loop(id) ? memory_.clear_if_local(inst.attribute) : void();
      case Op::Shuffle:
        return add(inst.operands[1],
                   transpose_shuffle(out_, inst.attribute_as<ShuffleMode>(), sweeper_.map(inst.operands[0]),
                                     sweeper_.map(inst.operands[2]), gather(inst.results)[0]));
      case Op::BarrierReduce:
        return out_.effect(Op::Barrier);
      default:
        return is_pure(inst.op) ? reverse_arithmetic(inst) : sweeper_.copy(inst);
    }
  }

  void reverse_store(InstId id) {
    const Inst& store = code_[id];
    if (primal_.overwritten.contains(id)) {
      memory_.undo(store, primal_.overwritten.at(id));
    }
    if (is_active(store.moved_value()) && activity_.changes_shadow(store)) {
      add(store.moved_value(), memory_.take(store));
    } else if (activity_.changes_shadow(store)) {
      memory_.clear(store);
    }
  }

  void reverse_arithmetic(const Inst& inst) {
    const ValueId seed = take(inst.result());
    for (std::size_t position = 0; seed && position < inst.operands.size(); ++position) {
      const ValueId operand = inst.operands[position];
      if (is_active(operand) && has_partial(inst, position)) {
        adjoints_[operand.index] = add_partial(
            out_, inst, position, [&](ValueId value) { return sweeper_.map(value); },
            out_.convert(seed, adjoint_type(operand)), adjoints_[operand.index]);
      }
    }
  }

  void reverse_if(InstId id) {
    const Inst& inst = code_[id];
    const Values outer = crossing(id);
    Values before;
    std::ranges::transform(outer, std::back_inserter(before), [&](ValueId value) { return take(value); });
    const InstId branch = out_.open_if(sweeper_.map(inst.operands[0]));
    for (int arm = 0; arm < 2; ++arm) {
      out_.fill(out_.region_of(branch, arm), [&] {
        scatter(outer, before);
        for (std::size_t i = 0; i < inst.results.size(); ++i) {
          add(code_.exit_of(inst.regions[arm]).operands[i], adjoints_[inst.results[i].index]);
        }
        reverse_all(statements_of(code_, inst.regions[arm]));
        out_.break_to(branch, gather(outer));
      });
    }
    for (const ValueId value : outer) {
      adjoints_[value.index] = out_.add_result(branch, adjoint_type(value));
    }
  }

  void reverse_loop(InstId id) {
    if (const std::optional<SlopePlan>& slopes = plan_.frame(id).slopes) {
      Values seeds;
      std::ranges::transform(code_[id].results, std::back_inserter(seeds),
                             [&](ValueId value) { return take(value); });
      const Values terms = pass_through_slopes(primal_, id, *slopes, seeds, sweeper_, out_);
      for (std::size_t i = 0; i < terms.size(); ++i) {
        add(slopes->inputs[i], terms[i]);
      }
    } else {
      retrace(id);
    }
    for (const auto& [loaded, loop] : rereads_) {
      if (loop == id && adjoints_[loaded.index]) {
        hand_over_reread(code_[code_[loaded].definition], id);
      }
    }
  }

  /// Between iterations, the adjoint of a carried value is that of what the earlier one gives for it.
  void retrace(InstId id) {
    const LoopParts parts(code_, id);
    Values flowing = crossing(id);
    const std::size_t outer_count = flowing.size();
    for (std::size_t i = 0; i < parts.carried.size(); ++i) {
      if (is_active(parts.carried[i]) || is_active(parts.results[i])) {
        flowing.push_back(parts.carried[i]);
        adjoints_[parts.carried[i].index] = take(parts.results[i]);
      }
    }
    const auto reverse_once = [&](const Values& sums) {
      scatter(flowing, sums);
      reverse_iteration(id, parts);
      return gather(flowing);
    };
    const auto visit_all = [&](const Values& sums) {
      return for_each_iteration(id, parts, sums, reverse_once);
    };
    const Values sums = gather(flowing);
    scatter(flowing, may_skip(id, parts) ? unless_unseeded(sums, outer_count, visit_all) : visit_all(sums));
    for (std::size_t i = 0; i < parts.carried.size(); ++i) {
      add(parts.initial[i], take(parts.carried[i]));
    }
  }

  /// Whether a loop takes checkpoints, and has no adjoints but what comes from those of its results.
  bool may_skip(InstId id, const LoopParts& parts) const {
    const std::optional<Replay>& replay = plan_.frame(id).replay;
    bool may = entry_ == Entry::Launch && replay &&
               !sliced(replay->advance, parts.carried.subspan(1), parts.carried.subspan(1)).empty();
    code_.walk(code_[id].regions[0], [&](InstId inner, const Inst& inst) {
      may =
          may && (!plan_.has_work(inner) || is_pure(inst.op) || inst.op == Op::Load || !inst.regions.empty());
    });
    return may;
  }

  /// Gives `body(sums)`, or just those if all from `first_seed` on are 0.
  Values unless_unseeded(const Values& sums, std::size_t first_seed,
                         const std::function<Values(const Values&)>& body) {
    ValueId is_seeded = out_.boolean(false);
    for (const ValueId seed : std::span(sums).subspan(first_seed)) {
      is_seeded =
          out_.binary(Op::Or, is_seeded, out_.binary(Op::Ne, seed, out_.constant(out_.type_of(seed), 0)));
    }
    const InstId branch = out_.open_if(is_seeded);
    out_.fill(out_.region_of(branch, 0), [&] { out_.break_to(branch, body(sums)); });
    out_.fill(out_.region_of(branch, 1), [&] { out_.break_to(branch, sums); });
    for (const ValueId model : sums) {
      out_.add_result(branch, out_.type_of(model));
    }
    return out_.function()[branch].results;
  }

  /// A sum that is not 0 shows that the load has run, and so that its address is good.
  void hand_over_reread(const Inst& load, InstId loop) {
    const ValueId sum = take(load.result());
    out_.when(out_.binary(Op::Ne, sum, out_.constant(out_.type_of(sum), 0)), [&] {
      compute_again(load.operands, loop);
      memory_.add(load, sum);
    });
  }

  void compute_again(const Values& invariants, InstId loop) {
    for (const ValueId value : invariants) {
      if (primal_.is_made_in(value, loop)) {
        const Inst& inst = code_[code_[value].definition];
        compute_again(inst.operands, loop);
        sweeper_.copy(inst);
      }
    }
  }

  /// Calls `body` in a loop that goes backwards, with the counter and the carried values that it needs bound.
  Values for_each_iteration(InstId id, const LoopParts& parts, const Values& initial,
                            const std::function<Values(const Values&)>& body) {
    const std::optional<Replay>& replay = plan_.frame(id).replay;
    const Values bounds = sweeper_.map(parts.bounds);
    const auto of_state = [&](std::span<const ValueId> values) {
      return replay ? sliced(replay->advance, parts.carried.subspan(1), values.subspan(1)) : Values();
    };
    const Values state = of_state(parts.carried);
    const auto counter_at = [&](ValueId ordinal) {
      return out_.binary(Op::Add, bounds[0], out_.binary(Op::Mul, ordinal, bounds[2]));
    };
    if (state.empty() && !parts.stop) {
      // Later passes understand a counter better than a formula for it.
      const bool is_dense = out_.function().constant(bounds[2]) == Word{1};
      const ValueId end = is_dense ? bounds[1] : counter_at(count_trips(out_, bounds));
      const ValueId last = out_.binary(Op::Sub, end, bounds[2]);
      const ValueId stop = out_.binary(Op::Sub, bounds[0], bounds[2]);
      return emit_for(out_, {last, stop, out_.unary(Op::Neg, bounds[2])}, initial,
                      [&](ValueId counter, const Values& sums) {
                        sweeper_.bind(parts.counter, counter);
                        sweeper_.bind(
                            parts.ordinal,
                            out_.binary(Op::FloorDiv, out_.binary(Op::Sub, counter, bounds[0]), bounds[2]));
                        return body(sums);
                      });
    }
    const auto enter = [&](ValueId ordinal, const Values& values) {
      sweeper_.bind(parts.ordinal, ordinal);
      if (parts.counter) {
        // This changes nothing, but lets range analysis remove the checks that it would in the loop itself.
        const ValueId last = out_.binary(Op::Sub, count_trips(out_, bounds), out_.integer(1));
        sweeper_.bind(parts.counter,
                      counter_at(out_.binary(Op::Max, out_.binary(Op::Min, ordinal, last), out_.integer(0))));
      }
      sweeper_.bind(state, values);
    };
    Iterations iterations{
        .count = parts.stop ? sweeper_.map(parts.results.front()) : count_trips(out_, bounds),
        .state = sweeper_.map(of_state(parts.initial))};
    if (parts.stop && parts.counter && updates_shadows(id)) {
      iterations.limit = count_trips(out_, bounds);
    }
    iterations.advance = [&](ValueId ordinal, const Values& values) {
      enter(ordinal, values);
      sweeper_.emit(parts.body, plan_.frame(id).replay->advance);
      return sweeper_.map(of_state(parts.next));
    };
    iterations.visit = [&](ValueId ordinal, const Values& values, const Values& sums) {
      enter(ordinal, values);
      return body(sums);
    };
    return visit_backwards(derivative_.module, out_, iterations, initial);
  }

  bool updates_shadows(InstId loop) const {
    bool updates = false;
    code_.walk(code_[loop].regions[0], [&](InstId id, const Inst& inst) {
      updates = updates || (plan_.has_work(id) && info(inst.op).shape == Shape::Memory &&
                            !(inst.op == Op::Load && rereads_.contains(inst.result())));
    });
    return updates;
  }

  void reverse_iteration(InstId id, const LoopParts& parts) {
    const Frame& frame = plan_.frame(id);
    if (frame.replay) {
      sweeper_.emit(parts.body, frame.replay->iteration, frame.saved);
    } else {
      stacks_.pop(out_, id, sweeper_);
    }
    Values seeds;
    std::ranges::transform(parts.carried, std::back_inserter(seeds),
                           [&](ValueId value) { return take(value); });
    for (std::size_t i = 0; i < seeds.size(); ++i) {
      add(parts.next[i], seeds[i]);
    }
    reverse_all(parts.body);
    out_.set_location(code_[id].location);
  }

  const Primal& primal_;
  const Function& code_;
  const Activity& activity_;
  Entry entry_;
  Derivative& derivative_;
  ReversePlan plan_;
  Shadows shadows_;
  Stacks stacks_;
  NumberingBuilder out_;
  Sweeper sweeper_;
  ShadowAccess memory_;
  Values adjoints_;  ///< None stands for 0.
  /// The loaded values whose adjoints are summed throughout a loop, and only then added to the shadow.
  std::map<ValueId, InstId> rereads_;
};

}  // namespace

Derivative derive_reverse(Module module, const Wanted& wanted, Entry entry) {
  Activity(module, wanted).refuse_obstacles();
  const Overwritten overwritten = shape_for_reversal(module, wanted, entry);
  const Primal primal(module, wanted, overwritten);
  Derivative derivative{module};
  Function& kernel = derivative.module.kernel();
  kernel = {.name = kernel.name, .result_types = kernel.result_types};
  NumberingBuilder out(kernel);
  copy_params(module, 0, out);
  AdjointWriter(primal, entry, derivative).run();
  return derivative;
}

}  // namespace cudapy::ir
