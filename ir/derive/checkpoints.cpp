#include "ir/derive/checkpoints.h"

#include <bit>
#include <utility>

#include "ir/derive/shadows.h"

namespace cudapy::ir {
namespace {

constexpr std::int64_t kSmallStateBytes = 32;
constexpr std::int64_t kSlotsForSmallState = 128;
/// One for each bit of a count.
constexpr std::int64_t kFewestSlots = 64;
/// Shorter segments would not repay what it takes to start one.
constexpr std::int64_t kFewestLastBits = 4;
/// A thread that stopped early idles through the rest, so that must not be long.
constexpr std::int64_t kLargestLimit = 1024;

/// Write the iterations' numbers in a base that is a power of two. The state before an iteration goes in the
/// slot that is the sum of its digits. After the run up to 253, the slots then hold the states before 0, 100,
/// 200, 210, ... 250, 251, ... 253. So 249 down to 240 take a run from 240, and 199 takes one from 100. A
/// *segment* is the iterations that differ only in their last digit.
///
/// No number is kept in memory, so code generation sees that threads with one count keep in step.
class Retracer {
 public:
  Retracer(Module& module, NumberingBuilder& out, const Iterations& iterations)
      : out_(out),
        iterations_(iterations),
        zero_(out.integer(0)),
        one_(out.integer(1)),
        length_(iterations.count) {
    if (iterations.limit) {
      length_ =
          out.select(op(Op::Le, iterations.limit, out.integer(kLargestLimit)), iterations.limit, length_);
    }
    std::int64_t state_bytes = 0;
    for (const ValueId part : iterations.state) {
      state_bytes += byte_size(out.type_of(part));
    }
    slots_ = state_bytes <= kSmallStateBytes ? kSlotsForSmallState : kFewestSlots;
    const std::optional<Word> most = out.function().constant(iterations.limit ? iterations.limit : length_);
    has_one_segment_ = most && std::cmp_less_equal(*most, slots_);
    for (const ValueId part : iterations.state) {
      const std::int64_t count =
          has_one_segment_ ? std::max<std::int64_t>(static_cast<std::int64_t>(*most), 1) : slots_;
      columns_.push_back(add_local_array(module, "checkpoints", out.type_of(part), count));
    }
  }

  Values run(const Values& carried) {
    if (columns_.empty()) {
      return visit(zero_, zero_, length_, carried);
    }
    put(zero_, iterations_.state);
    if (has_one_segment_) {
      advance(zero_, zero_, op(Op::Sub, length_, one_), out_.boolean(true));
      return visit(zero_, zero_, length_, carried);
    }
    const ValueId final = op(Op::Sub, length_, one_);
    bits_ = op(Op::Sub, out_.integer(64), out_.unary(Op::LeadingZeros, final));
    digit_bits_ = one_;
    for (std::int64_t width = 2; (1 << width) <= slots_; ++width) {
      const ValueId most_bits = out_.integer((slots_ - 1) / ((1 << width) - 1) * width);
      digit_bits_ = out_.select(op(Op::Le, bits_, most_bits), out_.integer(width), digit_bits_);
    }
    // Where there are two digits, short segments keep the slots that are in use in the cache.
    const std::int64_t widest = std::countr_zero(static_cast<Word>(slots_)) - 1;
    const ValueId has_two =
        op(Op::And, op(Op::Lt, digit_bits_, bits_), op(Op::Le, bits_, out_.integer(2 * widest)));
    const ValueId fewest =
        op(Op::Max, op(Op::Sub, bits_, out_.integer(widest)), out_.integer(kFewestLastBits));
    last_bits_ = out_.select(has_two, fewest, digit_bits_);
    const ValueId last = op(Op::Shr, final, last_bits_);
    return count_down(last, carried,
                      [&](ValueId segment, const Values& given) { return retrace(segment, last, given); });
  }

 private:
  ValueId op(Op which, ValueId left, ValueId right) { return out_.binary(which, left, right); }

  Values count_down(ValueId last, const Values& initial,
                    const std::function<Values(ValueId, const Values&)>& body) {
    const ValueId minus_one = out_.integer(-1);
    return emit_for(out_, {last, minus_one, minus_one}, initial, body);
  }

