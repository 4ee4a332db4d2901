import cmath
import pickle
import subprocess
import sys

import numpy as np
import pytest
from support.samples import assert_matches, scattered, values

import cudapy as cp
from cudapy import cuda, float32, float64, guvectorize, int32, vectorize, void

FACTOR = 3


@vectorize(["int32(int32, int32)", float32(float32, float32), "f8(f8, f8)"], identity=0)
def add(a, b):
    return a + b


@vectorize
def blend(a, b, weight):
    return a + (b - a) * weight


@guvectorize([void(float32[:, :], float32[:, :], float32[:, :])], "(m, n), (n, p) -> (m, p)")
def product(a, b, c):
    for i in range(a.shape[0]):
        for j in range(b.shape[1]):
            c[i, j] = sum(a[i, k] * b[k, j] for k in range(a.shape[1]))


@guvectorize(["void(f8[:], f8, f8[:], i8[:])"], "(n),()->(),()")
def total_above(x, floor, total, count):
    total[0] = count[0] = 0
    for value in x:
        if value > floor:
            total[0] += value
            count[0] += 1


def test_broadcasting_over_shapes_and_strides():
    rng = np.random.default_rng(1)
    for _ in range(25):
        shape = rng.integers(1, 6, rng.integers(5))
        a, b = (
            values(rng, np.where(rng.random(len(shape)) < 0.3, 1, shape)[rng.integers(2) :], np.float32)
            for _ in range(2)
        )
        assert_matches(add(scattered(rng, a), scattered(rng, b)), a + b)


@pytest.mark.parametrize(
    ("first", "second", "result"),
    [("i1", "u2", "i4"), ("i2", "f4", "f4"), ("i4", "f4", "f8"), ("i8", "i8", "f8"), ("f2", "?", "f4")],
)
def test_the_first_safe_signature_is_chosen(first, second, result):
    assert add(np.ones(2, first), np.ones(2, second)).dtype == result


def test_python_numbers_adapt():
    assert add(np.ones(2, np.float32), 0.5).dtype == np.float32
    assert add(np.ones(2, np.int32), 2).dtype == np.int32
    assert add(np.ones(2, np.int16), 0.5).dtype == np.float64
    assert repr(add(1.5, 2.0)) == "np.float64(3.5)"
    with pytest.raises(OverflowError):
        add(np.ones(2, np.int32), 2**40)
    with pytest.raises(TypeError, match=r"no signature to which \(complex128, int\)"):
        add(np.ones(2, complex), 1)


def test_typing_on_demand():
    x = np.arange(4, dtype=np.float32)
    assert_matches(blend(cp.asarray(x), 8, 0.25), x + (8 - x) * 0.25)
    assert blend([0, 2], [4, 4], 0.5).tolist() == [2, 3]
    assert vectorize(lambda z: cmath.phase(z))(np.array([1j])).tolist() == [np.pi / 2]


def test_outputs():
    x = np.arange(6, dtype=np.float32)
    for out in (np.zeros(12)[::2], cp.zeros((2, 6), np.float32), np.zeros(6, ">f4")):
        assert add(x, x, out=out) is out
        np.testing.assert_array_equal(np.asarray(out), np.broadcast_to(2 * x, out.shape))
    add(x[:-1], x[:-1], x[1:])
    assert x.tolist() == [0, 0, 2, 4, 6, 8]
    assert add(x, x, out=np.ones_like(x), where=x > 5).tolist() == [1, 1, 1, 1, 12, 16]
    with pytest.raises(TypeError, match="cannot cast"):
        add(x, x, out=np.zeros(6, int))
    with pytest.raises(ValueError, match=r"shape \(1,\)"):
        add(x, x, out=np.zeros(1))
    with pytest.raises(ValueError, match="read-only"):
        add(x, x, out=np.broadcast_to(x, 6))
    with pytest.raises(TypeError, match="must be an array"):
        add(x, x, out=[0] * 6)


def test_reduce_accumulate_and_outer():
    x = np.arange(24, dtype=np.int32).reshape(2, 3, 4)
    for axis in (0, -1, (0, 2), None):
        np.testing.assert_array_equal(add.reduce(x, axis), x.sum(axis, np.int32), strict=True)
    assert_matches(add.reduce(cp.asarray(x), 1, keepdims=True, initial=5), x.sum(1, np.int32, None, True, 5))
    assert add.reduce(np.empty(0)) == 0
    np.testing.assert_array_equal(add.accumulate(x, 1), x.cumsum(1))
    np.testing.assert_array_equal(add.outer(x[0, 0], x[1]), np.add.outer(x[0, 0], x[1]))
    with pytest.raises(ValueError, match="no identity"):
        vectorize(lambda a, b: max(a, b)).reduce(np.empty(0))
    with pytest.raises(ValueError, match="two arguments"):
        blend.reduce(x)


@pytest.mark.filterwarnings("ignore::cudapy.CudaPyWarning")
@pytest.mark.parametrize("target", ["gpu", "cuda", "parallel", "cpu"])
def test_targets(target):
    twice = vectorize([float64(float64)], target=target, nopython=True)(lambda x: 2 * x)
    np.testing.assert_array_equal(twice(np.eye(3)[:, :2]), 2 * np.eye(3)[:, :2])


