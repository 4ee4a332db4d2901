#include "ir/analysis/interval.h"

#include "tests/ir/support.h"

namespace cudapy::ir {
namespace {

/// A random word, and an interval around it.
std::pair<Word, Interval> random_operand(std::mt19937_64& random, Type type) {
  const Word word = random_word(random, type);
  const Interval own = Interval::point(number_of(type, word));
  return {word, random() % 3 == 0 ? own : own | Interval::point(number_of(type, random_word(random, type)))};
}

TEST(Interval, HoldsEveryResult) {
  std::mt19937_64 random(1);
  for (const OpInfo& row : integer_ops()) {
    for (const Type type : kIntegerTypes) {
      for (int trial = 0; trial < 500; ++trial) {
        const auto [a, a_range] = random_operand(random, type);
        const auto [b, b_range] = random_operand(random, type);
        const Type result = row.shape == Shape::Compare ? Type::Bool : type;
        const std::vector<Word> operands = row.shape == Shape::Unary ? std::vector{a} : std::vector{a, b};
        const Wide exact = number_of(result, fold(row.op, result, type, operands).value());
        ASSERT_TRUE(Interval::point(exact).within(apply(row.op, type, a_range, b_range)))
            << row.name << " " << name_of(type) << " " << a << " " << b;
      }
    }
  }
}

TEST(Interval, CountersEndAtTheirLastValue) {
  const auto values = [](Wide start, Wide stop, Wide step) {
    return counter_values(Interval::point(start), Interval::point(stop), Interval::point(step));
  };
  EXPECT_TRUE(values(0, 32, 8) == (Interval{0, 24}));
  EXPECT_TRUE(values(10, 0, -3) == (Interval{1, 10}));
  EXPECT_TRUE(values(5, 5, 1).empty());
  EXPECT_TRUE(values(0, 5, 0).empty());
}

TEST(Interval, TripsAreBoundedByTheSlowestStep) {
  EXPECT_TRUE(max_trips({0, 3}, {7, 10}, {3, 5}) == 4);
  EXPECT_TRUE(max_trips({0, 9}, {-1, 2}, {-2, 4}) == 10);
}

}  // namespace
}  // namespace cudapy::ir
