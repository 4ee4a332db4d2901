"""Sorts each row of 512 keys in one block: stresses barriers in nested loops and computed shared indices."""
import numpy as np
from dialect import cuda, int32

KEYS = 512
BLOCK = KEYS // 2


@cuda.jit
def kernel(src, dst):
    keys = cuda.shared.array(KEYS, int32)
    row = cuda.blockIdx.x
    t = cuda.threadIdx.x
    keys[t] = src[row, t]
    keys[t + BLOCK] = src[row, t + BLOCK]
    cuda.syncthreads()

    run = 2
    while run <= KEYS:
        gap = run >> 1
        while gap > 0:
            low = 2 * t - (t & (gap - 1))
            a = keys[low]
            b = keys[low + gap]
            if (a > b) == ((low & run) == 0):
                keys[low] = b
                keys[low + gap] = a
            cuda.syncthreads()
            gap >>= 1
        run <<= 1

    dst[row, t] = keys[t]
    dst[row, t + BLOCK] = keys[t + BLOCK]


CUDA_C = r"""
#define KEYS 512
#define BLOCK 256

extern "C" __global__ void kernel(const int* __restrict__ src, int* __restrict__ dst)
{
    __shared__ int keys[KEYS];
    int first = blockIdx.x * KEYS;
    int t = threadIdx.x;
    keys[t] = src[first + t];
    keys[t + BLOCK] = src[first + t + BLOCK];
    __syncthreads();

    for (int run = 2; run <= KEYS; run <<= 1) {
        for (int gap = run >> 1; gap > 0; gap >>= 1) {
            int low = 2 * t - (t & (gap - 1));
            int a = keys[low], b = keys[low + gap];
            if ((a > b) == ((low & run) == 0)) {
                keys[low] = b;
                keys[low + gap] = a;
            }
            __syncthreads();
        }
    }

    dst[first + t] = keys[t];
    dst[first + t + BLOCK] = keys[t + BLOCK];
}
"""
SIZES = {"tiny": 3, "cpu": 2048, "gpu": 65536}   # rows
OUTPUTS = ["dst"]
RTOL = 0


def setup(size, rng):
    args = {
        "src": rng.integers(-(1 << 31), 1 << 31, (size, KEYS), dtype=np.int32),
        "dst": np.zeros((size, KEYS), np.int32),
    }
    return args, [], (size,), (BLOCK,)


def reference(src, dst):
    return {"dst": np.sort(src, axis=1)}
