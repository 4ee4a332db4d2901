#include "ir/analysis/invariance.h"
#include "ir/rewrite/numbering_builder.h"
#include "tests/ir/support.h"

namespace cudapy::ir {
namespace {

/// Builds a random chain of arithmetic on two parameters, and returns what each step gives.
std::vector<std::optional<Word>> run_chain(Builder& builder, std::uint64_t seed) {
  std::mt19937_64 random(seed);
  const std::vector<OpInfo> ops = integer_ops();
  const auto any_type = [&] { return kIntegerTypes[random() % std::size(kIntegerTypes)]; };
  const Type type = any_type();
  const std::vector<Word> params{random_word(random, type), random_word(random, type)};
  Values values{builder.add_param(Function::kBody, type), builder.add_param(Function::kBody, type)};
  for (int step = 0; step < 12; ++step) {
    const OpInfo& row = random() % 3 == 0 ? info(Op::Add) : ops[random() % ops.size()];
    const ValueId left = builder.convert(values.back(), type);
    const ValueId right = random() % 2 == 0 ? builder.integer(static_cast<int>(random() % 5) - 2, type)
                                            : builder.convert(values[random() % values.size()], type);
    values.push_back(row.shape == Shape::Unary ? builder.unary(row.op, left)
                                               : builder.binary(row.op, left, right));
    if (random() % 3 == 0) {
      values.push_back(row.shape == Shape::Compare ? builder.unary(Op::Not, values.back())
                                                   : builder.convert(values.back(), any_type()));
    }
  }
  const std::vector<std::optional<Word>> words = evaluate_invariants(builder.function(), params);
  std::vector<std::optional<Word>> results;
  for (const ValueId value : values) {
    results.push_back(words[value.index]);
  }
  return results;
}

TEST(Algebra, IdentitiesChangeNoValue) {
  for (std::uint64_t seed = 0; seed < 3000; ++seed) {
    Function literal;
    Function simplified;
    Builder plain(literal);
    NumberingBuilder numbering(simplified);
    ASSERT_EQ(run_chain(numbering, seed), run_chain(plain, seed)) << "seed " << seed;
  }
}

TEST(Algebra, NeighboursShareValues) {
  Function function;
  NumberingBuilder out(function);
  const ValueId x = out.add_param(Function::kBody, Type::I64);
  const ValueId next = out.binary(Op::Add, out.integer(1), x);
  EXPECT_EQ(out.binary(Op::Sub, next, out.integer(1)), x);
  EXPECT_EQ(out.binary(Op::Add, next, out.integer(1)), out.binary(Op::Add, x, out.integer(2)));
}

TEST(Algebra, AValueIsNotReusedOutsideItsRegion) {
  Function function;
  NumberingBuilder out(function);
  const ValueId x = out.add_param(Function::kBody, Type::I64);
  ValueId inside;
  out.when(out.add_param(Function::kBody, Type::Bool), [&] { inside = out.binary(Op::Mul, x, x); });
  EXPECT_NE(out.binary(Op::Mul, x, x), inside);
}

}  // namespace
}  // namespace cudapy::ir
