#include "ir/derive/loop_slopes.h"

#include <algorithm>

#include "ir/analysis/flow.h"
#include "ir/derive/partials.h"
#include "ir/derive/single_exits.h"
#include "ir/derive/sweep.h"

namespace cudapy::ir {
namespace {

/// Each takes a register.
constexpr std::int64_t kMostCarriedSlopes = 24;
/// In instructions: one term of a slope, and keeping one value in a checkpoint.
constexpr std::int64_t kCostOfATerm = 2;
constexpr std::int64_t kCostOfKeeping = 4;

bool is_active_float(const Primal& primal, ValueId value) {
  return is_float(primal.code.type_of(value)) && primal.activity.is_active(value);
}

class SlopeWriter {
 public:
  SlopeWriter(const Primal& primal, const SlopePlan& plan, Sweeper& sweeper, NumberingBuilder& out)
      : primal_(primal), code_(primal.code), plan_(plan), sweeper_(sweeper), out_(out) {
    for (std::size_t i = 0; i < plan.inputs.size(); ++i) {
      slopes_of(plan.inputs[i])[i] = out.real(1, slope_type(plan.inputs[i]));
    }
  }

  Values run(InstId loop, const Values& seeds) {
    // The reverse code of what follows the loop may still refer to the sweep's results.
    const Values& results = code_[loop].results;
    const Values swept = sweeper_.map(results);
    emit_loop(loop);
    sweeper_.bind(results, swept);
    Values terms(plan_.inputs.size());
    for (std::size_t i = 0; i < terms.size(); ++i) {
      const Type type = slope_type(plan_.inputs[i]);
      for (std::size_t result = 0; result < results.size(); ++result) {
        if (const ValueId slope = slopes_of(results[result])[i]; slope && seeds[result]) {
          const ValueId sum = terms[i] ? terms[i] : out_.constant(type, 0);
          terms[i] = unless_flat(out_.value(
              Op::Scale, type, {out_.convert(seeds[result], type), out_.convert(slope, type), sum}));
        }
      }
    }
    return terms;
  }

 private:
  Type slope_type(ValueId value) const { return derivative_type(code_.type_of(value)); }
  /// None stands for 0.
  Values& slopes_of(ValueId value) { return slopes_.try_emplace(value, plan_.inputs.size()).first->second; }

  /// Going backwards, a factor of 0 would keep out whatever came before it.
  ValueId unless_flat(ValueId scaled) {
    const Values operands = out_.function().defined_by(scaled, Op::Scale)->operands;
    const ValueId zero = out_.constant(out_.type_of(scaled), 0);
    return out_.select(out_.binary(Op::Ne, operands[1], zero), scaled, operands[2]);
  }

  /// What a construct passes on for `given`, in the places of `keys`: those that the slice has, and then the
  /// slopes of those that are `active`.
  Values pack(std::span<const ValueId> keys, const std::vector<bool>& active,
              std::span<const ValueId> given) {
    Values packed = sweeper_.map(sliced(plan_.slice, keys, given));
    for (std::size_t i = 0; i < keys.size(); ++i) {
      for (const ValueId slope : active[i] ? slopes_of(given[i]) : Values()) {
        packed.push_back(slope ? slope : out_.constant(slope_type(keys[i]), 0));
      }
    }
    return packed;
  }

  void unpack(std::span<const ValueId> keys, const std::vector<bool>& active,
              std::span<const ValueId> targets, const Values& packed) {
    auto next = packed.begin();
    for (const ValueId target : sliced(plan_.slice, keys, targets)) {
      sweeper_.bind(target, *next++);
    }
    for (std::size_t i = 0; i < keys.size(); ++i) {
      for (std::size_t input = 0; active[i] && input < plan_.inputs.size(); ++input) {
        slopes_of(targets[i])[input] = *next++;
      }
    }
  }

  void emit(std::span<const InstId> insts) {
    for (const InstId id : insts) {
      const Inst& inst = code_[id];
      out_.set_location(inst.location);
      if (inst.regions.empty()) {
        emit_plain(id, inst);
      } else if (plan_.slice.has(id)) {
        inst.op == Op::If ? emit_if(inst) : emit_loop(id);
      }
    }
  }

  void emit_plain(InstId id, const Inst& inst) {
    if (plan_.slice.has(id)) {
      sweeper_.copy(inst);
    }
    if (!is_pure(inst.op) || !is_active_float(primal_, inst.result())) {
      return;
    }
    const Primals primals = [&](ValueId value) { return sweeper_.map(value); };
    for (std::size_t input = 0; input < plan_.inputs.size(); ++input) {
      ValueId sum;
      for (std::size_t position = 0; position < inst.operands.size(); ++position) {
        const ValueId slope = slopes_of(inst.operands[position])[input];
        if (!slope || !has_partial(inst, position)) {
          continue;
        }
        const ValueId seed = out_.convert(slope, slope_type(inst.result()));
        sum = add_partial(out_, inst, position, primals, seed, sum);
        const Inst* scaled = out_.function().defined_by(sum, Op::Scale);
        sum = scaled != nullptr && scaled->operands[0] == seed ? unless_flat(sum) : sum;
      }
      slopes_of(inst.result())[input] = sum;
    }
  }

