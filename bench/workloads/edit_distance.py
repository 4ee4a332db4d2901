"""Levenshtein distance of word pairs, one thread a pair: stresses integer dynamic programming in a local array."""
import numpy as np
from dialect import cuda, int32

LENGTH = 24
ROW = LENGTH + 1


@cuda.jit
def kernel(first, second, distance):
    # Words are columns, so that neighbouring threads read neighbouring letters.
    pair = cuda.grid(1)
    if pair >= distance.size:
        return
    row = cuda.local.array(ROW, int32)
    for j in range(ROW):
        row[j] = j
    for i in range(first.shape[0]):
        letter = first[i, pair]
        diagonal = row[0]
        row[0] = i + 1
        for j in range(LENGTH):
            replace = diagonal + (1 if letter != second[j, pair] else 0)
            diagonal = row[j + 1]
            row[j + 1] = min(replace, min(diagonal, row[j]) + 1)
    distance[pair] = row[LENGTH]


CUDA_C = r"""
#define LENGTH 24

extern "C" __global__ void kernel(const unsigned char* __restrict__ first, const unsigned char* __restrict__ second,
                                  int* __restrict__ distance, int letters, int n)
{
    int pair = blockIdx.x * blockDim.x + threadIdx.x;
    if (pair >= n)
        return;
    int row[LENGTH + 1];
    for (int j = 0; j <= LENGTH; ++j)
        row[j] = j;
    for (int i = 0; i < letters; ++i) {
        int letter = first[i * n + pair];
        int diagonal = row[0];
        row[0] = i + 1;
        for (int j = 0; j < LENGTH; ++j) {
            int replace = diagonal + (letter != second[j * n + pair] ? 1 : 0);
            diagonal = row[j + 1];
            row[j + 1] = min(replace, min(diagonal, row[j]) + 1);
        }
    }
    distance[pair] = row[LENGTH];
}
"""
SIZES = {"tiny": 300, "cpu": 1 << 16, "gpu": 1 << 22}   # pairs
OUTPUTS = ["distance"]
RTOL = 0


def setup(size, rng):
    letters = 20
    args = {
        "first": rng.integers(0, 4, (letters, size), dtype=np.uint8),
        "second": rng.integers(0, 4, (LENGTH, size), dtype=np.uint8),
        "distance": np.zeros(size, np.int32),
    }
    return args, [np.int32(letters), np.int32(size)], ((size + 127) // 128,), (128,)


def reference(first, second, distance):
    above = np.repeat(np.arange(ROW, dtype=np.int32)[:, None], len(distance), axis=1)
    for letter in first:
        row = above + 1
        row[1:] = np.minimum(row[1:], above[:-1] + (letter != second))
        for j in range(LENGTH):
            row[j + 1] = np.minimum(row[j + 1], row[j] + 1)
        above = row
    return {"distance": above[LENGTH]}
