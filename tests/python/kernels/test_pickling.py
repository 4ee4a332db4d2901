"""Kernels travel with their source, helpers and constants."""

import copy
import pickle

import numpy as np
import pytest
from support import ROOT, run_python

import cudapy as cp
from cudapy import _pickling

SENDER = """
    import dataclasses, enum, math, pickle, threading, typing
    import numpy as np, cudapy as cp
    import private_helpers
    from cudapy import cuda

    UNUSED = threading.Lock()
    TABLE = np.array([0, 1000])
    Real = cp.float32

    class Mode(enum.Enum):
        FAST = 10000

    class Pair(typing.NamedTuple):
        a: int
        b: int = 2
        def total(self):
            return self.a + self.b

    @dataclasses.dataclass
    class Box:
        size: float = 4.0
        @property
        def half(self):
            return self.size / 2

    class Stop(ValueError):
        pass

    def even(n):
        return 1 if n == 0 else odd(n - 1)

    def odd(n):
        return 0 if n == 0 else even(n - 1)

    @cuda.jit("i4(i4)", device=True)
    def narrow(x):
        return x

    def make(offset):
        shift = lambda x, by=offset: x + by

        @cp.kernel(fma=False)
        def k(out: "Real[:]"):
            if len(out) > 1:
                raise Stop("long")
            out[cuda.grid(1)] = (
                shift(math.floor(Box().half)) + Pair(1).total() + even(4) + narrow(2**32)
                + private_helpers.value() + TABLE[1] + Mode.FAST.value
            )
        return k

    with open("kernel.pickle", "wb") as file:
        pickle.dump(make(100), file)
"""


def test_a_kernel_runs_where_its_modules_do_not_exist(tmp_path):
    (tmp_path / "private_helpers.py").write_text("BASE = 50\ndef value():\n    return BASE\n")
    finished = run_python(SENDER, tmp_path)
    assert finished.returncode == 0, finished.stderr
    for script in tmp_path.glob("*.py"):
        script.unlink()

    kernel, out = pickle.loads((tmp_path / "kernel.pickle").read_bytes()), [0]
    kernel(1)(out)
    assert out == [102 + 3 + 1 + 50 + 1000 + 10000]
    assert (kernel.options.fma, kernel.signatures) == (False, [(cp.float32[:],)])
    with pytest.raises(ValueError, match="long"):
        kernel(1)([0, 0])
    pickle.loads(pickle.dumps(kernel))(1)(out)


def test_a_pickle_holds_the_values_of_its_moment():
    @cp.kernel("void (int*)")
    def read(out):
        out[0] = level

    level = 1
    first = pickle.dumps(read)
    level = 2
    out = [0]
    for kernel, expected in [(pickle.loads(first), 1), (copy.deepcopy(read), 2)]:
        kernel(1)(out)
        assert out == [expected]
    assert pickle.loads(first) is pickle.loads(first)


def test_assertions_and_helpers_that_call_themselves():
    @cp.cuda.jit(device=True)
    def factorial(n):
        assert n > 0
        return 1 if n == 1 else n * factorial(n - 1)

    @cp.kernel
    def read(out):
        out[0] = factorial(out[0])

    out = [5]
    pickle.loads(pickle.dumps(read))(1)(out)
    assert out == [120]


def test_templates_and_texts_pickle():
    plain = cp.compile_source("def k(out):\n    out[0] = N\n", "k").py_func
    out = [0]
    pickle.loads(pickle.dumps(cp.compile(cp.template([(4, "N")])(plain))))(1)(out)
    assert out == [4]


@pytest.mark.once
def test_another_format_is_refused():
    with pytest.raises(pickle.UnpicklingError, match="same version"):
        _pickling.load(_pickling.VERSION + 1, b"")


@pytest.mark.once
def test_errors_and_types_pickle():
    error = pickle.loads(pickle.dumps(cp.CompileError("bad", "a.py", 3)))
    assert (str(error), error.filename, error.lineno) == ("bad", "a.py", 3)
    types = (cp.float32, cp.int8[:, ::1], cp.void(cp.Pointer(cp.Int)), cp.from_dtype(np.dtype("i4,f4")))
    assert pickle.loads(pickle.dumps(types)) == types


@pytest.mark.once
def test_the_dask_example_on_worker_processes(tmp_path, device):
    pytest.importorskip("distributed")
    example = (ROOT / "examples" / "dask_blocks.py").read_text()
    finished = run_python(example, tmp_path, {"CUDAPY_DEVICE": device})
    assert finished.returncode == 0, finished.stderr
    assert "agree with NumPy" in finished.stdout


def test_a_lambda_is_told_from_the_others_on_its_line():
    text = "pair = lambda v: v + 1, lambda v: v + 2\nsecond = pair[1]\ndef k(out):\n    out[0] = second(10)"
    out = [0]
    pickle.loads(pickle.dumps(cp.compile_source(text, "k")))(1)(out)
    assert out == [12]
