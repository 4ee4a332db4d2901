"""Products and reductions of rows, which the kernel that stores an expression takes in."""

import numpy as np
import pytest

import cudapy as cp


@pytest.fixture
def whole(rng):
    """Small whole numbers, whose products are exact in any order."""
    return lambda *shape, dtype=np.float32: rng.integers(-2, 3, shape).astype(dtype)


def layer(x, w, bias):
    return np.maximum(x @ w / 4 + bias, 0)


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.int32, np.float64])
def test_a_product_with_work_after_it(check, jit, whole, dtype):
    compiled = jit(layer)
    for rows, depth, columns in (
        (130, 37, 261),
        (9, 70, 33),
        (3, 5, 2),
        (20, 1100, 17),
        (20, 0, 30),
        (0, 4, 30),
    ):
        x, w = whole(rows, depth, dtype=dtype), whole(depth, columns, dtype=dtype)
        check(compiled, x, w, whole(columns, dtype=dtype))


def test_a_product_that_is_broadcast_only_at_run_time(check, jit, whole):
    check(layer, whole(1, 40), whole(40, 300), whole(20, 300), jit=jit)


def test_stacks_and_transposed_operands(check, jit, whole):
    def scores(q, k):
        return np.where(np.tri(q.shape[-2], k.shape[-2]) > 0, q @ k.mT * 2, -1)

    check(scores, whole(2, 1, 20, 9), whole(3, 17, 9), jit=jit)


@pytest.mark.parametrize(("dtype", "rows", "columns"), [(np.float32, 40, 1539), (np.float16, 530, 515)])
def test_large_operands_that_lie_awkwardly(jit, whole, dtype, rows, columns):
    x, w = whole(21, rows, dtype=dtype), whole(21, columns, dtype=dtype)
    product = jit(lambda x, w: x.T[1:] @ w[:, 1:] - 1)(cp.asarray(x), cp.asarray(w))
    np.testing.assert_array_equal(product.numpy(), x.T[1:] @ w[:, 1:] - 1, strict=True)


def test_a_product_may_overwrite_its_operands(check, jit, whole):
    def update(x, w):
        x += x @ w
        x[1:] = x[:-1] - x[1:] @ w

    check(update, whole(200, 70), whole(70, 70), jit=jit)


def test_a_product_sees_its_operands_as_they_were(check, jit, whole):
    def late(x, w):
        y = x @ w
        x[:] = 0
        return y + 1

    check(late, whole(20, 20), whole(20, 20), jit=jit)


def test_products_that_are_shared_or_meet(check, jit, whole):
    def cell(x, w, u):
        h = x @ w
        return h * 2, h + x @ u - (x @ w).max(1, keepdims=True), (x @ u).sum()

    check(cell, whole(20, 9), whole(9, 20), whole(9, 20), jit=jit)


def test_the_work_after_a_product_rounds_as_the_operators_do(rng):
    def squash(x, w):
        return np.tanh(x @ w / 64)

    x, w = (cp.asarray(rng.standard_normal(shape, np.float32)) for shape in ((70, 90), (90, 50)))
    np.testing.assert_array_equal(cp.jit(squash)(x, w).numpy(), squash(x, w).numpy())


def softmax(x):
    e = np.exp(x - x.max(axis=-1, keepdims=True))
    return e / e.sum(axis=-1, keepdims=True)


def normalised(x, gain):
    return (x - x.mean(axis=1, keepdims=True)) / np.sqrt(x.var(axis=1, keepdims=True) + 1e-5) * gain


@pytest.mark.parametrize("shape", [(5, 67), (3, 2100), (4, 3), (1, 9000), (0, 70)])
def test_reductions_of_rows(check, jit, rng, shape):
    x = rng.standard_normal(shape, np.float32)
    for given in (x, np.asfortranarray(x)):
        check(softmax, given, rtol=1e-5, jit=jit)
        check(normalised, given, rng.random(shape[1], np.float32), rtol=1e-4, jit=jit)


@pytest.mark.cpu_only
def test_the_warps_of_a_row_do_not_race_between_its_reductions(check, jit, rng):
    with cp.sanitize():
        check(normalised, rng.standard_normal((3, 2100)), rng.random(2100), rtol=1e-9, jit=jit)


def test_reduced_rows_in_place_and_in_stacks(check, jit, whole):
    def centre(x):
        x -= x.max(-1, keepdims=True)
        x[:, 1:] = x[:, :-1] - x[:, :-1].min(-1, keepdims=True)
        return x.argmin(-1, keepdims=True) * 2, x.sum(2, keepdims=True)

    check(centre, whole(2, 5, 100), jit=jit)


def test_reduced_rows_that_overlap_their_target(check, jit, whole):
    def smooth(v):
        windows = np.lib.stride_tricks.sliding_window_view(v[::-1], 64)
        v[::-1][: len(windows), None] = windows.sum(1, keepdims=True) - 1

    check(smooth, whole(400), jit=jit)


def test_reduced_rows_keep_fortrans_order(jit, rng):
    assert jit(softmax)(np.asfortranarray(rng.random((70, 80)))).flags.f_contiguous
