"""What the launch's facts do to the GPU's code. None of this needs a GPU."""

import re

import numpy as np
import pytest
from support import line_of

import cudapy as cp
from bench import workload
from cudapy import cuda

pytestmark = pytest.mark.once


def floats(*shape):
    return np.empty(shape, np.float32)


def checked_lines(launch, *args):
    """The source lines that still hold a check."""
    return {int(line) for line in re.findall(r"= index site \d+ .*@\d+:(\d+):", launch.ir(*args))}


def loops_of(ptx):
    """The text from each label to a later branch back to it."""
    labels = {match[1]: match.start() for match in re.finditer(r"^(\$L__\w+):", ptx, re.MULTILINE)}
    branches = re.finditer(r"bra(?:\.uni)?\s+(\$L__\w+);", ptx)
    return [ptx[labels[jump[1]] : jump.end()] for jump in branches if labels[jump[1]] < jump.start()]


def test_float32_with_plain_literals_has_no_f64():
    @cp.kernel
    def blend(a, x, y):
        i = cp.idx
        y[i] = 0.5 * x[i] + a * y[i] / 3 + i - 1e-3 * (a + 1)

    for ptx in (blend(4096).ptx(2.0, floats(4096), floats(4096)), blend.ptx(2.0, floats(9), floats(9))):
        assert "f32" in ptx
        assert "f64" not in ptx


@pytest.mark.parametrize("tuning", ["never", "auto"])
def test_naive_matmul_has_no_check_and_counts_in_32_bits(tuning):
    launch = workload.cudapy_kernel("matmul_naive", tuning=tuning)[(60, 192), (32, 8)]
    args = floats(1536, 1152), floats(1152, 1920), floats(1536, 1920)
    assert checked_lines(launch, *args) == set()
    inner = min((loop for loop in loops_of(launch.ptx(*args)) if "fma" in loop), key=len)
    assert re.search(r"setp\.\w+\.[sub]32", inner)
    assert not re.search(r"setp\.\w+\.[sub]64", inner)


def edges(a, b, n):
    i = cuda.grid(1)
    if i < n:
        a[i] = 1
        b[i + 1] = 2
    if 0 < i < n:
        a[i - 1] = 3
    if i <= n:
        a[i] = 4
    for j in range(0, 32, 8):
        b[n - 25 + j] = 5
        b[n - 24 + j] = 6
    a[min(i, n - 1)] = 7
    a[min(i, n)] = 8
    a[i % n] = 9
    a[i & 127] = 10


def test_only_checks_that_can_fail_remain():
    launch = cp.kernel(tuning="never")(edges)(256)
    expected = {line_of(edges, f"= {number}") for number in (2, 4, 6, 8, 10)}
    assert checked_lines(launch, floats(100), floats(100), 100) == expected
    assert checked_lines(launch, floats(128), floats(101), 100) == set()


@pytest.mark.parametrize("name", ["saxpy", "brighten_u8"])
def test_streaming_kernels_move_16_bytes_at_a_time(name):
    case = workload.prepare(name, "tiny")
    args = case.arguments(lambda array: np.empty(1 << 24, array.dtype)).values()
    ptx = workload.cudapy_kernel(name)[1 << 16, 256].ptx(*args)
    assert re.search(r"ld\.global\.nc\.(v4\.[bf]32|v2\.b64)", ptx)
    assert re.search(r"st\.global\.(v4\.[bf]32|v2\.b64)", ptx)


def test_overlapping_arguments_are_not_read_through_the_read_only_cache():
    @cp.kernel
    def shift(x, y):
        y[cp.idx] = x[cp.idx]

    data = cp.zeros(1000, np.float32)
    assert "ld.global.nc" in shift(500).ptx(data[:500], data[500:])
    assert "ld.global.nc" not in shift(500).ptx(data[:500], data[499:])


def test_division_by_a_shape_becomes_multiplication():
    ptx = workload.cudapy_kernel("unravel_3d")[1 << 17, 256].ptx(floats(305, 300, 308), floats(300, 305, 308))
    assert not re.search(r"\b(div|rem)\.[su]\d", ptx)


def test_trial_division_counts_in_32_bits():
    @cp.kernel
    def least_factors(out):
        divisor = 2
        while divisor * divisor <= cp.idx and cp.idx % divisor != 0:
            divisor += 1
        out[cp.idx] = divisor

    assert re.findall(r"rem\.\w+", least_factors(1 << 20).ptx(floats(1 << 20))) == ["rem.u32"]