  Values retrace(ValueId segment, ValueId last, const Values& carried) {
    const ValueId base = op(Op::Shl, one_, last_bits_);
    const ValueId first = op(Op::Shl, segment, last_bits_);
    const ValueId count = op(Op::Min, op(Op::Sub, length_, first), base);
    const ValueId later = op(Op::Add, segment, one_);
    const ValueId zero_digits = op(Op::FloorDiv, out_.unary(Op::TrailingZeros, later), digit_bits_);
    const ValueId kept = op(Op::Sub, later, op(Op::Shl, one_, op(Op::Mul, zero_digits, digit_bits_)));
    const ValueId from = out_.select(op(Op::Eq, segment, last), zero_, kept);
    emit_for(out_, {from, later, one_}, {}, [&](ValueId each, const Values&) {
      const ValueId has_arrived = op(Op::Eq, each, segment);
      const ValueId steps = out_.select(has_arrived, op(Op::Sub, count, one_), base);
      const ValueId slot = digit_sum(each);
      const Values reached = advance(slot, op(Op::Shl, each, last_bits_), steps, has_arrived);
      out_.when(out_.unary(Op::Not, has_arrived), [&] { put(digit_sum(op(Op::Add, each, one_)), reached); });
      return Values();
    });
    return visit(digit_sum(segment), first, count, carried);
  }

  ValueId digit_sum(ValueId number) {
    const ValueId mask = op(Op::Sub, op(Op::Shl, one_, digit_bits_), one_);
    return emit_for(out_, {zero_, bits_, digit_bits_}, {zero_}, [&](ValueId shift, const Values& sum) {
      return Values{op(Op::Add, sum[0], op(Op::And, op(Op::Shr, number, shift), mask))};
    })[0];
  }

  /// Runs `steps` iterations from the state in `slot`. Where `keeps`, each state goes in the next slot.
  Values advance(ValueId slot, ValueId first, ValueId steps, ValueId keeps) {
    if (iterations_.limit) {
      steps = op(Op::Min, steps, op(Op::Sub, op(Op::Sub, iterations_.count, one_), first));
    }
    return emit_for(out_, {zero_, steps, one_}, get(slot), [&](ValueId step, const Values& before) {
      const Values after = iterations_.advance(op(Op::Add, first, step), before);
      out_.when(keeps, [&] { put(op(Op::Add, op(Op::Add, slot, step), one_), after); });
      return after;
    });
  }

  Values visit(ValueId slot, ValueId first, ValueId count, const Values& carried) {
    return count_down(op(Op::Sub, count, one_), carried, [&](ValueId step, const Values& given) {
      const ValueId number = op(Op::Add, first, step);
      const InstId branch =
          out_.open_if(iterations_.limit ? op(Op::Lt, number, iterations_.count) : out_.boolean(true));
      out_.fill(out_.region_of(branch, 0), [&] {
        const Values state = get(op(Op::Add, slot, step));
        out_.break_to(branch, iterations_.visit(number, state, given));
      });
      out_.fill(out_.region_of(branch, 1), [&] { out_.break_to(branch, given); });
      for (const ValueId model : given) {
        out_.add_result(branch, out_.type_of(model));
      }
      return out_.function()[branch].results;
    });
  }

  ValueId column(std::size_t part) { return out_.value(Op::Address, Type::Ptr, {}, columns_[part]); }

  void put(ValueId slot, const Values& state) {
    for (std::size_t i = 0; i < state.size(); ++i) {
      out_.store(column(i), slot, state[i], Access::of_element(out_.type_of(state[i])));
    }
  }

  Values get(ValueId slot) {
    Values state;
    for (std::size_t i = 0; i < columns_.size(); ++i) {
      const Type type = out_.type_of(iterations_.state[i]);
      state.push_back(out_.load(type, column(i), slot, Access::of_element(type)));
    }
    return state;
  }

  NumberingBuilder& out_;
  const Iterations& iterations_;
  ValueId zero_;
  ValueId one_;
  ValueId length_;  ///< The iterations that the schedule is for.
  std::int64_t slots_ = 0;
  bool has_one_segment_ = false;
  std::vector<std::int64_t> columns_;
  ValueId bits_;  ///< Of the last iteration's number.
  ValueId digit_bits_;
  ValueId last_bits_;  ///< Of the last digit, which may be narrower than the others.
};

}  // namespace

Values emit_for(NumberingBuilder& out, const std::array<ValueId, 3>& bounds, const Values& initial,
                const std::function<Values(ValueId, const Values&)>& body) {
  const InstId loop = out.open_for(bounds[0], bounds[1], bounds[2], initial);
  out.fill(out.region_of(loop), [&] {
    const Values params = out.function()[out.region()].params;
    out.continue_to(loop, body(params[0], {params.begin() + 1, params.end()}));
  });
  return out.function()[loop].results;
}

Values visit_backwards(Module& module, NumberingBuilder& out, const Iterations& iterations,
                       const Values& carried) {
  return Retracer(module, out, iterations).run(carried);
}

}  // namespace cudapy::ir
