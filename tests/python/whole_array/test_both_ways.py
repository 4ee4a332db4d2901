"""Every function of the array library gives NumPy's result, and the same bits on device arrays as in a jit function."""

import os
import re
from pathlib import Path

import numpy as np
import pytest
from support import ROOT
from support.library_cases import CASES, assigned
from support.samples import scattered, values

import cudapy as cp

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def leaves(result):
    results = result if isinstance(result, tuple) else (result,)
    return [np.asarray(each) for each in results]


def check(function, hosts, rng, **options):
    expected = leaves(function(*hosts))
    arrays = [scattered(rng, host) for host in hosts]
    eager, compiled = leaves(function(*arrays)), leaves(cp.jit(function, **options)(*arrays))
    for first, second, wanted in zip(eager, compiled, expected, strict=True):
        if wanted.dtype.kind in "fc":
            scale = np.abs(wanted[np.isfinite(wanted)]).max(initial=1)
            np.testing.assert_allclose(
                second, wanted, 0, 500 * np.finfo(wanted.dtype).eps * scale, strict=True
            )
        else:
            np.testing.assert_array_equal(second, wanted, strict=True)
        if options or (wanted.dtype.kind in "fc" and cp.current_device().is_gpu):
            # Other kernels, or a GPU's scans and atomics, group a sum in another way.
            np.testing.assert_allclose(first, second, 1e-4, 1e-4, strict=True)
        else:
            np.testing.assert_array_equal(first, second, strict=True)


@pytest.mark.parametrize("name", CASES)
def test_both_ways_give_numpys_result(name):
    dtypes, function = CASES[name]
    rng = np.random.default_rng([*name.encode(), int(os.environ.get("CUDAPY_TEST_SEED", 0))])
    dtype, length = rng.choice(dtypes), rng.choice([11, 40, 300])
    shapes = rng.permutation([3, 4, length]), rng.permutation([5, length]), length
    check(function, [*(values(rng, shape, dtype) for shape in shapes), rng.integers(0, 3, length)], rng)


LARGE = {
    "reductions": lambda a: (a.sum(), a.sum(0), a.max(2), a.argmin(1), a[:, 1:, ::2].argmax()),
    "scans": lambda a: (
        a.cumsum(),
        a[:, :2].cumsum(2),
        a[:, :, 0].cumsum(1),
        a[0, :, :3].cumsum(0),
        a.cumsum(1),
    ),
    "joins": lambda a: (np.concatenate((a[:, :1], a * 2, a[:, :0]), 1), np.stack((a + 1, a[::-1]), -1)),
    "statistics": lambda a: (np.histogram(a, 7, (-40, 44))[0], np.where(a > 48, np.nan, a).argmax(2)),
    "sorts": lambda a: (np.sort(a[0, :9], None), np.argsort(a[0, :3], kind="stable")),
    "selections": lambda a: (a[a > 20], np.bincount(np.ravel(a) + 50), assigned(a[0, 0], a[1, 0], a[2, 0])),
}


@pytest.mark.parametrize("name", LARGE)
def test_sizes_that_reach_every_kernel(name, algorithm):
    rng = np.random.default_rng(1)
    options = {"tuning": "gpu"} if algorithm == "warps" else {}
    check(LARGE[name], [rng.integers(-50, 50, (3, 70, 1031)).astype(np.int16)], rng, **options)


@pytest.mark.parametrize("axis", [None, 0, 1])
def test_the_variance_of_numbers_far_from_zero(axis, algorithm):
    x = (np.random.default_rng(4).integers(0, 3, (70, 1031)) + 2**23).astype(np.float32)
    x[0, 0] = 0
    compiled = cp.jit(lambda a: a.var(axis, ddof=1), tuning="gpu" if algorithm == "warps" else None)
    np.testing.assert_allclose(compiled(x), x.astype(float).var(axis, ddof=1), 2e-7)
    assert not np.any(compiled(np.full_like(x, 0.1)))


@pytest.mark.parametrize(
    "function",
    [
        lambda e: (e.sum(0), e.cumsum(), np.sort(e), e[e > 0], e.max(1), np.argsort(e, 0)),
        lambda e: (
            np.unique(e),
            np.histogram(e, 2)[0],
            np.roll(e, 1, 0),
            np.median(e, 1),
            np.repeat(e, 2, 0),
        ),
    ],
)
def test_empty_arrays(function):
    check(function, [np.zeros((0, 3))], np.random.default_rng(2))


