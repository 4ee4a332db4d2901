"""Products, and their copies. With `tuning="gpu"`, the CPU emulates the copies and tensor cores of sm_90.

`CUDAPY_SWEEP=400` tries that many random kernels.
"""

import os
import random

import numpy as np
import pytest
from ml_dtypes import bfloat16
from support import import_file
from support.tiles import blocks, check

import cudapy as cp
from cudapy import Const, cuda, float32

tile = cp.block.tile

LAYOUTS = ("rows", "columns", "shifted", "odd", "spaced", "reversed")


def matrix(rng, shape, dtype, layout="rows"):
    """Small integers, with NaNs all around them. Only "rows" and "columns" have lines that are aligned."""
    if layout == "columns":
        return matrix(rng, shape[::-1], dtype).T
    step, first = {"shifted": (1, 3), "spaced": (2, 0), "reversed": (-1, 0)}.get(layout, (1, 0))
    pitch = (2 * shape[1] + 16) // 8 * 8 + (layout == "odd")
    view = np.full((shape[0] + 2, pitch), np.nan, dtype)[1:-1, first:][:, ::step][:, : shape[1]]
    view[...] = rng.integers(-2, 3, shape)
    return view


BODIES = {
    "sum": """
    acc = 0.0
    for k in range(0, a.shape[1], K):
        acc += tile(a[i:, k:], (M, K)) @ tile(b[k:, j:], (K, N))
""",
    "turned, backwards": """
    acc = tile(out[i:, j:], (M, N)).astype(np.result_type(float32, a.dtype))
    for k in range((a.shape[1] - 1) // K * K, -1, -K):
        acc = tile(a.T[k:, i:], (K, M)).T @ tile(b.T[j:, k:], (N, K)).T + acc
""",
    "computed factors": """
    acc, k = 1.0, 0
    while k < a.shape[1]:
        x, y = tile(a[i:, k:], (M, K)), tile(b[k:, j:], (K, N))
        acc += (x + 1) @ (y.T - 1).T + x @ y + y.sum(0)
        k += K
""",
    "chain": """
    acc, own = 0.0, tile(a[i:], (M, K))
    for k in range(0, b.shape[1], N):
        s = own @ tile(b[: own.shape[1], k:], (K, N))
        weights = np.where(s == s.max(1, keepdims=True), 1, np.sign(s)).astype(a.dtype)
        acc += weights @ tile(square[k:, j:], (N, N))
""",
    "two sums": """
    acc, other = 0.0, 0.0
    for k in range(0, a.shape[1], K):
        x = tile(a[i:, k:], (M, K))
        acc += x @ tile(b[k:, j:], (K, N))
        other += x @ tile(b[k:, ::-1][:, j:], (K, N))
    acc -= 2 * other
""",
    "two loops": """
    acc = 0.0
    for _ in range(2):
        for k in range(0, a.shape[1], K):
            acc += tile(a[i:, k:], (M, K)) @ tile(b[k:, j:], (K, N))
        for k in range(0, a.shape[1], K):
            if k > 0:
                acc -= tile(a[i:, k:], (M, K)) @ tile(b[k:, j:], (K, N))
""",
}
SOURCE = """\
import numpy as np

import cudapy as cp
from cudapy import float32

tile = cp.block.tile
M, N, K = {capacities}


def kernel(a, b, square, out):
    i, j = cp.blockIdx.x * M, cp.blockIdx.y * N
{body}
    out[i : i + M, j : j + N] = acc
"""
MODES = ({"tuning": "gpu"}, {}, {"tuning": "gpu"}, {"sanitize": True}, {"tuning": "gpu"})


