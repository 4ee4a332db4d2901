"""Which extents are compiled in, and what is refused."""

import warnings

import numpy as np
import pytest
from support.row_functions import in_kernel, random_rows

import cudapy as cp


def test_one_kernel_takes_rows_of_any_length():
    @cp.kernel
    def normalise(x, out):
        out[cp.idx] = x[cp.idx] / np.linalg.norm(x[cp.idx])

    for length in (3, 2, 3, 40, 1, 2000, 3):
        x = random_rows(4, length)
        for place in (np.asarray, cp.asarray):
            out = place(np.zeros_like(x))
            normalise(4)(place(x), out)
            np.testing.assert_allclose(np.asarray(out), x / np.linalg.norm(x, axis=1, keepdims=True))


@pytest.mark.once
def test_only_code_on_whole_rows_depends_on_their_length():
    @cp.kernel
    def by_element(x):
        x[cp.idx, 0] += x[cp.idx, 1]

    @cp.kernel
    def by_row(x):
        x[cp.idx] *= 2

    assert by_element.ir(np.ones((5, 3))) == by_element.ir(np.ones((5, 4)))
    assert by_row.ir(np.ones((5, 3))) == by_row.ir(np.ones((9, 3))) != by_row.ir(np.ones((5, 4)))
    assert by_row.ir(np.ones((5, 300))) == by_row.ir(np.ones((5, 400)))


@pytest.mark.once
def test_small_arrays_use_no_local_memory():
    @cp.kernel
    def implicit_steps(matrices, states):
        y = states[cp.idx]
        for _ in range(10):
            y = np.linalg.solve(np.eye(3) - 0.1 * matrices[cp.idx], y)
            y[np.argmin(y)] = 0
        states[cp.idx] = y

    assert ".local" not in implicit_steps.ptx(np.ones((100, 3, 3)), np.ones((100, 3)))


def test_a_signature_waits_for_the_shapes():
    @cp.kernel("void(f8[:, :], f8[:])")
    def determinant(m, out):
        out[0] = np.linalg.det(m)

    out = np.zeros(1)
    determinant(1)(2 * np.eye(3), out)
    assert out[0] == 8


@pytest.mark.parametrize("centres", [4, 100])
def test_k_means_stays_parallel(centres):
    @cp.jit
    def assign(points, centres):
        labels, sums, inertia = np.empty(len(points), np.int64), np.zeros_like(centres), 0.0
        for i in cp.prange(len(points)):
            distances = ((centres - points[i]) ** 2).sum(axis=1)
            labels[i] = np.argmin(distances)
            inertia += distances[labels[i]]
            sums[labels[i]] += points[i]
        return labels, sums, inertia

    points = random_rows(300, 3)
    with warnings.catch_warnings():
        warnings.simplefilter("error", cp.CudaPyWarning)
        labels, sums, inertia = assign(points, points[:centres].copy())
    distances = ((points[:, None] - points[:centres]) ** 2).sum(2)
    assert labels.tolist() == distances.argmin(1).tolist()
    np.testing.assert_allclose(sums, [points[labels == k].sum(0) for k in range(centres)])
    assert inertia == pytest.approx(distances.min(1).sum())


def truncating_update(a):
    v = np.array([1, 2, 3])
    v += a
    return v


def growing(a):
    v = a * 1
    for _ in range(int(a[0])):
        v = np.append(v, 1)
    return v


@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (lambda a: np.zeros(int(a[0])), cp.CompileError, "size is not known at compile time.*Const"),
        (lambda a: np.array([(1, 2), (3,)]), cp.CompileError, "different shapes"),
        (lambda a: a.sum(axis=1), cp.CompileError, "axis 1 is out of bounds"),
        (lambda a: a if a > 0 else -a, cp.CompileError, r"no truth value.*\.any\(\)"),
        (truncating_update, cp.CompileError, "cannot cast the result from float64 to int64"),
        (growing, cp.CompileError, "size is not known at compile time"),
        (lambda a: a + np.ones(2), ValueError, r"broadcast together with shapes \(3,\) \(2,\)"),
        (lambda a: a[:2] * 2, ValueError, r"from shape \(2,\) into shape \(3,\)"),
        (lambda a: a @ np.ones(2), ValueError, "not aligned"),
        (lambda a: (a * 2)[int(a[0]) + 9], IndexError, "out of bounds"),
        (lambda a: a[:0].max(), ValueError, "no elements"),
    ],
)
def test_mistakes(function, error, message):
    with pytest.raises(error, match=message):
        in_kernel(function, np.zeros((1, 3)), np.ones((1, 3)))
