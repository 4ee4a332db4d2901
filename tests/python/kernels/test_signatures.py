"""The three spellings of a signature."""

from typing import Any

import numpy as np
import pytest

import cudapy as cp
from cudapy import Const, _native, f4, float32, float64, int32, int64, types, uint8, void

X = np.ones(2, np.float32)


def plain(a, x):
    x[cp.idx] *= a


# commented : void (float a, float* x)
def commented(a, x):
    x[cp.idx] *= a


def annotated(a: float32, x: float32[:]) -> None:
    x[cp.idx] *= a


def quoted(a: "np.float32", x: "cp.Float[:]"):
    x[cp.idx] *= a


SPELLINGS = {
    "comment": lambda: cp.compile(commented),
    "annotations": lambda: cp.compile(annotated),
    "quoted": lambda: cp.compile(quoted),
    "c": lambda: cp.compile(plain, "void (float, float *)"),
    "numba string": lambda: cp.kernel("void(f4, f4[:])")(plain),
    "object": lambda: cp.kernel(void(float32, float32[:]))(plain),
    "tuple": lambda: cp.kernel(sig=(np.float32, f4[:]))(plain),
    "list": lambda: cp.compile(plain, [cp.Void, cp.Float, cp.Pointer(cp.Float)]),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_signature_converts_scalars_and_checks_arrays(spelling):
    scale = SPELLINGS[spelling]()
    assert scale.signatures == [(float32, float32[:])]
    x = X.copy()
    scale(2)(3, x)
    assert x.tolist() == [3, 3]
    with pytest.raises(TypeError, match="'x'.*float32.*float64.*astype"):
        scale(2)(3, np.ones(2))
    with pytest.raises(TypeError, match="reshape"):
        scale(2)(3, X[None])
    with pytest.raises(TypeError, match="'a'"):
        scale(2)(1j, x)


@pytest.mark.once
@pytest.mark.parametrize(
    ("text", "parameters"),
    [
        ("k : void (bool, int n, double*x)", (cp.bool_, int32, float64[:])),
        ("void (const unsigned char* __restrict__ p, long long n, float x[]);", (uint8[:], int64, f4[:])),
        ("void (void)", ()),
        ("(f4, i8[:, ::1], u1[()],)", (f4, int64[:, :], uint8[()])),
        ("float32[::1, :], intp", (f4[:, :], int64)),
        (
            "f8(UniTuple(f4, 2), Tuple((i4, f8)), Array(f4, 3, 'C'))",
            ((f4, f4), (int32, float64), f4[:, :, :]),
        ),
        ("(f4, f4)(types.int32, uint8_t)", (int32, uint8)),
        ("void (float** rows)", (cp.Pointer(f4)[:],)),
    ],
)
def test_signature_texts(text, parameters):
    assert _native.signature_types(text)[1] == parameters


@pytest.mark.once
@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("void (flaot a, float* x)", "unknown type 'flaot'"),
        ("void (float a, float* x", "expected ',' or"),
        ("void (float a)", r"1 parameter, but plain\(\) has 2"),
        ("void (float* x, float a)", "same order"),
        ("void (float, void*)", "cannot hold"),
        ("void (long double, float*)", "no type 'long double'"),
        ("void(f4, f4[3])", "':' for each axis"),
        ("void(f4, f4[:, ::1, :])", "'::1'"),
        ("void(f4, f4[:]) x", "end of the signature"),
        ("", "expected a type"),
        ("(" * 500, "nested"),
        ("void(f4, f4" + "*" * 500 + ")", "cannot hold"),
    ],
    ids=lambda text: text[:30],
)
def test_malformed_signatures(text, message):
    with pytest.raises(cp.CompileError, match=message):
        cp.compile(plain, text)


