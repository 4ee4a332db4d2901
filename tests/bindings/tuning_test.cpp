// The shapes of kernel that tuning rewrites. Inputs are small integers, so that float sums are exact.
#include <algorithm>

#include "support.h"

namespace cudapy {
namespace {

constexpr const char* kWorkloads = R"(
def axpy(a, x, y):
    y[cp.idx] += a * x[cp.idx]

def blur(image, out):
    column, row = cuda.grid(2)
    total = 0
    for d in range(-1, 2):
        total += image[min(max(row + d, 0), len(image) - 1), column]
        total += image[row, (column + d) % image.shape[1]]
    out[row, column] = total

def gather(starts, columns, x, out):
    total = 0
    for j in range(starts[cp.idx], starts[cp.idx + 1]):
        total += x[columns[j]]
    out[cp.idx] = total

def square(a, out):
    left = cuda.shared.array((16, 16), np.float32)
    right = cuda.shared.array((16, 16), np.float32)
    column, row = cuda.grid(2)
    tx, ty = cuda.threadIdx.x, cuda.threadIdx.y
    total = 0
    for start in range(0, len(a), 16):
        left[ty, tx] = a[row, start + tx]
        right[ty, tx] = a[start + ty, column]
        cuda.syncthreads()
        for k in range(16):
            total += left[ty, k] * right[k, tx]
        cuda.syncthreads()
    out[row, column] = total
)";

int sample(int i) { return i * 7 % 23; }

Kernel workload(std::string_view name, Tuning tuning) {
  return module_of(kWorkloads).kernel(name, {.tuning = tuning});
}

TEST_P(OnEachDevice, ALargeLaunchIsRightBeforeAndAfterTuning) {
  constexpr int kCount = (1 << 19) + 3;
  const Array<float> x(tabulate<float>(kCount, sample));
  const Array<float> y(kCount);
  const Kernel axpy = workload("axpy", Tuning::Auto);
  for (const float a : {1.0F, 2.0F, 3.0F}) {
    axpy(kCount)(a, x, y);
  }
  EXPECT_EQ(y.to_vector(), tabulate<float>(kCount, [](int i) { return 6 * sample(i); }));
}

TEST_P(OnEachDevice, AVariantServesOnlyTheLaunchesThatFitIt) {
  constexpr int kCount = 400;
  for (const Tuning tuning : {Tuning::Always, Tuning::Gpu}) {
    const Kernel axpy = workload("axpy", tuning);
    const Array<float> x(tabulate<float>(kCount, sample));
    for (const auto& [start, count, step] : {std::tuple(0, 256, 1), {0, 77, 1}, {1, 77, 1}, {399, 99, -3}}) {
      const Array<float> y(count);
      axpy(count)(2.0F, x.slice(start, count, step), y);
      EXPECT_EQ(y.to_vector(), tabulate<float>(count, [&](int i) { return 2 * sample(start + i * step); }));
    }
    std::vector<float> too_short(255);
    EXPECT_EQ(error_of([&] { axpy(256)(2.0F, x, too_short); }).kind(), ErrorKind::Index);
  }
}

TEST_P(OnEachDevice, AStencilIsRightOnItsBorders) {
  constexpr int kRows = 37;
  constexpr int kColumns = 132;
  const auto blurred = [](int i) {
    int total = 0;
    for (const int d : {-1, 0, 1}) {
      total += sample(std::clamp(i / kColumns + d, 0, kRows - 1) * kColumns + i % kColumns);
      total += sample(i / kColumns * kColumns + (i + kColumns + d) % kColumns);
    }
    return total;
  };
  const Array<float> image = Array(tabulate<float>(kRows * kColumns, sample)).reshape({kRows, kColumns});
  for (const Tuning tuning : kTunings) {
    const auto out = Array<float>::zeros(image.shape());
    workload("blur", tuning)(kColumns, kRows)(image, out);
    EXPECT_EQ(out.to_vector(), tabulate<float>(kRows * kColumns, blurred)) << static_cast<int>(tuning);
  }
}

TEST_P(OnEachDevice, ALoopOverDataStillChecksEachIndex) {
  constexpr int kRows = 40;
  const std::vector<int> starts = tabulate<int>(kRows + 1, [](int row) { return row * (row - 1) / 2; });
  const std::vector<float> x = tabulate<float>(23, [](int i) { return i * i; });
  const std::vector<float> expected = tabulate<float>(kRows, [&](int row) {
    float total = 0;
    for (int j = starts[row]; j < starts[row + 1]; ++j) {
      total += x[sample(j)];
    }
    return total;
  });
  for (const Tuning tuning : kTunings) {
    const Launch gather = workload("gather", tuning)(kRows);
    std::vector<int> columns = tabulate<int>(starts.back(), sample);
    std::vector<float> out(kRows);
    gather(starts, columns, x, out);
    EXPECT_EQ(out, expected) << static_cast<int>(tuning);
    columns[starts[30] + 5] = 1234;
    EXPECT_TRUE(mentions(error_of([&] { gather(starts, columns, x, out); }), "index 1234"));
  }
}

TEST_P(OnEachDevice, ATiledProductIsRight) {
  constexpr int kSide = 48;
  const std::vector<float> expected = tabulate<float>(kSide * kSide, [](int i) {
    int total = 0;
    for (int k = 0; k < kSide; ++k) {
      total += sample(i / kSide * kSide + k) * sample(k * kSide + i % kSide);
    }
    return total;
  });
  const Array<float> a = Array(tabulate<float>(kSide * kSide, sample)).reshape({kSide, kSide});
  for (const Tuning tuning : kTunings) {
    const auto out = Array<float>::zeros(a.shape());
    workload("square", tuning).on_grid({kSide / 16, kSide / 16}, {16, 16})(a, out);
    EXPECT_EQ(out.to_vector(), expected) << static_cast<int>(tuning);
  }
}

TEST(TunedPtx, MovesSeveralElementsAtATime) {
  const auto a = Array<float>::zeros({64, 64});
  const auto b = Array<float>::zeros({64, 64});
  for (const Tuning tuning : {Tuning::Always, Tuning::Never}) {
    for (const std::string& ptx : {workload("axpy", tuning)(4096).ptx(2.0F, a.reshape({-1}), b.reshape({-1})),
                                   workload("blur", tuning)(64, 64).ptx(a, b),
                                   workload("square", tuning).on_grid({4, 4}, {16, 16}).ptx(a, b)}) {
      const bool is_wide = mentions(ptx, ".v4.") || mentions(ptx, ".v2.");
      EXPECT_EQ(is_wide, tuning == Tuning::Always) << ptx;
    }
  }
}

TEST(Explain, NamesOnlyTheChecksThatDependOnData) {
  const Array<int> indices(9);
  const Array<float> x(8);
  const std::string text = workload("gather", Tuning::Never)(8).explain(indices, indices, x, x.copy());
  EXPECT_TRUE(mentions(text, "check on x remains"));
  EXPECT_FALSE(mentions(text, "check on starts"));
}

TEST(Explain, SaysThatTheCpuRunsBothKindsOfWidenedCode) {
  const DeviceScope on_cpu(Device::cpu());
  const auto a = Array<float>::zeros({64, 64});
  EXPECT_TRUE(mentions(workload("blur", Tuning::Always)(64, 64).explain(a, a.copy()), "SIMD lanes"));
  EXPECT_TRUE(mentions(workload("blur", Tuning::Gpu)(64, 64).explain(a, a.copy()), "each GPU thread runs"));
}

}  // namespace
}  // namespace cudapy
