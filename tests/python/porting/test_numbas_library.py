"""The rest of `libdevice`, `cuda.bf16` and the vector types, against exact arithmetic."""

import itertools
import math
import operator
import pickle
from fractions import Fraction

import numpy as np
import pytest
from support import assert_same_bits, ptxas

import cudapy as cp
from cudapy import cuda
from cudapy.cuda import bf16, libdevice

MODES = ("rd", "ru", "rz")


def apply(functions, dtype, *columns):
    """A row of results for each function."""

    @cp.kernel
    def each(out, *columns):
        for row, function in enumerate(functions):
            out[row, cp.idx] = function(*[column[cp.idx] for column in columns])

    out = np.zeros((len(functions), len(columns[0])), dtype)
    each(out.shape[1])(out, *columns)
    return out


def in_modes(module, stem, modes=MODES):
    return tuple(getattr(module, f"{stem}_{mode}") for mode in modes)


def neighbours(exact, real):
    """The floats below and above an exact number, and the one of them that is nearer to zero."""
    largest = Fraction(float(np.finfo(real).max))
    near = real(float(min(max(exact, -largest), largest)))
    with np.errstate(over="ignore"):
        down = near if Fraction(float(near)) <= exact else np.nextafter(near, real(-np.inf))
        up = near if Fraction(float(near)) >= exact else np.nextafter(near, real(np.inf))
    return down, up, down if exact > 0 else up


def floats(real, seed, count=150):
    """Of every size, and many of like size."""
    rng, info = np.random.default_rng(seed), np.finfo(real)
    scales = np.concatenate(
        [rng.integers(info.minexp - info.nmant + 2, info.maxexp, count), rng.integers(-3, 3, count)]
    )
    mantissas = rng.uniform(0.5, 0.99, 2 * count) * rng.choice([-1, 1], 2 * count)
    return np.concatenate([np.ldexp(mantissas, scales), [1, 3, info.max, info.smallest_subnormal]]).astype(
        real
    )


@pytest.mark.parametrize(("letter", "real"), [("f", np.float32), ("d", np.float64)])
def test_directed_arithmetic(letter, real):
    x, y, z = (floats(real, seed) for seed in range(3))
    z[150:200] = -x[150:200] * y[150:200]
    cases = {
        f"{letter}add": (operator.add, x, y),
        f"{letter}mul": (operator.mul, x, y),
        f"{letter}div": (operator.truediv, x, y),
        f"{letter}rcp": (lambda a: 1 / a, x),
        "fmaf" if letter == "f" else "fma": (lambda a, b, c: a * b + c, x, y, z),
    }
    for stem, (exact, *columns) in cases.items():
        expected = [
            neighbours(exact(*(Fraction(float(a)) for a in row)), real) for row in zip(*columns, strict=True)
        ]
        np.testing.assert_array_equal(apply(in_modes(libdevice, stem), real, *columns).T, expected, stem)
    for square, (down, up, inwards) in zip(
        abs(x), apply(in_modes(libdevice, f"{letter}sqrt"), real, abs(x)).T, strict=True
    ):
        low, exact, high = Fraction(float(down)) ** 2, Fraction(float(square)), Fraction(float(up)) ** 2
        assert down == inwards and (
            low == exact == high or (low < exact < high and np.nextafter(down, up) == up)
        )


def test_roundings_are_exact_under_fastmath():
    @cuda.jit(fastmath=True)
    def directed(out, x, y):
        out[0], out[1] = libdevice.dadd_ru(x, y), libdevice.dadd_rd(x, -y)

    @cuda.jit(fastmath=True)
    def nearest(out, x, y):
        out[2] = libdevice.dadd_rn(libdevice.dadd_rn(x, y), -x)

    out = np.ones(3)
    for kernel in (directed, nearest):
        kernel[1, 1](out, 1.0, 1e-30)
    assert out.tolist() == [np.nextafter(1, 2), np.nextafter(1, 0), 0]


