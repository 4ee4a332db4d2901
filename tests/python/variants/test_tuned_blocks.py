"""Optimisations that try each thread of a block, against NumPy."""

import numpy as np
import pytest
from support.idioms import floats

import cudapy as cp
from cudapy import cuda


def transpose(a, out):
    tile = cuda.shared.array((32, 32), a.dtype)
    x, y = cuda.threadIdx.x, cuda.threadIdx.y
    left, top = 32 * cuda.blockIdx.x, 32 * cuda.blockIdx.y
    for row in range(0, 32, 8):
        tile[row + y, x] = a[top + row + y, left + x]
    cuda.syncthreads()
    for row in range(0, 32, 8):
        out[left + row + y, top + x] = tile[x, row + y]


@pytest.mark.parametrize("dtype", [np.uint8, np.float32, np.float64, np.complex64])
def test_a_tile_that_is_read_down_its_columns(dtype):
    a = np.random.default_rng(1).integers(0, 250, (64, 96)).astype(dtype)
    out = np.zeros((96, 64), dtype)
    launch = cp.kernel(tuning="gpu")(transpose)[(3, 2), (32, 8)]
    assert "bank conflicts" in launch.explain(a, out)
    launch(a, out)
    np.testing.assert_array_equal(out, a.T)


def hadamard(x, size: cp.Const[int]):
    work = cuda.shared.array(size, cp.float32)
    t = cuda.threadIdx.x
    work[t], work[t + 64] = x[t], x[t + 63]
    for level in range(7):
        cuda.syncthreads()
        gap = 1 << level
        low = 2 * t - (t & (gap - 1))
        high = work[low + gap]
        work[low], work[low + gap] = work[low] + high, work[low] - high
    cuda.syncthreads()
    x[t] = work[2 * t]


def test_a_butterfly_loses_its_checks_only_if_every_thread_passes():
    x = np.rint(10 * floats(np.random.default_rng(2), 127))
    signs = (-1) ** np.bitwise_count(np.arange(128)[:, None] & np.arange(128)).astype(int)
    expected = (signs @ np.concatenate([x[:64], x[63:]]))[::2]
    launch = cp.kernel(tuning="gpu")(hadamard)[1, 64]
    assert "index site" not in launch.ir(x, 128)
    launch(x, 128)
    np.testing.assert_array_equal(x[:64], expected)
    with pytest.raises(IndexError, match="127"):
        launch(x, 127)
        cp.synchronize()
