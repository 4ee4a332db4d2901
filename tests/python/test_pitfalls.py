"""Small inputs of the sorts that other Python kernel compilers have got wrong.

Those about source retrieval and stale caches are in kernels/test_sources.py and kernels/test_captures.py. Those
about streams, forks, exit and Numba are in runtime/test_streams.py, runtime/test_interchange.py and
kernels/test_process.py.
"""

import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import assert_same_bits, line_of, oracle

import cudapy as cp
from cudapy import cuda

NAN = math.nan


@pytest.fixture(autouse=True, params=["auto", "always"])
def _tuning(request, monkeypatch):
    monkeypatch.setenv("CUDAPY_TUNING", request.param)


def sum_of_range(step):
    total = 0
    for i in range(2, 0, step):
        total += i
    return total


def last_counter(n):
    for i in range(n):  # noqa: B007
        pass
    return i


def loop_else(leaves):
    v = 0
    while v < 1:
        v += 1
        if leaves:
            break
    else:
        v = 7
    return v


def larger_first(p, q):
    if p < q:
        p, q = q, p
    return p, q


# A function, its arguments and its results, whose types count.
VALUES = {
    "floor division": (lambda a, b: a // b, np.int32([-1, 3]), [-1]),
    "unsigned shift": (lambda x: x >> 63, np.uint64([2**63]), np.uint64([1])),
    "max and nan": (lambda x, y: (max(x, y), max(y, x)), [0.0, NAN], [0.0, NAN]),
    "min and nan": (lambda x, y: (min(x, y), min(y, x)), [0.0, NAN], [0.0, NAN]),
    "fmax and nan": (lambda x, y: (np.fmax(x, y), np.fmax(y, x)), [0.0, NAN], [0.0, 0.0]),
    "maximum and nan": (lambda x, y: (np.maximum(x, y), np.maximum(y, x)), [0.0, NAN], [NAN, NAN]),
    "round": (lambda x, y, z: (round(x), round(y), round(z)), [0.5, 1.5, -0.5], [0, 2, 0]),
    "np.round": (lambda x, y, z: (np.round(x), np.round(y), np.round(z)), [0.5, 1.5, -0.5], [0.0, 2.0, -0.0]),
    "literal negative power": (lambda n: n**-1, [4], [0.25]),
    "uint64 sum": (lambda x: (x + 1 > x, x + 1), np.uint64([2**53]), [True, np.uint64(2**53 + 1)]),
    "float32 sum": (lambda x: (x + 1.0) - x, np.float32([2**24]), np.float32([0])),
    "negative step": (sum_of_range, [-1], [3]),
    "counter after its loop": (last_counter, [3], [2]),
    "else of a loop": (loop_else, [False], [7]),
    "else after break": (loop_else, [True], [1]),
    "chained comparison": (lambda x: 0 < x < 2, [5], [False]),
    "swap": (larger_first, [3, 8], [8, 3]),
}


@pytest.mark.parametrize("name", VALUES)
def test_value(name):
    function, arguments, expected = VALUES[name]
    results = oracle.run(function, *([argument] for argument in arguments))
    for result, value in zip(results, expected, strict=True):
        assert_same_bits(result[0], value)


def test_a_negative_power_at_run_time():
    with pytest.raises(ValueError, match="negative power"):
        oracle.values(lambda n: 4**n, -1)


def test_the_counter_of_an_empty_loop():
    with pytest.raises(UnboundLocalError, match="'i'"):
        oracle.values(last_counter, 0)


def test_a_thread_index_past_32_bits():
    @cp.kernel
    def last_block(out):
        if cuda.blockIdx.x == 2**21 and cuda.threadIdx.x == 0:
            out[0] = cuda.grid(1)

    out = [0]
    last_block[2**21 + 1, 1024](out)
    assert out == [2**31]


def result_of(function, *arguments):
    @cp.kernel
    def store(out, *passed):
        out[0] = function(*passed)

    out = [-1]
    store(1)(out, *arguments)
    return out[0]


def test_a_short_circuit_guards_a_load():
    assert result_of(lambda a, i: i < len(a) and a[i] > 0, [1], 1) == 0


def test_an_augmented_assignment_calls_once():
    def bump(c):
        c[0] += 1
        return 5

    def total(c):
        t = 0
        t += bump(c)
        return t

    c = [0]
    assert (result_of(total, c), c) == (5, [1])


def test_edges_of_indices_and_shapes():
    assert result_of(lambda a: a[-1], [4, 9]) == 9
    assert result_of(lambda a: a.size, np.zeros(0)) == 0
    scalar = cp.asarray(np.array(7))
    assert (scalar.numpy().shape, result_of(lambda a: a[()], scalar)) == ((), 7)


def put(array, index, value):
    array[index] = value


def test_a_strided_host_array_is_written_in_place():
    b = np.zeros(3)
    cp.kernel(put)(1)(b[::2], 1, 5)
    assert b.tolist() == [0, 0, 5]


def test_a_copy_between_orders():
    target = cuda.device_array((2, 2), np.int64, order="F")
    target.copy_to_device(np.array([[1, 2], [3, 4]]))
    assert (target.strides, result_of(lambda a: a[0, 1], target)) == ((8, 16), 2)


def test_a_read_only_buffer():
    a = np.frombuffer(b"\x07", "u1")
    assert result_of(lambda a: a[0], a) == 7
    with pytest.raises(ValueError, match="read-only"):
        cp.kernel(put)(1)(a, 0, 1)


@pytest.mark.parametrize("make", [np.zeros, cp.zeros])
def test_one_array_under_two_names(make):
    def overwrite(x, y):
        x[0] = 1
        y[0] = 2
        return x[0]

    a = make(1)
    assert result_of(overwrite, a, a) == 2


def test_a_check_under_a_branch_before_a_barrier():
    @cp.kernel
    def pass_on(a, d):
        if cuda.threadIdx.x == 0:
            a[0] = 6 // d
        cuda.syncthreads()
        if cuda.threadIdx.x == 63:
            a[1] = a[0]

    a = [0, 0]
    pass_on[1, 64](a, 2)
    assert a == [3, 3]


def test_a_helper_has_its_own_shared_array():
    def four():
        own = cuda.shared.array(1, cp.int32)
        own[0] = 4
        return own

    @cp.kernel
    def read_both(out):
        own = cuda.shared.array(1, cp.int32)
        own[0] = 3
        other = four()
        out[0], out[1] = own[0], other[0]

    out = [0, 0]
    read_both[1, 1](out)
    assert out == [3, 4]


def test_a_launch_from_a_new_thread():
    a = cp.zeros(1, np.int32)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(cp.kernel(put)(1), a, 0, 1).result()
    assert a.tolist() == [1]


def test_too_large_a_block_names_both_numbers():
    with pytest.raises(ValueError, match="1025.*1024"):
        cp.kernel(put)[1, 1025]([0], 0, 1)


def test_an_unknown_name_in_a_helper():
    def helper():
        return nope  # noqa: F821

    with pytest.raises(cp.CompileError, match=r"(?s)'nope'.*'helper' is called from 'store'") as raised:
        result_of(helper)
    assert raised.value.lineno == line_of(helper, "nope")
