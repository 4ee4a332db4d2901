"""`cuda.jit` and `njit` compute as Numba does."""

import math

import numpy as np
import pytest
from support import TUNINGS
from support.oracle import run, types, values

import cudapy as cp
from cudapy import cuda, njit, uint32

NUMBA = {"rules": "numba"}


def floats(x, k):
    total = 0
    for _ in range(3):
        total += x
    best = 1e300 if k > 9 else x
    kept = x * x, x**2, x**k, float(x), math.sqrt(x), np.maximum(x, 0), abs(x), complex(x, x).real
    return kept, x * 0.1, x + 1, x / k, x**0.5, min(x, 1), total, best, math.hypot(x, 1.5), sum((x, x))


def integers(a, b):
    either = a + b if a > b else -1
    return (
        a + b,
        a - b,
        a * b,
        a - b >> 60,
        a ^ b,
        ~a,
        -a,
        a << 8,
        a // b,
        a + 1,
        a * np.float32(0.1),
        either * 1.0,
    )


def narrow(a, b, x):
    wrapped = a
    for _ in range(2):
        wrapped = a - np.uint8(201)
    either = a if x > 1 else b
    return wrapped, either, either * x, min(a, b), abs(b), x * x + np.uint16(a)


def ufuncs(a, b, x):
    narrow = (
        np.add(a, b),
        np.multiply(a, a),
        np.square(a),
        np.negative(a),
        np.subtract(b, a),
        np.left_shift(a, a),
    )
    return (
        narrow,
        np.sqrt(a),
        np.divide(a, b),
        np.hypot(a, b),
        np.add(x, b),
        np.add(a, 1),
        pow(a, 5),
        pow(x, a % 3),
    )


@pytest.mark.parametrize(
    ("function", "arguments"),
    [
        (floats, (np.float32(1.1), np.int64(3))),
        (integers, (np.uint32(4_000_000_000), np.uint32(4_100_000_000))),
        (narrow, (np.uint8(200), np.int8(-128), np.float32(1.1))),
        (ufuncs, (np.uint8(7), np.uint8(250), np.float32(1.1))),
        (ufuncs, (np.int16(14), np.int32(-3), np.float32(1.1))),
        (integers, (np.uint8(200), np.uint8(250))),
        (integers, (np.uint16(9), np.int8(-3))),
    ],
)
def test_types_and_values_are_numbas(function, arguments):
    numba = pytest.importorskip("numba")
    compiled = numba.njit(function)
    expected = compiled(*arguments)
    wanted = []
    for kind in compiled.nopython_signatures[0].return_type:
        wanted += map(str, kind) if isinstance(kind, numba.types.BaseTuple) else [str(kind)]
    expected = [x for item in expected for x in (item if isinstance(item, tuple) else [item])]
    actual = run(function, *([x] for x in arguments), fma=False, **NUMBA)
    assert [result.dtype.name for result in actual] == wanted
    for result, value in zip(actual, expected, strict=True):
        assert result[0] == (value if isinstance(value, int) else pytest.approx(value, rel=2e-7))


@pytest.mark.parametrize("tuning", TUNINGS)
def test_literals_arguments_and_globals_keep_64_bits(tuning):
    offset = 0.0123

    @cuda.jit(tuning=tuning, fma=False)
    def k(x, scale, out):
        i = cuda.grid(1)
        out[i] = (x[i] * scale + offset) - x[i] * 1.37

    x, out = np.linspace(5e6, 6e6, 1 << 14, dtype=np.float32), np.zeros(1 << 14)
    k[64, 256](x, 1.37, out)
    wide = x.astype(np.float64)
    np.testing.assert_array_equal(out, (wide * 1.37 + offset) - wide * 1.37)


def test_a_plain_helper_follows_its_caller_and_a_decorated_one_keeps_its_rules():
    def plain(x):
        return x * 0.1

    ported, native = cuda.jit(device=True)(plain), cp.jit(plain)

    def f(x):
        return plain(x), ported(x), native(x), (lambda v: v * 0.1)(x)

    x = [np.float32(1)]
    assert [each.dtype.name for each in run(f, x)] == ["float32", "float64", "float32", "float32"]
    assert [each.dtype.name for each in run(f, x, **NUMBA)] == ["float64", "float64", "float32", "float64"]


def test_a_function_that_numba_decorated_keeps_its_rules():
    tenth = pytest.importorskip("numba").njit(lambda x: x * 0.1)
    assert types(lambda x: tenth(x), np.float32(1)) == "float64"


