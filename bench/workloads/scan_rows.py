"""Running sums along each row, one block a row: stresses a shared-memory scan with a carry between chunks."""
import numpy as np
from dialect import cuda, int32

BLOCK = 256


@cuda.jit
def kernel(src, dst):
    sums = cuda.shared.array(BLOCK, int32)
    row = cuda.blockIdx.x
    t = cuda.threadIdx.x
    cols = src.shape[1]

    carry = 0
    for start in range(0, cols, BLOCK):
        col = start + t
        sums[t] = src[row, col] if col < cols else 0
        cuda.syncthreads()
        gap = 1
        while gap < BLOCK:
            left = sums[t - gap] if t >= gap else 0
            cuda.syncthreads()
            sums[t] += left
            cuda.syncthreads()
            gap *= 2
        if col < cols:
            dst[row, col] = carry + sums[t]
        carry += sums[BLOCK - 1]
        cuda.syncthreads()


CUDA_C = r"""
#define BLOCK 256

extern "C" __global__ void kernel(const int* __restrict__ src, int* __restrict__ dst, int cols)
{
    __shared__ int sums[BLOCK];
    int row = blockIdx.x;
    int t = threadIdx.x;

    int carry = 0;
    for (int start = 0; start < cols; start += BLOCK) {
        int col = start + t;
        sums[t] = col < cols ? src[row * cols + col] : 0;
        __syncthreads();
        for (int gap = 1; gap < BLOCK; gap *= 2) {
            int left = t >= gap ? sums[t - gap] : 0;
            __syncthreads();
            sums[t] += left;
            __syncthreads();
        }
        if (col < cols)
            dst[row * cols + col] = carry + sums[t];
        carry += sums[BLOCK - 1];
        __syncthreads();
    }
}
"""
SIZES = {"tiny": 3, "cpu": 4096, "gpu": 65536}   # rows of 1000 columns
OUTPUTS = ["dst"]
RTOL = 0


def setup(size, rng):
    cols = 1000
    args = {
        "src": rng.integers(-100, 100, (size, cols), dtype=np.int32),
        "dst": np.zeros((size, cols), np.int32),
    }
    return args, [np.int32(cols)], (size,), (BLOCK,)


def reference(src, dst):
    return {"dst": np.cumsum(src, axis=1, dtype=np.int32)}