@pytest.mark.parametrize("seed", range(int(os.environ.get("CUDAPY_SWEEP", "18"))))
def test_random_products(seed, tmp_path):
    rng, data = random.Random(seed), np.random.default_rng(seed)
    block = rng.choice([32, 128, 128, 256, (16, 8)])
    m = rng.choice([8, 16, 24, 48] if block == 32 else [20, 40, 64, 64, 64, 100, 128, 128])
    n, k = rng.choice([8, 16, 20, 32, 48, 64]), rng.choice([8, 16, 24, 32, 64, 80])
    path = tmp_path / f"products_{seed}.py"
    path.write_text(SOURCE.format(capacities=(m, n, k), body=list(BODIES.values())[seed % len(BODIES)]))
    rows, columns, inner = rng.randint(1, 2 * m), rng.randint(1, 3 * n), rng.randint(1, 6 * k)
    dtype = rng.choice([np.float16, bfloat16, np.float16, bfloat16, np.float32, np.float64])
    layouts = rng.choices(LAYOUTS, (6, 4, 1, 1, 1, 1), k=4)
    shapes = (rows, inner), (inner, columns), (columns, columns), (rows, columns)
    dtypes = dtype, dtype, dtype, rng.choice([dtype, np.float32])
    arrays = map(matrix, [data] * 4, shapes, dtypes, layouts)
    grid = blocks(rows, m), blocks(columns, n)
    check(import_file(path).kernel, grid, block, *arrays, **MODES[seed % len(MODES)])


def product(a, b, out, M: Const[int], N: Const[int], K: Const[int]):
    acc = 0.0
    for k in range(0, a.shape[1], K):
        acc += tile(a[:, k:], (M, K)) @ tile(b[k:], (K, N))
    out[:] = acc


@pytest.mark.parametrize("layouts", [("rows", "rows"), ("columns", "columns")], ids=str)
@pytest.mark.parametrize("side", [16, 32, 64])
def test_each_swizzle_either_way_round(side, layouts):
    rng = np.random.default_rng(side)
    a, b = (
        matrix(rng, (64, 7 * side + 3), bfloat16, layouts[0]),
        matrix(rng, (7 * side + 3, side), bfloat16, layouts[1]),
    )
    check(product, 1, 128, a, b, np.zeros((64, side), np.float32), 64, side, side, tuning="gpu")


@pytest.mark.parametrize("layout", LAYOUTS)
def test_wide_floats_are_copied_ahead_whatever_their_strides(layout):
    rng, dtype = np.random.default_rng(0), np.float64 if layout in LAYOUTS[1::2] else np.float32
    args = (
        matrix(rng, (32, 75), dtype, layout),
        matrix(rng, (75, 40), dtype, layout),
        np.zeros((32, 40), dtype),
    )
    check(product, 1, 64, *args, 32, 40, 16, tuning="gpu")
    assert "copied ahead of their use" in cp.kernel(product)[1, 64].explain(*args, 32, 40, 16, arch="sm_80")


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", [bfloat16, np.float32])
@pytest.mark.parametrize(
    ("block", "capacities"), [(256, (128, 256, 64)), (256, (256, 128, 32)), (128, (64, 64, 32))], ids=str
)
def test_the_last_step_of_a_long_loop_has_ended_before_its_sums_are_rounded(block, capacities, dtype):
    """The length is too great to be compiled in, so for all that the assembler knows, the loop never runs."""
    rng, (m, n, _) = np.random.default_rng(0), capacities
    a, b = matrix(rng, (m, 1024), dtype), matrix(rng, (1024, n), dtype)
    check(product, 1, block, a, b, np.zeros((m, n), bfloat16), *capacities)


def test_the_bits_do_not_depend_on_tuning_or_strides():
    a, b = np.random.default_rng(0).normal(size=(2, 64, 200)).astype(np.float16)
    results = []
    for tuning, left in ("plain", a), ("always", a), ("always", np.asfortranarray(a)):
        results.append(np.zeros((64, 64), np.float32))
        cp.kernel(product, tuning=tuning)[1, 128](left, b.T, results[-1], 64, 64, 32)
    np.testing.assert_allclose(results[0], a.astype(float) @ b.T.astype(float), atol=1e-3)
    np.testing.assert_array_equal(results[1:], results[:-1])


def gathered(stack, chosen, weights, out):
    acc = 0.0
    for n in range(len(chosen)):
        acc += tile(stack[chosen[n]], (64, 16)) @ tile(weights[n], (16, 16))
    out[:] = acc


def _gathering(chosen):
    rng = np.random.default_rng(0)
    stack, weights = rng.integers(-2, 3, (5, 64, 16)), rng.integers(-2, 3, (len(chosen), 16, 16))
    return (
        stack.astype(np.float16),
        np.array(chosen),
        weights.astype(np.float16),
        np.zeros((64, 16), np.float32),
    )


