"""The CPU's maths functions: their accuracy, and that vector lanes get the same bits as scalars."""

import math
import statistics

import numpy as np
import pytest
from support import assert_same_bits

import cudapy as cp

pytestmark = pytest.mark.cpu_only

EDGES = [
    0.0,
    1.0,
    2.0,
    0.5,
    0.625,
    8.0,
    1e-40,
    1e-310,
    88.7,
    103.9,
    709.7,
    745.1,
    4e4,
    2e9,
    1e30,
    np.inf,
    np.nan,
]


def samples(dtype, seed=0):
    rng = np.random.default_rng(seed)
    sizes = np.concatenate([EDGES, rng.uniform(0, 7, 3000), np.exp(rng.uniform(-20, 12, 3000))])
    with np.errstate(over="ignore"):
        return np.concatenate([sizes, -sizes]).astype(dtype)


def evaluate(function, *operands):
    def unary(x, out):
        out[cp.idx] = function(x[cp.idx])

    def binary(x, y, out):
        out[cp.idx] = function(x[cp.idx], y[cp.idx])

    scalar, vector = np.zeros((2, len(operands[0])), operands[0].dtype)
    for tuning, out in (("never", scalar), ("always", vector)):
        cp.kernel(unary if len(operands) == 1 else binary, tuning=tuning)(len(out))(*operands, out)
    assert_same_bits(vector, scalar)
    return scalar


def assert_within_two_ulps(function, reference, *operands):
    actual = evaluate(function, *operands)
    with np.errstate(all="ignore"):
        exact = reference(*(operand.astype(np.longdouble) for operand in operands))
        rounded = exact.astype(actual.dtype)
    ordinary = np.isfinite(rounded) & (exact != 0)
    assert_same_bits(actual[~ordinary], rounded[~ordinary])
    ulps = abs(actual[ordinary] - exact[ordinary]) / np.spacing(abs(rounded[ordinary]))
    assert ulps.max() <= 2, [operand[ordinary][ulps.argmax()] for operand in operands]


UNARY = {
    name: (getattr(np, name),) * 2 for name in "exp exp2 log log2 log10 sin cos tanh arctan cbrt".split()
}
UNARY["erf"] = math.erf, np.vectorize(math.erf)
UNARY["rsqrt"] = lambda x: math.rsqrt(x), lambda x: 1 / np.sqrt(x)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", UNARY)
def test_unary(name, dtype):
    assert_within_two_ulps(*UNARY[name], samples(dtype))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("function", [np.power, np.hypot, np.arctan2])
def test_binary(function, dtype):
    x, y = np.meshgrid(samples(dtype)[::101], samples(dtype, 1)[::103])
    edges = np.meshgrid(
        *[np.concatenate([samples(dtype)[: len(EDGES)], [-1, -3, -np.inf]]).astype(dtype)] * 2
    )
    assert_within_two_ulps(function, function, np.append(x, edges[0]), np.append(y, edges[1]))


def test_exact_results_stay_exact():
    powers = np.arange(-100, 100, dtype=np.float32)
    assert_same_bits(evaluate(np.exp2, powers), np.exp2(powers))
    assert_same_bits(evaluate(np.log2, np.exp2(powers)), powers)
    bases = np.arange(1, 200, dtype=np.float32)
    assert_same_bits(evaluate(np.power, bases, np.full_like(bases, 3)), bases * bases * bases)


def test_the_functions_that_the_c_library_lacks():
    p = np.concatenate([np.linspace(0.001, 0.999, 101), 10.0 ** -np.arange(4.0, 300, 7)])
    quantiles = np.array([statistics.NormalDist().inv_cdf(each) for each in p])
    turns = np.linspace(-3, 3, 49)
    large = np.array([-2, 0, 1, 5, 24.9, 25.1, 26])
    for function, x, expected in [
        (lambda x: math.normcdfinv(x), p, quantiles),
        (lambda x: math.erfcinv(x), 2 * p, -quantiles / math.sqrt(2)),
        (lambda x: math.erfinv(x), 2 * p[:101] - 1, quantiles[:101] / math.sqrt(2)),
        (lambda x: math.normcdf(x), quantiles, p),
        (lambda x: math.erfcx(x), large, [math.exp(x * x) * math.erfc(x) for x in large]),
        (lambda x: math.sinpi(x), turns, np.sin(np.pi * turns).round(14)),
        (lambda x: math.cospi(x), turns, np.cos(np.pi * turns).round(14)),
        (lambda x: math.rcbrt(x), p, 1 / np.cbrt(p)),
    ]:
        np.testing.assert_allclose(evaluate(function, x), expected, rtol=2e-12)
