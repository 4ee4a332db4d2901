"""Adjoints into which many threads add, and the shortcuts that large launches take."""

import math

import numpy as np
import pytest

import cudapy as cp
from cudapy import cuda

RNG = np.random.default_rng(0)


def pulled(launch, arrays, weights):
    """The gradients of `arrays`, for a launch that also takes an output like `weights`."""

    def program(*arrays):
        out = cp.zeros(weights.shape, weights.dtype)
        launch(*arrays, out)
        return out

    return cp.vjp(program, *arrays)[1](weights)


def scale_rows(x, gains, out):
    out[cp.idy, cp.idx] = x[cp.idy, cp.idx] * gains[1:][cp.idx] + gains[0]


@pytest.mark.parametrize("tuning", ["plain", "auto", "gpu"])
def test_a_sum_of_many_halves_does_not_stall(tuning):
    x, gains = np.ones((5000, 3), np.float16), np.ones(8, np.float16)
    launch = cp.kernel(scale_rows, tuning=tuning)(3, 5000)
    _, found = pulled(lambda x, gains, out: launch(x, gains[::-2], out), (x, gains), x)
    assert found.tolist() == [0, 5000, 0, 5000, 0, 5000, 0, 15000]


@pytest.mark.parametrize("tuning", ["always", "gpu"])
def test_a_row_that_all_rows_read(tuning):
    x, weights = RNG.normal(size=(2, 300, 70))
    gains = RNG.normal(size=71)
    of_x, of_gains = pulled(cp.kernel(scale_rows, tuning=tuning)(70, 300), (x, gains), weights)
    np.testing.assert_allclose(of_x, weights * gains[1:])
    np.testing.assert_allclose(of_gains, [weights.sum(), *(weights * x).sum(0)])


@pytest.mark.parametrize("tuning", ["always", "gpu"])
def test_a_product_of_matrices(tuning):
    @cp.kernel(tuning=tuning)
    def multiply(a, b, c):
        total = 0.0
        for k in range(len(b)):
            total += a[cp.idy, k] * b[k, cp.idx]
        c[cp.idy, cp.idx] = total

    a, b, weights = RNG.normal(size=(19, 23)), RNG.normal(size=(23, 270)), RNG.normal(size=(19, 270))
    of_a, of_b = pulled(multiply(270, 19), (a, b), weights)
    np.testing.assert_allclose(of_a, weights @ b.T)
    np.testing.assert_allclose(of_b, a.T @ weights)


def test_blocks_that_share_a_table():
    @cp.kernel(tuning="always")
    def look_up(table, out):
        mixed = cuda.shared.array(64, np.float64)
        mixed[cuda.threadIdx.x] = table[cp.idx % 5] * table[5 + cuda.threadIdx.x % 2]
        cuda.syncthreads()
        out[cp.idx] = mixed[cuda.threadIdx.x ^ 1]

    table, weights, i = RNG.normal(size=7), RNG.normal(size=6400), np.arange(6400)
    expected = np.bincount(i % 5, weights[i ^ 1] * table[5 + i % 2], 7)
    expected += np.bincount(5 + i % 2, weights[i ^ 1] * table[i % 5], 7)
    np.testing.assert_allclose(pulled(look_up[100, 64], (table,), weights)[0], expected)


def test_large_shadows_that_a_launch_fills_or_does_not():
    size = 1 << 17

    @cp.kernel
    def most(x, out):
        if cp.idx == 7:
            return
        out[cp.idx] = 3 * x[cp.idx]

    @cp.kernel
    def twice(x, out):
        out[cp.idx] = x[cp.idx]
        out[cp.idx] += x[len(x) - 1 - cp.idx] * x[cp.idx]

    def program(x):
        squares = x * x
        tripled, short, mixed = (np.zeros_like(x) for _ in range(3))
        most(size)(squares, tripled)
        most(size - 5)(-x, short)
        twice(size)(x + 1, mixed)
        return tripled + short + mixed

    x, weights = RNG.normal(size=(2, size))
    kept = weights * (np.arange(size) != 7)
    expected = 6 * x * kept - 3 * kept * (np.arange(size) < size - 5)
    expected += weights + (weights + weights[::-1]) * (x[::-1] + 1)
    pullback = cp.vjp(program, x)[1]
    for _ in range(2):
        np.testing.assert_allclose(pullback(weights)[0], expected, atol=1e-12)