def test_directed_zeros_and_infinities():
    x, y = np.array([1, 0, -0.0, np.inf, np.inf]), np.array([-1, 0, -0.0, 1, -np.inf])
    rest = [0, -0.0, np.inf, np.nan]
    assert_same_bits(apply(in_modes(libdevice, "dadd"), "f8", x, y), [[-0.0, *rest], [0, *rest], [0, *rest]])


def test_conversions():
    n = np.array([0, 1, -1, 2**24 + 1, -(2**53) - 1, 2**62 + 1, 2**63 - 1, -(2**63)])
    for stem, real, exact in [
        ("ll2float", np.float32, n),
        ("ll2double", np.float64, n),
        ("ull2float", np.float32, n.view("u8")),
    ]:
        expected = [neighbours(Fraction(int(each)), real) for each in exact]
        assert_same_bits(apply(in_modes(libdevice, stem), real, n).T, expected)
    x = np.float32([2.5, -2.5, 3.5, 1e20, -1e20, np.nan])
    ends = [2**31 - 1, -(2**31), 0]
    expected = [[2, -3, 3, *ends], [3, -2, 4, *ends], [2, -2, 3, *ends], [2, -2, 4, *ends]]
    assert apply(in_modes(libdevice, "float2int", (*MODES, "rn")), "i8", x).tolist() == expected


def test_integer_functions():
    x, y = np.random.default_rng(0).integers(-(2**31), 2**31, (2, 20))
    a, b, u, v = (each.astype(object) for each in (x, y, x % 2**32, y % 2**32))
    low = [(each + 2**23) % 2**24 - 2**23 for each in (a, b)]
    cases = {
        "hadd": a + b >> 1,
        "urhadd": u + v + 1 >> 1,
        "mul24": low[0] * low[1],
        "umul24": (u % 2**24) * (v % 2**24),
        "mulhi": a * b >> 32,
        "umulhi": u * v >> 32,
        "umin": np.minimum(u, v),
        "max": np.maximum(a, b),
    }
    results = apply(tuple(getattr(libdevice, name) for name in cases), "i8", x, y)
    assert results.tolist() == ((np.array(list(cases.values())) + 2**31) % 2**32 - 2**31).tolist()


@pytest.mark.once
def test_single_values_in_python():
    assert libdevice.byte_perm(0x33221100, 0x77665544, 0x0527) == 0x00552277
    assert libdevice.hiloint2double(libdevice.double2hiint(-0.1), libdevice.double2loint(-0.1)) == -0.1
    assert (libdevice.remquo(-29.0, 3.0), libdevice.ilogbf(0.3), libdevice.llround(-2.5)) == ((1, -2), -2, -3)
    assert (libdevice.umul64hi(-1, 4), libdevice.usad(-1, 1, 5), libdevice.half2float(0x3E00)) == (3, 3, 1.5)


def test_bessel_functions():
    special = pytest.importorskip("scipy.special")
    n, x = np.array(list(itertools.product([0, 1, 2, 7, 40], [0.01, 1.5, 2.4048, 7, 39.5, 300]))).T
    results = apply((libdevice.jn, libdevice.yn), "f8", n.astype("i4"), x)
    np.testing.assert_allclose(results, [special.jv(n, x), special.yv(n, x)], rtol=1e-9)


def test_bfloat16():
    x, y = np.float32([1.5, -2, math.nan, 0.25]), np.float32([0.75, 4, 1, 0.25])
    cases = {
        bf16.hadd: x + y,
        bf16.hdiv: x / y,
        bf16.hmul_sat: [1, 0, 0, 0.0625],
        bf16.hmax: np.fmax(x, y),
        bf16.hmin_nan: np.minimum(x, y),
        bf16.hne: [1, 1, 0, 0],
        bf16.hleu: [0, 1, 1, 1],
    }
    np.testing.assert_array_equal(apply(tuple(cases), "f4", x, y), list(cases.values()))
    # Between 256 and 512, the bfloat16s are the even numbers.
    for stem, numbers in [
        ("float32_to_bfloat16", np.float32([257, -259])),
        ("int64_to_bfloat16", np.array([257, -259])),
    ]:
        rounded = apply(in_modes(bf16, stem, (*MODES, "rn")), "f4", numbers)
        assert rounded.tolist() == [[256, -260], [258, -258], [256, -258], [256, -260]]


