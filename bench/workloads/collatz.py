"""Steps of the 3n + 1 sequence down to 1: stresses a divergent loop on integers that need all 64 bits."""
import numpy as np
from dialect import cuda


@cuda.jit
def kernel(steps):
    i = cuda.grid(1)
    if i < steps.size:
        n = i + 1
        count = 0
        while n != 1:
            n = n // 2 if n % 2 == 0 else 3 * n + 1
            count += 1
        steps[i] = count


CUDA_C = r"""
extern "C" __global__ void kernel(int* __restrict__ steps, int size)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < size) {
        long n = i + 1;
        int count = 0;
        while (n != 1) {
            n = n % 2 == 0 ? n / 2 : 3 * n + 1;
            ++count;
        }
        steps[i] = count;
    }
}
"""
SIZES = {"tiny": 1000, "cpu": 1 << 17, "gpu": 1 << 22}
OUTPUTS = ["steps"]
RTOL = 0


def setup(size, rng):
    return {"steps": np.zeros(size, np.int32)}, [np.int32(size)], ((size + 255) // 256,), (256,)


def reference(steps):
    counts = np.zeros(len(steps), np.int32)
    live = np.arange(1, len(steps))
    n = live + 1
    while live.size:
        n = np.where(n & 1, 3 * n + 1, n >> 1)
        counts[live] += 1
        live, n = live[n != 1], n[n != 1]
    return {"steps": counts}