  void emit_if(const Inst& inst) {
    std::vector<bool> active;
    std::ranges::transform(inst.results, std::back_inserter(active),
                           [&](ValueId result) { return is_active_float(primal_, result); });
    const InstId branch = out_.open_if(sweeper_.map(inst.operands[0]));
    Values packed;
    for (int arm = 0; arm < 2; ++arm) {
      out_.fill(out_.region_of(branch, arm), [&] {
        emit(statements_of(code_, inst.regions[arm]));
        packed = pack(inst.results, active, code_.exit_of(inst.regions[arm]).operands);
        out_.break_to(branch, packed);
      });
    }
    std::ranges::transform(packed, packed.begin(),
                           [&](ValueId model) { return out_.add_result(branch, out_.type_of(model)); });
    unpack(inst.results, active, inst.results, packed);
  }

  void emit_loop(InstId id) {
    const LoopParts parts(code_, id);
    const std::span<const ValueId> keys = parts.carried.subspan(1);
    std::vector<bool> active;
    for (std::size_t i = 1; i < parts.carried.size(); ++i) {
      active.push_back(is_active_float(primal_, parts.carried[i]) ||
                       is_active_float(primal_, parts.results[i]));
    }
    // The ordinal comes last.
    Values initial = pack(keys, active, parts.initial.subspan(1));
    initial.push_back(out_.integer(0));
    const InstId loop = open_single_exit_loop(out_, sweeper_.map(parts.bounds), initial);
    const Function& made = out_.function();
    const Values carried(carried_values(made, made[loop]).begin(), carried_values(made, made[loop]).end());
    if (parts.counter) {
      sweeper_.bind(parts.counter, counter_of(made, made[loop]));
    }
    sweeper_.bind(parts.ordinal, carried.back());
    unpack(keys, active, keys, carried);
    out_.fill(out_.region_of(loop), [&] {
      emit(parts.body);
      out_.set_location(code_[id].location);
      Values next = pack(keys, active, parts.next.subspan(1));
      next.push_back(out_.binary(Op::Add, carried.back(), out_.integer(1)));
      close_loop(out_, loop, parts.stop ? sweeper_.map(parts.stop) : ValueId(), next);
    });
    sweeper_.bind(parts.results.front(), made[loop].results.back());
    unpack(keys, active, parts.results.subspan(1), made[loop].results);
  }

  const Primal& primal_;
  const Function& code_;
  const SlopePlan& plan_;
  Sweeper& sweeper_;
  NumberingBuilder& out_;
  std::map<ValueId, Values> slopes_;
};

}  // namespace

std::optional<SlopePlan> plan_slopes(const Primal& primal, InstId loop, const std::vector<bool>& has_work) {
  const Function& code = primal.code;
  const LoopParts parts(code, loop);
  Slice slice(primal, loop, Slice::Reach::Loop);
  std::set<ValueId> inputs;
  std::int64_t terms = 0;
  bool only_computes = true;
  const auto take_inputs = [&](std::span<const ValueId> values) {
    std::ranges::copy_if(values, std::inserter(inputs, inputs.end()), [&](ValueId value) {
      return is_active_float(primal, value) && !primal.is_made_in(value, loop);
    });
  };
  take_inputs(parts.initial);
  slice.need(parts.stop);
  code.walk(code[loop].regions[0], [&](InstId id, const Inst& inst) {
    if (has_work[id.index] || inst.target) {
      take_inputs(inst.operands);
    }
    if (!has_work[id.index]) {
      return;
    }
    if (!inst.regions.empty()) {
      slice.need(id);
    } else if (is_pure(inst.op)) {
      for (std::size_t position = 0; position < inst.operands.size(); ++position) {
        if (is_active_float(primal, inst.operands[position]) && has_partial(inst, position)) {
          std::ranges::for_each(needs_of_partial(code, inst, position),
                                [&](ValueId each) { slice.need(each); });
          ++terms;
        }
      }
    } else if (const InstId around = inst.op == Op::Load ? primal.loop_that_rereads(id) : InstId();
               around && !primal.nesting.encloses(loop, around)) {
      inputs.insert(inst.result());
    } else {
      only_computes = false;
    }
  });

  const auto count = std::ssize(inputs);
  const auto state = std::ssize(sliced(slice, parts.carried.subspan(1), parts.carried.subspan(1)));
  const std::int64_t carried =
      std::ranges::count_if(parts.carried, [&](ValueId value) { return is_active_float(primal, value); });
  std::int64_t size = 0;
  for (const InstId id : slice.insts()) {
    size += code_size(code[id]);
    only_computes = only_computes && primal.is_repeatable(id, loop);
  }
  // Retracing runs it about twice more, and has each term once.
  const bool is_sooner = (count - 1) * terms * kCostOfATerm <= 2 * size + state * kCostOfKeeping;
  if (!only_computes || (state == 0 && !parts.stop) || !is_sooner || count * carried > kMostCarriedSlopes) {
    return std::nullopt;
  }
  return SlopePlan{{inputs.begin(), inputs.end()}, std::move(slice)};
}

Values pass_through_slopes(const Primal& primal, InstId loop, const SlopePlan& plan, const Values& seeds,
                           Sweeper& sweeper, NumberingBuilder& out) {
  return SlopeWriter(primal, plan, sweeper, out).run(loop, seeds);
}

}  // namespace cudapy::ir
