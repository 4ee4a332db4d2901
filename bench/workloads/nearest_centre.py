"""The assignment step of k-means: stresses short loops whose lengths are array shapes, and a running minimum."""
import math
import numpy as np
from dialect import cuda


@cuda.jit
def kernel(points, centres, labels):
    i = cuda.grid(1)
    if i < points.shape[0]:
        best = math.inf
        label = 0
        for c in range(centres.shape[0]):
            distance = 0.0
            for d in range(centres.shape[1]):
                gap = points[i, d] - centres[c, d]
                distance += gap * gap
            if distance < best:
                best = distance
                label = c
        labels[i] = label


CUDA_C = r"""
extern "C" __global__ void kernel(const float* __restrict__ points, const float* __restrict__ centres,
                                  int* __restrict__ labels, int n, int count, int axes)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) {
        float best = __int_as_float(0x7F800000);
        int label = 0;
        for (int c = 0; c < count; ++c) {
            float distance = 0.0f;
            for (int d = 0; d < axes; ++d) {
                float gap = points[i * axes + d] - centres[c * axes + d];
                distance += gap * gap;
            }
            if (distance < best) {
                best = distance;
                label = c;
            }
        }
        labels[i] = label;
    }
}
"""
SIZES = {"tiny": 1000, "cpu": 1 << 18, "gpu": 1 << 23}   # points
OUTPUTS = ["labels"]
RTOL = 0


def setup(size, rng):
    # Whole coordinates keep every distance exact, so that ties break alike everywhere.
    count, axes = 40, 4
    args = {
        "points": rng.integers(0, 256, (size, axes), dtype=np.uint8).astype(np.float32),
        "centres": rng.integers(0, 256, (count, axes), dtype=np.uint8).astype(np.float32),
        "labels": np.zeros(size, np.int32),
    }
    return args, [np.int32(size), np.int32(count), np.int32(axes)], ((size + 255) // 256,), (256,)


def reference(points, centres, labels):
    distances = [((points - centre) ** 2).sum(axis=1) for centre in centres]
    return {"labels": np.argmin(distances, axis=0).astype(np.int32)}