def test_a_recursive_helper_follows_each_caller():
    def halved(x, n):
        return x if n == 0 else halved(x * 0.1, n - 1)

    ported = cuda.jit(device=True)(lambda x, n: halved(x, n))
    narrow, wide = values(lambda x, n: (halved(x, n), ported(x, n)), np.float32(1), 3)
    assert (narrow, wide) == (halved(np.float32(1), 3), halved(1.0, 3))


def test_an_unset_name_reads_as_zero_and_the_sanitizer_reports_it():
    @cuda.jit
    def k(out):
        i = cuda.grid(1)
        if i < 2:
            value, pair = 5, (1.5, i)
        out[i] = value + pair[0]

    out = np.ones(4)
    k[1, 4](out)
    assert out.tolist() == [6.5, 6.5, 0, 0]
    with pytest.raises(cp.SanitizerError, match="value"), cp.sanitize():
        k[1, 4](out)


def test_conversions_and_stores_never_raise():
    @cuda.jit
    def k(x, n, out):
        out[:] = int(x[0]), math.floor(x[1]) > 0, 2**32 + 7, n**41

    out = np.ones(4, np.int32)
    k[1, 1](np.array([np.nan, np.inf]), 3, out)
    assert out.tolist() == [0, 1, 7, np.array(3**41 % 2**32).astype(np.int32)]


def test_an_unsigned_difference_that_wraps_is_no_minimum():
    assert values(lambda a, b: (min(a - b, 5), min(b - a, 5)), np.uint8(1), np.uint8(4), **NUMBA) == (5, 3)


def test_uint32_arithmetic_widens():
    assert values(lambda x: (x * uint32(4), x << 32), np.uint32(2**31), **NUMBA) == (2**33, 2**63)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_atomic_extremes_keep_a_stored_nan(dtype):
    def k(cells):
        cuda.atomic.min(cells, (0, cp.idx % 2), cp.idx)
        cuda.atomic.max(cells, (1, cp.idx % 2), cp.idx)
        cuda.atomic.nanmax(cells, (2, cp.idx % 2), cp.idx)

    for make, first in (cuda.jit, [np.nan, np.nan, 998]), (cp.kernel, [0, 998, 998]):
        cells = np.array([[np.nan, 5]] * 3, dtype)
        make(k)(1000)(cells)
        np.testing.assert_array_equal(cells.T, [first, [1, 999, 999]])


def test_the_best_signature_wins():
    @cuda.jit(["void(f8[:], f4)", "void(f8[:], i2)", "void(f8[:], f8)", "void(f8[:], i8)"])
    def size(out, x):
        out[0] = cp.typeof(x).itemsize + (0.5 if isinstance(x, int) else 0)

    for argument, expected in (0.1, 8), (np.float32(1), 4), (3, 8.5), (np.int16(3), 2.5), (np.int32(3), 8.5):
        out = np.zeros(1)
        size[1, 1](out, x=argument)
        assert out[0] == expected


def test_njit_divides_by_zero_as_numba_does():
    with pytest.raises(ZeroDivisionError):
        njit(lambda x: x[0] / x[1])(np.array([1.0, 0.0]))
    assert njit(error_model="numpy")(lambda x: x[0] / x[1])(np.array([1.0, 0.0])) == math.inf


def test_explain_says_how_to_avoid_float64():
    @cuda.jit
    def k(x):
        x[cp.idx] = x[cp.idx] * 0.1 + 0.2

    assert "cp.kernel" in k(4).explain(np.ones(4, np.float32))


def test_numbas_kernels_put_minus_zero_below_zero():
    @cuda.jit
    def extremes(x, out):
        i = cuda.grid(1)
        out[i] = min(x[i], x[1 - i]), max(x[i], x[1 - i])

    out = np.ones((2, 2), np.float32)
    extremes[1, 2](np.array([0.0, -0.0], np.float32), out)
    assert np.signbit(out).tolist() == [[True, False]] * 2


