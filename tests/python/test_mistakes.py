"""Mistakes that beginners make. Each message must say what to do instead."""

import textwrap
import warnings

import pytest
from support import import_file

import cudapy as cp

pytestmark = pytest.mark.once

PREAMBLE = """
import math, random
import numpy as np
import cudapy as cp
from cudapy import cuda, float32

@cp.kernel
def scale(a, x):
    x[cp.idx] *= a

@cp.kernel("void(float32[:], int32)")
def typed(x, n):
    x[0] = n

x = np.ones(8, np.float32)
matrix = np.ones((4, 4), np.float32)
on_device = cp.asarray(x)
weights = [1, 2]
count = 0
"""

# The code, what it raises, and the advice in the message.
AROUND_A_KERNEL = {
    "no thread count": ("scale(2.0, x)", TypeError, "k(n)(args)"),
    "an array for the thread count": ("scale(x)", TypeError, "k(n)(args)"),
    "an empty thread count": ("scale()(2.0, x)", TypeError, "k(n)(args)"),
    "true division for the grid": ("scale[len(x) / 4, 4](2.0, x)", TypeError, "divide with //"),
    "a thread count in brackets": ("scale[8](2.0, x)", ValueError, "write k(n)"),
    "all threads in one block": ("scale[1, 4096](2.0, x)", ValueError, "use more blocks"),
    "more threads than elements": ("scale(9)(2.0, x)", IndexError, "check the thread count"),
    "too few arguments": ("scale(8)(2.0)", TypeError, "also pass 'x'"),
    "too many arguments": ("scale(8)(2.0, x, 8)", TypeError, "pass one for each parameter"),
    "swapped arguments": ("scale(8)(x, 2.0)", cp.CompileError, "pass an array"),
    "a wrong dtype": ("typed(1)(np.ones(3), 1)", TypeError, "x.astype('float32')"),
    "a wrong rank": ("typed(1)(matrix, 1)", TypeError, "reshape it"),
    "a float for an integer": ("typed(1)(x, 1.5)", TypeError, "int(n)"),
    "a set as an argument": ("scale(8)({2}, x)", TypeError, "pass numbers, arrays"),
    "an array of strings": ("scale(1)(2, np.array(['a']))", TypeError, "use booleans, integers"),
    "a read-only output": ("scale(8)(2.0, np.broadcast_to(1.0, 8))", ValueError, "pass a writable copy"),
    "a thread name in plain Python": ("cuda.grid(1)", TypeError, "launch the function"),
    "a misspelt option": ("cp.kernel(blocks=64)", TypeError, "the options are block,"),
    "a misspelt type": ("cp.compile(scale, 'void(flaot, f4[:])')", cp.CompileError, "write one such as"),
    "NumPy's name under cudapy": ("cp.sin(on_device)", AttributeError, "try numpy.sin"),
    "the truth of an array": ("assert on_device", ValueError, "use any() or all()"),
    "a function for host arrays": ("np.i0(on_device)", TypeError, ".numpy()"),
    "a global named idx": ("idx = 3\ncp.kernel(lambda: print(idx))(1)()", cp.CompileError, "write cp.idx"),
    "CuPy's call": ("scale((1,), (8,), (2.0, x))", TypeError, "k[blocks, threads](args)"),
    "PyCUDA's call": ("scale(2.0, x, block=(8, 1, 1))", TypeError, "k[blocks, threads](args)"),
    "two pairs of brackets": ("scale[1][8](2.0, x)", ValueError, "write k[blocks, threads]"),
    "a grid from np.ceil": ("scale[np.ceil(8 / 4), 4](2.0, x)", TypeError, "math.ceil"),
    "shared bytes for the stream": ("scale[1, 8, 1024](2.0, x)", TypeError, "shared bytes come fourth"),
    "a misspelt parameter": ("scale(8)(a=2.0, y=x)", TypeError, "it takes (a, x)"),
    "a range as an argument": ("scale(8)(2.0, range(8))", TypeError, "pass numbers, arrays"),
    "a tuple for an output": ("scale(2)(2.0, (1.0, 2.0))", cp.CompileError, "pass an array"),
    "compiling text": ("cp.compile('def k(x): pass')", TypeError, "cp.compile_source"),
    "a kernel of a ufunc": ("cp.kernel(np.sin)", TypeError, "write one that calls it"),
    "Numba's device option": ("cp.kernel(device=True)", TypeError, "a helper needs no decorator"),
    "running the plain function": ("scale.py_func(2.0, x)", TypeError, "launch the function"),
    "a shape without its tuple": ("cp.zeros(3, 4)", TypeError, "zeros((3, 4))"),
    "an array of a generator": ("cp.asarray(v for v in x)", TypeError, "pass a list"),
    "a copy into another dtype": ("on_device.copy_to_host(np.ones(8))", TypeError, "astype()"),
    "a copy into another shape": ("on_device.copy_to_host(x[:4])", ValueError, "slice or reshape"),
    "math on an array": ("math.sin(on_device)", TypeError, "np.sin"),
    "a keyword that is not offered": ("on_device.var(mean=x)", TypeError, "mean= of numpy.var"),
    "NumPy's old random functions": ("cp.random.rand(3)", AttributeError, "default_rng(seed)"),
    "CuPy's RawKernel": ("cp.RawKernel", AttributeError, "cudapy.SourceModule"),
    "CuPy's ndarray": ("cp.ndarray", AttributeError, "cudapy.CudaArray"),
    "CuPy's Device": ("cp.cuda.Device(0)", AttributeError, "use cudapy.Device"),
    "Numba's name under cudapy": ("cp.grid(1)", AttributeError, "write cuda.grid"),
    "a misspelt function": ("cp.syncronize()", AttributeError, "did you mean 'synchronize'"),
    "the array before the function": ("cp.map(x, lambda v: v)", TypeError, "the function comes first"),
    "sum for reduce": ("cp.reduce(sum, x)", cp.CompileError, "a function that takes 2 single elements"),
    "two parameters for map": ("cp.map(lambda a, b: a, x)", cp.CompileError, "takes 1 single element"),
    "launching a ufunc": ("cp.vectorize(lambda a: a)[1, 8](x)", TypeError, "with no brackets"),
}

