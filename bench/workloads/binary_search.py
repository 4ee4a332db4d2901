"""The place of each query in a sorted table: stresses a divergent while loop whose indices come from data."""
import numpy as np
from dialect import cuda


@cuda.jit
def kernel(table, queries, places):
    i = cuda.grid(1)
    if i < queries.size:
        key = queries[i]
        low = 0
        high = table.size
        while low < high:
            middle = (low + high) // 2
            if table[middle] < key:
                low = middle + 1
            else:
                high = middle
        places[i] = low


CUDA_C = r"""
extern "C" __global__ void kernel(const int* __restrict__ table, const int* __restrict__ queries,
                                  int* __restrict__ places, int entries, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) {
        int key = queries[i];
        int low = 0, high = entries;
        while (low < high) {
            int middle = (low + high) / 2;
            if (table[middle] < key)
                low = middle + 1;
            else
                high = middle;
        }
        places[i] = low;
    }
}
"""
SIZES = {"tiny": 1000, "cpu": 1 << 20, "gpu": 1 << 25}   # queries
OUTPUTS = ["places"]
RTOL = 0


def setup(size, rng):
    entries = min(size // 3, 50_000)
    args = {
        "table": np.sort(rng.integers(0, 1 << 30, entries, dtype=np.int32)),
        "queries": rng.integers(0, 1 << 30, size, dtype=np.int32),
        "places": np.zeros(size, np.int32),
    }
    return args, [np.int32(entries), np.int32(size)], ((size + 255) // 256,), (256,)


def reference(table, queries, places):
    return {"places": np.searchsorted(table, queries).astype(np.int32)}
