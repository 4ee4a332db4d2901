"""Each refusal names the construct, points at its line, and says what to do instead."""

import textwrap

import numpy as np
import pytest
from support import import_file

import cudapy as cp

pytestmark = pytest.mark.once

PREAMBLE = """
import math
from collections import namedtuple
from dataclasses import dataclass
import numpy as np
import cudapy as cp
from cudapy import cuda, float16, float32, uint64

OPTIONS = {"a": 1}
TABLE = np.arange(3)
RECORD = np.dtype([("tag", "u1"), ("mass", "f4"), ("pos", "f4", 2)])
Pair = namedtuple("Pair", "low high")

@dataclass
class Vec:
    x: float

def scale(x, factor=2):
    return x * factor

def positive_only(x):
    if x > 0:
        return x
    return ()

def sized(n: cp.Const[int], i: cp.int64 = 0, a: float32[:] = None):
    return n

async def later():
    return 1

def make_adder(k):
    return lambda x: x + k

def k(x, grid, n):
"""

# A kernel's body, with `#!` on the line at fault, and the message. `x` and `grid` are arrays, `n` an integer.
CASES = {
    "yield n #!": "cannot yield.*in an array",
    "y = cuda.libdevice.fadd_up(n, n) #!": "not available.*cp.asm",
    "y = ord('ab') #!": "one character, not 'ab'",
    "y = ord('') #!": "one character",
    "y = ord(n) #!": "needs a string that is known at compile time",
    "try: #!\n pass\nfinally:\n pass": "'try' statement is not supported.*'if'",
    "with x: #!\n pass": "'with' statement is not supported.*move it out",
    "del x[0] #!": "cannot be deleted.*use a list",
    "import os #!": "'import' statement is not supported.*move it out",
    "return n #!": r"cannot return a value.*out\[i\] = value",
    "global TABLE\nTABLE = 1 #!": "cannot assign 'TABLE'.*in an array",
    "total = 1\ny = totl #!": "name 'totl' is not defined; did you mean 'total'",
    "y = sqrt(n) #!": "not defined; import it: from math import sqrt",
    "y = zzz #!": "not defined; define or import it",
    "OPTIONS['a'] = 1 #!": "a dict cannot be changed",
    "y = np.zeros(n) #!": "size is not known at compile time.*Const",
    "y = np.random.rand() #!": "cp.rng.uniform",
    "y = math.sqr(n) #!": "did you mean 'sqrt'",
    "y = hash(x) #!": "'hash' is not available",
    "y = threadIdx.w #!": "has x, y, z",
    "y = threadIdx() #!": r"cannot be called.*\.x",
    "y = threadIdx + 1 #!": "threadIdx.x",
    "y = n | 18446744073709551616 #!": "does not fit 64 bits.*float",
    "y = n + -9223372036854775809 #!": "does not fit 64 bits",
    "y = x + 'a' #!": r"'\+' cannot take float32\[:\] and a string.*x\[i\]",
    "y = -None #!": "unary '-' cannot take",
    "y = None + 1 #!": "no 'return' gives None",
    "y = x[0] ^ 2 #!": r"'\^' needs integers.*'\*\*'",
    "y = n > 0 & x[0] < 1 #!": "parentheses",
    "y = ~x[0] #!": "'~' needs an integer",
    "y = n @ n #!": r"use '\*'",
    "y = 1j // 2 #!": "not defined for complex",
    "y = 1j < 2 #!": "no order.*abs",
    "x[0] = 1j #!": "cannot convert complex to float32.*real",
    "y = n is x #!": "use '=='",
    "print('%d' % n) #!": "f-string",
    "if x: pass #!": "no truth value.*len",
    "y = x[n / 2] #!": "must be an integer, not float.*'//'",
    "y = x[0, 1] #!": "too many indices: 'x' has 1 dimension",
    "y = x[x] #!": "index must be an integer, not float32",
    "y = x[True] #!": "cannot be indexed by bool",
    "y = grid[..., ...] #!": "only one '...'",
    "y = x[::0] #!": "step cannot be zero",
    "y = x[(None,) * 40] #!": "at most 32 dimensions",
    "y = n[0] #!": "'n' is int64, which cannot be indexed; pass an array",
    "y = x(0) #!": "square brackets",
    "y = x.shape[1] #!": "out of range.*number of dimensions",
    "y = x.shap #!": "did you mean 'shape'",
    "y = x.tobytes() #!": "no attribute 'tobytes'",
    "x.shape = 1 #!": "cannot be assigned",
    "grid[0, 0] = x #!": "index the array",
    "x[:] = grid #!": "more dimensions",
    "cuda.const.array_like(TABLE)[0] = 1 #!": "constant array cannot be written",
    "y = grid.transpose(0, 0) #!": "each of the array's 2 axes",
    "y = grid.view(np.uint8) #!": "one dimension",
    "y = n.view(float32) #!": "same size",
    "y = x.imag #!": "take it of one element",
    "y = (1, 2)\ny[0] = 1 #!": "is a tuple.*cuda.local.array",
    "y = (1, (2, 3))[n] #!": "index must be known at compile time.*unroll",
    "y = (-1, uint64(1))[n] #!": "cannot hold -1",
    "y = (1, 2)[n:] #!": "slice must be known at compile time",
    "y = (1,) * n #!": "repeat count must be known at compile time",
    "a, b = 1, 2, 3 #!": "3 values cannot be unpacked into 2 names",
    "a, b = cuda.grid(1) #!": "one int64 cannot be unpacked",
    "y = tuple(x[:n]) #!": "not known at compile time.*use a loop",
    "y = tuple(i for i in range(3) if i < n) #!": "decides a tuple's length",
    "y: unit8 = n #!": "the type 'unit8' is not defined; did you mean",
    "y = min(uint64(n), -1) #!": "negative number has no type",
    "for i in n: pass #!": r"write range\(n\)",
    "for i in range(2.5): pass #!": "range.* must be an integer",
    "for i in range(): pass #!": "one to three arguments",
    "for i in cp.unroll(range(n)): pass #!": "known at compile time.*Const",
    "y = 1 #!\nif n:\n y = x\nx[0] = y": r"'y' is float32\[:\] at line \d+ but int64 at line \d+.*two names",
    "y = -1 #!\nif n:\n y = uint64(n)\nx[0] = y": "'y' is -1 at line .* but uint64 at line .*cannot hold",
    "f = make_adder(1) if n else make_adder(2) #!": "cannot outlive",
    "for i in range(n): #!\n f = make_adder(i)\nf(1)": "cannot outlive",
    "y: float32 = x #!": r"'y' is declared as float32, but is given float32\[:\]",
    "scale() #!": "missing its argument 'x'",
    "scale(1, 2, 3) #!": "at most 2 positional",
    "scale(1, x=2) #!": "two values for 'x'",
    "scale(1, size=2) #!": "no parameter 'size'.*x, factor",
    "scale(**n) #!": "needs a dict",
    "later() #!": "plain 'def'",
    "sized(n) #!": "declared Const",
    "sized(1, 0.5) #!": "declared as int64, but is given float",
    "sized(1, 0, grid) #!": r"declared as float32\[:\]",
    "y = math.sin(x) #!": r"needs a real number.*x\[i\]",
    "y = math.sin(1j) #!": "use cmath",
    "y = math.gcd(n, 0.5) #!": "needs integers",
    "y = math.ldexp(1, 0.5) #!": "integer exponent",
    "y = pow(0.5, 1, 2) #!": "three integers",
    "y = int(print()) #!": "needs a number, not None",
    "y = float('one') #!": "cannot read 'one'",
    "y = float32(1, 2) #!": "exactly one value",
    "y = min() #!": "several values",
    "y = isinstance(n, 3) #!": "cannot test for",
    "y = np.iinfo(float32) #!": "np.finfo for floats",
    "y = np.result_type(RECORD) #!": "types of numbers",
    "y = cp.typeof(x) #!": r"use \.dtype",
    "y = getattr(x, n) #!": "needs a string",
    "y = cp.rng.uniform(0.5, n) #!": "must be integers",
    "y = cuda.grid(4) #!": "1, 2 or 3",
    "y = cuda.shared.array(n, float32) #!": r"must be known at compile time.*Const\[int\]",
    "y = cuda.shared.array(4, 'real') #!": "expected a type",
    "y = cuda.local.array(-1, float32) #!": "negative extent",
    "y = cuda.local.array(1, Pair) #!": "annotate it",
    "cuda.atomic.add(x[0], 0, 1) #!": "pass the array and the index separately",
    "cuda.atomic.add(grid, 0, 1) #!": "an index for each",
    "cuda.atomic.xor(x, 0, 1) #!": "use an array of integers",
    "cuda.atomic.add(cuda.local.array(1, RECORD).mass, 0, 1) #!": "align=True",
    "y = cuda.shfl_sync(1, (x,), 0) #!": "pass an index",
    "cp.asm(n) #!": "takes its text",
    "cp.asm('mov.u32 %0, %1;', None, n) #!": "names %1",
    "y = cuda.local.array(1, RECORD)[0]['mas'] #!": "did you mean 'mass'",
    "y = cuda.local.array(1, RECORD)[0][7] #!": "record of 3 fields",
    "cuda.local.array(1, RECORD)[0] = 1, 2 #!": "2 fields and the other 3",
    "cuda.local.array(1, RECORD)[0] = 1, 2, 3 #!": "a tuple of as many",
    "Pair(1, 2).low = 3 #!": "immutable.*new one",
    "Vec(1).y = 3 #!": "no field 'y'.*fields are x",
    "Vec(1)._replace(x=2) #!": "cannot take Vec.*build a new one",
    "print(f'{x[0]:d}') #!": "'d' is not a format for float32",
    "print(f'{n:{n}}') #!": "format must be known",
    "print(f'{(1, 2):5}') #!": "only numbers take a format",
    "print(n, file=1) #!": "standard output",
    "raise #!": "raise ValueError",
    "raise n #!": "exception class",
    "raise ValueError((n,) * 9) #!": "at most 8 numbers",
    "def f(i):\n cuda.syncthreads() #!\n if i: f(i - 1)\nf(n)": "recursive function cannot use barriers",
    "def f(i):\n a = cuda.local.array(1, int) #!\n return f(i - 1) if i else a\nf(n)": "in its caller",
    "def f(i):\n nonlocal n\n n += 1\n if i: f(i - 1) #!\nf(n)": "nonlocal 'n'; return the value",
    "def f(t):\n return f((t, 1)) #!\nf(n)": "nested 64 deep",
    "for i in cp.unroll(range(5000)): pass #!": "limit of 4096 on unrolling",
    "y = cuda.local.array(1 << 20, float32) #!": "limit of 524288 bytes on local memory",
    "a = cuda.local.array(1 << 17, float32)\nb = cuda.local.array(1, float32) #!": "524288 bytes in all",
    "y = (1,) * 100000 #!": "65536 items",
    "y = (1,)\nwhile n:\n y += y #!\n n -= len(y)": "cannot join",
}


