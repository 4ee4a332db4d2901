"""Floats are NumPy 2's."""

import math
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest
from support import TUNINGS, assert_same_bits
from support.oracle import check, pairs, run, types, values

import cudapy as cp
from cudapy import bfloat16, float16, float32, float64

SPECIAL = [-math.inf, -7.5, -1, -0.0, 0.0, 1e-40, 0.1, 1, 2.5, 3, 6e4, math.inf, math.nan]


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_arithmetic_has_numpys_bits(dtype):
    def f(a, b):
        return (
            a + b,
            a - b,
            a * b,
            a / b,
            a // b,
            a % b,
            -a,
            abs(a),
            a**2,
            np.sqrt(a),
            0.1 * a + 3,
            a < b,
            a == b,
        )

    a, b = pairs(np.array(SPECIAL, dtype), np.array(SPECIAL, dtype))
    with np.errstate(all="ignore"):
        for actual, expected in zip(run(f, a, b, fma=False), f(a, b), strict=True):
            assert_same_bits(actual, expected)


@pytest.mark.parametrize("tuning", TUNINGS)
@pytest.mark.parametrize("zero", [0.0, -0.0])
@pytest.mark.parametrize("real", [np.float16, np.float32, np.float64])
def test_a_choice_between_zeros_keeps_the_sign(real, zero, tuning):
    z = real(zero)

    def choices(x):
        return (
            max(z, x),
            max(x, z),
            min(z, x),
            min(x, z),
            x if x <= z else z,
            x if x >= z else z,
            z if x <= z else x,
            z if x >= z else x,
        )

    @cp.kernel(tuning=tuning)
    def k(x, n, out):
        never_nan = -real(n[cp.idx])
        for column, choice in enumerate(choices(x[cp.idx]) + choices(never_nan)):
            out[cp.idx, column] = choice

    x = np.array(SPECIAL, real)
    n = np.arange(len(x), dtype=np.int8) - 3
    out = np.ones((len(x), 16), real)
    k(len(x))(x, n, out)
    assert_same_bits(out, np.array([choices(a) + choices(-real(b)) for a, b in zip(x, n, strict=True)]))


def test_promotion():
    def f(h, s, d, wide):
        n = int(wide)
        return (
            h + s,
            s + d,
            h + bfloat16(s),
            0.5 * s + n,
            h * n,
            float(d) * s,
            n / n * h,
            n / n,
            s + 1j,
            d * 1j,
        )

    expected = "float32 float64 float32 float32 float16 float32 float16 float64 complex64 complex128"
    assert types(f, np.float16(1), np.float32(1), 1.0, 2) == expected


def test_python_floats_use_no_double_precision_beside_float32():
    @cp.kernel
    def k(x):
        x[cp.idx] = 0.5 * x[cp.idx] + cp.idx + math.sqrt(2.0) * math.pi

    assert "f64" not in k.ptx(float32[:])
    assert values(lambda x: (x + 1.0) - x, np.float32(2**24)) == (0.0,)


def test_an_annotation_may_be_computed():
    def f(x):
        total: x.dtype = 1
        return total

    assert types(f, np.float16(1)) == "float16"


def test_bfloat16():
    @cp.kernel(fma=False)
    def k(x, out):
        out[cp.idx] = x[cp.idx] * x[cp.idx] + 1 / x[cp.idx]

    x = np.linspace(-4, 5, 50).astype(ml_dtypes.bfloat16)
    out = np.zeros_like(x)
    k(len(x))(x, out)
    np.testing.assert_array_equal(out, x * x + ml_dtypes.bfloat16(1) / x)


def test_maths_keeps_the_float_type():
    def f(h, s, n):
        return math.sin(h), math.exp(s), math.sqrt(n) * s, math.sinf(n), math.floor(s), round(s), np.floor(s)

    assert types(f, np.float16(1), np.float32(1), 2) == "float16 float32 float32 float32 int64 int64 float32"


def test_domain_errors_give_inf_or_nan():
    results = values(lambda x: (1 / x, math.log(x), math.sqrt(x - 1), 1 % x, (x - 8) ** (1 / 3)), 0.0)
    np.testing.assert_array_equal(results, [math.inf, -math.inf, math.nan, math.nan, math.nan])