# The body of `def k(x, total)`, which eight threads run.
IN_A_KERNEL = {
    "returning a value": ("return x[cp.idx] * 2", cp.CompileError, "store it in an array"),
    "a result in a scalar": ("total += x[cp.idx]", cp.CudaPyWarning, "cuda.atomic.add(total, 0, value)"),
    "assigning to the array's name": ("x = 2 * cp.idx", cp.CudaPyWarning, "x[i] = value"),
    "a result in a global": ("global count\ncount += 1", cp.CompileError, "store the result in an array"),
    "storing into a global list": ("weights[0] = 1", cp.CompileError, "pass an array"),
    "comparing for assigning": ("x[cp.idx] == 5", cp.CudaPyWarning, "write '='"),
    "a row for one element": ("x[0] = x * 2", cp.CompileError, "index the array"),
    "making an array": ("row = cp.zeros(3)", cp.CompileError, "make the array before the launch"),
    "the random module": ("x[cp.idx] = random.random()", cp.CompileError, "cp.rng"),
    "a misspelt local": ("value = 1\nx[0] = valeu", cp.CompileError, "did you mean 'value'"),
    "a misspelt thread name": ("x[cuda.threadidx.x] = 1", cp.CompileError, "did you mean 'threadIdx'"),
    "a missing import": ("x[0] = sqrt(2)", cp.CompileError, "from math import sqrt"),
    "threadIdx without an axis": ("x[cuda.threadIdx] = 1", cp.CompileError, "threadIdx.x"),
    "calling idx": ("x[cp.idx()] = 1", cp.CompileError, "leave out the parentheses"),
    "a barrier without parentheses": ("cuda.syncthreads", cp.CudaPyWarning, "write cuda.syncthreads()"),
    "true division for an index": ("x[cp.idx / 2] = 1", cp.CompileError, "divide with '//'"),
    "a caret for a power": ("x[0] = x[0] ^ 2", cp.CompileError, "'**'"),
    "a loop over a length": ("for i in len(x): pass", cp.CompileError, "write range(n)"),
    "a range over a shape": ("for i in range(x.shape): pass", cp.CompileError, "x.shape[0]"),
    "a total that starts nowhere": ("acc += x[cp.idx]", UnboundLocalError, "assign it first"),
    "a neighbour past the end": ("total = x[cp.idx + 1] + total", IndexError, "test the index first"),
    "a shared array as long as the input": (
        "s = cuda.shared.array(len(x), float32)",
        cp.CompileError,
        "use a literal",
    ),
    "a launch in a kernel": ("scale[1, 8](2.0, x)", cp.CompileError, "launch both from Python"),
    "grid without its rank": ("i = cuda.grid()", cp.CompileError, "call it as cuda.grid(ndim)"),
    "an atomic on an element": ("cuda.atomic.add(x[0], 1)", cp.CompileError, "call it as cuda.atomic.add("),
    "threadIdx as a tuple": ("x[cuda.threadIdx[0]] = 1", cp.CompileError, "as in threadIdx.x"),
    "CUDA C's barrier": ("__syncthreads()", cp.CompileError, "cuda.syncthreads()"),
    "CUDA C's atomic": ("atomicAdd(x, 0, 1)", cp.CompileError, "cuda.atomic.add(a, i, x)"),
    "C's true": ("x[0] = true", cp.CompileError, "did you mean 'True'"),
    "a barrier without its module": ("syncthreads()", cp.CompileError, "from cudapy.cuda import syncthreads"),
    "a barrier under cudapy": ("cp.syncthreads()", cp.CompileError, "write cuda.syncthreads"),
    "the host's wait": ("cuda.synchronize()", cp.CompileError, "write cuda.syncthreads()"),
    "CuPy's maths": ("x[0] = cp.sqrt(x[0])", cp.CompileError, "write np.sqrt"),
    "an underscore for a dot": ("s = cuda.shared_array(8, float32)", cp.CompileError, "cuda.shared.array("),
    "a whole matrix in shared memory": (
        "s = cuda.shared.array((1024, 1024), float32)\ns[0, cp.idx] = 1\nx[0] = s[cp.idx, 1]",
        ValueError,
        "a smaller tile",
    ),
    "a test of a whole array": ("if x > 0: x[0] = 1", cp.CompileError, "test an element"),
    "& without parentheses": ("x[0] = x[0] > 0 & x[1] > 0", cp.CompileError, "comparisons in parentheses"),
    "the format method": ("print('{}'.format(total))", cp.CompileError, "use an f-string"),
    "str": ("print(str(total))", cp.CompileError, "use an f-string"),
}


