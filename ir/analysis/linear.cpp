#include "ir/analysis/linear.h"

#include <algorithm>

namespace cudapy::ir {
namespace {

constexpr std::size_t kMaxTerms = 8;

std::int64_t multiply_add(std::int64_t base, std::int64_t a, std::int64_t b) {
  return static_cast<std::int64_t>(static_cast<Word>(base) + static_cast<Word>(a) * static_cast<Word>(b));
}

}  // namespace

std::int64_t Linear::factor_of(ValueId value) const {
  const auto found = std::ranges::find(terms, value, &Term::first);
  return found != terms.end() ? found->second : 0;
}

Linear Linear::plus(const Linear& other, std::int64_t factor) const {
  Linear sum{terms, multiply_add(constant, factor, other.constant)};
  for (const auto& [value, own] : other.terms) {
    auto place = std::ranges::lower_bound(sum.terms, value, {}, &Term::first);
    if (place == sum.terms.end() || place->first != value) {
      place = sum.terms.insert(place, {value, 0});
    }
    place->second = multiply_add(place->second, factor, own);
  }
  std::erase_if(sum.terms, [](const Term& term) { return term.second == 0; });
  return sum;
}

LinearForms::LinearForms(const Function& function, Eager eager) : function_(function) {
  forms_.reserve(function.values.size());
  for (std::uint32_t i = 0; i < function.values.size(); ++i) {
    forms_.push_back(function.values[i].type == Type::I64 ? Linear::of({i}) : Linear());
  }
  if (eager == Eager::Yes) {
    function.walk(Function::kBody, [&](InstId, const Inst& inst) { visit(inst); });
  }
}

void LinearForms::visit(const Inst& inst) {
  if (inst.results.size() != 1 || function_.type_of(inst.result()) != Type::I64) {
    return;
  }
  const auto operand = [&](std::size_t index) -> const Linear& { return (*this)[inst.operands[index]]; };
  const auto settle = [&](Linear form) {
    if (form.terms.size() <= kMaxTerms) {
      equate(inst.result(), std::move(form));
    }
  };
  if (inst.op == Op::Const) {
    settle(Linear::number(inst.attribute));
  } else if (inst.op == Op::Add || inst.op == Op::Sub) {
    settle(operand(0).plus(operand(1), inst.op == Op::Add ? 1 : -1));
  } else if (inst.op == Op::Neg) {
    settle(Linear().plus(operand(0), -1));
  } else if (inst.op == Op::Mul && operand(1).terms.empty()) {
    settle(Linear().plus(operand(0), operand(1).constant));
  } else if (inst.op == Op::Shl && operand(1).terms.empty() && static_cast<Word>(operand(1).constant) < 63) {
    settle(Linear().plus(operand(0), std::int64_t{1} << operand(1).constant));
  }
}

}  // namespace cudapy::ir