@pytest.mark.parametrize(
    "function",
    [
        lambda m: m.sum(2),
        lambda m: np.sort(m, -3),
        lambda m: np.concatenate((m, m.T)),
        lambda m: np.repeat(m, -1),
        lambda m: np.quantile(m, 2),
        lambda m: np.bincount(-m[0] - 1),
        lambda m: m[m[0] + 2],
        lambda m: m[m[0] > 0],
        lambda m: m[:0].min(),
    ],
)
def test_bad_input_raises_what_numpy_raises(function):
    m = np.zeros((2, 3), np.int64)
    with pytest.raises(Exception) as expected:
        function(m)
    for each in (function, cp.jit(function)):
        with pytest.raises(expected.type):
            each(cp.asarray(m))
            cp.synchronize()


def test_serial_loops_and_threads_compute_small_calls_themselves():
    def each_row(m, knots):
        out = np.zeros((2, len(m)))
        for i in range(len(m)):
            row = m[i]
            out[0, i] = np.sort(row)[1] + np.cumsum(row)[2] + row[row > 0].sum() + np.argsort(row)[0]
        for i in cp.prange(len(m)):
            out[1, i] = (
                m[i].var()
                + m[i].argmax()
                + np.searchsorted(knots, m[i, 0])
                + np.interp(m[i, 1], knots, knots)
            )
        return out

    m, knots = np.random.default_rng(3).normal(size=(5, 40)), np.float32([-1, 0, 1])
    np.testing.assert_allclose(cp.jit(each_row)(m, knots), each_row(m, knots))


def test_a_graph_holds_what_does_not_wait():
    def compute(v, k):
        return (
            np.median(v),
            np.cumsum(v),
            v[k],
            assigned(v, k, 1),
            assigned(v, k, v.max()),
            np.searchsorted(k, 1),
        )

    v, k = np.arange(200.0)[::-1], np.arange(200) // 2
    arrays = cp.zeros(200), cp.asarray(k)
    with cp.capture() as graph:
        results = compute(*arrays)
    arrays[0][...] = v
    graph.launch()
    assert [each.tolist() for each in results] == [each.tolist() for each in compute(v, k)]


@cp.jit
def made_from_nothing(n):
    return (
        np.r_[1:n, 0.5, np.arange(2)],
        np.c_[np.arange(n), np.eye(n)],
        np.mgrid[0:1:3j, :n],
        np.ogrid[:2, 1:n][1],
        np.geomspace(-1, -n, 4),
        np.fromfunction(lambda i, j: i * 10 + j, (2, n)),
        np.hanning(n) + np.hamming(n) * 2 + np.blackman(n) * 4 + np.bartlett(n) * 8,
        np.diag_indices(n)[1],
        np.array(np.broadcast_shapes((n, 1), 3)),
    )


@pytest.mark.parametrize("n", [1, 5])
def test_what_only_a_jit_function_makes(n):
    for made, wanted in zip(made_from_nothing(n), made_from_nothing.py_func(n), strict=True):
        np.testing.assert_allclose(made, wanted, atol=1e-12, strict=True)


@pytest.mark.parametrize("subscripts", ["ij,jk", "ij,kj->l", "i,ij", "ii,ij", "ij,ij->ii", "i.j,ij", "ij"])
def test_bad_subscripts(subscripts):
    m = cp.zeros((2, 3))
    with pytest.raises(ValueError, match="einsum|contraction"):
        np.einsum(subscripts, m, m)


@pytest.mark.once
def test_no_function_is_left_out():
    files = [path for path in (ROOT / "frontend/library").glob("*.py") if path.stem not in TESTED_ELSEWHERE]
    offered = {
        name for path in files for name in re.findall(r'[" ]numpy\.(?:ufunc\.)?(\w+)[" ]', path.read_text())
    }
    here = (ROOT / "tests/python/support/library_cases.py").read_text() + Path(__file__).read_text()
    assert {name for name in offered if not re.search(rf"\.{name}\b", here)} == set()


# They make arrays from nothing, or go to other libraries from device arrays.
TESTED_ELSEWHERE = ("making", "products", "matrix_products", "linalg", "random")