def run(folder, code):
    path = folder / "program.py"
    path.write_text(f"{PREAMBLE}\n{code}\n")
    import_file(path)


def check(folder, code, kind, advice):
    with warnings.catch_warnings(), pytest.raises(kind) as raised:
        warnings.simplefilter("error", cp.CudaPyWarning)
        run(folder, code)
    assert advice in str(raised.value)


@pytest.mark.parametrize("name", AROUND_A_KERNEL)
def test_around_a_kernel(name, tmp_path):
    check(tmp_path, *AROUND_A_KERNEL[name])


@pytest.mark.parametrize("name", IN_A_KERNEL)
def test_in_a_kernel(name, tmp_path):
    body, kind, advice = IN_A_KERNEL[name]
    check(
        tmp_path, f"@cp.kernel\ndef k(x, total):\n{textwrap.indent(body, '    ')}\nk(8)(x, 0.0)", kind, advice
    )


@pytest.mark.parametrize(
    "code",
    [
        "scale(8)",
        "scale[1, 8]",
        "def main():\n    scale(8)\nmain()",
        "cuda.jit(scale).forall(8)",
        "cuda.jit(['void(f4, f4[:])', 'void(f8, f8[:])'])(scale)[1, 8]",
    ],
)
def test_a_launch_that_gets_no_arguments(code, tmp_path):
    with pytest.warns(cp.CudaPyWarning, match=r"scale did not run.*scale\(n\)\(args\)") as caught:
        run(tmp_path, code)
    assert [warning.filename for warning in caught] == [str(tmp_path / "program.py")]


@pytest.mark.parametrize(
    "code",
    [
        "spare = scale(8)\ndel spare",
        "def main():\n    spare = scale(8)\nmain()",
        "scale(8).ir(2.0, x)",
        "import contextlib\ndef main():\n    spare = scale(8)\n    1 / 0\nwith contextlib.suppress(Exception):\n    main()",
        "try:\n    scale(8)(2.0, missing)\nexcept NameError:\n    pass",
        "cuda.jit(['void(f8, f8[:])', 'void(f4, f4[:])'])(scale)[1, 8](2.0, x)",
    ],
)
def test_a_launch_that_is_not_needed_is_no_mistake(code, tmp_path, recwarn):
    run(tmp_path, code)
    assert [str(warning.message) for warning in recwarn] == []


def test_blocks_and_threads_in_round_brackets(tmp_path):
    code = "@cp.kernel\ndef fill(x):\n    cuda.atomic.add(x, cuda.grid(1), 1)\nfill(2, 4)(x)"
    with pytest.warns(cp.CudaPyWarning, match=r"each x runs 4 times.*fill\[2, 4\]\(args\)"):
        run(tmp_path, code)