def test_vector_types():
    @cuda.jit
    def mix(x, out):
        pair = cuda.short2(x[0], x[1])
        whole = cuda.float32x4(0.1, pair, cuda.int1(7))
        out[0], out[1], out[2], out[3] = whole.x, whole.y, whole.z, whole.w

    out = np.zeros(4)
    pickle.loads(pickle.dumps(mix))[1, 1](np.array([2.9, -3]), out)
    assert out.tolist() == [float(np.float32(0.1)), 2, -3, 7]
    assert cuda.float4 is cuda.float32x4 is pickle.loads(pickle.dumps(cuda.float4))
    with pytest.raises(cp.CompileError, match="takes 3 numbers"):
        cuda.jit(lambda: cuda.float3(1, 2))[1, 1]()


@pytest.mark.once
@pytest.mark.skipif(ptxas.find() is None, reason="needs ptxas")
def test_the_assembler_takes_them():
    @cuda.jit("void(f8[:])")
    def several(x):
        x[0] = libdevice.fma_rd(x[0], x[1], x[2]) + libdevice.fdiv_ru(x[0], x[1]) + libdevice.jn(3, x[0])
        x[1] = bf16.hfma_relu(x[0], x[1], bf16.uint64_to_bfloat16_rz(libdevice.double2ll_ru(x[2])))

    assert ptxas.complaint(several.ptx(cp.float64[:])) is None


def test_names_are_reached_through_their_modules():
    @cuda.jit
    def reach(out):
        out[0] = cuda.libdevice.mul24(2, 3) + cp.cuda.int2(4, 5).y + cp.numba.cuda.bf16.hadd(1, 2)

    out = np.zeros(1)
    reach[1, 1](out)
    assert out[0] == 14


def test_seeding_within_a_kernel():
    @cuda.jit
    def seed(states):
        i = cuda.grid(1)
        cuda.random.init_xoroshiro128p_state(states, i, 7)
        for _ in range(i):
            cuda.random.xoroshiro128p_jump(states, i)

    states = np.zeros(3, cuda.random.xoroshiro128p_dtype)
    seed[1, 3](states)
    assert states.tolist() == cuda.random.create_xoroshiro128p_states(3, 7).tolist()


def test_a_kernel_rounds_in_float64():
    x = np.float32([0.3425, -2.0005, np.finfo("f4").max, np.inf, 0])
    rounded = apply((cuda.jit(lambda x: round(x, 3), device=True),), "f4", x)
    assert_same_bits(rounded[0], np.round(x.astype("f8"), 3).astype("f4"))


def test_a_kernel_calls_numbas_own_functions():
    numba = pytest.importorskip("numba")
    prange = numba.prange

    @numba.njit(parallel=True)
    def count(out):
        for i in prange(len(out)):
            out[i] = i

    out = np.zeros(3)
    cuda.jit(lambda out: count(out))[1, 1](out)
    assert out.tolist() == [0, 1, 2]


def test_float32_generators_give_float32_under_numbas_rules():
    from cudapy.cuda import random

    @cuda.jit
    def sizes(states, out):
        out[0] = random.xoroshiro128p_uniform_float32(states, 0).dtype.itemsize
        out[1] = random.xoroshiro128p_normal_float32(states, 0).dtype.itemsize

    out = np.zeros(2)
    sizes[1, 1](random.create_xoroshiro128p_states(1, seed=1), out)
    assert out.tolist() == [4, 4]


@pytest.mark.parametrize(("fma", "digits"), [(cuda.fp16.hfma, 11), (bf16.hfma, 8)])
def test_a_fused_product_of_short_floats_rounds_once(fma, digits):
    def rounded(x):
        fraction, exponent = np.frexp(x)
        return np.ldexp(np.rint(np.ldexp(fraction, digits)), exponent - digits)

    x, y, z = rounded(np.random.default_rng(0).uniform(1, 4, (3, 200)))
    z[:100] = rounded(-x * y)[:100]
    np.testing.assert_array_equal(apply((fma,), np.float64, x, y, z)[0], rounded(x * y + z))