def test_float_to_integer_truncates_and_saturates():
    results = run(lambda x: (cp.int64(x), cp.uint8(x), cp.int32(x)), [-2.9, 300.5, 1e30, -math.inf, math.nan])
    assert [result.tolist() for result in results] == [
        [-2, 300, 2**63 - 1, -(2**63), 0],
        [0, 255, 255, 0, 0],
        [-2, 300, 2**31 - 1, -(2**31), 0],
    ]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_whole_float_comes_back_from_an_integer(dtype):
    def f(x):
        return cp.float32(cp.int64(np.floor(x))), cp.uint32(x), cp.uint64(x), cp.int32(x)

    results = run(f, np.array([-0.0, -2.5, 1e30, -math.inf, math.nan], dtype))
    assert not np.signbit(results[0][0])
    assert [result.tolist() for result in results] == [
        [0, -3, 2**63, -(2**63), 0],
        [0, 0, 2**32 - 1, 0, 0],
        [0, 0, 2**64 - 1, 0, 0],
        [0, -2, 2**31 - 1, -(2**31), 0],
    ]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_sine_and_a_cosine_are_the_same_together_as_apart(dtype):
    angles = np.array([0.0, -0.0, 1e-40, *np.geomspace(0.01, 1e30, 200), *np.linspace(-7, 7, 99)], dtype)
    together = run(lambda x: (math.sin(x), math.cos(x)), angles)
    apart = run(lambda x, y: (math.sin(x), math.cos(y)), angles, angles.copy())
    assert [result.tobytes() for result in together] == [result.tobytes() for result in apart]


def test_a_remainder_is_exact_beside_a_multiple():
    rng = np.random.default_rng(4)
    divisors = np.ldexp(rng.uniform(-2, 2, 600), rng.integers(-1070, 900, 600))
    multiples = np.rint(np.exp2(rng.uniform(-1, 60, 600))) * divisors
    dividends = np.nextafter(multiples, multiples * rng.integers(0, 3, 600)) * rng.choice([-1, 1], 600)
    divisors[:3], dividends[3:5] = (math.inf, -math.inf, 5e-324), (0.0, -0.0)
    results, _ = run(lambda x, y: (math.fmod(x, y), 0), dividends, divisors)
    assert results.tobytes() == np.fmod(dividends, divisors).tobytes()


def test_min_and_max_keep_the_first_beside_a_nan():
    def f(a, b):
        return min(a, b), max(a, b), np.minimum(a, b), np.maximum(a, b), np.fmin(a, b), np.fmax(a, b)

    check(f, *pairs([0.0, 2.0, math.nan], [0.0, 1.0, math.nan]))


def test_rounding():
    check(
        lambda x: (round(x), np.round(x), math.floor(x), math.ceil(x), math.trunc(x)), [0.5, 1.5, -0.5, -2.7]
    )

    def digits(x):
        return round(float(x), 2), round(float(x), 0), round(float(x), -1), round(x, 2), np.round(x, 1)

    check(digits, [2.675, 0.125, 0.375, -1.005, 25.0, 1234.5678, 1e300])


def test_fusion_is_within_one_statement_and_left_product_first():
    def f(a, b, c, d):
        product = a * b
        total = c
        total -= a * b
        return a * b + c, c - a * b, a * b + c * d, product + c, total

    def rounded(exact):
        return float(exact)

    columns = np.random.default_rng(1).normal(size=(4, 200))
    actual = np.transpose(run(f, *columns))
    for row, (a, b, c, d) in zip(actual, ([Fraction(x) for x in row] for row in columns.T), strict=True):
        fused = [
            a * b + c,
            c - a * b,
            a * b + Fraction(rounded(c * d)),
            Fraction(rounded(a * b)) + c,
            c - a * b,
        ]
        assert row.tolist() == [rounded(x) for x in fused]
    check(f, *columns)


def test_equal_products_cancel():
    def f(a, b):
        return (
            a * b - b * a,
            -a * b + b * a,
            a * a - a**2,
            a * b + -(b * a),
            -a * b - a * -b,
            a * -b - (0 - a) * b,
        )

    assert not np.any(run(f, *np.random.default_rng(1).normal(size=(2, 200))))


def test_host_code_is_never_fused():
    assert cp.jit(lambda a, b, c: a * b - c)(0.1, 0.3, 0.1 * 0.3) == 0


def test_a_narrower_product_is_rounded_before_a_wider_sum():
    x = np.float32(1.1)
    assert values(lambda a: a * a + float64(1), x) == (float(x * x) + 1,)
    assert values(lambda a: float16(a) * float16(a) + float16(1), x) == (np.float16(x) * np.float16(x) + 1,)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_powers(dtype):
    def f(x, y):
        return np.power(x, y), x**0.5, x**3, x**-1, x**0, x**7, 2**y

    check(f, *pairs(np.array([-2, 0, 0.3, 5], dtype), np.array([-1.5, 0, 2, 3], dtype)), ulps=8)


def test_the_low_bits_of_a_computed_float():
    def f(x):
        return cp.uint8(float32(x + x).view(cp.uint32)), cp.uint32((x + x).view(cp.uint64))

    assert values(f, 1.75) == (0, 0)