@pytest.mark.filterwarnings("ignore:no GPU is available")
def test_only_numbas_kernels_ignore_a_nan_in_min_and_max():
    def both(a, b):
        return max(a, b) + min(a, b)

    def store(x, out):
        out[0] = both(x[0], x[1])

    def in_loop(x, out):
        for i in cp.prange(len(out)):
            out[i] = both(x[0], x[1])

    x, out = np.array([np.nan, 2.0]), np.zeros(1)
    cuda.jit(store)[1, 1](x, out)
    assert out[0] == 4
    for call in (cp.kernel(store)(1), njit(store), njit(in_loop, parallel=True)):
        out[0] = 0
        call(x, out)
        assert np.isnan(out[0])
    assert np.isnan(cp.vectorize(**NUMBA)(both)(x[:1], x[1:])[0])
    assert np.isnan(cp.vectorize(["f8(f8, f8)"], **NUMBA)(both)(x[:1], x[1:])[0])
    assert np.isnan(cp.guvectorize(["(f8[:], f8[:])"], "(n)->()", **NUMBA)(store)(x))
    assert cp.vectorize(["f8(f8, f8)"], "cuda", **NUMBA)(both)(x[:1], x[1:])[0] == 4
    assert cp.guvectorize(["(f8[:], f8[:])"], "(n)->()", "cuda", **NUMBA)(store)(x) == 4
    assert cuda.reduce(lambda a, b: max(a, b))(np.tile(x, 500), init=np.nan) == 2


@pytest.mark.parametrize("dtype", [np.uint8, np.int32])
def test_a_python_int_widens_an_array_of_integers(dtype):
    def scaled(a, n):
        b = a.copy()
        b *= 3
        b[1:] -= n
        return a * n, a - len(a), a**2, a * a[0], np.clip(a, 0, 9), b

    def total(a, n, out):
        b = a.copy()
        b *= 3
        out[0] = (a * n).sum() + b.sum()

    a, n = np.array([1, 100, 200], dtype), 2**25
    wide = a.astype(np.int64)
    expected = wide * n, wide - 3, wide**2, a, np.clip(a, 0, 9), (3 * wide - [0, n, n]).astype(dtype)
    for got, wanted in zip(njit(scaled)(a, n), expected, strict=True):
        assert (got.dtype, got.tolist()) == (wanted.dtype, wanted.tolist())
    out = np.zeros(1, np.int64)
    cuda.jit(total)[1, 1](a, n, out)
    assert out[0] == 301 * n + int((3 * a).sum())


@pytest.mark.parametrize("dtype", [np.uint8, np.int32])
def test_a_ufunc_of_arrays_takes_the_first_loop_that_fits(dtype):
    a, x = np.array([3, 200], dtype), np.float32([1.1, 2.2])
    real = np.float32 if dtype is np.uint8 else np.float64
    expected = np.sqrt(a.astype(real)), a.astype(real) / a.astype(real)[::-1], x * a.astype(np.float32)
    for got, wanted in zip(njit(lambda a, x: (np.sqrt(a), a / a[::-1], x * a))(a, x), expected, strict=True):
        np.testing.assert_array_equal(got, wanted, strict=True)


def test_numbas_kernels_round_to_floats_unless_they_need_integers():
    @cuda.jit
    def whole(x, out):
        i = cuda.grid(1)
        out[:, i] = math.floor(x[i]), math.ceil(x[i]), math.trunc(x[i])

    @cuda.jit
    def pick(x, out):
        out[0] = x[math.floor(x[0]) + 4] + (math.ceil(x[0]) & 1)

    x, out = np.array([-2.5, 1e30, np.inf, np.nan]), np.zeros((3, 4))
    whole[1, 4](x, out)
    np.testing.assert_array_equal(out, [np.floor(x), np.ceil(x), np.trunc(x)])
    pick[1, 1](x, out[0])
    assert out[0, 0] == 1e30
    assert type(njit(lambda x: math.floor(x))(2.5)) is int


@pytest.mark.parametrize("tuning", TUNINGS)
def test_a_nan_falls_in_no_bin(tuning):
    @cuda.jit(tuning=tuning)
    def count(x, bins):
        value = x[cuda.grid(1)]
        for at in (int(value), round(value), int(math.floor(value))):
            if 0 <= at < len(bins):
                cuda.atomic.add(bins, at, 1)

    bins = np.zeros(2, np.int32)
    count[2, 32](np.tile(np.float32([0.25, np.nan, 1.25, np.inf]), 16), bins)
    assert bins.tolist() == [48, 48]


@pytest.mark.once
def test_fastmath_flushes_only_under_numbas_rules():
    def k(x):
        x[0] = math.tanh(x[1]) / math.log(x[2])

    ported, own = (make(fastmath=True)(k).ptx(cp.float32[:]) for make in (cuda.jit, cp.kernel))
    for instruction in ("tanh.approx.f32", "lg2.approx.ftz.f32", "div.approx.ftz.f32"):
        assert (instruction in ported, instruction in own) == (True, False)
