#include "ir/verify.h"

#include <cudapy/error.hpp>

#include "tests/ir/support.h"

namespace cudapy::ir {
namespace {

/// Parsing ends by verifying.
std::string complaint_about(std::string_view body) {
  try {
    kernel_of(body);
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

TEST(Verifier, NamesTheInvariantThatIsBroken) {
  constexpr std::pair<const char*, const char*> kDefects[] = {
      {"%3:i64 = add %1, %1", "one last exit"},
      {"return\n return", "one last exit"},
      {"scope ^0 {\n}\n return", "is empty"},
      {"%3:i64 = add %1, %9\n return", "not defined"},
      {"scope ^0 {\n %3:i64 = neg %1\n break ^0\n}\n %4:i64 = neg %3\n return", "out of scope"},
      {"%3:i64 = scope ^0 {\n break ^0 %3\n}\n return", "out of scope"},
      {"%3:i64 = add %1, %2\n return", "ill-typed"},
      {"%3:i64 = div %1, %1\n return", "ill-typed"},
      {"%3:u8 = const 256\n return", "ill-typed"},
      {"%3:f32 = bitcast %1\n return", "ill-typed"},
      {"store %0, %1, %2 [scale 8 plus 0 align 3]\n return", "ill-typed"},
      {"for ^0 %1, %1, %1 {\n continue ^0\n}\n return", "ill-typed"},
      {"%3:bool = eq %1, %1\n if ^0 %3 {\n break ^0\n}\n return", "number of regions"},
      {"scope ^0 {\n break ^0\n}\n break ^0", "outside its target"},
      {"scope ^0 {\n continue ^0\n}\n return", "ill-typed"},
      {"%3:i64 = scope ^0 {\n break ^0 %2\n}\n return", "ill-typed"},
      {"%3:i64 = index site 1 %1, %1\n return", "bad attribute"},
      {"%3:ptr = address 0\n return", "bad attribute"},
      {"%3:i64 = globalidx 3\n return", "bad attribute"},
      {"call 0 %0, %1, %2\n return", "bad attribute"},
      {"return %1", "ill-typed"},
  };
  for (const auto& [body, complaint] : kDefects) {
    EXPECT_PRED_FORMAT2(testing::IsSubstring, complaint, complaint_about(body)) << body;
  }
}

TEST(Verifier, WantsEachParameterDescribed) {
  Module module = kernel_of("return");
  EXPECT_FALSE(find_defect(module));
  module.params.pop_back();
  EXPECT_TRUE(find_defect(module));
}

}  // namespace
}  // namespace cudapy::ir
