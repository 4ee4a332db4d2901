"""One 7-point step of the heat equation inside a box: stresses addressing on three axes."""
import numpy as np
from dialect import cuda


@cuda.jit
def kernel(u, rate, out):
    x, y, z = cuda.grid(3)
    nz, ny, nx = u.shape
    if 0 < z < nz - 1 and 0 < y < ny - 1 and 0 < x < nx - 1:
        centre = u[z, y, x]
        around = u[z - 1, y, x] + u[z + 1, y, x] + u[z, y - 1, x] + u[z, y + 1, x] + u[z, y, x - 1] + u[z, y, x + 1]
        out[z, y, x] = centre + rate * (around - 6.0 * centre)


CUDA_C = r"""
extern "C" __global__ void kernel(const float* __restrict__ u, float rate, float* __restrict__ out,
                                  int nz, int ny, int nx)
{
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    int z = blockIdx.z * blockDim.z + threadIdx.z;
    if (0 < z && z < nz - 1 && 0 < y && y < ny - 1 && 0 < x && x < nx - 1) {
        int p = (z * ny + y) * nx + x;
        float centre = u[p];
        float around = u[p - ny * nx] + u[p + ny * nx] + u[p - nx] + u[p + nx] + u[p - 1] + u[p + 1];
        out[p] = centre + rate * (around - 6.0f * centre);
    }
}
"""
SIZES = {"tiny": 11, "cpu": 224, "gpu": 448}   # planes
OUTPUTS = ["out"]
RTOL = 1e-6


def setup(size, rng):
    nz, ny, nx = size, size + 6, size * 8 // 7
    args = {
        "u": rng.random((nz, ny, nx), dtype=np.float32),
        "rate": np.float32(0.1),
        "out": np.zeros((nz, ny, nx), np.float32),
    }
    grid = ((nx + 31) // 32, (ny + 3) // 4, (nz + 1) // 2)
    return args, [np.int32(nz), np.int32(ny), np.int32(nx)], grid, (32, 4, 2)


def reference(u, rate, out):
    v = u.astype(np.float64)
    around = sum(np.roll(v, shift, axis) for axis in range(3) for shift in (-1, 1))
    inside = (slice(1, -1),) * 3
    result = out.astype(np.float64)
    result[inside] = (v + float(rate) * (around - 6.0 * v))[inside]
    return {"out": result}