def test_tiles_that_a_table_chooses_are_copied_ahead():
    args = _gathering([3, -1, 0, 0, 2, -5, 1])
    check(gathered, 1, 128, *args, tuning="gpu")
    assert "copied ahead of their use" in cp.kernel(gathered)[1, 128].explain(*args, arch="sm_80")


@pytest.mark.parametrize("place", [0, 1, 5])
def test_nothing_is_copied_ahead_from_an_index_that_will_fail(place):
    chosen = [0] * 7
    chosen[place] = 2**40
    with pytest.raises(IndexError, match=str(2**40)):
        cp.kernel(gathered, tuning="gpu")[1, 128](*_gathering(chosen))


def test_shapes_that_stop_fitting_in_a_late_iteration():
    a, b = np.ones((64, 100), np.float16), np.ones((90, 16), np.float16)
    with pytest.raises(ValueError, match=r"not aligned: \(64, 16\) and \(10, 16\)"):
        cp.kernel(product, tuning="gpu")[1, 128](a, b, np.zeros((64, 16), np.float32), 64, 16, 16)


def recurrence(states, step):
    for n in range(len(states) - 1):
        states[n + 1] = np.sign(tile(states[n], (64, 16)) @ tile(step, (16, 16)))


def test_what_a_loop_writes_is_not_copied_ahead():
    rng = np.random.default_rng(0)
    states, step = rng.integers(-2, 3, (6, 64, 16)), rng.integers(-2, 3, (16, 16))
    check(recurrence, 1, 128, states.astype(np.float16), step.astype(np.float16), tuning="gpu")


def through_shared(a, b, out):
    held = cuda.shared.array((32, 32), np.float16)
    held[:] = tile(a, (32, 32)) * 2
    out[:] = tile(held[1:, 1:], (32, 32)) @ tile(b, (32, 32))


@pytest.mark.parametrize("options", [{"tuning": "gpu"}, {"sanitize": True}], ids=str)
def test_a_factor_from_a_shared_array(options):
    rng = np.random.default_rng(0)
    a, b = matrix(rng, (32, 32), np.float16), matrix(rng, (31, 20), np.float16)
    check(through_shared, 1, 64, a, b, np.zeros((31, 20), np.float32), **options)


def test_a_thread_that_fails_takes_its_block_with_it():
    @cp.kernel(tuning="gpu")
    def kernel(a, places, out):
        x = tile(a, (64, 64))
        own = a[places[cp.threadIdx.x], 0]
        out[:64] = x @ x
        out[64, cp.threadIdx.x % 64] = own

    places = np.zeros(128, np.int64)
    places[37] = 64
    with pytest.raises(IndexError, match="64"):
        kernel[1, 128](np.ones((64, 64), np.float16), places, np.zeros((65, 64), np.float32))


def test_derivatives():
    @cp.kernel
    def kernel(x, w, y):
        acc = 0.0
        for k in range(0, x.shape[1], 16):
            acc += tile(x[:, k:], (16, 16)) @ tile(w[k:], (16, 16))
        y[:] = acc.astype(x.dtype) @ tile(w[: w.shape[1]], (16, 16))

    def total(x, w):
        y = cp.zeros((len(x), w.shape[1]), float32)
        kernel[1, 32](x, w, y)
        return y.sum()

    rng = np.random.default_rng(0)
    x, w = rng.integers(-1, 2, (13, 20)).astype(np.float16), rng.integers(-1, 2, (20, 11)).astype(np.float16)
    inner = np.ones((13, 11)) @ w[:11].T
    by_w = x.T @ inner
    by_w[:11] += (x @ w).T @ np.ones((13, 11))
    found = cp.grad(total, (0, 1))(cp.asarray(x), cp.asarray(w))
    np.testing.assert_array_equal(found[0].numpy(), inner @ w.T)
    np.testing.assert_array_equal(found[1].numpy(), by_w)
    _, slope = cp.jvp(total, (cp.asarray(x), cp.asarray(w)), (cp.zeros_like(x), cp.ones_like(w)))
    assert float(slope) == by_w.sum()