def test_new_sizes_reuse_old_code():
    @cp.kernel(tuning="always")
    def total(x, n, out):
        for k in range(n):
            out[cp.idx] += x[k] + cp.idx // n

    before = cp.cache_info()
    for n in range(1, 150):
        out = np.zeros(n, np.float32)
        total(n)(np.ones(n, np.float32), n, out)
        assert (out == n).all()
    after = cp.cache_info()
    assert after.hits + after.misses - before.hits - before.misses <= 4


def test_explain_names_the_lines():
    @cp.kernel
    def lookup(table, keys, out):
        i = cp.idx
        found = table[keys[i]]
        out[i] = found * np.float64(0.1)

    text = lookup(8).explain(floats(4), np.zeros(8, np.int32), floats(8))
    assert f":{line_of(lookup.py_func, 'found = ')}: bounds check on table" in text
    assert f":{line_of(lookup.py_func, 'out[i] = ')}: computes in float64" in text
    assert "bounds check on keys" not in text
    assert "not widened" in text


def test_a_check_brings_no_fence_to_slow_the_atomics():
    @cp.kernel
    def count(keys, counts):
        cuda.atomic.add(counts, keys[cp.idx], 1)

    ptx = count(64).ptx(np.zeros(64, np.int32), np.zeros(9, np.int32))
    assert "st.release.sys" in ptx
    assert not re.search(r"^\s*(membar|fence)", ptx, re.MULTILINE)


@pytest.mark.parametrize(
    ("choose", "bound", "agrees"),
    [(max, 0.0, True), (max, -0.0, False), (min, 0.0, False), (min, 1.0, True)],
)
def test_min_and_max_are_instructions_only_where_zeros_come_out_the_same(choose, bound, agrees):
    @cp.kernel
    def clip(x):
        x[cp.idx] = choose(bound, x[cp.idx])

    assert (f"{choose.__name__}.f32" in clip(1).ptx(floats(1))) == agrees


@pytest.mark.parametrize("scale", [1, 3])
@pytest.mark.parametrize("number", [np.int32, np.int64, np.float32])
def test_a_parameter_that_is_compared_and_combined_is_copied_for_the_driver(number, scale):
    @cp.kernel(tuning="plain")
    def choose(a, b, c, out):
        out[0] = scale * a - b if (b if c is None else c) > 0 else 0

    out = np.zeros(1, number)
    assert "0x3210" in choose(1).ptx(number(7), number(2), None, out)
    assert "0x3210" not in choose(1).ptx(number(7), number(2), number(1), out)
    for b, expected in ((2, scale * 7 - 2), (-2, 0)):
        choose(1)(number(7), number(b), None, out)
        assert out[0] == expected


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_a_shift_keeps_the_test_of_a_64_bit_count(dtype):
    @cp.kernel(tuning="plain")
    def shift(counts, out):
        out[0] = 12 << counts[0]

    assert "selp" in shift(1).ptx(np.empty(1, np.uint64), np.empty(1, dtype))


def test_a_shift_into_the_sign_bit_does_not_become_a_product():
    @cp.kernel(tuning="always")
    def shift(x, out):
        n = x[cp.idx]
        if -1 <= n <= 0:
            out[cp.idx] = n << 31

    ptx = shift(4).ptx(np.empty(4, np.int32), np.empty(4, np.int64))
    assert "shl.b32" in ptx
    assert not re.search(r"mul\.wide.*-2147483648", ptx)


def test_code_that_the_launch_cannot_reach_is_cut():
    @cp.kernel(tuning="never")
    def clip(x, n):
        if cp.idx >= n:
            x[cp.idx] = np.sqrt(x[cp.idx])

    assert "sqrt" not in clip(64).ir(floats(64), 64)
    assert "sqrt" in clip(64).ir(floats(64), 63)


def test_a_small_local_array_is_widened_as_a_tuple_is():
    def through_array(points, out):
        p = cuda.local.array(3, np.float32)
        for k in range(3):
            p[k] = points[cp.idx, k]
        out[cp.idx] = p[0] * p[0] + p[1] * p[1] + p[2] * p[2]

    def through_tuple(points, out):
        p = points[cp.idx, 0], points[cp.idx, 1], points[cp.idx, 2]
        out[cp.idx] = p[0] * p[0] + p[1] * p[1] + p[2] * p[2]

    args = floats(4096, 3), floats(4096)
    headings = [
        cp.kernel(tuning="gpu")(f)(4096).explain(*args).splitlines()[1]
        for f in (through_array, through_tuple)
    ]
    assert "threads are widened" in headings[0]
    assert headings[0] == headings[1]