def compile_body(folder, body):
    text = PREAMBLE + textwrap.indent(body, " ") + "\n"
    path = folder / "case.py"
    path.write_text(text)
    return cp.kernel(import_file(path).k).ir(np.zeros(3, np.float32), np.zeros((2, 2), np.float32), 1)


@pytest.mark.parametrize("body", CASES)
def test_refusal(tmp_path, body):
    with pytest.raises(cp.CompileError, match=CASES[body]) as raised:
        compile_body(tmp_path, body)
    lines = (PREAMBLE + body).splitlines()
    assert lines[raised.value.lineno - 1].endswith("#!"), raised.value


def test_an_error_shows_the_chain_of_calls(tmp_path):
    with pytest.raises(cp.CompileError) as raised:
        compile_body(tmp_path, "y = sum(scale(item) for item in (1, None))")
    lines = str(raised.value).splitlines()
    assert lines[1:3] == ["      return x * factor", "             ^"]
    assert lines[3].startswith("'scale' is called from 'k' at ")
    assert lines[3].endswith("y = sum(scale(item) for item in (1, None))")


def test_a_result_must_join_only_if_it_is_used(tmp_path):
    compile_body(tmp_path, "positive_only(n)")
    with pytest.raises(cp.CompileError, match="the result of 'positive_only' is int64 at line .* but tuple"):
        compile_body(tmp_path, "x[0] = positive_only(n)")


def test_a_built_in_that_is_not_called_draws_a_warning(tmp_path):
    with pytest.warns(cp.CudaPyWarning, match=r"does nothing.*cuda.syncthreads\(\)"):
        compile_body(tmp_path, "cuda.syncthreads")


@pytest.mark.parametrize(
    ("statement", "warning"),
    [
        ("x[0] + 1", "value of this expression is not used"),
        ("++n", "value of this expression is not used"),
        ("x[0]", "value of this expression is not used"),
        ("x[0] == 1", "to assign, write '='"),
        ("x[0] = n in ('a', 'b')", "never equals a string.*ord"),
        ("scale", r"does nothing.*scale\(\)"),
        ("(scale(v) for v in x)", "never runs"),
    ],
)
def test_code_with_no_effect_draws_a_warning(statement, warning, tmp_path):
    with pytest.warns(cp.CudaPyWarning, match=warning):
        compile_body(tmp_path, statement)


@pytest.mark.filterwarnings("error")
def test_a_statement_that_may_have_an_effect_draws_no_warning(tmp_path):
    compile_body(tmp_path, "'Prose.'; ...; scale(n); n and scale(n); scale(n) if n else None")
