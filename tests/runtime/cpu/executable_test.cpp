// IR text, compiled for the host and run, with no front end or pass in between.
#include "runtime/cpu/executable.h"

#include <gtest/gtest.h>

#include <cudapy/device.hpp>
#include <numeric>
#include <string>
#include <vector>

#include "codegen/compile.h"
#include "ir/text.h"
#include "runtime/backend.h"

namespace cudapy::runtime::cpu {
namespace {

using Numbers = std::vector<std::int64_t>;

/// Runs a kernel whose one parameter points at `numbers`, both as scalar code and in vector lanes.
class HostCode : public testing::TestWithParam<bool> {
 protected:
  static Numbers run(const std::string& body, const Dispatch& dispatch, Numbers numbers,
                     const std::string& allocations = "") {
    ir::Module module =
        ir::parse("module sites 1\nparam pointer \"a\" item 8 align 8\n" + allocations + "\n" + body);
    module.schedule.simd = GetParam();
    module.schedule.free_layout = dispatch.threads != Dim3();
    if (!module.schedule.free_layout) {
      module.schedule.block = dispatch.block;
    }
    const auto executable = load_executable(module, codegen::compile(module, {}, codegen::Output::Binary));
    const ir::Word params[] = {reinterpret_cast<ir::Word>(numbers.data())};
    executable->launch(Device::cpu().backend().default_stream(), dispatch, params);
    return numbers;
  }
};

TEST_P(HostCode, RunsExactlyTheThreadsOfAFreeLayout) {
  Numbers expected(1003, -1);
  std::iota(expected.begin(), expected.begin() + 1001, 0);
  EXPECT_EQ(run(R"(func "k" (%0:ptr) {
                     %1:i64 = globalidx 0
                     store %0, %1, %1 [scale 8 plus 0 align 8]
                     return
                   })",
                {.threads = 1001}, Numbers(1003, -1)),
            expected);
}

TEST_P(HostCode, KeepsValuesAcrossABarrier) {
  Numbers expected(80);
  for (int i = 0; i < 80; ++i) {
    expected[i] = i / 40 * 40 + 39 - i % 40;
  }
  EXPECT_EQ(run(R"(func "k" (%0:ptr) {
                     %1:i64 = globalidx 0
                     %2:i64 = threadidx 0
                     %3:ptr = address 0
                     store %3, %2, %1 [scale 8 plus 0 align 8]
                     barrier
                     %4:i64 = load %3, %2 [scale -8 plus 312 align 8]
                     store %0, %1, %4 [scale 8 plus 0 align 8]
                     return
                   })",
                {.grid = 2, .block = 40}, Numbers(80), R"(allocation shared "s" bytes 320 align 8)"),
            expected);
}

TEST_P(HostCode, StopsInsideAFunctionThatIsCalled) {
  EXPECT_EQ(run(R"(func "k" (%0:ptr) {
                     %1:i64 = threadidx 0
                     %2:i64 = call 1 %1
                     %3:i64 = add %1, %2
                     store %0, %1, %3 [scale 8 plus 0 align 8]
                     return
                   }
                   func "swap" i64 (%0:i64) {
                     %1:u32 = const 15
                     %2:i32 = const 1
                     %3:i64 = shuffle xor %1, %0, %2
                     return %3
                   })",
                {.block = 4}, Numbers(4)),
            (Numbers{1, 1, 5, 5}));
}

TEST_P(HostCode, EndsTheLaunchAtAFailedCheck) {
  EXPECT_THROW(run(R"(func "k" (%0:ptr) {
                        %1:i64 = threadidx 0
                        %2:i64 = const 7
                        %3:i64 = index site 0 %1, %2
                        barrier
                        store %0, %3, %3 [scale 8 plus 0 align 8]
                        return
                      })",
                   {.block = 8}, Numbers(7)),
               Error);
}

INSTANTIATE_TEST_SUITE_P(ScalarAndSimd, HostCode, testing::Bool());

}  // namespace
}  // namespace cudapy::runtime::cpu
