"""One generation of Conway's Life on a torus: stresses byte neighbourhoods and % of values that may be negative."""
import numpy as np
from dialect import cuda


@cuda.jit
def kernel(cells, out):
    x, y = cuda.grid(2)
    height, width = cells.shape
    if y < height and x < width:
        alive = 0
        for dy in range(-1, 2):
            for dx in range(-1, 2):
                alive += cells[(y + dy) % height, (x + dx) % width]
        out[y, x] = alive == 3 or (alive == 4 and cells[y, x] == 1)


CUDA_C = r"""
extern "C" __global__ void kernel(const unsigned char* __restrict__ cells, unsigned char* __restrict__ out,
                                  int height, int width)
{
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    if (y < height && x < width) {
        int alive = 0;
        for (int dy = -1; dy <= 1; ++dy)
            for (int dx = -1; dx <= 1; ++dx)
                alive += cells[(y + dy + height) % height * width + (x + dx + width) % width];
        out[y * width + x] = alive == 3 || (alive == 4 && cells[y * width + x] == 1);
    }
}
"""
SIZES = {"tiny": 37, "cpu": 2048, "gpu": 10240}   # rows
OUTPUTS = ["out"]
RTOL = 0


def setup(size, rng):
    height, width = size, size * 5 // 4
    args = {
        "cells": rng.integers(0, 2, (height, width), dtype=np.uint8),
        "out": np.zeros((height, width), np.uint8),
    }
    grid = ((width + 31) // 32, (height + 7) // 8)
    return args, [np.int32(height), np.int32(width)], grid, (32, 8)


def reference(cells, out):
    shifts = [(dy, dx) for dy in (-1, 0, 1) for dx in (-1, 0, 1) if dy or dx]
    neighbours = sum(np.roll(cells, shift, (0, 1)) for shift in shifts)
    return {"out": ((neighbours == 3) | ((neighbours == 2) & (cells == 1))).astype(np.uint8)}