def test_a_loop_with_few_inputs():
    @cp.kernel
    def settle(rates, masks, out):
        x, steps = 1.0, 0
        while steps < 3 + cp.idx:
            steps += 1
            for _ in range(2):
                x = x * rates[cp.idx] if steps % 2 else x + masks[cp.idx] * math.sqrt(rates[cp.idx])
        out[cp.idx] = x

    # The mask of 0 keeps out an infinite slope.
    masks = np.array([0.0, 1.0])
    (found,) = pulled(lambda rates, out: settle(2)(rates, masks, out), (np.array([0.0, 4.0]),), np.ones(2))
    # The second is r ** 4 + 2 * r ** 2.5 + 2 * r ** 0.5.
    assert found.tolist() == [0, 4 * 4**3 + 5 * 4**1.5 + 0.5]


def test_linspace_between_differentiated_ends():
    def program(start, stops):
        samples, step = cp.linspace(start, stops, 4, endpoint=False, retstep=True, axis=1)
        return np.sum(samples * np.arange(4)) + step[0] + cp.linspace(0, start, 3).sum()

    of_start, of_stops = cp.grad(program, (0, 1))(2.0, np.array([1.0, 5.0]))
    assert (of_start, of_stops.tolist()) == (2 * 2.5 - 0.25 + 1.5, [3.75, 3.5])


@pytest.mark.parametrize("shape", [(9, 300), (70, 5), (1, 64)])
def test_a_stencil_as_a_gpu_runs_it(shape):
    @cp.kernel(tuning="gpu")
    def smooth(u, out):
        y, x = cp.idy, cp.idx
        out[y, x] = u[y, x] + 2 * u[y, x + 1] + 3 * u[y, x + 4] + 4 * u[y + 1, x + 1] + 5 * u[y + 1, x + 2]

    rows, columns = shape
    weights, expected = RNG.normal(size=shape), np.zeros((rows + 1, columns + 4))
    for factor, (down, right) in enumerate([(0, 0), (0, 1), (0, 4), (1, 1), (1, 2)], 1):
        expected[down : down + rows, right : right + columns] += factor * weights
    (found,) = pulled(smooth(columns, rows), (np.zeros_like(expected),), weights)
    np.testing.assert_allclose(found, expected, atol=1e-12)


@pytest.mark.parametrize("block", [(64, 1), (16, 3), (8, 5)])
def test_rows_of_a_block_that_read_the_same_shared_elements(block):
    width, height = block

    @cp.kernel(tuning="gpu")
    def mix(table, out):
        pairs, scales = cuda.shared.array((5, 3, 2), np.float64), cuda.shared.array((5, 3), np.float64)
        x, y = cuda.threadIdx.x, cuda.threadIdx.y
        if x < 3:
            pairs[y, x, 0], pairs[y, x, 1], scales[y, x] = table[y, x]
        cuda.syncthreads()
        for k in range(table.shape[1]):
            out[y, x] += pairs[y, k, 0] + x * pairs[y, k, 1] + (x + k) ** 2 * scales[y, k]

    weights, x = RNG.normal(size=(height, width)), np.arange(width)
    factors = np.array([[x**0, x, (x + k) ** 2] for k in range(3)])
    (found,) = pulled(mix[1, block], (np.zeros((height, 3, 3)),), weights)
    np.testing.assert_allclose(found, np.einsum("yx,kcx->ykc", weights, factors))