@pytest.mark.once
@pytest.mark.parametrize(
    ("comment", "is_signature"),
    [
        ("# k : void (int* x)", True),
        ("#k:void(int*x)  # a remark", True),
        ("# old_name : void (int* x)", True),
        ("# void (int* x)", True),
        ("# k : void (int* x)\n# More prose.", True),
        ("#\u00a0k\u00a0:\u00a0void\u00a0(int*\u00a0x)\u00a0", True),
        ("# k\u2009:\u3000void\u202f(int*\u200b größe)", True),
        ("# k → fills x (with ones)", False),
        ("# k() -> void", False),
        ("# k: fills x (with ones)", False),
        ("# k: fills (with ones)", False),
        ("# returns: float (the sum)", False),
        ("# note: see k()", False),
        ("# float (32 bits)", False),
        ("# k : void (int* x)\n", False),
    ],
)
def test_prose_is_not_a_signature(comment, is_signature):
    kernel = cp.compile_source(f"{comment}\ndef k(x):\n    x[0] = 1\n", "k")
    assert kernel.signatures == ([(int32[:],)] if is_signature else [])


@pytest.mark.once
@pytest.mark.parametrize(
    "comment",
    [
        "# k : void (itn* x)",
        "# k : viod (int* x)",
        "# k : void (int* x",
        "# k :: void (int* x)",
        "# k void (int* x)",
        "# k : void [int* x]",
        "# k\uff1avoid\uff08int* x\uff09",
    ],
)
def test_a_slip_in_a_comment_is_reported_on_its_line(comment):
    with pytest.raises(cp.CompileError) as caught:
        cp.compile_source(f"\n{comment}\ndef k(x):\n    x[0] = 1\n", "k")
    assert caught.value.lineno == 2


def test_sig_overrides_a_comment():
    x = np.ones(2)
    cp.compile(commented, sig="void (double, double*)")(2)(0.1, x)
    assert x[0] == 0.1


def test_an_int_parameter_takes_only_integers_that_fit():
    scale = cp.compile(plain, "void (int a, float* x)")
    with pytest.raises(TypeError, match=r"int\(a\)"):
        scale(2)(2.0, X.copy())
    with pytest.raises(ValueError, match="does not fit"):
        scale(2)(2**31, X.copy())


def test_a_contiguous_declaration_refuses_a_strided_array():
    with pytest.raises(TypeError, match="C-contiguous"):
        cp.compile(plain, "void(f4, f4[::1])")(2)(1, np.ones(4, np.float32)[::2])


def test_const_parameters_are_compiled_in():
    @cp.kernel
    def count(out, size: Const[int]):
        out[0] = len(cp.cuda.local.array(size + 1, float32))

    out = [0]
    for size in (3, 5, 3):
        count(1)(out, size)
        assert out == [size + 1]
    with pytest.raises(TypeError, match="'size'"):
        count(1)(out, 2.5)


def test_foreign_annotations_are_ignored():
    @cp.kernel
    def loose(a: int | None, b: tuple[int, ...], c: "Missing[3]", d: Any, x: np.ndarray):  # noqa: F821
        x[0] = a + b[1] + c + d

    x = np.zeros(1)
    loose(1)(0.5, (0, 1), 2, 4, x)
    assert x[0] == 7.5


@pytest.mark.once
def test_errors_come_at_once_with_a_signature_unless_a_name_is_unbound():
    def wrong(x):
        x[0] = {}

    def early(x):
        x[0] = later

    with pytest.raises(cp.CompileError):
        cp.compile(wrong, "void (int*)")
    cp.compile(wrong)
    kernel, x = cp.compile(early, "void (int*)"), [0]
    with pytest.raises(cp.CompileError, match="later"):
        kernel(1)(x)
    later = 4
    kernel(1)(x)
    assert x == [4]


@pytest.mark.once
def test_types_work_in_python():
    assert np.zeros(1, float32).dtype == float32
    assert (repr(float32(1.5)), uint8(300)) == ("np.float32(1.5)", 44)
    assert str(void(f4, f4[:, ::1], cp.Pointer(cp.Int))) == "void(float32, float32[:, ::1], int32*)"
    assert cp.typeof((1, X)) == types.Tuple([int64, f4[:]])
    with pytest.raises(TypeError, match="':' for each axis"):
        float32[3]