@pytest.mark.once
def test_one_core_reduces_from_left_to_right():
    x = np.arange(200.0).reshape(100, 2)
    difference = vectorize(target="cpu")(lambda a, b: a - b)
    np.testing.assert_array_equal(difference.reduce(x), np.subtract.reduce(x))


@pytest.mark.once
def test_bad_declarations():
    with pytest.raises(ValueError, match="'tpu'"):
        vectorize(target="tpu")
    with pytest.raises(TypeError, match="has 2 parameters"):
        vectorize(["f4(f4, f4)"])(lambda x: x)
    with pytest.raises(TypeError, match="guvectorize"):
        vectorize(["f4(f4[:])"])(lambda x: x)
    with pytest.raises(cp.CompileError, match="test_ufuncs.py"):
        vectorize([int32(float32)])(lambda x: x << 1)
    with pytest.raises(ValueError, match="not a layout"):
        guvectorize(["void(f4[:], f4[:])"], "n->n")
    with pytest.raises(TypeError, match="must have 2 axes"):
        guvectorize(["void(f4[:], f4[:])"], "(n,m)->(n)")(lambda x, y: None)


def test_a_kernel_calls_the_signature_that_fits():
    @cp.kernel
    def call(small, floats, out):
        out[0] = add(small[0], small[0])
        out[1] = add(floats[0], 1e-9)
        out[2] = blend(0, 8, 0.25)

    out = np.zeros(3)
    call(1)(np.array([2**30], np.int32), np.ones(1, np.float32), out)
    assert out.tolist() == [-(2**31), 1, 2]


def test_a_stream_and_a_graph():
    x, out = cp.ones(5), cp.zeros(5)
    stream = cp.Stream()
    add(x, x, out=out, stream=stream)
    stream.synchronize()
    with cp.capture() as graph:
        add(out, x.sum(), out=out)
    graph.launch()
    graph.launch()
    assert out.tolist() == [12] * 5


def test_numbas_reduce():
    assert cuda.reduce(lambda a, b: a + b)(np.arange(100.0), init=1) == 4951


def test_a_batched_product():
    rng = np.random.default_rng(2)
    a, b = values(rng, (2, 1, 3, 4), np.float32), values(rng, (5, 4, 2), np.float32)
    assert_matches(product(scattered(rng, a), scattered(rng, b)), a @ b, ulps=64)
    np.testing.assert_array_equal(product(np.eye(2, dtype=np.int8), np.eye(2, dtype=np.float32)), np.eye(2))
    assert product(a[:0], b).shape == (0, 5, 3, 2)
    square = cp.asarray(np.array([[1, 2], [3, 4]], np.float32))
    assert product(square, square, out=square).tolist() == [[7, 10], [15, 22]]


def test_scalar_cores_and_several_outputs():
    totals, counts = total_above(np.arange(6).reshape(2, 3), [[0], [4]])
    assert (totals.tolist(), counts.tolist()) == ([[3, 12], [0, 5]], [[2, 3], [0, 1]])
    assert total_above([1.0, 2.0], 1) == (2, 1)


def test_outputs_give_the_types_and_extents_that_nothing_else_does():
    @guvectorize("(n)->(m)")
    def tile(x, out):
        for i in range(len(out)):
            out[i] = x[i % len(x)]

    assert tile([1, 2], np.empty(3, np.int8)).tolist() == [1, 2, 1]
    with pytest.raises(TypeError, match="pass them in"):
        tile([1, 2])


def test_shapes_that_do_not_fit_the_layout():
    x = np.ones((2, 3), np.float32)
    with pytest.raises(ValueError, match="n is 3, not 2"):
        product(x, x)
    with pytest.raises(ValueError, match="at least 2 axes"):
        product(x[0], x)
    with pytest.raises(ValueError, match="broadcast"):
        product(np.stack([x] * 2), np.stack([x.T] * 3))


@pytest.mark.once
def test_a_pickle_works_in_a_process_without_this_module():
    triple = vectorize(lambda x: add(x, x * FACTOR - x))
    script = "import pickle, sys; f, g = pickle.load(sys.stdin.buffer); print(f([1.0, 2.0]), g([1.0, 2.0], 0.0)[0])"
    done = subprocess.run(
        [sys.executable, "-c", script],
        input=pickle.dumps((triple, total_above)),
        capture_output=True,
        check=True,
    )
    assert done.stdout.split() == b"[3. 6.] 3.0".split()


@pytest.mark.once
def test_dask_arrays_stay_lazy():
    da = pytest.importorskip("dask.array")
    x = da.arange(12, dtype=np.float32, chunks=4)
    doubled = add(x, x)
    assert isinstance(doubled, da.Array) and doubled.dtype == np.float32
    np.testing.assert_array_equal(doubled.compute(), 2 * np.arange(12))
    stack = x.reshape(3, 2, 2)
    np.testing.assert_array_equal(product(stack, stack).compute(), stack.compute() @ stack.compute())
