"""Kernels that host code launches, and the library as Python calls it."""

import numpy as np
import pytest

import cudapy as cp
from cudapy import _library, cuda


@cuda.jit
def block_sums(x, sums):
    tile = cuda.shared.array(0, np.int64)
    tile[cuda.threadIdx.x] = x[cuda.grid(1)]
    cuda.syncthreads()
    if cuda.threadIdx.x == 0:
        sums[cuda.blockIdx.x] = sum(tile)


def test_host_code_launches_a_kernel_on_a_grid(jit):
    @jit
    def doubled_sums(x, width):
        sums = np.zeros(len(x) // width, np.int64)
        block_sums[len(sums), width, 0, 8 * width](2 * x, sums)
        return sums + 1

    x = np.arange(128)
    assert doubled_sums(x, 32).tolist() == (2 * x.reshape(4, 32).sum(1) + 1).tolist()
    with pytest.raises(ValueError, match="block"):
        doubled_sums(np.arange(4096), 2048)


def test_python_calls_the_library_on_device_arrays(device):
    x = np.arange(6.0).reshape(2, 3)
    total = _library.function("numpy.sum")(cp.asarray(x))
    assert isinstance(total, cp.CudaArray) and total.shape == () and float(total) == 15
    assert _library.function("_array.max")(cp.asarray(x), 1, keepdims=True).tolist() == [[2], [5]]
    assert _library.function("numpy.concatenate")([cp.asarray(x)] * 2).shape == (4, 3)
    assert _library.offers("numpy.sum") and not _library.offers("numpy.save")


def test_host_code_launches_a_count_of_threads(jit):
    @cp.kernel
    def add_position(x):
        x[cp.idy, cp.idx] += 10 * cp.idy + cp.idx

    @jit
    def twice(x):
        for _ in range(2):
            add_position(x.shape[1], x.shape[0])(x)
        return x.sum()

    assert twice(np.zeros((2, 3))) == 2 * (3 + 33)


def test_linear_algebra_and_transforms(check, jit, rng):
    def algebra(a, b):
        x = np.linalg.solve(a + 4 * np.eye(4), b)
        values, _ = np.linalg.eigh(a @ a.T)
        return (
            x[0] + x,
            np.linalg.inv(a).T,
            values,
            np.linalg.det(a),
            np.linalg.svd(a).S,
            np.linalg.lstsq(a[:, :2], b)[0],
        )

    def transforms(a):
        for _ in range(2):
            a = np.fft.irfft(np.fft.rfft(a) * np.fft.rfftfreq(6), 6)
        return a, np.fft.fftshift(np.fft.fft2(a[::-1]))

    check(algebra, rng.random((4, 4)), np.arange(4), rtol=1e-9, jit=jit)
    check(transforms, rng.random((3, 6), np.float32), rtol=1e-5, jit=jit)
    assert jit(lambda a: np.linalg.slogdet(a))(-np.eye(3)).sign == -1
    with pytest.raises(np.linalg.LinAlgError):
        jit(lambda a: np.linalg.inv(a))(np.zeros((2, 2)))


@pytest.mark.parametrize(
    ("left", "right"), [((130, 120), (120, 140)), ((2, 1, 3, 4), (5, 4, 2)), ((4,), (2, 4, 3))]
)
def test_large_and_stacked_products(check, jit, rng, left, right):
    check(
        lambda a, b: np.tanh(a @ b / 64),
        rng.random(left, np.float32),
        rng.random(right, np.float32),
        rtol=1e-5,
        jit=jit,
    )


def test_a_long_loop_of_launches_keeps_its_order(check, rng):
    def churn(x, log):
        for i in range(len(log)):
            x = (np.roll(x, 1) * 3 + i) % 1009
            log[i] = x.sum()
            if i % 97 == 0 and x.max() > 0:
                x[i] = 5
        return x

    check(churn, rng.integers(0, 9, 3000), np.zeros(300, np.int64))
