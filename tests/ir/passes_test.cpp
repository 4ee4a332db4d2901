#include <fmt/format.h>

#include <cudapy/error.hpp>

#include "ir/passes/hoist.h"
#include "ir/passes/merge_accesses.h"
#include "ir/passes/prune.h"
#include "ir/passes/simplify.h"
#include "ir/passes/unroll.h"
#include "ir/text.h"
#include "ir/verify.h"
#include "tests/ir/support.h"

namespace cudapy::ir {
namespace {

/// A kernel of a pointer `%0`, an i64 `%1` and an f64 `%2`.
Module kernel_of(std::string_view body, int alignment = 16) {
  return parse(fmt::format(R"(module sites 1
param pointer "a" item 4 align {} exclusive
param scalar "n"
param scalar "x"
func "k" (%0:ptr, %1:i64, %2:f64) {{{}
}})",
                           alignment, body));
}

template <typename Pass>
Module after(Module module, const Pass& pass) {
  pass(module);
  prune(module);
  verify(module, "the pass");
  return module;
}

constexpr std::string_view kCountedStores = R"(
  %3:i64 = const 0
  %4:i64 = const 4
  %5:i64 = const 1
  %6:f32 = convert %2
  %7:f32 = for ^0 %3, %4, %5, %6 (%8:i64, %9:f32) {
    store %0, %8, %9 [scale 4 plus 0 align 4]
    %10:f32 = mul %9, %9
    continue ^0 %10
  }
  return)";

TEST(Text, PrintsWhatItParses) {
  const std::string text = print(kernel_of(kCountedStores));
  EXPECT_EQ(print(parse(text)), text);
}

TEST(Text, RefusesBrokenInvariants) {
  EXPECT_THROW(kernel_of("%3:i64 = add %1, %2\n return"), Error);
  EXPECT_THROW(kernel_of("%3:i64 = add %1, %9\n return"), Error);
  EXPECT_THROW(kernel_of("%3:i64 = add %1, %1"), Error);
  EXPECT_THROW(kernel_of("%3:i64 = index site 1 %1, %1\n return"), Error);
}

TEST(Prune, KeepsAnUnusedCheckButNotAnUnusedLoop) {
  const Module module = after(kernel_of(R"(
  %3:i64 = index site 0 %1, %1
  %4:i64 = for ^0 %1, %1, %1, %1 (%5:i64, %6:i64) {
    %7:i64 = add %5, %6
    continue ^0 %7
  }
  return)"),
                              simplify);
  EXPECT_EQ(count_ops(module, Op::Index), 1);
  EXPECT_EQ(count_ops(module, Op::For), 0);
}

TEST(Unroll, WritesOutEachIteration) {
  const Module module = after(kernel_of(kCountedStores), unroll_constant_loops);
  EXPECT_EQ(count_ops(module, Op::For), 0);
  EXPECT_EQ(count_ops(module, Op::Store), 4);
}

TEST(MergeAccesses, JoinsAsMuchAsTheAlignmentAllows) {
  for (const int alignment : {4, 8, 16}) {
    const Module unrolled = after(kernel_of(kCountedStores, alignment), unroll_constant_loops);
    EXPECT_EQ(count_ops(after(unrolled, merge_accesses), Op::Store), 16 / alignment);
  }
}

TEST(MergeAccesses, MovesNoLoadOverAStoreThatMayAlias) {
  const Module module = after(kernel_of(R"(
  %3:i64 = const 0
  %4:f32 = load %0, %3 [scale 4 plus 0 align 4]
  store %0, %1, %4 [scale 4 plus 0 align 4]
  %5:f32 = load %0, %3 [scale 4 plus 4 align 4]
  store %0, %1, %5 [scale 4 plus 0 align 4]
  return)"),
                              merge_accesses);
  EXPECT_EQ(count_ops(module, Op::Load), 2);
}

TEST(Hoist, ConvertsAnArgumentOnTheHost) {
  Module module = kernel_of(kCountedStores);
  const Prologue prologue = hoist_invariants(module);
  verify(module, "hoisting");
  EXPECT_EQ(count_ops(module, Op::Convert), 0);
  std::vector<Word> words{64, 0, encode_float(Type::F64, 0.5)};
  words.resize(prologue.workspace());
  const std::span<const Word> params = prologue.run(words);
  EXPECT_EQ(std::vector(params.begin(), params.end()), (std::vector<Word>{64, 0x3F000000}));
}

}  // namespace
}  // namespace cudapy::ir
